"""One sampled posterior: run the chains until they agree and the result is precise enough."""

import math
from dataclasses import replace

import numpy as np

from hepstatlim.fit.kernels.hamiltonian import Draws, Target
from hepstatlim.fit.likelihood import Minimum
from hepstatlim.fit.posterior import PosteriorLikelihood
from hepstatlim.fit.profile import explored
from hepstatlim.methods.bayes.belief import Belief, upper_level
from hepstatlim.methods.bayes.chains import BATCHES, Chains, disagreement
from hepstatlim.methods.bayes.credible import NEAR, covariance
from hepstatlim.methods.bayes.density import Density
from hepstatlim.methods.bayes.laplace import Laplace
from hepstatlim.methods.bayes.marginal import Marginal, constraint_scores, count_score, posterior_of
from hepstatlim.methods.bayes.prior import Prior
from hepstatlim.methods.bayes.regression import Regression
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import FitError
from hepstatlim.model.options import Options

_FEWEST, _PER_COORDINATE = 1280, 6
_MOST_DRAWS, _MOST_NUMBERS = 400_000, 6e7
_MOST_UNMIXED = 16  # times the first number of draws
_AGREED, _NUISANCES_AGREED, _STANDARD_ERRORS = 1.05, 1.2, 4.5
_KNOTS, _SLOPE = 48, 8.0


class Run:
    """The chains for one data set, and the `belief` that they have converged on."""

    def __init__(
        self,
        model: Model,
        likelihood: PosteriorLikelihood,
        data: Floats,
        options: Options,
        cl: float,
        stream: int,
    ) -> None:
        self._model, self._likelihood, self._options, self._cl = model, likelihood, options, cl
        self._prior, self._data = Prior.of(model, options), data
        self.rough = Laplace(likelihood, data, self._prior)
        guide = Belief(self.rough, self._prior, replace(options, shortest=False), cl)
        self.chains = Chains(
            likelihood, self._target(self.rough), self._minima(guide), options, stream
        )
        self.chains.warm_up(self._retarget)
        size = len(likelihood.coordinates)
        self.belief, self.size = self._converged(max(_FEWEST, _PER_COORDINATE * size))

    def with_scores(self) -> Belief:
        """Return the same belief, with the score of every input."""
        draws, likelihood = self.chains.draws, self._likelihood
        scores = dict(zip(self._model.count_inputs, count_score(draws.expected).T, strict=True))
        for i in likelihood.coordinates[:-1]:
            scores |= constraint_scores(likelihood.parameters[i], draws.x[:, i])
        scores |= {name: -0.5 * draws.slopes[:, i] for name, i in likelihood.rescaled.items()}
        scores = {name: scores.get(name, 0 * draws.energy) for name in self._model.inputs()}
        marginal = Regression(draws, self.chains.target.space, self.rough, scores)
        return Belief(marginal, self._prior, self._options, self._cl)

    def sampled_density(self, marginal: Marginal) -> Density:
        """Return the distribution of mu that the chains follow, if a likelihood is right."""
        knots, bias = self.chains.target.space.knots, self.chains.target.space.bias
        edges = np.log(np.maximum(knots, 1e-6 * knots[1]))
        return Density(lambda mu: marginal.log_likelihood(mu) + np.interp(mu, knots, bias), edges)

    def _converged(self, first: int) -> tuple[Belief, int]:
        options, more = self._options, max(first, self._options.toys or 0)
        most = min(_MOST_DRAWS, _MOST_NUMBERS / (4 * self._data.size))
        while True:
            self.chains.extend(more)
            draws = self.chains.draws
            size = len(draws.energy)
            marginal = Regression(draws, self.chains.target.space, self.rough, {})
            if doubt := self._doubt(draws, marginal):
                if size >= min(most, _MOST_UNMIXED * first):
                    raise FitError(
                        f"The sampler did not converge in {size} draws: {doubt}. Look for free "
                        "parameters that nothing measures, and for variations that dwarf a yield."
                    )
                more = size
                continue
            belief = Belief(marginal, self._prior, options, self._cl)
            # The noise is itself an estimate, so stopping just at the goal would often miss it.
            noise = belief.mc_errors(marginal.noise).max() / belief.pieces[-1][1]
            shortfall = (noise / (0.8 * options.precision)) ** 2
            if options.toys or shortfall <= 1 or (size >= most and noise <= options.precision):
                return belief, size
            if size >= most or size * shortfall > 4 * most:
                raise FitError(
                    f"A precision of {options.precision:g} needs about {size * shortfall:.2g} "
                    f"draws, over the {most:.2g} that are kept. These {size} reach {noise:.2g}."
                )
            more = int(min(size * min(1.3 * shortfall - 1, 7), most - size + 1))

    def _doubt(self, draws: Draws, marginal: Marginal) -> str | None:
        """Say why the chains cannot be trusted yet, if they cannot."""
        mu = draws.x[:, self._likelihood.pois[0]]
        ratios = disagreement(np.column_stack([draws.position[:, :-1], mu, draws.energy]))
        limits = np.full(ratios.size, _NUISANCES_AGREED)
        limits[-2] = _AGREED
        worst = int(np.argmax(ratios / limits))
        if ratios[worst] > limits[worst]:
            names = [self._likelihood.parameters[i].name for i in self._likelihood.coordinates]
            return f"the chains disagree on {[*names, 'ln L'][worst]!r} (R-hat {ratios[worst]:.2f})"
        density, levels = self.sampled_density(marginal), np.array([0.1, 0.3, 0.5, 0.7, 0.9])
        quantiles = [density.quantile(level) for level in levels]
        below = (mu[:, None] < quantiles).reshape(BATCHES, -1, levels.size).mean(axis=1)
        assert marginal.noise
        of_fit = np.linalg.norm(
            [covariance(density, at, marginal.noise) for at in quantiles], axis=1
        )
        of_draws = below.std(axis=0, ddof=1) / math.sqrt(BATCHES)
        allowed = _STANDARD_ERRORS * np.hypot(of_fit, of_draws) + 0.003
        if (abs(below.mean(axis=0) - levels) > allowed).any():
            return "the draws of the signal strength do not follow the slope of its likelihood"
        return None

    def _minima(self, guide: Belief) -> list[Minimum]:
        """Return the fit at the median, then fits in other wells."""
        mu, poi = guide.density.quantile(0.5), self._likelihood.pois[0]
        held = {poi: (mu, mu)}
        return explored(self._likelihood, self.rough.profile.at(mu), held)

    def _retarget(self, draws: Draws) -> Target:
        return self._target(Regression(draws, self.chains.target.space, self.rough, {}))

    def _target(self, marginal: Marginal) -> Target:
        """Return the joint density under a prior that spreads the draws into the tails."""
        density = posterior_of(marginal, self._prior)
        tail = 1 - upper_level(self._options, self._cl)
        low, high = density.quantile(1e-4 * tail), density.quantile(1 - max(1e-3 * tail, 1e-15))
        high = min(high, 0.1 * NEAR * density.quantile(1 - tail))
        low = low * (low > 0.2 * density.quantile(0.5))
        bend = max(math.log((high - low) / (density.quantile(0.5) - low) / 2), 0.1)
        knots = low + (high - low) * np.expm1(np.linspace(0, bend, _KNOTS)) / math.expm1(bend)
        mu = np.clip(knots, low + (knots[1] - low) / 4, high * (1 - 1e-9))
        log_likelihood = marginal.log_likelihood(mu)
        wanted = log_likelihood + self._prior.log(mu)
        # One hump and no gap, so that chains cross all of it.
        wanted = np.minimum(
            np.maximum.accumulate(wanted), np.maximum.accumulate(wanted[::-1])[::-1]
        )
        wanted = np.maximum(wanted - wanted.max(), -60) * min(0.6, -2 / math.log(tail))
        # The ends are slopes, not walls, since a chain can only bounce off its own coordinates.
        bias, margin = wanted - log_likelihood, 0.15 * (high - low)
        steepness = (np.diff(log_likelihood) / np.diff(mu))[[0, -1]]
        knots = np.append(knots, high + margin)
        bias = np.append(bias, bias[-1] - _SLOPE - max(steepness[1], 0.0) * margin)
        if low:
            margin = min(margin, low)
            knots = np.append(low - margin, knots)
            bias = np.append(bias[0] - _SLOPE + min(steepness[0], 0.0) * margin, bias)
        return self._likelihood.target(self._data, knots, bias)
