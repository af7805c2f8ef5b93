"""Quantities written as text with their unit, such as "13.5 /pb" or "4%"."""

import math
import re
from contextlib import suppress
from typing import NamedTuple

from hepstatlim.model.errors import InputError

PICOBARNS = {"mb": 1e9, "ub": 1e6, "nb": 1e3, "pb": 1.0, "fb": 1e-3, "ab": 1e-6}
_GEV = {"keV": 1e-6, "MeV": 1e-3, "GeV": 1.0, "TeV": 1e3}
_ENERGY_UNITS = {unit.lower(): unit for unit in _GEV}

_NUMBER_FIRST = re.compile(r"([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)(.*)")
_INVERSE = re.compile(r"(?:1?/|inv|i)(?P<before>.b)|(?P<after>.b)(?:\^|\*\*)?[{(]?-1[})]?")
_PLAIN = str.maketrans(
    {
        "\N{MINUS SIGN}": "-",
        "\N{SUPERSCRIPT MINUS}": "-",
        "\N{SUPERSCRIPT ONE}": "1",
        "\N{MICRO SIGN}": "u",
        "\N{GREEK SMALL LETTER MU}": "u",
    }
)


def conversion(unit: str | None, wanted: str | None) -> float:
    """Return the factor that takes a number to the wanted unit. A number without one is kept."""
    return PICOBARNS[unit] / PICOBARNS[wanted] if unit and wanted and unit != wanted else 1.0


class CrossSection(NamedTuple):
    """A cross section as it was written."""

    number: float
    unit: str

    def to(self, unit: str) -> float:
        """Return the number in another unit."""
        return self.number * conversion(self.unit, unit)


class Luminosity(NamedTuple):
    """An integrated luminosity, as a number per unit of cross section."""

    number: float
    unit: str

    def per(self, unit: str) -> float:
        """Return the events expected for a cross section of one ``unit``."""
        return self.number * conversion(unit, self.unit)

    def __str__(self) -> str:
        """Write it as in "13.5 /pb"."""
        return f"{self.number:.10g} /{self.unit}"


def cross_section(text: object) -> CrossSection:
    """Read a positive cross section.

    >>> cross_section("15.6 nb").to("pb")
    15600.0
    """
    number, unit = _split(text)
    if not (number > 0 and unit in PICOBARNS):
        raise InputError(
            f'{text!r} is not a positive cross section with its unit, such as "16.5 pb". '
            f"The units are {', '.join(PICOBARNS)}."
        )
    return CrossSection(number, unit)


def luminosity(text: object) -> Luminosity:
    """Read a positive integrated luminosity.

    >>> str(luminosity("139 fb^-1"))
    '139 /fb'
    """
    number, rest = _split(text)
    match = _INVERSE.fullmatch(rest)
    unit = match["before"] or match["after"] if match else ""
    if not (number > 0 and unit in PICOBARNS):
        raise InputError(
            f'{text!r} is not a positive luminosity with its unit, such as "13.5 /pb" or "139 /fb".'
        )
    return Luminosity(number, unit)


def energy(text: object) -> str:
    """Return an energy spelt as in "13 TeV"."""
    number, unit = _split(text)
    if not (number > 0 and unit in _ENERGY_UNITS):
        raise InputError(f'{text!r} is not an energy with its unit, such as "13 TeV".')
    return f"{number:.10g} {_ENERGY_UNITS[unit]}"


def in_gev(text: str) -> float:
    """Return an energy as a number of GeV."""
    number, unit = energy(text).split()
    return float(f"{float(number) * _GEV[unit]:.10g}")


def luminosity_label(text: str) -> str:
    """Return a luminosity with TeX, in the unit that puts it between 1 and 1000 if it is plain.

    >>> luminosity_label("36100 /pb"), luminosity_label("up to 3 /ab")
    ('36.1 fb$^{-1}$', 'up to 3 ab$^{-1}$')
    """
    with suppress(InputError):
        text = _natural(*luminosity(text), tuple(PICOBARNS)).replace(" ", " /")
    text = re.sub(r"\s*/\s*([munpfa]?b)\b", r" \1$^{-1}$", text)
    return text.replace(" ub$", " \N{GREEK SMALL LETTER MU}b$")


def natural_energy(text: str) -> str:
    """Return an energy in the unit that puts it between 1 and 1000."""
    number, unit = energy(text).split()
    return _natural(float(number), unit, tuple(_GEV))


def _natural(number: float, unit: str, ladder: tuple[str, ...]) -> str:
    """Choose among units that differ by factors of 1000."""
    given = ladder.index(unit)
    best = min(max(given + math.floor(math.log10(number) / 3), 0), len(ladder) - 1)
    return f"{number * 1000.0 ** (given - best):.6g} {ladder[best]}"


def percentage(text: object) -> float:
    """Return a percentage as a fraction. A bare number could mean either, and is refused."""
    number, unit = _split(text)
    if unit != "%" or math.isnan(number):
        raise InputError(f'{text!r} is not a percentage. Write it with quotes and %, as in "2.5%".')
    return number / 100


def _split(text: object) -> tuple[float, str]:
    """Return the leading number, or NaN, and what follows it without spaces."""
    match = _NUMBER_FIRST.fullmatch(" ".join(str(text).translate(_PLAIN).split()))
    if not match or not math.isfinite(float(match[1])):
        return math.nan, ""
    return float(match[1]), match[2].replace(" ", "").lower()
