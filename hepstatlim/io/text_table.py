"""A table of numbers as people save one: any usual separator, with titles and headings above."""

import csv
import math
import re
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
            numbers.append(float(cell.lower().replace(",", ".").replace("d", "e")))
            if math.isinf(numbers[-1]):
                raise InputError(f"{where} is too large. Correct it.")
        return np.array(numbers)


def read_table(path: Path) -> Table:
    """Read the rows from the first line of numbers on. A # starts a comment."""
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
    headings = next((row for row in reversed(above) if _filled_width(row) == width), [])
    data = {
        line: (row + [""] * width)[:width]
        for line, row in rows.items()
        if line >= first and row != headings
    }
    cells = [cell for row in data.values() for cell in row if _NUMBER.fullmatch(cell)]
    decimal_comma = any("," in cell and not _MAYBE_THOUSANDS.fullmatch(cell) for cell in cells)
    used = [index for index in range(width) if any(row[index] for row in data.values())]
    return Table(
        path,
        [headings[index] for index in used] if headings else [],
        {line: [row[index] for index in used] for line, row in data.items()},
        decimal_comma,
    )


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
