"""Yields from samples of ntuples or histograms: normalised, summed and varied."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hepstatlim.analysis.cells import gathered
from hepstatlim.analysis.cut_flows import cut_flows
from hepstatlim.analysis.from_histograms import Histograms
from hepstatlim.analysis.from_ntuples import Ntuples, Sampled
from hepstatlim.analysis.inputs import Inputs
from hepstatlim.analysis.sample_schema import SampleDocument, Stored
from hepstatlim.analysis.samples import Component, Samples, Scaled
from hepstatlim.analysis.sums import Sums
from hepstatlim.analysis.trials import Trials
from hepstatlim.analysis.variations import completed, envelope
from hepstatlim.analysis.work import Work
from hepstatlim.analysis.yields import DATA, SIGNAL, RegionYields, Varied, Yield, Yields
from hepstatlim.io.tex import literal
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError
from hepstatlim.model.modifiers import Linear
from hepstatlim.model.parameters import Parameter
from hepstatlim.model.selecting import picked

_FOR_NTUPLES = ("define", "tree", "cuts", "weights", "variable", "weight", "branches", "envelope")


class Total(NamedTuple):
    """The expected events of one process, by mass and bin."""

    values: Floats
    variances: Floats
    variations: dict[str, Varied]


class SampleAnalysis:
    """An analysis whose yields come from the files of its samples."""

    def __init__(self, document: SampleDocument, inputs: Inputs, work: Work) -> None:
        keys = dict(_keys(document))
        if binned := keys.get("histogram"):
            for key in filter(keys.get, _FOR_NTUPLES):
                raise InputError(f"{keys[key]} is for ntuples, and {binned} is not. Remove one.")
        self._document = document
        self._reader = Histograms(document) if binned else Ntuples(document, inputs, work)
        if self._reader.windowed and document.analysis.merge:
            raise InputError("merge cannot sum regions that depend on {mass}. Make them one.")
        self._samples = Samples(document, inputs, binned=bool(binned))
        self.masses = document.signal.masses
        self.processes = self._samples.processes

    def sampled(self, masses: Sequence[float], unit: str) -> Sampled | None:
        """Try every ntuple. Return None if the samples are small enough to be read in full."""
        if isinstance(self._reader, Histograms):
            return None
        return self._reader.check(self._samples.components(masses, unit), masses)

    def _axis(self, name: str) -> tuple[tuple[float, ...] | None, str]:
        region = self._document.regions[name]
        edges, variable = region.bins or None, literal(region.variable or "")
        if isinstance(self._reader, Histograms):
            edges, variable = self._reader.binning.axis(name)
        return edges, region.x_label or variable

    def yields(self, masses: Sequence[float], unit: str) -> Yields:
        """Return every region at some masses, with the signal for a cross section of 1 unit."""
        components = self._samples.components(masses, unit)
        samples: dict[tuple[str, float | None], Scaled] = defaultdict(dict)
        for component, sums in zip(components, self._reader.sums(components, masses), strict=True):
            samples[component.process, component.mass][component] = sums, _scale(component, sums)
        totals = {key: self._total(scaled) for key, scaled in samples.items()}
        free = {name: self._free(name, totals[name, None]) for name in self._document.backgrounds}
        reach = {
            name: picked(entry.regions, self._document.regions, "region")
            for name, entry in self._document.systematics.items()
        }

        def expected(process: str, mass: float | None, row: int, region: str) -> Yield:
            total, place = totals[process, mass], (row, self._reader.bins[region])
            variations = {
                name: Varied(down[place], up[place])
                for name, (down, up) in total.variations.items()
                if region in reach[name]
            }
            factors = free.get(process, ())
            values, variances = total.values[place], total.variances[place]
            return Yield(process, values, variances, factors, variations=variations)

        regions: dict[float, list[RegionYields]] = {mass: [] for mass in masses}
        trials = {}
        for index, mass in enumerate(masses):
            row = index if self._reader.windowed else 0
            trials[mass] = self._trials(samples[SIGNAL, mass], row, unit)
            for name, bins in self._reader.bins.items():
                observed = totals[DATA, None].values[row, bins] if self._seen(name) else None
                backgrounds = [expected(process, None, row, name) for process in free]
                signal = expected(SIGNAL, mass, row, name)
                made = RegionYields(name, observed, backgrounds, [signal], *self._axis(name))
                regions[mass].append(made)
        nominal = {
            key: {c: pair for c, pair in scaled.items() if not c.stands_for}
            for key, scaled in samples.items()
        }
        flows, cells = {}, None
        if isinstance(self._reader, Ntuples):
            flows = dict(cut_flows(self._document, self._reader.windowed, nominal, masses))
        if self._reader.windowed and len(masses) > 1:
            hidden = [bins for name, bins in self._reader.bins.items() if not self._seen(name)]
            cells = gathered(nominal, masses, hidden)
        return Yields(regions, flows, cells, tuple(self._reader.notes), trials)

    def _trials(self, signal: Scaled, row: int, unit: str) -> Trials:
        ((component, (sums, scale)),) = (pair for pair in signal.items() if not pair[0].stands_for)
        selected = {
            name: (float(sums.values[0, row, bins].sum()), float(sums.variances[row, bins].sum()))
            for name, bins in self._reader.bins.items()
        }
        # The weights that a selection of everything would sum to, whichever way they are scaled.
        fraction = component.part.scale or 1.0
        generated = fraction * self._document.analysis.luminosity.per(unit) / (scale or np.inf)
        return Trials(selected, generated, tuple(sums.stored.tolist()), fraction)

    def _seen(self, region: str) -> bool:
        return self._document.regions[region].control or not self._document.analysis.blind

    def _total(self, scaled: Scaled) -> Total:
        own = {c: sums.values * scale for c, (sums, scale) in scaled.items()}
        nominal = np.sum([values[0] for c, values in own.items() if not c.stands_for], axis=0)
        squares = [s.variances * scale**2 for c, (s, scale) in scaled.items() if not c.stands_for]
        sides: dict[str, dict[str, Floats]] = defaultdict(dict)
        for component, values in own.items():
            original = own[component.stands_for[0] if component.stands_for else component][0]
            changes = list(zip((v.side for v in component.variants), values[1:], strict=True))
            if component.stands_for:
                changes = [(component.stands_for[1], values[0])]
            for (name, side), changed in changes:
                sides[name][side] = sides[name].get(side, nominal) + (changed - original)
        variations = {
            name: envelope(nominal, list(sides[name].values()))
            if entry.envelope
            else completed(nominal, entry.sides | sides[name])
            for name, entry in self._document.systematics.items()
            if name in sides
        }
        return Total(nominal, np.sum(squares, axis=0), variations)

    def _free(self, name: str, total: Total) -> tuple[tuple[Parameter, Linear], ...]:
        if not self._document.backgrounds[name].free:
            return ()
        if not total.values.any():
            raise InputError(
                f"backgrounds.{name}: No event passes, so nothing can fix its free normalisation. "
                "Loosen the cuts, or remove free."
            )
        parameter = Parameter(f"{name} normalisation", lower=0.0)
        return ((parameter, Linear(parameter.name)),)


def _scale(component: Component, sums: Sums) -> float:
    if not isinstance(generated := component.part.generated, Stored):
        return component.scale / (generated or 1.0)
    if not sums.generated > 0:
        raise InputError(
            f"{component.key}: The generated sum over its files is {sums.generated:g}. "
            "Name the place that holds the sum of weights before any cut."
        )
    return component.scale / sums.generated


def _keys(table: Any, place: str = "") -> Iterator[tuple[str, str]]:
    """Yield each key that a document sets, with its place."""
    for key in sorted(table.model_fields_set - {"generated", "theory", "limit"}):
        yield key, place + key
        value = getattr(table, key)
        if isinstance(value, tuple):
            value = dict(enumerate(value))
        for name, entry in value.items() if isinstance(value, dict) else [("", value)]:
            if hasattr(entry, "model_fields_set"):
                yield from _keys(entry, f"{place}{key}.{name}".rstrip(".") + ".")
