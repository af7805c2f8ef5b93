"""What an expression computes from a list per event, such as Jet_pt. A missing entry is NaN."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hepstatlim.analysis.operations import OPERATORS, Operation, Values, undefined
from hepstatlim.io.ntuples import Column, Layout, Lists
from hepstatlim.model.errors import InputError


def each_entry(function: Callable[..., Any], columns: Sequence[Column]) -> Column:
    """Apply a function of numbers. Beside a list, an event's number goes with each entry."""
    layouts = [column.layout for column in columns if isinstance(column, Lists)]
    if not layouts:
        return function(*columns)
    layout = layouts[0]
    if any(o is not layout and not np.array_equal(o.counts, layout.counts) for o in layouts):
        raise InputError(
            "It combines lists of different lengths, such as those of jets and of muons. "
            "Pick an entry of one, as in Muon_pt[0], or reduce it with Sum$ or Max$."
        )
    entries = [
        c.numbers if isinstance(c, Lists) else c.take(layout.owners) if c.ndim else c
        for c in columns
    ]
    return Lists(layout, function(*entries))


def _lists(column: Column) -> Lists:
    if not isinstance(column, Lists):
        raise InputError(
            "It indexes or reduces something that has one number per event. "
            "Use that number as it is."
        )
    return column


def _sum(column: Column) -> Values:
    layout, numbers = _lists(column)
    return np.bincount(layout.owners, numbers, layout.counts.size).astype(float, copy=False)


def _length(column: Column) -> Values:
    return _lists(column).layout.counts.astype(float)


def _defined_length(column: Column) -> Values:
    return _sum(each_entry(lambda numbers: np.where(np.isnan(numbers), np.nan, 1.0), [column]))


def _extreme(function: np.ufunc, column: Column) -> Values:
    layout, numbers = _lists(column)
    result, filled = np.zeros(layout.counts.size), layout.counts > 0  # 0 of nothing, as in ROOT
    result[filled] = function.reduceat(numbers, layout.offsets[:-1][filled])
    return result


def _where(column: Column, condition: Column) -> Lists:
    """Keep the entries that pass. If one of an event's is undecided, all are undefined."""
    layout, (numbers, passing) = _lists(each_entry(np.broadcast_arrays, [column, condition]))
    kept = passing != 0
    if undefined(passing).any():
        numbers = np.where(np.isnan(_sum(Lists(layout, passing)))[layout.owners], np.nan, numbers)
    counts = np.bincount(layout.owners[kept], minlength=layout.counts.size)
    return Lists(Layout(counts), numbers[kept])


def _index(column: Column, index: Column) -> Column:
    layout, numbers = _lists(column)
    if isinstance(index, Lists) and index.numbers.dtype == bool:
        return _where(column, index)

    def entries(position: Values, start: Values, count: Values) -> Values:
        present = (position >= 0) & (position < count) & (position == np.floor(position))
        result = np.full(present.size, np.nan)
        result[present] = numbers[(start + position)[present].astype(np.intp)]
        return result

    return each_entry(entries, [index, layout.offsets[:-1], layout.counts])


def _any(column: Column) -> Values:
    passed = _sum(each_entry(lambda numbers: np.abs(numbers * 1.0) > 0, [column])) > 0
    return OPERATORS["||"].apply(passed, _defined_length(column) * 0)


def _all(column: Column) -> Values:
    negate = OPERATORS["!"].apply
    return negate(_any(each_entry(negate, [column])))


# These take whole lists. Every other operation acts on each entry.
ON_LISTS = {
    "sum$": Operation(1, _sum),
    "length$": Operation(1, _length),
    "max$": Operation(1, lambda column: _extreme(np.maximum, column)),
    "min$": Operation(1, lambda column: _extreme(np.minimum, column)),
    "maxif$": Operation(2, lambda *columns: _extreme(np.maximum, _where(*columns))),
    "minif$": Operation(2, lambda *columns: _extreme(np.minimum, _where(*columns))),
    "any": Operation(1, _any),
    "all": Operation(1, _all),
    "[index]": Operation(2, _index),
    "[condition]": Operation(2, _where),
    "defined length": Operation(1, _defined_length),
}
