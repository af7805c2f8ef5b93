"""What a file gives before it is normalised."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hepstatlim.io.input_limits import CELLS
from hepstatlim.model.arrays import Floats

OUTSIDE = -1


class CellSums(NamedTuple):
    """Sums over the sets of events that share their bin at every mass."""

    bins: NDArray[np.int32]
    """(cells, masses): the bin, counted through all regions, or ``OUTSIDE``."""
    sums: Floats
    """(cells, quantities)."""

    @classmethod
    def none(cls, masses: int = 0) -> "CellSums":
        """Return no cell."""
        return cls(np.zeros((0, masses), np.int32), np.zeros((0, 2)))


def joined(parts: Sequence[CellSums]) -> CellSums:
    """Add up the rows that have the same bins."""
    bins, sums = (np.concatenate(column) for column in zip(*parts, strict=True))
    if not bins.size:
        return CellSums(bins, sums)
    # Rows compare far faster as bytes than as numbers.
    rows = np.ascontiguousarray(bins).view(f"V{bins.itemsize * bins.shape[1]}").ravel()
    _, first, cell = np.unique(rows, return_index=True, return_inverse=True)
    CELLS.check(first.size, "The division of the events by the selections at the masses")
    return CellSums(bins[first], np.column_stack([np.bincount(cell, column) for column in sums.T]))


class Sums(NamedTuple):
    """Sums of weights. There is one row for all masses unless the selection depends on the mass."""

    values: Floats
    """(nominal and variants, masses, bins of all regions)."""
    variances: Floats
    """(masses, bins)."""
    generated: float = 0.0
    flow: Floats = np.zeros(0)
    """(masses, regions, cuts, 2): the entries and their weights."""
    cells: CellSums = CellSums.none()
    """The weights and their squares."""
    stored: Floats = np.zeros(3)
    """Before any cut: the entries, their weights, and the squares of those. 0 where unknown."""


def added(parts: Sequence[Sums]) -> Sums:
    """Return the sums over several files."""
    values, variances, generated, flow, cells, stored = zip(*parts, strict=True)
    totals: list[Any] = [sum(column) for column in (values, variances, generated, flow)]
    return Sums._make([*totals, joined(cells), sum(stored)])
