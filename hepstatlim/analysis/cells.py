"""The disjoint cells into which selections that depend on the mass divide the events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hepstatlim.analysis.assembly import mc_name
from hepstatlim.analysis.inputs import mass_text
from hepstatlim.analysis.samples import Scaled
from hepstatlim.analysis.sums import OUTSIDE, CellSums, joined
from hepstatlim.analysis.yields import DATA, SIGNAL
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.results import UpperLimit


@dataclass(frozen=True, kw_only=True, eq=False)
class Cells:
    """Events that share their bin at every mass. The counts of cells are independent."""

    bins: Mapping[float, NDArray[np.int32]]
    """By mass, the index of each cell's bin in that model's ``bin_names``, or -1 for none."""
    observed: Floats
    """NaN where the cell is blind."""
    backgrounds: Mapping[str, Floats]
    """The nominal yield of each process. Negative weights can make a small cell's negative."""
    variances: Floats
    """Of the summed background, from MC statistics."""
    signals: Mapping[float, Floats]
    """By mass, for a cross section of one unit."""

    @property
    def background(self) -> Floats:
        """The summed background in each cell."""
        return sum(self.backgrounds.values(), np.zeros_like(self.variances))

    def counts(self, mass: float, model: Model, per_cell: Floats) -> Floats:
        """Return the count in each bin of a mass's model, from a count in each cell."""
        inside = self.bins[mass] != OUTSIDE
        sums = np.bincount(self.bins[mass][inside], per_cell[inside], len(model.bin_names))
        return sums.astype(float)

    def resolved(self, mass: float, model: Model, limit: UpperLimit) -> UpperLimit:
        """Return a limit whose shifts are by cell, so that their products give the covariance.

        A bin's variance is shared among its cells: that of its count as the best fit expects the
        events, and that of its MC statistics as the squared weights are. The error stays the same.
        """
        if limit.shifts is None:
            return limit
        shifts, counts = dict(limit.shifts), dict[str, float]()
        background, signal = np.maximum(self.background, 0), np.maximum(self.signals[mass], 0)
        for index, (name, count) in enumerate(
            zip(model.bin_names, model.count_inputs, strict=True)
        ):
            cells = np.flatnonzero(self.bins[mass] == index)
            excess = max(self.observed[cells].sum() - background[cells].sum(), 0.0)
            expected = background[cells] + excess * _shares(signal[cells], self.observed[cells])
            for whole, kind, shares in (
                (count, "count in {}", _shares(expected, signal[cells])),
                (
                    mc_name("background", name),
                    mc_name("background", "{}"),
                    _shares(self.variances[cells]),
                ),
            ):
                if whole not in shifts:
                    continue
                shift = shifts.pop(whole)
                parts = zip(cells.tolist(), (shift * np.sqrt(shares)).tolist(), strict=True)
                own = {kind.format(f"cell {cell}"): part for cell, part in parts if part}
                shifts |= own or {f"{whole} at {mass_text(mass)}": shift}
            counts |= {f"count in cell {cell}": float(self.observed[cell]) for cell in cells}
        return replace(limit, shifts=shifts, counts=counts)


def gathered(
    samples: Mapping[tuple[str, float | None], Scaled],
    masses: Sequence[float],
    hidden: Sequence[slice],
) -> Cells:
    """Return the cells of all samples, which are keyed by process and mass."""
    parts = []
    for column, ((process, _), scaled) in enumerate(samples.items()):
        for sums, scale in scaled.values():
            table = np.zeros((len(sums.cells.bins), len(samples) + 1))
            table[:, column] = sums.cells.sums[:, 0] * scale
            if process not in (DATA, SIGNAL):
                table[:, -1] = sums.cells.sums[:, 1] * scale**2
            parts.append(CellSums(sums.cells.bins, table))
    bins, table = joined(parts)
    columns = dict(zip(samples, table.T, strict=False))
    observed = columns.get((DATA, None), np.zeros(len(bins))).copy()
    for own in hidden:
        observed[((bins >= own.start) & (bins < own.stop)).any(axis=1)] = np.nan
    return Cells(
        bins=dict(zip(masses, bins.T, strict=True)),
        observed=observed,
        backgrounds={name: own for (name, _), own in columns.items() if name not in (DATA, SIGNAL)},
        variances=table[:, -1],
        signals={mass: columns[SIGNAL, mass] for mass in masses},
    )


def _shares(*candidates: Floats) -> Floats:
    """Return as fractions the first of some amounts that are not all 0."""
    for amounts in candidates:
        if amounts.sum() > 0:
            return amounts / amounts.sum()
    return np.zeros_like(candidates[0])
