"""The data that toys are compared with, and the fits to them."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import expit

from hepstatlim.fit.compiled import BinnedLikelihood
from hepstatlim.fit.likelihood import Minimum
from hepstatlim.fit.profile import Profile, best_fit
from hepstatlim.fit.rivals import with_rivals
from hepstatlim.fit.toys import ToyFitter
from hepstatlim.methods.fitting import control_fit
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.densities import BINOMIAL, GAUSSIAN, POISSON
from hepstatlim.model.errors import InputError
from hepstatlim.model.options import Options

Fitter = Callable[[Floats], Floats]
"""From rows of data to deviance, signal strength and slope, by toy and range."""

_TINY = 1e-200
_MOST_EVENTS = 1e10  # beyond this, rounding shows in the weights


class Experiment:
    """A model's likelihood with its data: the counts, then a centre for each parameter.

    Each datum is a Poisson, Gaussian or binomial mean of ``weights`` trials. A parameter without a
    constraint has the weight 0.
    """

    compiled = True
    """Whether the toys' fits release the interpreter's lock."""

    def __init__(self, model: Model, options: Options) -> None:
        # For toys a rescaling is a move of the auxiliary measurement, which spares a parameter.
        plain = tuple(p._replace(rescales=False) for p in model.parameters)
        self.model, self.options = model._changed(parameters=plain), options
        self.check_size()
        self.likelihood = BinnedLikelihood(self.model, options.minimizer)
        self.poi, self.bins = self.likelihood.pois[0], len(model.bin_names)
        constraints = [None if p.fixed else p.constraint for p in self.likelihood.parameters]
        self.kinds = np.array(
            [POISSON] * self.bins + [c.kind if c else GAUSSIAN for c in constraints]
        )
        self.weights = np.array([1.0] * self.bins + [c.weight if c else 0.0 for c in constraints])
        self.from_data = not model.blind and options.asimov == "postfit"

    def check_size(self) -> None:
        """Refuse counts that are too large for toys."""
        model = self.model
        if max(*model.background_yields, *(() if model.blind else model.counts), 0) > _MOST_EVENTS:
            raise InputError(
                f'Toys take up to {_MOST_EVENTS:g} events in a bin. Use calculator="asymptotic".'
            )

    def fitter(self, ranges: Floats, starts: Floats) -> Fitter:
        """Return what fits toys for some ranges of the signal strength, each from a start."""
        return ToyFitter.of(self.model, self.likelihood, self.options.minimizer, ranges, starts)

    def piloted(self, fitter: Fitter, data: Floats) -> Fitter:
        """Return a fitter that has learned from some toys where else to start."""
        assert isinstance(fitter, ToyFitter)
        return with_rivals(fitter, self.likelihood, data)

    @cached_property
    def observed(self) -> Profile:
        """The fits to the observed data."""
        return self._explored(self.likelihood.observed, self.likelihood.starts(None))

    @cached_property
    def generating(self) -> Profile:
        """The fits that toys are drawn from: to the data, or blind or pre-fit to the Asimov set."""
        if self.from_data:
            return self.observed
        x = self.likelihood.starts(None)
        if self.options.asimov == "postfit":
            fitted = control_fit(self.model, self.options.minimizer)
            x[:] = [fitted.get(p.name, p.nominal) for p in self.likelihood.parameters]
            x[self.poi] = 0.0
        return self._explored(self.likelihood.asimov(x), x)

    def best(self, lowest: float = 0.0) -> Minimum:
        """Return the best fit to the observed data, with the signal strength above a bound."""
        if lowest not in self._best:
            data = self.observed.data
            starts = [self.likelihood.starts(data), self.observed.at(0.0).x]
            self._best[lowest] = best_fit(
                self.likelihood, data, starts, {self.poi: (lowest, math.inf)}
            )
        return self._best[lowest]

    @cached_property
    def _best(self) -> dict[float, Minimum]:
        return {}

    def natural(self, means: Floats) -> Floats:
        """Return the natural parameter of each datum's distribution."""
        kinds = self.kinds[: means.shape[-1]]
        logarithm = np.log(np.maximum(means, _TINY))
        odds = logarithm - np.log(np.maximum(1 - means, _TINY))
        return np.select([kinds == POISSON, kinds == BINOMIAL], [logarithm, odds], means)

    def means(self, natural: Floats) -> Floats:
        """Undo `natural`."""
        kinds, bounded = self.kinds[: natural.shape[-1]], np.minimum(natural, 40.0)
        return np.select(
            [kinds == POISSON, kinds == BINOMIAL], [np.exp(bounded), expit(natural)], natural
        )

    def variances(self, means: Floats) -> Floats:
        """Return the variance of one trial of each datum."""
        return np.select(
            [self.kinds == POISSON, self.kinds == BINOMIAL], [means, means * (1 - means)], 1.0
        )

    def _explored(self, data: Floats, start: Floats) -> Profile:
        profile = Profile(self.likelihood, data, self.poi, start)
        profile.explore(0.0)
        return profile
