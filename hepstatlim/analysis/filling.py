"""Fill every region's histogram in one pass over some ntuples."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import hist
import numpy as np

from hepstatlim.analysis.expressions import Definitions, Expression
from hepstatlim.analysis.operations import Values, both, undefined
from hepstatlim.io.ntuples import Chunk, read_chunks
from hepstatlim.model.errors import InputError

_NAN_CURE = (
    "Causes are a NaN in a branch, x/0, the root or logarithm of a negative number, and % "
    "of a negative or fractional one. Add a cut that excludes them, such as !isnan(x) or x > 0."
)


class Selection(NamedTuple):
    """A region. One that only counts has a constant variable and a single bin."""

    name: str
    cuts: tuple[Expression, ...]
    variable: Expression
    edges: tuple[float, ...]
    overflow: str
    hidden: bool = False
    """Its events are only checked against other regions, and never counted."""


class Source(NamedTuple):
    """Files whose events are selected and weighted alike."""

    files: tuple[Path, ...]
    tree: str | None
    cuts: tuple[Expression, ...]
    weights: tuple[Expression, ...] = ()


class Sums(NamedTuple):
    """The sum of weights in each bin, and of their squares."""

    values: Values
    variances: Values


def fill(source: Source, regions: Sequence[Selection], definitions: Definitions) -> dict[str, Sums]:
    """Return the sums in each region that is not hidden. No event is lost without an error."""
    used = [*source.cuts, *source.weights, *(e for r in regions for e in (*r.cuts, r.variable))]
    branches, defined = definitions.resolve(used)
    histograms = {
        r.name: hist.Hist(hist.axis.Variable(r.edges), storage=hist.storage.Weight())
        for r in regions
        if not r.hidden
    }
    for path in source.files:
        faults: Counter[tuple[str, str]] = Counter()
        for chunk in read_chunks(path, source.tree, branches):
            for name, definition in defined.items():
                chunk.columns[name] = definition(chunk.columns)
            for name, values, weights in _ChunkSelector(chunk, source, faults).select(regions):
                histograms[name].fill(values, weight=weights)
        for problem, cure in faults:
            events = f"{faults[problem, cure]:,} of the events in {path}"
            raise InputError(f"For {events}, {problem}. {cure}")
    sums = {}
    for name, histogram in histograms.items():
        cells = np.asarray(histogram.view(flow=True))
        # The flow bins are empty unless they are to be folded in.
        starts = [0, *range(2, cells.size - 1)]
        sums[name] = Sums(*(np.add.reduceat(cells[key], starts) for key in ("value", "variance")))
    return sums


class _ChunkSelector:
    """Selects from one chunk, and counts in ``faults`` the events that it cannot place."""

    def __init__(self, chunk: Chunk, source: Source, faults: Counter[tuple[str, str]]) -> None:
        self._chunk = chunk
        self._source = source
        self._faults = faults

    def select(self, regions: Sequence[Selection]) -> Iterator[tuple[str, Values, Values]]:
        """Yield each visible region's name, with the variable and weight of its events."""
        common = self._passing(np.ones(self._chunk.size, bool), self._source.cuts)
        factors = {factor: self._per_event(factor) for factor in self._source.weights}
        passing = [self._passing(common, region.cuts) for region in regions]
        self._count_undecided([p for p in zip(regions, passing, strict=True) if not p[0].hidden])
        members = []
        for region, passed in zip(regions, passing, strict=True):
            variable = self._per_event(region.variable)
            selected = self._selected(region, passed, variable)
            members.append((region, selected))
            if region.hidden:
                continue
            events = np.flatnonzero(selected)
            weights = np.ones(events.size)
            for factor, values in factors.items():
                finite = np.isfinite(chosen := values[events])
                self._count(~finite, f"{factor.where} is not finite", _NAN_CURE)
                weights *= np.where(finite, chosen, 0.0)
            yield region.name, variable[events].astype(float, copy=False), weights
        for (first, in_first), (second, in_second) in combinations(members, 2):
            if not (first.hidden and second.hidden):
                self._count(
                    in_first & in_second,
                    f"the cuts of both regions {first.name!r} and {second.name!r} pass",
                    "An event must not count twice: make the cuts exclusive.",
                )

    def _count_undecided(self, outcomes: Sequence[tuple[Selection, Values]]) -> None:
        """Count, under each cut to blame, the events that neither pass nor fail."""
        blamed: dict[Expression, Values] = {}
        for region, passing in outcomes:
            if (undecided := undefined(passing)).any():
                for cut in (*self._source.cuts, *region.cuts):
                    unknown = undecided & undefined(self._per_event(cut))
                    blamed[cut] = unknown | blamed.get(cut, False)
        for cut, events in blamed.items():
            self._count(events, f"{cut.where} is undefined", _NAN_CURE)

    def _selected(self, region: Selection, passing: Values, variable: Values) -> Values:
        selected: Values = passing if passing.dtype == bool else passing == 1
        inside = (variable >= region.edges[0]) & (variable < region.edges[-1])
        if not region.hidden:
            unknown = selected & undefined(variable)
            self._count(unknown, f"{region.variable.where} is undefined", _NAN_CURE)
            if region.overflow == "error":
                self._count(
                    selected & ~inside,
                    f"{region.variable.where} is outside the bins, which reach from "
                    f"{region.edges[0]:g} to below {region.edges[-1]:g}",
                    'Widen the bins, or set overflow = "fold" or "drop" in the region.',
                )
        return selected & inside if region.overflow == "drop" else selected

    def _passing(self, passing: Values, cuts: Sequence[Expression]) -> Values:
        for cut in cuts:
            passing = both(passing, self._per_event(cut))
        return passing

    def _per_event(self, expression: Expression) -> Values:
        return np.broadcast_to(expression(self._chunk.columns), self._chunk.size)

    def _count(self, events: Values, problem: str, cure: str) -> None:
        if count := np.count_nonzero(events):
            self._faults[problem, cure] += int(count)
