"""A predicted cross section against mass, from a CSV file or from columns of text."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hepstatlim.io.root_objects import Curve
from hepstatlim.io.text_table import read_table
from hepstatlim.io.theory_columns import (
    ERROR,
    chosen_columns,
    named_columns,
    unit_in,
    without_band,
)
from hepstatlim.io.units import conversion
from hepstatlim.model.errors import InputError

BANDS = ("edges", "errors", "percent")

_PERCENT = re.compile(r"(?<![\d ]) *%|percent", re.IGNORECASE)  # not the level in "68% CL"


def headed_unit(path: Path, columns: Sequence[str | int] = ()) -> str | None:
    """Return the unit that a table's headings give its cross sections."""
    table = read_table(path)
    chosen = chosen_columns(table, columns)[1:] if table.headings else []
    return next(filter(None, (unit_in(table.headings[index]) for index in chosen)), None)


def read_theory_table(
    path: Path, unit: str, band: str | None = None, columns: Sequence[str | int] = ()
) -> Curve:
    """Read the columns mass, value and optionally a symmetric error, or down and up.

    ``band`` says what the last hold: the band's ``"edges"``, absolute ``"errors"``, or errors in
    ``"percent"``. ``columns`` picks them by heading, or by number from 1.
    """
    table = read_table(path)
    chosen = chosen_columns(table, columns)
    headings = [table.headings[index] if table.headings else "" for index in chosen]
    if unit_in(headings[1]) not in (None, unit):
        raise InputError(
            f"{path} has the heading {headings[1]!r}, but the unit is given as {unit!r}. "
            "Correct one of them."
        )
    masses, values, *spread = (table.numbers(i, percent=n > 1) for n, i in enumerate(chosen))
    if not spread:
        if band:
            raise InputError(f"{path} has no columns for a band. Add them, or remove band.")
        return Curve(masses, values, np.zeros_like(values), np.zeros_like(values))
    down, up = (spread[i] * conversion(unit_in(headings[2:][i]), unit) for i in (0, -1))
    cells = (row[index] for row in table.rows.values() for index in chosen[2:])
    if any(cell.endswith("%") for cell in cells) or _PERCENT.search(headings[-1]):
        if band not in (None, "percent"):
            raise InputError(f'{path} gives its band in percent. Set band = "percent".')
        band = "percent"
    enclosed = (down >= 0) & (np.minimum(down, up) <= values) & (values <= np.maximum(down, up))
    if band is None and (len(spread) < 2 or not enclosed.all() or ERROR.search(headings[-1])):
        raise InputError(
            f"{path} does not say what is in {named_columns(table, chosen[2:])}, beside the cross "
            f'section. For a band, set band = "errors" (in {unit}), "percent" or "edges". '
            f"Otherwise remove it. {without_band(*chosen[:2])}"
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
