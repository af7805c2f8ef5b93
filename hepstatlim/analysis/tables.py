"""Tables of an analysis before any fit: cut flows, efficiencies and yields."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

from hepstatlim.analysis.efficiency import COMPONENT
from hepstatlim.analysis.inputs import mass_text
from hepstatlim.analysis.reading import Analysis
from hepstatlim.analysis.yields import DATA, SIGNAL, CutFlow
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.effects import total_and_shifts
from hepstatlim.model.formatting import aligned, html_lines, rounded
from hepstatlim.model.results import Result
from hepstatlim.model.samples import Sample

_OF_EFFICIENCY = (COMPONENT, f"MC statistics ({SIGNAL})")


class Entry(NamedTuple):
    """A number of a table."""

    value: float
    error: float | None = None

    def __str__(self) -> str:
        """Round it to its error, and write a count in full."""
        return f"{self.value:.0f}" if self.value % 1 == 0 and not self.error else rounded(*self)


@dataclass(frozen=True, kw_only=True, repr=False)
class Table(Result):
    """Numbers by row and column. ``table[row, column]`` gives one, or None where it is blind."""

    title: str
    labels: tuple[str, ...]
    """Of the rows."""
    columns: Mapping[str, tuple[Entry | None, ...]]

    def __getitem__(self, place: tuple[str, str]) -> Entry | None:
        """Return the entry in a row and a column."""
        return self.columns[place[1]][self.labels.index(place[0])]

    def headline(self) -> str:
        """Return the title."""
        return self.title

    def cells(self) -> list[list[str]]:
        """Return the text of each line, headings first."""
        body = zip(self.labels, *self.columns.values(), strict=True)
        return [["", *self.columns], *([str(e or "blind") for e in line] for line in body)]

    def __str__(self) -> str:
        """Return the table with its columns aligned."""
        return "\n  ".join([self.title, *aligned(self.cells(), left=1)])

    def _repr_html_(self) -> str:
        return f"<table><caption>{escape(self.title)}</caption>{html_lines(self.cells())}</table>"


@dataclass(frozen=True, kw_only=True, repr=False)
class Tables(Result):
    """The tables of an analysis."""

    cut_flows: Mapping[str, Table]
    """The expected events after each cut, by region. Only ntuples have them."""
    entries: Mapping[str, Table]
    """The same without weights."""
    efficiencies: Table
    yields: Table
    notes: tuple[str, ...]

    def headline(self) -> str:
        """Say which tables there are."""
        return f"<Tables: {len(self.cut_flows)} cut flows, efficiencies, yields>"

    def _shown(self) -> list[Table]:
        flows = zip(self.entries.values(), self.cut_flows.values(), strict=True)
        return [*(table for pair in flows for table in pair), self.efficiencies, self.yields]

    def __str__(self) -> str:
        """Return every table, and the notes."""
        return "\n\n".join([*map(str, self._shown()), "\n".join(self.notes)]).rstrip()

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return "".join(table._repr_html_() for table in self._shown()) + notes


def tables_of(analysis: Analysis) -> Tables:
    """Return the tables. The signal is that of one unit of cross section."""
    flows, per_unit = analysis.cut_flows.items(), f"signal for 1 {analysis.unit}"
    channels = next(iter(analysis.models.values())).channels
    regions = [channel.name for channel in channels]
    efficiencies = {
        f"{SIGNAL} at {mass_text(mass)}": list(_efficiencies(analysis, mass))
        for mass in analysis.models
    }
    return Tables(
        cut_flows={
            name: _flow(f"Expected events in {name}, {per_unit}", flow, flow.expected)
            for name, flow in flows
        },
        entries={name: _flow(f"Entries in {name}", flow, flow.entries) for name, flow in flows},
        efficiencies=_by_row("Selected / generated", efficiencies, regions),
        yields=_by_row(f"Yields before the fit, {per_unit}", _yields(analysis), regions),
        notes=analysis.notes,
    )


def _flow(title: str, flow: CutFlow, numbers: Mapping[str, Floats]) -> Table:
    columns = {name: tuple(Entry(float(n)) for n in column) for name, column in numbers.items()}
    return Table(title=title, labels=flow.cuts, columns=columns)


def _by_row(title: str, rows: Mapping[str, Sequence[Entry | None]], regions: list[str]) -> Table:
    columns = dict(zip(regions, zip(*rows.values(), strict=True), strict=True))
    return Table(title=title, labels=tuple(rows), columns=columns)


def _efficiencies(analysis: Analysis, mass: float) -> Iterator[Entry]:
    model, exposures = analysis.models[mass], analysis.exposures
    own = [p.name for p in model.parameters if p.group in _OF_EFFICIENCY]
    merged = exposures.keys() - {channel.name for channel in model.channels}
    for channel in model.channels:
        regions = [channel.name] if channel.name in exposures else merged or exposures
        total, shifts = total_and_shifts(model, filter(model.is_signal, channel.samples))
        produced = max(exposures[name] for name in regions)
        if trials := analysis.trials.get(mass):
            yield Entry(total / produced, trials.error(regions))
        else:
            yield Entry(total / produced, math.hypot(*(shifts.get(n, 0) for n in own)) / produced)


def _yields(analysis: Analysis) -> dict[str, list[Entry | None]]:
    rows: dict[str, list[Entry | None]] = {}
    for position, (mass, model) in enumerate(analysis.models.items()):
        at = f" at {mass_text(mass)}"
        if position == 0 or analysis.cells:
            suffix = at if analysis.cells else ""
            backgrounds = [[s for s in c.samples if not model.is_signal(s)] for c in model.channels]
            for name in dict.fromkeys(s.name for samples in backgrounds for s in samples):
                own = ([s for s in samples if s.name == name] for samples in backgrounds)
                rows[name + suffix] = [Entry(_total(model, samples).value) for samples in own]
            rows["all backgrounds" + suffix] = [_total(model, own) for own in backgrounds]
            observed = (channel.observed for channel in model.channels)
            rows[DATA + suffix] = [None if n is None else Entry(math.fsum(n)) for n in observed]
        signals = (list(filter(model.is_signal, channel.samples)) for channel in model.channels)
        rows[SIGNAL + at] = [_total(model, samples) for samples in signals]
    return rows


def _total(model: Model, samples: Sequence[Sample]) -> Entry:
    total, shifts = total_and_shifts(model, samples)
    return Entry(total, math.hypot(*shifts.values()))
