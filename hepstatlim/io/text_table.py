"""A table of numbers as people save one: any usual separator, with titles and headings above."""

import csv
import math
import re
from collections.abc import Collection
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hepstatlim.io import input_limits as limits
from hepstatlim.io.text_files import read_text
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eEdD][+-]?\d+)? ?%?")
# Only a decimal mark of the other kind, or a second separator, shows that one is for thousands.
_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}(?:(?P<comma>,)\d{3}(?:(?:,\d{3})+|(?:,\d{3})*\.\d+)"
    r"|(?P<point>\.)\d{3}(?:\.\d{3})*,\d+)"
)
_THIN_SPACE = re.compile(r"(?<=\d)[\u00a0\u202f\u2009'](?=\d{3}(?!\d))")
# A spreadsheet's failed cell, such as #N/A or #DIV/0!, must not hide its row as a comment.
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
_SAME_HEADING = re.compile(r"[\[(]|sections?\b", re.IGNORECASE)
_UNIT_OR_RULE = re.compile(r"\W*([kmgt]ev|[munpfaµμ]b)?\W*", re.IGNORECASE)
_QUOTED_ROW_NAME = re.compile(r'"\d+"[^"]+')


class Table(NamedTuple):
    """The cells of a table, as text."""

    path: Path
    headings: list[str]
    """One per column, or none."""
    rows: dict[int, list[str]]
    """By line number."""
    decimal_comma: bool

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(next(iter(self.rows.values())))

    def numbers(self, column: int, *, percent: bool = False) -> Floats:
        """Return a column as numbers. With ``percent``, they may end in %."""
        numbers = []
        for line, row in self.rows.items():
            cell = row[column].removesuffix("%").strip() if percent else row[column]
            where = f"{self.path}, line {line}: {row[column]!r}"
            if not _NUMBER.fullmatch(cell) or cell.endswith("%"):
                raise InputError(
                    f"{where} is not a number. Write it as in 1234.5, or start the line with #."
                )
            if ("." if self.decimal_comma else ",") in cell:
                raise InputError(
                    f"{where} could have a decimal mark or a thousands separator. "
                    "Write every number as in 1234.5."
                )
            numbers.append(_number(cell))
            if math.isinf(numbers[-1]):
                raise InputError(f"{where} is too large. Correct it.")
        return np.array(numbers)


def read_table(path: Path) -> Table:
    """Read the rows from the first line of numbers on. A # starts a comment."""
    if path.suffix.lower() in _SPREADSHEETS:
        raise InputError(f"{path} is a spreadsheet. Export it as CSV, and give that file.")
    lines = read_text(path, limits.TABLE_BYTES).replace("\N{MINUS SIGN}", "-").splitlines()
    bodies = [_COMMENT.split(line, maxsplit=1)[0] for line in lines]
    separator = _separator(bodies)
    rows = {n: row for n, body in enumerate(bodies, 1) if any(row := _cells(body, separator))}
    numeric = [line for line, row in rows.items() if _holds_numbers(row)]
    if not numeric:
        raise InputError(
            f"{path} has no line of numbers. Write one line per mass, as in: 120, 33.7"
        )
    width = max(_filled_width(rows[line]) for line in numeric)
    limits.TABLE_COLUMNS.check(width, path)
    first = next(n for n, row in rows.items() if n == numeric[0] or _is_damaged(row, width))
    above = [rows.get(n) or _cells(lines[n - 1].strip("# "), separator) for n in range(1, first)]
    data = {
        line: (row + [""] * width)[:width]
        for line, row in rows.items()
        if line == first or (line > first and (_holds_numbers(row) or row not in above))
    }
    titles = [_as_headings(row, separator) for row in reversed(above) if any(row)]
    headings = _headings(titles, width, len(rows[first]))
    # R's write.table and a printed DataFrame put no heading over their row names.
    if not headings and titles and _filled_width(titles[0]) == width - 1 > 1:
        named = _QUOTED_ROW_NAME.fullmatch(bodies[first - 1]) or looks_like_index(data.values(), 0)
        headings = ["", *titles[0]] if named else []
    cells = [cell for row in data.values() for cell in row if _NUMBER.fullmatch(cell)]
    decimal_comma = any("," in cell and not _MAYBE_THOUSANDS.fullmatch(cell) for cell in cells)
    used = [index for index in range(width) if any(row[index] for row in data.values())]
    return Table(
        path,
        [headings[index] for index in used] if headings else [],
        {line: [row[index] for index in used] for line, row in data.items()},
        decimal_comma,
    )


def counts_rows(rows: Collection[list[str]], column: int) -> bool:
    """Whether a column counts several rows, from 0 or from 1."""
    cells = [row[column] for row in rows]
    return len(rows) > 1 and cells in ([str(n + s) for n in range(len(rows))] for s in (0, 1))


def looks_like_index(rows: Collection[list[str]], column: int) -> bool:
    """Whether a column counts the rows, and the next one rises as masses do."""
    beside = [row[column + 1] for row in rows]
    return (
        counts_rows(rows, column)
        and all(map(_NUMBER.fullmatch, beside))
        and all(a < b for a, b in pairwise(map(_number, beside)))
    )


def _number(cell: str) -> float:
    return float(cell.lower().replace(",", ".").replace("d", "e").rstrip("% "))


def _headings(titles: list[list[str]], width: int, cells: int) -> list[str]:
    """Return the headings among the lines above the numbers, which come nearest first."""
    fitting = [
        row
        for row in titles
        if _filled_width(row) == width or (len(row) == cells >= width and sum(map(bool, row)) > 1)
    ]
    if fitting[1:] and all(map(_UNIT_OR_RULE.fullmatch, fitting[0])):
        pairs = zip(fitting[1], fitting[0], strict=False)
        return [f"{name} {unit.strip('-=:')}".strip() for name, unit in pairs]
    return fitting[0] if fitting else []


def _as_headings(row: list[str], separator: str) -> list[str]:
    """Return a line's cells as headings. Between spaces, "Cross section [pb]" is one."""
    if separator != " ":
        return row
    joined = row[:1]
    for cell in row[1:]:
        if _SAME_HEADING.match(cell):
            joined[-1] += f" {cell}"
        else:
            joined.append(cell)
    return joined


def _separator(lines: list[str]) -> str:
    """Return the separator that gives the most lines of numbers; commas may be decimal marks."""
    sample = [line for line in lines if line.strip()][-100:]
    return max(";\t|, ", key=lambda s: sum(_holds_numbers(_cells(line, s)) for line in sample))


def _cells(line: str, separator: str) -> list[str]:
    text = " ".join(line.split()) if separator == " " else line
    try:
        row = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # a cell of absurd length, which is then refused as no number
        return [line[:40] + "..."]
    return [_ungrouped(cell.strip()) for cell in row]


def _ungrouped(cell: str) -> str:
    """Take the thousands separators out of a number, where they can be nothing else."""
    if grouped := _GROUPED.fullmatch(cell):
        return cell.replace(grouped["comma"] or grouped["point"], "")
    joined = _THIN_SPACE.sub("", cell)
    return joined if _NUMBER.fullmatch(joined) else cell


def _holds_numbers(row: list[str]) -> bool:
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in row)
    return numbers >= max(2, sum(map(bool, row)) / 2)


def _is_damaged(row: list[str], width: int) -> bool:
    """Tell a faulty first row, which must be refused like any other, from a title."""
    numbers = [bool(_NUMBER.fullmatch(cell)) for cell in row if cell]
    return all(numbers) or (any(numbers) and _filled_width(row) == width)


def _filled_width(row: list[str]) -> int:
    return max((index for index, cell in enumerate(row, 1) if cell), default=0)
