"""The data that toys are compared with, and the fits to them."""

import math
from collections.abc import Callable
from functools import cached_property

from hepstatlim.fit.compiled import BinnedLikelihood
from hepstatlim.fit.laws import Laws
from hepstatlim.fit.likelihood import Minimum
from hepstatlim.fit.profile import Profile, best_fit
from hepstatlim.fit.rivals import with_rivals
from hepstatlim.fit.toys import ToyFitter
from hepstatlim.methods.fitting import unseen_point
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import InputError
from hepstatlim.model.options import Options

Fitter = Callable[[Floats], Floats]
"""From rows of data to deviance, signal strength and slope, by toy and range."""

_MOST_EVENTS = 1e10  # beyond this, rounding shows in the weights


class Experiment:
    """A model's likelihood with its data: the counts, then a centre for each parameter."""

    compiled = True
    """Whether the toys' fits release the interpreter's lock."""

    def __init__(self, model: Model, options: Options) -> None:
        # For toys a rescaling is a move of the auxiliary measurement, which spares a parameter.
        plain = tuple(p._replace(rescales=False) for p in model.parameters)
        self.model, self.options = model._changed(parameters=plain), options
        self.check_size()
        self.likelihood = BinnedLikelihood(self.model, options.minimizer)
        self.poi = self.likelihood.pois[0]
        self.laws = Laws.of(len(model.bin_names), self.likelihood.parameters)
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
        x = unseen_point(self.model, self.likelihood, self.options.asimov, self.options.minimizer)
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

    def _explored(self, data: Floats, start: Floats) -> Profile:
        profile = Profile(self.likelihood, data, self.poi, start)
        profile.explore(0.0)
        return profile
