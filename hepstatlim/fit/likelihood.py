"""All that a method may know of a likelihood."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from hepstatlim.model.arrays import Floats, Positions
from hepstatlim.model.parameters import Parameter

Ranges = Mapping[int, tuple[float, float]]


class Objective(NamedTuple):
    """A deviance for fixed data, as a minimiser needs it."""

    value: Callable[[Floats], float]
    gradient: Callable[[Floats], Floats]
    hessian: Callable[[Floats], Floats]
    lower: Floats
    upper: Floats
    """Equal to ``lower`` for a parameter that is held."""
    block: Callable[[Floats, Positions], Floats] | None = None
    """The Hessian of some parameters, if that is cheaper than the whole."""

    def hessian_of(self, x: Floats, indices: Positions) -> Floats:
        """Return the Hessian of some parameters."""
        return self.block(x, indices) if self.block else self.hessian(x)[np.ix_(indices, indices)]


class Minimum(NamedTuple):
    """The result of one fit."""

    x: Floats
    deviance: float
    gradient: Floats
    data: Floats
    expected: Floats
    """The data that these parameters predict: the Asimov set."""
    state: object
    """What the likelihood needs to return to this point."""


class Likelihood(Protocol):
    """A deviance, -2 ln L up to a constant, of parameters and of a vector of data."""

    @property
    def parameters(self) -> Sequence[Parameter]:
        """The parameters, in the order of every vector of their values."""

    @property
    def pois(self) -> Sequence[int]:
        """The indices of the parameters of interest."""

    @property
    def observed(self) -> Floats:
        """The observed data."""

    def starts(self, data: Floats | None) -> Floats:
        """Return the nominal parameters. Those of interest are estimated from data, or are 0."""

    def asimov(self, x: Floats) -> Floats:
        """Return the data that the parameters predict."""

    def minimize(self, data: Floats, start: Floats, ranges: Ranges) -> Minimum:
        """Return the lowest minimum, with ``ranges`` in place of those parameters' bounds."""

    def attempt(self, data: Floats, start: Floats, ranges: Ranges) -> Minimum | None:
        """Return the minimum nearest to a start that may lead nowhere: None unless it is easy."""

    def other_minima(self, at: Minimum, ranges: Ranges, within: float) -> Iterator[Minimum | None]:
        """Yield an attempt at a time on minima that `minimize` may have missed, if there are any.

        One that leads back to ``at``, or more than ``within`` above it, may give None.
        """

    @property
    def wild(self) -> int:
        """How many parameters change a factor by more than e per standard deviation."""

    def objective(self, at: Minimum) -> Objective:
        """Return value, gradient and Hessian of the function that a fit minimised."""

    def input_slopes(self, high: Minimum, low: Minimum) -> Floats:
        """Return the derivative of the difference of two fits' deviances in each input."""

    def asimov_slopes(self, high: Minimum, low: Minimum, source: Minimum | None) -> Floats:
        """Return the same for two fits to an Asimov set, which follows the fit ``source``.

        ``low`` is at the parameters that made the set. Without a source these are nominal.
        """

    @property
    def input_names(self) -> Sequence[str]:
        """The inputs, in the order of the slopes. The data come first, in their own order."""
