"""The yields of each process, summed from the histograms of its datasets."""

from collections.abc import Mapping, Sequence

import numpy as np

from hepstatlim.analysis.binning import Binning
from hepstatlim.analysis.sample_schema import Region
from hepstatlim.analysis.variations import completed
from hepstatlim.analysis.yields import Yield, raw_counts
from hepstatlim.io.hist_table import HistogramTable
from hepstatlim.io.root_templates import Template
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError

# With this many simulated events, a variation that has none was not filled.
_MANY_EVENTS = 20


class HistYields:
    """Sums datasets in one region at a time."""

    def __init__(
        self,
        table: HistogramTable,
        regions: Mapping[str, Region],
        nominal: str,
        pairs: Mapping[str, Mapping[str, str]],
        scales: Mapping[str, float],
    ) -> None:
        self._table, self._regions, self._nominal = table, regions, nominal
        self._pairs, self._scales = pairs, scales
        self.binning = Binning()
        self._sizes: dict[str, int] = {}
        self.signal_masses: set[str] = set()
        """The categories of the mass axis that hold a signal."""

    def size(self, region: str, datasets: Sequence[str]) -> int:
        """Return the number of a region's bins, from the first of some datasets that has it."""
        for dataset in datasets if region not in self._sizes else ():
            for mass in self._table.names["mass"]:
                if (both := self._binned(dataset, region, None, mass)) is not None:
                    return self._sizes.setdefault(region, both.shape[1])
        if region not in self._sizes:
            raise InputError(
                f"No chosen sample has the region {region!r}. Leave it out of regions."
            )
        return self._sizes[region]

    def counts(self, datasets: Sequence[str], region: str, mass: str) -> Floats:
        """Return the observed counts."""
        total = np.zeros(self._sizes[region])
        for dataset in datasets:
            filled = self._table.filled(dataset, "variation")
            if filled and not {self._nominal, ""}.intersection(filled):
                raise InputError(
                    f"{dataset!r} is filled as {filled[0]!r}. Fill the data as {self._nominal!r}."
                )
            both = self._binned(dataset, region, None, self._mass_of(dataset, mass))
            if both is not None:
                try:
                    total += raw_counts(both[0], both[1], "the histogram")
                except InputError as error:
                    raise InputError(f"data {dataset!r}: {error}") from None
        return total

    def expected(
        self, process: str, datasets: Sequence[str], region: str, mass: str, *, errors: bool
    ) -> Yield:
        """Return a simulated process. ``errors`` says whether its MC statistics are needed."""
        total = np.zeros((2, self._sizes[region]))
        shifts: dict[str, dict[str, Floats]] = {}
        for dataset in datasets:
            own, scale = self._mass_of(dataset, mass), self._scales.get(dataset, 1.0)
            cell = self._cell(dataset, region, None, own)
            if errors and cell and cell.variances is None and cell.values.any():
                raise InputError(
                    f"{dataset!r} is weighted or scaled, or may be, and has no sums of squared "
                    "weights. Fill it with storage=hist.storage.Weight(), or give "
                    "mc_statistics=False."
                )
            both = self._binned(dataset, region, None, own)
            both = np.zeros_like(total) if both is None else both
            total += both * [[scale], [scale**2]]
            for name in self._pairs:
                for side, varied in self._sides(name, dataset, region, own, both).items():
                    so_far = shifts.setdefault(name, {})
                    so_far[side] = so_far.get(side, 0.0) + scale * (varied - both[0])
        variations = {
            name: completed(
                total[0], {**self._pairs[name], **{k: total[0] + v for k, v in by.items()}}
            )
            for name, by in shifts.items()
        }
        return Yield(process, total[0], total[1], variations=variations)

    def _sides(
        self, name: str, dataset: str, region: str, mass: str, nominal: Floats
    ) -> dict[str, Floats]:
        """Return a variation's histograms, or none if it was not filled for this dataset."""
        sides = {}
        for side, category in self._pairs[name].items():
            if category in self._table.names["variation"]:
                both = self._binned(dataset, region, category, mass)
                sides[side] = np.zeros_like(nominal[0]) if both is None else both[0]
        # A side may be the nominal histogram, which tells nothing.
        own = [v for side, v in sides.items() if self._pairs[name][side] != self._nominal]
        if not np.any(own):
            return {}
        events, squares = nominal.sum(axis=1)
        for side in (side for side, values in sides.items() if not values.any()):
            if events**2 > _MANY_EVENTS * squares:
                raise InputError(
                    f"{_place(dataset, region, self._pairs[name][side])} is empty, though the "
                    f"other side of {name!r} is filled. Fill both sides, or neither."
                )
        return sides

    def _mass_of(self, dataset: str, mass: str) -> str:
        """Return a dataset's category on the mass axis: its own, if that is no signal's."""
        filled = self._table.filled(dataset, "mass") if mass else []
        if not filled or self.signal_masses.intersection(filled):
            return mass
        if len(filled) > 1:
            raise InputError(f"{dataset!r} is filled at {filled}, none a signal's mass. Keep one.")
        return filled[0]

    def _cell(self, dataset: str, region: str, variation: str | None, mass: str) -> Template | None:
        """Return a variation, or the nominal histogram, which may have no such axis."""
        cell = self._table.cell(dataset, region, variation or self._nominal, mass)
        return cell or (None if variation else self._table.cell(dataset, region, "", mass))

    def _binned(self, dataset: str, region: str, variation: str | None, mass: str) -> Floats | None:
        if (cell := self._cell(dataset, region, variation, mass)) is None:
            return None
        where = _place(dataset, region, variation)
        if not np.isfinite(
            cell.values.sum() + np.sum(0 if cell.variances is None else cell.variances)
        ):
            raise InputError(
                f"{where} holds a NaN or an infinity. Check the weights that filled it."
            )
        return self.binning.binned(cell, region, self._regions[region], where)


def _place(dataset: str, region: str, variation: str | None) -> str:
    return "/".join(filter(None, (dataset, region, variation)))
