"""The tables of the events behind the limits: yields, efficiencies and cut flows."""

import math
from collections.abc import Iterator, Sequence

from hepstatlim.io.tex import literal
from hepstatlim.limit.limit_set import LimitSet
from hepstatlim.report.labels import closed
from hepstatlim.report.limit_tables import place_columns, place_label
from hepstatlim.report.naming import file_names
from hepstatlim.report.table import Cell, Column, Table


def yields_table(result: LimitSet, points: Sequence[int]) -> Table:
    """Return the nominal backgrounds and the data in each bin.

    They are given once if all of the points have the same, and else for each point.
    """
    events = [
        [(name, y.observed, y.backgrounds) for name, y in result.yields[i].items()] for i in points
    ]
    shared = all(own == events[0] for own in events)
    where, keys = _bins(result, points[:1] if shared else points)
    channels = [(result.yields[point][channel], i) for point, channel, i in where]
    labels = result.analysis.sample_labels if result.analysis else {}
    columns = [
        Column(
            closed(labels[name]) if name in labels else literal(name),
            [y.backgrounds[name][i] if name in y.backgrounds else 0.0 for y, i in channels],
        )
        for name in dict.fromkeys(name for y, _ in channels for name in y.backgrounds)
    ]
    totals = [math.fsum(bins[i] for bins in y.backgrounds.values()) for y, i in channels]
    columns = [*(columns if len(columns) > 1 else ()), Column("All backgrounds", totals)]
    if all(y.observed for y, _ in channels):
        columns.append(Column("Data", [(y.observed or ())[i] for y, i in channels]))
    caption = "The events in each bin, with the backgrounds as predicted before any fit"
    caption += f", for {place_label(result, points[0])}." if len(points) == 1 else "."
    return Table(
        "yields", "Yields", caption, keys[len(result.places) :] if shared else keys, columns
    )


def signal_by_bin(result: LimitSet) -> Table:
    """Return the nominal signal in each bin at each point."""
    where, keys = _bins(result, range(len(result.yields)))
    signal = [result.yields[point][channel].signal[i] for point, channel, i in where]
    caption = f"The signal events expected in each bin, for {unit_signal(result)}."
    return Table("signal_yields", "Signal yields", caption, keys, [Column("Signal", signal)])


def signal_by_channel(result: LimitSet) -> Table:
    """Return the nominal signal in each channel that has any, at each point."""
    columns = [
        Column(
            literal(name),
            [math.fsum(at[name].signal) if name in at else None for at in result.yields],
        )
        for name in dict.fromkeys(name for at in result.yields for name in at)
    ]
    return Table(
        "signal_yields",
        "Signal yields",
        f"The signal events expected in each channel, for {unit_signal(result)}.",
        place_columns(result),
        [column for column in columns if any(column.cells)],
    ).upright("Channel")


def analysis_tables(result: LimitSet) -> Iterator[Table]:
    """Yield the efficiencies and the cut flows, which only an analysis file gives."""
    if result.analysis is None:
        return
    from hepstatlim.analysis.tables import tables_of  # loads uproot and pydantic
    from hepstatlim.analysis.yields import DATA

    tables = tables_of(result.analysis)
    rows = list(map(list(result.analysis.models).index, result.places["mass"]))
    yield Table(
        "efficiencies",
        "Signal efficiencies",
        "The efficiency: the fraction of the signal events that each region selects. An error is "
        "that of the efficiency alone, as from the size of the simulation.",
        place_columns(result),
        [
            Column(literal(region), [entries[i] for i in rows], error_label="efficiency")
            for region, entries in tables.efficiencies.columns.items()
        ],
    )
    flows, unit = tables.cut_flows, result.analysis.unit
    for stem, (region, flow) in zip(file_names(flows), flows.items(), strict=True):
        cells: dict[str, list[Cell]] = {
            name: [entry and entry.value for entry in entries]
            for name, entries in flow.columns.items()
            if not (name == DATA and result.blind)
        }
        yield Table(
            f"cut_flow_{stem}",
            f"Cut flow of {literal(region)}",
            f"The events left after each cut of {literal(region)}, with a signal of 1 {unit}.",
            [Column("Cut", flow.labels)],
            [Column(literal(name), own) for name, own in cells.items()],
        )


def _bins(
    result: LimitSet, points: Sequence[int]
) -> tuple[list[tuple[int, str, int]], list[Column]]:
    """Return the point, the channel and the index of each bin, and the columns that name them."""
    where = [
        (point, channel, i)
        for point in points
        for channel, yields in result.yields[point].items()
        for i in range(len(yields.signal))
    ]
    names = [
        f"{channel}[{i}]" if len(result.yields[point][channel].signal) > 1 else channel
        for point, channel, i in where
    ]
    keys = [*place_columns(result, [point for point, _, _ in where]), Column("Bin", names)]
    edges = [(result.yields[point][channel].edges or ())[i : i + 2] for point, channel, i in where]
    ranges = [" to ".join(f"{edge:.12g}" for edge in own) or "-" for own in edges]
    return where, [*keys, Column("Range", ranges)] if any(edges) else keys


def unit_signal(result: LimitSet) -> str:
    """Return what the nominal signal is normalised to."""
    return (
        f"a cross section of 1 {closed(result.unit)}" if result.unit else "a signal strength of 1"
    )
