"""Posteriors of models with many nuisances, by Hamiltonian Monte Carlo."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hepstatlim.fit.posterior import PosteriorLikelihood
from hepstatlim.fit.profile import Profile
from hepstatlim.fit.toys import expected_counts
from hepstatlim.methods.bayes import bridge
from hepstatlim.methods.bayes.band import at_quantiles, outcomes_for
from hepstatlim.methods.bayes.belief import Belief
from hepstatlim.methods.bayes.chains import Chains, disagreement
from hepstatlim.methods.bayes.credible import ImproperError
from hepstatlim.methods.bayes.laplace import Laplace, minima_up_to
from hepstatlim.methods.bayes.marginal import Marginal, posterior_of
from hepstatlim.methods.bayes.prior import Prior
from hepstatlim.methods.bayes.sampling import Run
from hepstatlim.methods.fitting import unseen_point
from hepstatlim.methods.poisson import log_pmf
from hepstatlim.methods.priors import prior_values
from hepstatlim.methods.reach import largest_strength
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import FitError, InputError
from hepstatlim.model.options import Options
from hepstatlim.parallel import generator

_MOST_COORDINATES = 1500
_SCORES = np.linspace(-5, 5, 201)
_BAND, _BRIDGE = 100, 101  # streams of random numbers; the runs have those from 0


class Sampled:
    """The calculator for any binned model. `Integrated` describes the methods."""

    def __init__(self, model: Model, options: Options) -> None:
        self._model, self._options = model, options
        self._likelihood = PosteriorLikelihood(model, options.minimizer)
        if (size := len(self._likelihood.coordinates)) > _MOST_COORDINATES:
            raise InputError(
                f"The sampler takes up to {_MOST_COORDINATES} parameters, and the model has "
                f'{size}. Merge bins, or use method="cls".'
            )
        self._runs: dict[float, Run] = {}
        self._band_errors: tuple[float, ...] | None = None

    def belief(self, cl: float) -> Belief:
        """Return the posterior, sampled until its ends at a level are precise enough."""
        return self._run(cl).belief

    def with_scores(self, cl: float) -> Belief:
        """Return the posterior with the score of every input, from the same draws."""
        return self._run(cl).with_scores()

    def after_one_more_event(self, model: Model, cl: float) -> Belief:
        """Return the posterior after one more event, from the same draws."""
        marginal = _Tilted(self.with_scores(cl).marginal, model.counts - self._model.counts)
        return Belief(marginal, self.belief(cl).prior, self._options, cl)

    def expected(self, cl: float) -> Sequence[float]:
        """Return the limit at the options' quantiles under background only."""
        options = replace(self._options, two_sided=False, shortest=False)
        rows = [tuple(data.tolist()) for data in self._band_data()]
        found: dict[tuple[float, ...], tuple[float, float]] = {}
        for stream, row in enumerate(dict.fromkeys(rows), start=1):
            precision = options.precision * (1 if row == rows[2] else 2)
            chosen = replace(options, precision=precision)
            try:
                belief = Run(
                    self._model, self._likelihood, np.array(row), chosen, cl, stream
                ).belief
                found[row] = belief.pieces[0][1], float(belief.mc_errors(belief.marginal.noise)[1])
            except ImproperError as error:
                found[row] = error.limit, 0.0
        limits, self._band_errors = zip(*sorted(found[row] for row in rows), strict=True)
        return limits

    def expectations(self) -> Mapping[str, float]:
        """Return each measurement's expectation at the best fit."""
        likelihood = self._likelihood
        best = minima_up_to(likelihood, likelihood.observed, math.inf)[0]
        return dict(zip(likelihood.input_names, best.expected.tolist(), strict=False))

    def log_evidence(self, belief: Belief | None) -> tuple[float, float | None]:
        """Return the logarithm of the integral of L times the prior, and its noise."""
        counts, likelihood = self._model.counts, self._likelihood
        constant = float(log_pmf(counts, counts).sum()) - bridge.log_prior_size(likelihood)
        if belief:
            run = next(run for run in self._runs.values() if run.belief is belief)
            chains = run.chains
            constant += belief.density.log_integral
            constant -= run.sampled_density(belief.marginal).log_integral
        else:
            chains = self._chains_without_signal()
        value, noise = bridge.log_integral(chains, generator(self._options.seed, _BRIDGE))
        return constant + value, noise

    def assumptions(self, belief: Belief | None) -> dict[str, Any]:
        """Return the seed, the number of draws and the noise."""
        recorded: dict[str, Any] = {"calculator": "toys", "seed": self._options.seed}
        if belief:
            lower, upper = belief.mc_errors(belief.marginal.noise).tolist()
            recorded |= {
                "mc_error": max(lower, upper),
                "toys": next(iter(self._runs.values())).size,
            }
            if self._options.two_sided:
                recorded |= {"lower_mc_error": lower, "upper_mc_error": upper}
        if self._band_errors:
            seen = any(channel.observed for channel in self._model.channels)
            asimov = self._options.asimov if seen else "prefit"
            recorded |= {"expected_mc_error": self._band_errors, "asimov": asimov}
        return recorded

    def _run(self, cl: float) -> Run:
        if cl not in self._runs:
            run = Run(
                self._model, self._likelihood, self._likelihood.observed, self._options, cl, 0
            )
            most, error = largest_strength(self._model)
            if error and run.belief.pieces[-1][1] > most:
                raise error
            self._runs[cl] = run
        return self._runs[cl]

    def _band_data(self) -> list[Floats]:
        """Return background-only data at the quantiles of the profile likelihood ratio.

        The nuisances follow their priors, centred where the Asimov set has them.
        """
        likelihood, poi = self._likelihood, self._likelihood.pois[0]
        x = unseen_point(self._model, likelihood, self._options.asimov, self._options.minimizer)
        means, prior = likelihood.asimov(x), Prior("flat")
        profile = Profile(likelihood, means, poi, x)
        typical = posterior_of(Laplace(likelihood, means, prior), prior).quantile(0.9)
        slopes = likelihood.data_slopes(profile.at(0.0), profile.at(typical))
        rng = generator(self._options.seed, _BAND)
        xs = np.tile(x, (outcomes_for(means.size), 1))
        for i in likelihood.coordinates[:-1]:
            if (p := likelihood.parameters[i]).constraint:
                moved = p._replace(constraint=p.constraint._replace(centre=x[i]))
                xs[:, i] = np.interp(
                    rng.standard_normal(len(xs)), _SCORES, prior_values(moved, _SCORES)
                )
        counts = rng.poisson(expected_counts(likelihood, xs))
        bins = counts.shape[1]
        edges = at_quantiles(counts, slopes[:bins], self._options.quantiles)
        return [np.append(edge, means[bins:]) for edge in edges]

    def _chains_without_signal(self) -> Chains:
        likelihood, data = self._likelihood, self._likelihood.observed
        target = likelihood.target(data, np.zeros(0), np.zeros(0))
        chains = Chains(likelihood, target, minima_up_to(likelihood, data, 0.0), self._options, 0)
        chains.warm_up()
        chains.extend(max(self._options.toys or 0, 4000))
        if (worst := disagreement(chains.draws.position).max()) > 1.2:
            raise FitError(
                f"The sampler did not converge: its chains disagree (R-hat {worst:.2f})."
            )
        return chains


class _Tilted:
    """A `Marginal` after a small change of the counts."""

    names, noise = (), None

    def __init__(self, marginal: Marginal, added: Floats) -> None:
        self._marginal, self._added, self.edges = marginal, added, marginal.edges
        self.scores = marginal.scores

    def log_likelihood(self, mu: Floats) -> Floats:
        change = self._marginal.scores(mu)[..., : self._added.size] @ self._added
        return self._marginal.log_likelihood(mu) + change
