"""The terms of a cost function, each as a deviance that is linear in a vector of data."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from hepstatlim.model.arrays import Flags, Floats
from hepstatlim.model.binned import COUNTS, Input
from hepstatlim.model.errors import InputError
from hepstatlim.model.stencil import Stencil, first_steps

TINY = 1e-300


class Space(NamedTuple):
    """All parameters of a cost: their start and bounds, and the index of the one of interest."""

    start: Floats
    lower: Floats
    upper: Floats
    poi: int

    def response(
        self, function: Callable[[Floats], Floats], x: Floats, i: int, least: float = TINY
    ) -> Floats:
        """Return x with one parameter moved just enough to change a function. If none does, x.

        A change counts from a millionth of the function, plus ``least``.
        """
        base, moved = function(x), x.copy()
        for step in 100.0 ** np.arange(5) * 1e-4 * abs(x[i]) if x[i] else np.logspace(-40, 40, 41):
            moved[i] = x[i] + step if x[i] + step <= self.upper[i] else x[i] - step
            if moved[i] < self.lower[i] or not np.isfinite(change := function(moved) - base).all():
                break
            if (abs(change) > 1e-6 * abs(base) + least).any():
                return moved
        return x


class Term(ABC):
    """One part of a cost. Its methods take the values of all the cost's parameters."""

    observed: Floats
    names: list[str]
    """The name of each input."""

    @abstractmethod
    def deviance(self, x: Floats, data: Floats) -> float:
        """Return -2 ln L up to a constant."""

    @abstractmethod
    def asimov(self, x: Floats) -> Floats:
        """Return the data for which x is the best fit."""

    @abstractmethod
    def slopes(self, x: Floats) -> Floats:
        """Return the deviance's slope in each datum, less terms that no parameter enters."""

    @abstractmethod
    def inputs(self, fitted: Mapping[str, float]) -> dict[str, Input]:
        """Return the inputs, with the variances at their expectations in ``fitted``."""

    def per_input(self, slopes: Floats, best: Floats) -> Floats:
        """Turn a result's slopes in the data into those in the inputs."""
        return slopes

    def with_values(self, values: Floats) -> Self:
        """Return a copy whose inputs have other values."""
        changed = copy.copy(self)
        changed.observed = values
        return changed


class Counts(Term):
    """Poisson counts in bins. With ``fixed_total`` they are multinomial."""

    def __init__(
        self, label: str, counts: Floats, means: Callable[[Floats], Floats], *, fixed_total: bool
    ) -> None:
        self.observed, self._means, self.fixed_total = counts, means, fixed_total
        self.signed_means = means
        """The means with their sign, where the cost itself cuts them at 0."""
        self.names = [f"count in {label}[{i}]" for i in range(self.binned(counts).size)]

    def asimov(self, x: Floats) -> Floats:
        """Return the means."""
        return self._means(x)

    def deviance(self, x: Floats, data: Floats) -> float:
        """Return the Poisson deviance."""
        return poisson_deviance(data, self._means(x))

    def slopes(self, x: Floats) -> Floats:
        """Return -2 ln of each mean."""
        return -2 * np.log(np.maximum(self.asimov(x), TINY))

    def binned(self, data: Floats) -> Floats:
        """Return the count of each input."""
        return data

    def expectations(self, x: Floats) -> Floats:
        """Return the mean of each input."""
        return self.binned(self.asimov(x))

    def impossible(self, x: Floats, data: Floats) -> bool:
        """Whether events lie where the parameters allow none."""
        return bool((self.slopes(x)[data > 0] >= -2 * np.log(TINY)).any())

    def signal(self, space: Space, x: Floats) -> Floats:
        """Return the slope of the Asimov set in the parameter of interest."""
        moved = space.response(self.asimov, x, space.poi)
        return (self.asimov(moved) - self.asimov(x)) / (moved[space.poi] - x[space.poi] or 1.0)

    def inputs(self, fitted: Mapping[str, float]) -> dict[str, Input]:
        """Return the counts."""
        return {
            name: Input(count, max(fitted.get(name, count), 0.0), COUNTS, lower=0.0)
            for name, count in zip(self.names, self.binned(self.observed).tolist(), strict=True)
        }

    def per_input(self, slopes: Floats, best: Floats) -> Floats:
        """Keep a fixed total from fluctuating."""
        if not self.fixed_total:
            return slopes
        return slopes - np.average(slopes, weights=self.asimov(best))


class PearsonCounts(Counts):
    """The same counts under Pearson's chi-square, whose slopes hold at the observed data alone."""

    def deviance(self, x: Floats, data: Floats) -> float:
        """Return chi-square."""
        return pearson_chi2(data, self._means(x))

    def slopes(self, x: Floats) -> Floats:
        """Return twice each count over its mean."""
        return 2 * self.observed / np.maximum(self._means(x), TINY)


class Gaussians(Term):
    """Independent Gaussian measurements."""

    def __init__(self, values: Mapping[str, Input], means: Callable[[Floats], Floats]) -> None:
        self.names, self._inputs, self._means = list(values), list(values.values()), means
        self.observed = np.array([given.value for given in values.values()])
        self.errors = np.sqrt([given.variance for given in values.values()])
        self._origin = self.observed

    def asimov(self, x: Floats) -> Floats:
        """Return the means."""
        return self._means(x)

    def deviance(self, x: Floats, data: Floats) -> float:
        """Return chi-square."""
        pulls = (data - self._means(x)) / self.errors
        return float(pulls @ pulls)

    def slopes(self, x: Floats) -> Floats:
        """Return -2 times each mean over its variance."""
        return 2 * (self._origin - self._means(x)) / self.errors / self.errors

    def inputs(self, fitted: Mapping[str, float]) -> dict[str, Input]:
        """Return the measurements."""
        values = zip(self.names, self._inputs, self.observed.tolist(), strict=True)
        return {name: given._replace(value=value) for name, given, value in values}


class Opaque(Term):
    """A function whose data are hidden. A linear term in the parameters stands in for them.

    That term moves the minimum and keeps the curvature, as new data do in a linear Gaussian model.
    """

    def __init__(
        self, label: str, function: Callable[[Floats], float], space: Space, events: int | None
    ) -> None:
        self.events = events
        """Their number, if the cost is an unbinned one."""
        self.label, self._function, self._space = label, function, space
        self.names, self.observed = [f"best fit of {label}"], np.zeros(space.start.size)

    def deviance(self, x: Floats, data: Floats) -> float:
        """Return the function, tilted."""
        return self._function(x) - float(data @ (x - self._space.start))

    def asimov(self, x: Floats) -> Floats:
        """Return the tilt that levels the function at x."""
        return self._stencil(x).gradient(x, self._moving)

    def slopes(self, x: Floats) -> Floats:
        """Return the slope in each tilt."""
        return self._space.start - x

    def inputs(self, fitted: Mapping[str, float]) -> dict[str, Input]:
        """Return one input: the move of the best fit, in standard deviations."""
        return {self.names[0]: Input(0.0, 1.0, "best fit")}

    def per_input(self, slopes: Floats, best: Floats) -> Floats:
        """Use that the gradient of a deviance has twice the Hessian as its covariance."""
        _, hessian = self._stencil(best).expansion(best, self._function(best), self._moving)
        return np.sqrt([max(float(2 * slopes @ hessian @ slopes), 0.0)])

    def with_values(self, values: Floats) -> Self:
        """Refuse, since the data cannot be reached."""
        raise InputError(f"The data of {self.label} are hidden in it, so they cannot be changed.")

    @cached_property
    def _moving(self) -> Flags:
        return self._space.lower < self._space.upper

    def _stencil(self, x: Floats) -> Stencil:
        return Stencil(self._function, self._space.lower, self._space.upper, first_steps(x))


def poisson_deviance(counts: Floats, means: Floats) -> float:
    """Return -2 ln of the likelihood ratio to the saturated model: infinite at a negative mean."""
    if means.min(initial=0.0) < 0:
        return np.inf
    filled = counts > 1e-200
    n, mean = counts[filled], np.maximum(means[filled], TINY)
    # Near a ratio of 1 the logarithm must not lose the digits that a large count multiplies.
    logs = np.where(mean > n / 2, np.log1p((mean - n) / n), np.log(mean) - np.log(n))
    return float(2 * (np.sum(means - counts) - n @ logs))


def pearson_chi2(counts: Floats, means: Floats) -> float:
    """Return the chi-square whose variances are the means."""
    return float(np.sum((counts - means) ** 2 / (means + TINY)))


def guarded(function: Callable[[Floats], Any], x: Floats) -> float:
    """Return a deviance, or infinity where it is not defined."""
    try:
        with np.errstate(all="ignore"):
            value = float(function(x))
    except (ArithmeticError, ValueError, TypeError):  # as from math.log, or a complex power
        return np.inf
    return value if np.isfinite(value) else np.inf
