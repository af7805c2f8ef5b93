"""Yields from counts and efficiencies that are given as numbers or as ROOT objects."""

from collections.abc import Sequence

import numpy as np

from hepstatlim.analysis.binning import same_axis, without_flow
from hepstatlim.analysis.efficiency import Efficiency, read_efficiency
from hepstatlim.analysis.inputs import Inputs, at_mass
from hepstatlim.analysis.schema import Estimate, ObjectDocument, ObjectRegion
from hepstatlim.analysis.yields import SIGNAL, RegionYields, Yield, Yields, raw_counts
from hepstatlim.io.axis_titles import Axis, as_label, axis_of
from hepstatlim.io.locating import located
from hepstatlim.io.root_objects import Bins, bin_index, read_bins
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError
from hepstatlim.model.measured import Measured

BACKGROUND = "background"


class ObjectAnalysis:
    """An analysis whose regions state their counts and efficiencies."""

    def __init__(self, document: ObjectDocument, inputs: Inputs) -> None:
        self._document = document
        self._inputs = inputs
        self._efficiencies: dict[str, Efficiency] = {}
        for name, region in document.regions.items():
            with located(f"regions.{name}.efficiency"):
                if region.efficiency is None:
                    if not region.control:
                        raise InputError("A signal region needs one. Add it, or control = true.")
                elif "{mass}" not in str(region.efficiency):
                    self._efficiencies[name] = read_efficiency(
                        region.efficiency, document.signal.masses, inputs
                    )
        self.masses = document.signal.masses or self._simulated_masses()
        has_background = any(r.background is not None for r in document.regions.values())
        self.processes = [SIGNAL, BACKGROUND] if has_background else [SIGNAL]

    def yields(self, masses: Sequence[float], unit: str) -> Yields:
        """Return every region at some masses, with the signal for a cross section of 1 unit."""
        regions = [self._region(name, masses, unit) for name in self._document.regions]
        return Yields({mass: [region[mass] for region in regions] for mass in masses})

    def _simulated_masses(self) -> tuple[float, ...]:
        grids = [efficiency.curve.masses for efficiency in self._efficiencies.values()]
        if not grids or not all(same_axis(grid, grids[0]) for grid in grids):
            raise InputError(
                "signal.masses: The efficiencies do not give one set of masses. List the masses."
            )
        return tuple(grids[0].tolist())

    def _region(self, name: str, masses: Sequence[float], unit: str) -> dict[float, RegionYields]:
        general, region = self._document.analysis, self._document.regions[name]
        reader = _RegionReader(region, self._inputs)
        observed, backgrounds = None, []
        if region.control or not general.blind:
            with located(f"regions.{name}.observed"):
                observed = reader.observed()
        if region.background is not None:
            with located(f"regions.{name}.background"):
                backgrounds = reader.background(region.background, name)
        events = (region.luminosity or general.luminosity).per(unit)
        uncertain = region.efficiency_error
        uncertain = self._document.signal.efficiency_error if uncertain is None else uncertain
        signals = {}
        with located(f"regions.{name}.efficiency"):
            for mass in masses:
                if name not in self._efficiencies:
                    signals[mass] = [reader.signal_template(mass, events, uncertain=uncertain)]
                elif reader.size == 1:
                    efficiency = self._efficiencies[name]
                    signals[mass] = efficiency.signal(name, mass, events, uncertain=uncertain)
                else:
                    raise InputError(
                        f"It has one value per mass, but the region has {reader.size} bins. Pick "
                        'one with bin =, or name a histogram per mass: "file.root:eff_{mass}".'
                    )
        edges, title = reader.axis
        return {
            mass: RegionYields(
                name, observed, backgrounds, signals[mass], edges, region.x_label or title
            )
            for mass in masses
        }


class _RegionReader:
    """Reads the histograms of one region, and holds them to one binning."""

    def __init__(self, region: ObjectRegion, inputs: Inputs) -> None:
        self._region = region
        self._inputs = inputs
        self._size: int | None = None
        self._edges: Floats | None = None
        self._labels: tuple[str, ...] = ()
        self._title = ""

    @property
    def size(self) -> int:
        return self._size or 1

    def observed(self) -> Floats:
        source = self._region.observed
        if source is None:
            raise InputError('This region is not blind. Give a count, or "file.root:name".')
        bins = self._bins(source)
        if isinstance(source, Estimate) and any(source.errors):
            raise InputError("A count has its Poisson error already. Give the count alone.")
        return raw_counts(bins.values, None if bins.edges is None else bins.variances, source)

    def background(self, source: Estimate | str, region: str) -> list[Yield]:
        bins = self._bins(source)
        if isinstance(source, str) or bins.variances is None or not bins.variances.any():
            return [Yield(BACKGROUND, bins.values, bins.variances)]
        yields = []  # one per bin, as the errors of listed numbers are independent
        for index, (value, variance) in enumerate(zip(bins.values, bins.variances, strict=True)):
            suffix = f"[{index}]" if self.size > 1 else ""
            values = np.zeros(self.size)
            values[index] = value or float(variance > 0)
            expected = Yield(BACKGROUND, values, suffix=suffix)
            if variance:
                measured = Measured(value, variance**0.5, source.distribution)
                parameter, factor = measured.constrained(
                    f"{BACKGROUND} in {region}{suffix}", rescales=False
                )
                own = parameter._replace(group=BACKGROUND), factor
                expected = expected._replace(factors=(own,))
            yields.append(expected)
        return yields

    def signal_template(self, mass: float, events: float, *, uncertain: bool) -> Yield:
        if self._region.efficiency is None:
            return Yield(SIGNAL, np.zeros(self.size))
        reference = at_mass(str(self._region.efficiency), mass)
        bins = self._bins(reference)
        if bins.values.sum() > 1 + 1e-6:
            raise InputError(
                f"The bins of {reference} sum to {bins.values.sum():g}. "
                "Divide by the number of generated events."
            )
        variances = bins.variances * events**2 if uncertain and bins.variances is not None else None
        return Yield(SIGNAL, bins.values * events, variances)

    def _bins(self, source: Estimate | str) -> Bins:
        if isinstance(source, str):
            bins = read_bins(*self._inputs.stored_object(source))
        else:
            bins = Bins(np.array(source.value), np.square(source.errors))
        if bins.values.size > 1 and bins.edges is not None:
            self._check_axis(bins.edges, bins.labels)
            self._title = self._title or as_label(bins.title)
        # Beside a histogram of several bins, a single number stands for the picked one.
        pickable = bins.values.size > 1 or source is self._region.observed
        if self._region.bin is not None and pickable:
            bins = self._picked(bins, self._region.bin)
        else:
            bins = self._without_flow(bins, source)
        if self._size not in (None, bins.values.size):
            raise InputError(
                f"It has {bins.values.size} bins, and the region's other inputs have {self._size}. "
                "Give them one binning, or pick a bin with bin =."
            )
        self._size = bins.values.size
        return bins

    @property
    def axis(self) -> Axis:
        """The axis of the region's bins, unless they have labels or one is picked."""
        if self._edges is None or self._labels or self._edges.size != self.size + 1:
            return Axis()
        return axis_of(self._edges, self._title)

    def _check_axis(self, edges: Floats, labels: tuple[str, ...]) -> None:
        relabelled = labels and self._labels and labels != self._labels
        if relabelled or not (self._edges is None or same_axis(edges, self._edges)):
            raise InputError(
                "Its bin edges or labels differ from those of the region's other histograms. "
                "Give them one binning."
            )
        self._edges, self._labels = edges, labels or self._labels

    def _picked(self, bins: Bins, wanted: int | str) -> Bins:
        index = bin_index(wanted, self._labels, bins.values.size)
        one = slice(index, index + 1)
        variances = None if bins.variances is None else bins.variances[one]
        return bins._replace(values=bins.values[one], variances=variances)

    def _without_flow(self, bins: Bins, source: object) -> Bins:
        if not any(bins.flow):
            return bins
        known = bins.variances is not None
        inside = np.array([bins.values, bins.variances if known else 0 * bins.values])
        below, above = np.transpose([bins.flow, bins.flow_variances])
        both = np.column_stack([below, inside, above])
        values, variances = without_flow(both, 1, self._region.overflow, source)
        return bins._replace(values=values, variances=variances if known else None)
