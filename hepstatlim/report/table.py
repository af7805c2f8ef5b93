"""A table as every format of the report takes it, and as CSV."""

import csv
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from io import StringIO
from typing import Any, NamedTuple, Self

from hepstatlim.io.tex import literal
from hepstatlim.model.formatting import pdg_rounded
from hepstatlim.report.labels import as_text, closed

Cell = str | float | tuple[Any, ...] | None
"""Plain text, a number, (value, error), (value, error up, error down), or nothing."""

LONG_TEXT = 44
"""A cell that is wider than so many digits is wrapped."""

_FORMULA_STARTS = tuple("=+-@")
_INFINITE: dict[Cell, str] = {math.inf: r"$\infty$", -math.inf: r"$-\infty$"}
_MANY_COLUMNS = 8
_PADDING = 3  # characters between two columns
_HEADING_WRAPS_AT = 10
_WORD = re.compile(r"(?:\\\$|\$[^$]*\$|\S)+")


class AtLeast(float):
    """An error of which only a lower bound is known."""


class Column(NamedTuple):
    """Cells below a heading, which is a label."""

    heading: str
    cells: Sequence[Cell]
    unit: str | None = None
    error_label: str = "total"
    """What the errors in its cells are."""
    even: bool = False
    """Whether its numbers without errors all get the decimals of the largest."""
    shown: Sequence[str] = ()
    """The labels that show its cells to a reader, where the usual ones will not do."""

    @property
    def label(self) -> str:
        """The heading with its unit."""
        return f"{self.heading} [{closed(self.unit)}]" if self.unit else self.heading

    @property
    def is_text(self) -> bool:
        """Whether it holds no number."""
        return all(cell is None or isinstance(cell, str) for cell in self.cells)

    def written(self) -> list[str]:
        """Return the label that shows each cell."""
        if self.shown:
            return list(self.shown)
        bare = [abs(x) for x in self.cells if isinstance(x, float) and math.isfinite(x)]
        largest, _, exponent = pdg_rounded(max(bare, default=0.0) * (1 + 1e-9))
        decimals = len(largest.partition(".")[2]) if self.even and not exponent else None
        return [written(cell, decimals) for cell in self.cells]


@dataclass(frozen=True)
class Table:
    """Columns of equal length. The title and the caption are labels."""

    name: str
    """The stem of its files."""
    title: str
    caption: str
    keys: Sequence[Column]
    """The columns that say which row this is. Their numbers are never rounded."""
    columns: Sequence[Column]

    @classmethod
    def of(cls, name: str, title: str, caption: str, cells: Mapping[str, Sequence[Cell]]) -> Self:
        """Return the table of some cells by plain heading. At least its first column is a key."""
        columns = [Column(literal(heading), own, even=True) for heading, own in cells.items()]
        keys = next((i for i, column in enumerate(columns) if not column.is_text), 1) or 1
        return cls(name, title, caption, columns[:keys], columns[keys:])

    def __len__(self) -> int:
        """Return the number of rows."""
        return max((len(column.cells) for column in (*self.keys, *self.columns)), default=0)

    def rows(self) -> list[tuple[str, ...]]:
        """Return the labels that show each row."""
        return list(zip(*self._written(), strict=True))

    def upright(self, heading: str) -> Self:
        """Return the table with rows and columns exchanged, if it is far wider than it is long.

        ``heading`` says what the present columns are.
        """
        if len(self.columns) <= max(_MANY_COLUMNS, len(self)):
            return self
        places = zip(*self._written()[: len(self.keys)], strict=True)
        units = "".join(f" {closed(key.unit)}" for key in self.keys[-1:] if key.unit)
        rows = zip(*(column.cells for column in self.columns), strict=True)
        return replace(
            self,
            keys=[Column(heading, [as_text(column.label) for column in self.columns])],
            columns=[
                Column(", ".join(at) + units, row) for at, row in zip(places, rows, strict=True)
            ],
        )

    def parts(self, width: int) -> Iterator[Self]:
        """Yield tables that fit lines of about so many characters. Each repeats the keys."""
        widths = list(map(_width, (*self.keys, *self.columns), self._written()))
        room, widths = width - sum(widths[: len(self.keys)]), widths[len(self.keys) :]
        needed = sum(widths)
        even = needed / math.ceil(needed / room) if needed > room > 0 else math.inf
        first = 0
        for last in range(1, len(widths)):
            used = sum(widths[first:last])
            if used + widths[last] > room or used >= even:
                yield replace(self, columns=self.columns[first:last])
                first = last
        yield replace(self, columns=self.columns[first:])

    def _written(self) -> list[list[str]]:
        keys = [list(key.shown) or [written(key_text(x)) for x in key.cells] for key in self.keys]
        return keys + [column.written() for column in self.columns]


def key_text(cell: Cell) -> Cell:
    """Write a mass or another key with the digits that tell it from its neighbours."""
    return f"{cell:.7g}" if isinstance(cell, float | int) else cell


def numbers(cell: Cell) -> tuple[Any, ...]:
    """Return a cell's value and its errors, or nothing if it has no finite value."""
    parts = cell if isinstance(cell, tuple) else (cell,)
    known = [x if isinstance(x, str) or x is None or math.isfinite(x) else None for x in parts]
    if known[0] is None or isinstance(known[0], str):
        return ()
    return tuple(None if x is None else float(x) for x in known)


def written(cell: Cell, decimals: int | None = None) -> str:
    r"""Return the label that shows a cell, rounded by the rule of the PDG.

    >>> print(written((28.71, 9.97)), written((127.0, 14.6, 14.3)), written(-float("inf")))
    $29 \pm 10$ $127^{+15}_{-14}$ $-\infty$
    """
    if isinstance(cell, str):
        return literal(cell)
    if not (finite := numbers(cell)):
        return _INFINITE.get(cell, "\N{EN DASH}")
    if isinstance(cell, float) and decimals is not None:
        return f"${round(cell, decimals) + 0.0:.{decimals}f}$"
    text, errors, exponent = pdg_rounded(*finite)
    if errors:
        text += rf" \pm {errors[0]}" if len(errors) == 1 else "^{{+{}}}_{{-{}}}".format(*errors)
    if exponent:
        text = rf"{f'({text})' if errors else text} \times 10^{{{exponent}}}"
    return f"${text}$"


def csv_text(table: Table) -> str:
    """Return a table unrounded, with each error in a column of its own."""
    headings, columns = [], []
    for column in (*table.keys, *table.columns):
        cells = [cell if isinstance(cell, tuple) else (cell,) for cell in column.cells]
        errors = [[], [" error"], [" error up", " error down"]][max(map(len, cells), default=1) - 1]
        for i, suffix in enumerate(["", *errors]):
            headings.append(as_text(column.label) + suffix)
            columns.append([cell[i] if i < len(cell) else None for cell in cells])
    # Text is quoted, so that no separator within it can start a cell in another locale.
    writer = csv.writer(text := StringIO(), lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(inert, row) for row in (headings, *zip(*columns, strict=True)))
    return text.getvalue()


def inert(cell: Any) -> Any:
    """Return a cell so that no spreadsheet takes it for a formula.

    >>> inert("=1+1"), inert(-2.5)
    ("'=1+1", -2.5)
    """
    if isinstance(cell, str):
        return "'" * cell.lstrip().startswith(_FORMULA_STARTS) + cell
    if isinstance(cell, AtLeast):
        return f">{cell}"
    return None if cell is None or math.isnan(cell) else cell


def heading_lines(column: Column) -> list[str]:
    """Return a heading in short lines, with the unit on its own. TeX is never broken."""
    lines: list[str] = []
    for word in _WORD.findall(closed(column.heading)):
        if lines and len(lines[-1]) + len(word) < _HEADING_WRAPS_AT:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return [*lines, *([f"[{closed(column.unit)}]"] if column.unit else ())] or [""]


def _width(column: Column, cells: Sequence[str]) -> int:
    heading, longest = (max(map(label_width, x), default=0) for x in (heading_lines(column), cells))
    return _PADDING + max(heading, min(longest, LONG_TEXT))


def label_width(label: str) -> int:
    """Return about how many digits take up as much room as a label."""
    shown = re.sub(r"\\[a-z]*([a-z]) ?|[${}^]", r"\1", label)
    return len(shown) + len(re.findall("[A-Z_]", shown)) // 2
