"""The tables of the diagnostics."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from hepstatlim.io.tex import literal
from hepstatlim.model.curve_results import CLsCurve
from hepstatlim.model.diagnostic import Diagnostic
from hepstatlim.model.parameter_results import Impacts
from hepstatlim.model.statistic_results import StatisticDistributions
from hepstatlim.model.yield_results import ChannelYields, FittedYields, Stack
from hepstatlim.report.labels import as_text, closed
from hepstatlim.report.table import Cell, Column, Table, key_text, written


def diagnostic_table(
    name: str, result: Diagnostic, place: str, samples: Mapping[str, str]
) -> Table:
    """Return a diagnostic's own table. ``place`` is the label of its point."""
    title, assumed = result.title, ""
    if isinstance(result, FittedYields):
        name, title, assumed = "fitted_yields", "Yields with errors", _signal_strengths(result)
    elif isinstance(result, Impacts):
        title = f"{title} on the {literal(result.quantity)}"
    table = Table.of(name, title, f"{title}, for {place}. {assumed}".strip(), result.columns())
    keys = [_of_samples(key, samples) if key.heading == "Sample" else key for key in table.keys]
    if isinstance(result, CLsCurve | StatisticDistributions):  # probabilities span decades
        table = replace(table, columns=[column._replace(even=False) for column in table.columns])
    return replace(table, keys=[key if key.is_text else _in_few_digits(key) for key in keys])


def _of_samples(names: Column, samples: Mapping[str, str]) -> Column:
    """Return a column of samples with the user's labels in place of their names."""
    shown = [closed(samples[x]) if x in samples else literal(x) for x in map(str, names.cells)]
    return names._replace(cells=[as_text(label) for label in shown], shown=shown)


def _in_few_digits(key: Column) -> Column:
    """Return the points of a curve with three digits, or as many as tell them apart."""
    for digits in range(3, 8):
        shown = [f"{x:.{digits}g}" if isinstance(x, float) else str(x) for x in key.cells]
        if len(set(shown)) == len(set(key.cells)):
            return key._replace(shown=[written(key_text(float(text))) for text in shown])
    return key


def channel_tables(result: FittedYields, place: str, samples: Mapping[str, str]) -> Iterator[Table]:
    """Yield the yields as a paper has them, by sample and channel."""
    for stage, when in (("prefit", "before"), ("postfit", "after")):
        stacks = {name: getattr(channel, stage) for name, channel in result.channels.items()}
        if not all(stacks.values()):
            continue
        cells = {name: _cells(result.channels[name], stack) for name, stack in stacks.items()}
        rows = sorted(
            dict.fromkeys(row for own in cells.values() for row in own), key=lambda r: r[0]
        )
        caption = f"The events in each channel {when} the fit, for {place}."
        yield Table(
            f"yields_{stage}",
            f"Yields {when} the fit",
            f"{caption} {_signal_strengths(result)}".strip(),
            [_of_samples(Column("Sample", [name for _, name in rows]), samples)],
            [Column(literal(name), [own.get(row) for row in rows]) for name, own in cells.items()],
        ).upright("Channel")


def _cells(channel: ChannelYields, stack: Stack) -> Mapping[tuple[int, str], Cell]:
    """Return each row's cell, by the row's rank and name."""
    predicted = {(2 * (name in channel.signals), name): x for name, x in stack.samples.items()}
    predicted |= {(1, "All backgrounds"): stack.background, (3, "Total"): stack.total}
    cells: dict[tuple[int, str], Cell] = {row: (x.sum, x.sum_error) for row, x in predicted.items()}
    return cells | {(4, "Data"): "blind" if channel.observed is None else sum(channel.observed)}


def _signal_strengths(result: FittedYields) -> str:
    if not any(channel.signals for channel in result.channels.values()):
        return ""
    name, unit = ("cross section", f" {result.unit}") if result.unit else ("strength", "")
    after = "" if result.poi is None else f", and {result.poi:.3g}{unit} after"
    return literal(f"The signal's {name} is 1{unit} before the fit{after}.")
