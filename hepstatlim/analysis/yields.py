"""What both forms of the analysis file come down to, before systematics are applied."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hepstatlim.model.modifiers import Factor
from hepstatlim.model.parameters import Parameter

SIGNAL = "signal"


class Yield(NamedTuple):
    """The events that one process is expected to give in each bin of one region."""

    process: str
    """The name by which systematics pick it."""
    values: NDArray[np.float64]
    variances: NDArray[np.float64] | None = None
    """From the finite size of its simulation."""
    factors: tuple[tuple[Parameter, Factor], ...] = ()
    """Its own uncertain or free factors."""
    suffix: str = ""
    """Tells apart several yields of one process."""


class RegionYields(NamedTuple):
    """One region at every mass."""

    name: str
    observed: NDArray[np.float64] | None
    """None where the region is blind."""
    backgrounds: list[Yield]
    signals: dict[float, list[Yield]]
    """By mass, for a cross section of one unit."""
