"""What every form of the analysis file comes down to, before it becomes a model."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hepstatlim.analysis.trials import Trials
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError
from hepstatlim.model.modifiers import Factor
from hepstatlim.model.parameters import Parameter

if TYPE_CHECKING:
    from hepstatlim.analysis.cells import Cells

SIGNAL, DATA = "signal", "data"


class Varied(NamedTuple):
    """A process's events in each bin, at minus and plus one standard deviation of a systematic."""

    down: Floats
    up: Floats


class Yield(NamedTuple):
    """The events that one process is expected to give in each bin of one region."""

    process: str
    """The name by which systematics pick it."""
    values: Floats
    variances: Floats | None = None
    """From the finite size of its simulation."""
    factors: tuple[tuple[Parameter, Factor], ...] = ()
    """Its own uncertain or free factors."""
    suffix: str = ""
    """Tells apart several yields of one process."""
    variations: Mapping[str, Varied] = {}
    """By the name of the systematic."""


class RegionYields(NamedTuple):
    """One region at one mass."""

    name: str
    observed: Floats | None
    """None where the region is blind."""
    backgrounds: list[Yield]
    signals: list[Yield]
    """For a cross section of one unit."""
    edges: tuple[float, ...] | None = None
    """The edges of the bins, if the input has them."""
    variable: str = ""


class CutFlow(NamedTuple):
    """The events of each sample that are left after each cut of a region. Blind data are absent."""

    cuts: tuple[str, ...]
    entries: Mapping[str, Floats]
    expected: Mapping[str, Floats]


class Yields(NamedTuple):
    """All that was read."""

    regions: dict[float, list[RegionYields]]
    """By mass."""
    cut_flows: Mapping[str, CutFlow] = {}
    cells: "Cells | None" = None
    notes: tuple[str, ...] = ()
    trials: Mapping[float, Trials] = {}


def raw_counts(values: Floats, variances: Floats | None, source: object) -> Floats:
    """Return observed counts, and refuse any that were weighted, scaled or subtracted."""
    counts = np.round(values)
    if (odd := (counts < 0) | ~np.isclose(values, counts, rtol=1e-9, atol=1e-9)).any():
        raise InputError(
            f"{values[odd][0]:g} is not a number of events. "
            "Give raw counts, neither weighted, scaled nor subtracted."
        )
    if variances is not None and variances.any() and not np.allclose(variances, counts, 1e-5):
        raise InputError(
            f"The errors of {source} are not the square roots of its contents, so it is "
            "weighted or scaled. Give raw counts."
        )
    return counts
