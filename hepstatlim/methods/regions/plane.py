"""All that a region may know of a model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from hepstatlim.fit.laws import Laws
from hepstatlim.fit.yield_likelihood import Fits
from hepstatlim.model.arrays import Floats
from hepstatlim.model.axes import Axis
from hepstatlim.model.parameters import Parameter

ToyStatistic = Callable[[Floats, Floats, Floats], Floats]
"""From a fit's parameters and expectation, and rows of data, to each row's rise at that point.

It is NaN where a fit fails. The function can be pickled.
"""


class Survey(NamedTuple):
    """The fits to the observed data on a grid, whose lines are shares of the two axes."""

    lines: tuple[Floats, Floats]
    fits: Fits
    """Indexed by the two lines."""


class Best(NamedTuple):
    """The lowest minimum."""

    deviance: float
    expected: Floats
    values: dict[str, float]


class Plane(Protocol):
    """A model with two of its parameters singled out."""

    axes: tuple[Axis, Axis]
    laws: Laws
    observed: Floats
    constrained: Sequence[Parameter]
    """The parameter behind each datum after the bins."""
    first_lines: int
    threads: bool
    """Whether its toys release the interpreter's lock."""

    def held(self, shares: Floats) -> Fits:
        """Return the fit of the nuisances to the observed data at each point."""

    def carried(self, x: Floats, to: Floats) -> Floats:
        """Return what the nuisances of some fits predict at the points of others."""

    def best(self, survey: Survey) -> Best:
        """Return the fit of all parameters."""

    def toy_statistic(self, survey: Survey) -> ToyStatistic:
        """Return what fits the toys."""
