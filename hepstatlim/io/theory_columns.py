"""Tell from a table's headings which columns hold the mass, the cross section and its band."""

import re
from collections.abc import Sequence

from hepstatlim.io.text_table import Table, counts_rows, looks_like_index
from hepstatlim.model.errors import InputError, nearest

ERROR = re.compile(r"err|unc(?!t)|delta|δ|rel|(?<![\d ]) *%|±|\+/?-", re.IGNORECASE)

_MASS = re.compile(r"mass|^\W*m(?![a-z])", re.IGNORECASE)
_ENERGY = re.compile(r"(?<!\d)(?<!\d )[kgtm]ev(?![a-z])", re.IGNORECASE)  # not "at 13 TeV"
_VALUE = re.compile(
    r"sigma|\N{GREEK SMALL LETTER SIGMA}|xs|x-sec|cross|^(value|central|nominal|theory|n+lo)",
    re.IGNORECASE,
)
_DOWN = re.compile(r"down|low|(?<!no|lu)min|(?<![a-z])(lo|dn)$|^-|(?<![+/])-$", re.IGNORECASE)
_UP = re.compile(r"up(?!l|er)|high|max|plus|(?<![a-z])hi$|^\+(?!/?-)|\+$", re.IGNORECASE)
_SOURCE = re.compile(r"scale|pdf|stat|sys", re.IGNORECASE)
_INDEX = re.compile(r"(unnamed.*|index|idx|level_0|row|id|no|nr|point|\W*)\.?", re.IGNORECASE)
_OTHER = re.compile(
    r"width|gamma|Γ|branching|coupling|factor|events|sqrt|√|energy|lumi|^(br|k)(?![a-z])",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[+-]?[.,]?\d")
_UNIT_CELL = re.compile(r"[npfa]b|[gtm]ev|%", re.IGNORECASE)
# Neither the mass in "mb = 4.75", nor a final state, nor a luminosity.
_UNIT = re.compile(r"(?<![a-z/>→])(?<![>→] )[munpfa]b(?![a-z]| ?=|[$^{*]*[-⁻]1?)")


def unit_in(heading: str) -> str | None:
    """Return the unit of cross section that a heading states."""
    found = _UNIT.findall(heading.casefold().replace("\N{GREEK SMALL LETTER MU}", "u"))
    return found[-1] if found else None


def chosen_columns(table: Table, columns: Sequence[str | int]) -> list[int]:
    """Return the mass, the value and any error, or down and up: as picked, or as headed."""
    if columns:
        return [_column(table, column) for column in columns]
    headings = dict(enumerate(table.headings or [""] * table.width))
    for index in range(table.width):
        cells = [row[index] for row in table.rows.values()]
        if any(map(_UNIT_CELL.fullmatch, cells)):
            table.numbers(index)  # refuses them, since to ignore units could misread
        if not any(map(_NUMBER.match, cells)):
            del headings[index]
    left = {i: heading for i, heading in headings.items() if not _is_unrelated(heading)}
    mass = _mass(table, left)
    left = {
        i: heading
        for i, heading in left.items()
        if i != mass and not _is_index(table, i, mass) and not _is_mass(heading)
    }
    if all(map(ERROR.search, left.values())):
        raise InputError(f'{table.path} has no column of cross sections. Head one "xsec".')
    central = [i for i, heading in left.items() if not _is_band(heading)]
    named = [i for i in central if _is_value(left[i])]
    value = (named or [i for i in left if i in central or _is_value(left[i])] or list(left))[0]
    return [mass, value, *_band(table, left, mass, value)]


def without_band(mass: int, value: int) -> str:
    """Return the sentence that says how to read just two columns."""
    return f"In an analysis file, columns = [{mass + 1}, {value + 1}] leaves out the rest."


def named_columns(table: Table, columns: Sequence[int]) -> str:
    """Name some columns in a message."""
    headings = table.headings or [""] * table.width
    names = (repr(headings[i]) if headings[i] else f"column {i + 1}" for i in columns)
    return ", ".join(names)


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


def _is_value(heading: str) -> bool:
    return bool(_VALUE.search(heading) or unit_in(heading))


def _is_band(heading: str) -> bool:
    return any(pattern.search(heading) for pattern in (ERROR, _DOWN, _UP))


def _is_mass(heading: str) -> bool:
    return bool(_MASS.search(heading) or _ENERGY.search(heading)) and not _is_value(heading)


def _is_unrelated(heading: str) -> bool:
    """Whether a heading names another quantity, such as a width."""
    return bool(_OTHER.search(heading)) and not (_is_value(heading) or _MASS.search(heading))


def _is_index(table: Table, column: int, mass: int) -> bool:
    if not (table.headings and _INDEX.fullmatch(heading := table.headings[column])):
        return False
    return column < mass or heading[:1].isalpha() or counts_rows(table.rows.values(), column)


def _mass(table: Table, headings: dict[int, str]) -> int:
    """Return the column that is headed as a mass, or else the first that is not an index."""
    plain = [i for i, text in headings.items() if not (_is_value(text) or _is_band(text))]
    # A symbol such as mZp counts only before a headed value. It might otherwise be MadGraph.
    value = next((i for i, text in headings.items() if _is_value(text)), 0)
    symbols = [i for i in plain if i < value and headings[i].startswith(("m", "M"))]
    found = [i for i, text in headings.items() if _is_mass(text) or i in symbols]
    found = [i for i in found if _MASS.search(headings[i])] or found[:1]
    varying = [i for i in found if len({row[i] for row in table.rows.values()}) > 1]
    if varying[1:]:
        raise InputError(
            f"{table.path} has several masses: {named_columns(table, varying)}. Keep one, or in "
            "an analysis file pick the mass and the cross section with columns."
        )
    if found:
        return (varying or found)[0]
    if len(headings) < 2 or not plain:
        raise InputError(f'{table.path} needs two columns, best headed "mass" and "xsec".')
    if plain[1:] and len(headings) > 2:
        if table.headings and _INDEX.fullmatch(headings[plain[0]]) and plain[1] == plain[0] + 1:
            if headings[plain[0]] or looks_like_index(table.rows.values(), plain[0]):
                return plain[1]
        elif looks_like_index(table.rows.values(), plain[0]):
            raise InputError(
                f"{table.path}: column {plain[0] + 1} could hold masses or row numbers. "
                'Head the columns "mass" and "xsec".'
            )
    return plain[0]


def _band(table: Table, headings: dict[int, str], mass: int, value: int) -> list[int]:
    """Return the columns that are headed as a band, or else those that follow the value."""
    others = {i: heading for i, heading in headings.items() if i != value}
    down, up = ([i for i in others if side.search(others[i])] for side in (_DOWN, _UP))
    band = [i for i in others if _is_band(others[i])]
    if not band or (len(band) == 1 and (down or up)):
        band = [i for i in others if i > value or i in band]
    sources = {found[0].lower() for i in band if (found := _SOURCE.search(others[i]))}
    if band[2:] or len(sources) > 1:
        raise InputError(
            f"{table.path} has more than one band beside the cross section: "
            f"{named_columns(table, band)}. Keep one error, or down and up. "
            + without_band(mass, value)
        )
    return sorted(band, key=lambda i: (i in up) - (i in down))
