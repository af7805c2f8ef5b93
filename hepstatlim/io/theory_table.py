"""A predicted cross section against mass, from a CSV file or from columns of text."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hepstatlim.io.root_objects import Curve
from hepstatlim.io.text_table import Table, read_table
from hepstatlim.model.errors import InputError, nearest

BANDS = ("edges", "errors", "percent")

_MASS = re.compile(r"mass|^m(?![a-z])|[gtm]ev(?![a-z])", re.IGNORECASE)
_VALUE = re.compile(r"sigma|xs|cross|(?<![a-z])[npfa]b(?![a-z])", re.IGNORECASE)
_DOWN = re.compile(r"down|low|min|(?<![a-z])(lo|dn)$|^-|-$", re.IGNORECASE)
_UP = re.compile(r"up|high|max|plus|(?<![a-z])hi$|^\+|\+$", re.IGNORECASE)
_ERROR = re.compile(r"err|unc|delta|rel|%", re.IGNORECASE)
_NUMBER_OR_UNIT = re.compile(r"[+-]?[.,]?\d|([npfa]b|[gtm]ev|%)$", re.IGNORECASE)
_UNIT = re.compile(r"(?<![a-z])[munpfa]b(?![a-z]| ?=)", re.IGNORECASE)  # mb = is a mass


def read_theory_table(
    path: Path, unit: str, band: str | None = None, columns: Sequence[str | int] = ()
) -> Curve:
    """Read the columns mass, value and optionally a symmetric error, or down and up.

    ``band`` says what the last hold: the band's ``"edges"``, absolute ``"errors"``, or errors in
    ``"percent"``. ``columns`` picks them by heading, or by number from 1.
    """
    table = read_table(path)
    chosen = [_column(table, column) for column in columns] or _by_heading(table)
    headings = [table.headings[index] for index in chosen] if table.headings else ["", ""]
    stated = _UNIT.search(headings[1].casefold().replace("\N{GREEK SMALL LETTER MU}", "u"))
    if stated and stated[0] != unit:
        raise InputError(
            f"{path} has the heading {headings[1]!r}, but the unit is given as {unit!r}. "
            "Correct one of them."
        )
    masses, values, *spread = (table.numbers(i, percent=n > 1) for n, i in enumerate(chosen))
    if not spread:
        if band:
            raise InputError(f"{path} has no columns for a band. Add them, or remove band.")
        return Curve(masses, values, np.zeros_like(values), np.zeros_like(values))
    down, up = spread[0], spread[-1]
    if any(row[index].endswith("%") for row in table.rows.values() for index in chosen[2:]):
        if band not in (None, "percent"):
            raise InputError(f'{path} gives its band in percent. Set band = "percent".')
        band = "percent"
    enclosed = (down >= 0) & (np.minimum(down, up) <= values) & (values <= np.maximum(down, up))
    if band is None and (len(spread) < 2 or not enclosed.all() or _ERROR.search(headings[-1])):
        raise InputError(
            f'{path} does not say what follows the cross section. Set band = "errors" (in {unit}), '
            '"percent" or "edges", or pick the mass and the value with columns = [1, 2].'
        )
    if band in ("errors", "percent"):
        if (up < 0).any() and (down > 0).any():
            raise InputError(f"{path} has negative errors up. Order the columns down, then up.")
        scale = values / 100 if band == "percent" else 1.0
        return Curve(masses, values, np.abs(down) * scale, np.abs(up) * scale)
    if len(spread) < 2 or not enclosed.all():
        raise InputError(
            f"{path}, line {list(table.rows)[enclosed.argmin()]}: the value does not lie between "
            'two edges. Correct the line, or set band = "errors" or "percent".'
        )
    return Curve(masses, values, values - np.minimum(down, up), np.maximum(down, up) - values)


def _column(table: Table, column: str | int) -> int:
    if isinstance(column, int):
        if not 1 <= column <= table.width:
            raise InputError(f"{table.path} has the columns 1 to {table.width}, not {column}.")
        return column - 1
    if table.headings.count(column) != 1:
        raise InputError(
            f"{table.path} has no single column {column!r}. {nearest(column, table.headings)}"
        )
    return table.headings.index(column)


def _holds_remarks(table: Table, column: int) -> bool:
    """Whether a column is all words. One of units is not, since ignoring it could misread."""
    return not any(_NUMBER_OR_UNIT.match(row[column]) for row in table.rows.values())


def _by_heading(table: Table) -> list[int]:
    """Order the columns as mass, value, down, up: by heading where that tells, else as they are."""
    left = [index for index in range(table.width) if not _holds_remarks(table, index)]
    width = len(left)
    if not 2 <= width <= 4:
        raise InputError(
            f"{table.path} has {width} columns. Pick mass, value and optionally down and up "
            "by heading or number, as in columns = [1, 2]."
        )

    def take(pattern: re.Pattern[str], default: int, unless: re.Pattern[str]) -> int:
        headings = {i: table.headings[i] for i in left} if table.headings else {}
        found = [i for i, heading in headings.items() if pattern.search(heading)]
        found = found if len(found) == 1 else [i for i in found if not unless.search(headings[i])]
        return left.pop(left.index(found[0]) if len(found) == 1 else default)

    mass = take(_MASS, 0, unless=_VALUE)
    if width == 4:
        up = take(_UP, -1, unless=_DOWN)
        down = take(_DOWN, -1, unless=_UP)
        return [mass, *left, down, up]
    error = [take(_ERROR, -1, unless=_UNIT)] if width == 3 else []
    return [mass, *left, *error]
