"""The kinds of value that the keys of an analysis file take."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainValidator, model_validator

from hepstatlim.io import input_limits as limits
from hepstatlim.io import units
from hepstatlim.model.checks import choice, finite, non_negative
from hepstatlim.model.errors import InputError, nearest

MAX_NUMBER = 1e100  # so that its square is finite


class Table(BaseModel):
    """A TOML table that knows its keys."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise InputError(f"Unknown key {key!r}. {nearest(key, cls.model_fields)}")
        return given


class Variation(NamedTuple):
    """The factors on a yield at plus and minus one standard deviation."""

    up: float
    down: float


def listed(value: Any) -> list[Any]:
    """Return a list as it is, and anything else as a list of one."""
    return value if isinstance(value, list) else [value]


def number(value: Any) -> float:
    """Return a finite number, which may stand in quotes."""
    with suppress(ValueError):  # `finite` refuses any other text
        value = float(value) if isinstance(value, str) else value
    if isinstance(value, int | float) and abs(value) > MAX_NUMBER:
        raise InputError(f"The value is over {MAX_NUMBER:g}. Give a finite number of real size.")
    return finite(value, "The value")


def amount(value: Any) -> float:
    """Return a number that is 0 or more, which may be written as a percentage."""
    in_percent = isinstance(value, str) and value.strip().endswith("%")
    return non_negative(units.percentage(value) if in_percent else number(value), "The value")


def text(value: Any) -> str:
    """Return text, unless TOML has turned its backslashes into control characters."""
    if not isinstance(value, str):
        raise InputError(f"{value!r} must be text in quotes.")
    if re.search(r"[\x00-\x1f]", value):
        raise InputError(
            f"{value!r} holds a control character: in double quotes, TOML reads \\t, \\n, \\b, "
            "\\f and \\r as such. Put the text in single quotes."
        )
    return value


def one_of(*words: str) -> PlainValidator:
    """Accept one of some words, in any letter case."""
    return PlainValidator(lambda value: choice(value, words, "value"))


def each(check: Callable[[Any], Any]) -> PlainValidator:
    """Accept one value or a list of them, as a tuple."""

    def checked(value: Any) -> tuple[Any, ...]:
        if value == []:
            raise InputError("The list is empty. Fill it in, or remove the key.")
        return tuple(map(check, listed(value)))

    return PlainValidator(checked)


def one_or_list(check: Callable[[Any], Any]) -> PlainValidator:
    """Accept one value for all masses, or a list of one per mass."""
    return PlainValidator(lambda v: list(map(check, v)) if isinstance(v, list) else check(v))


def positive(value: Any) -> float:
    """Return a number above 0."""
    if (checked := number(value)) <= 0:
        raise InputError(f"The value must be above 0, not {checked:g}.")
    return checked


def name(value: Any) -> str:
    """Return text without the spaces around it."""
    return text(value).strip()


def expression(value: Any) -> str:
    """Return the text of a formula, which may be a plain number."""
    return value if isinstance(value, str) else repr(number(value))


def _weights(value: Any) -> dict[str, str]:
    """Name a factor that has no name by its own text, so that it replaces no other."""
    if isinstance(value, dict):
        return {key: expression(factor) for key, factor in value.items()}
    factors = [expression(factor) for factor in listed(value)]
    if len(set(factors)) < len(factors):
        raise InputError("A factor is listed twice. Remove one, or write its square.")
    return {factor: factor for factor in factors}


def _masses(value: Any) -> tuple[float, ...]:
    masses = tuple(map(number, listed(value)))
    limits.MASSES.check(len(masses))
    if not masses or len(set(masses)) < len(masses):
        raise InputError("List at least one mass, and each only once.")
    return masses


def _edges(value: Any) -> tuple[float, ...]:
    edges = tuple(map(number, listed(value)))
    limits.BINS.check(len(edges) - 1)
    if len(edges) < 2 or edges != tuple(sorted(set(edges))):
        raise InputError("List the rising edges of at least one bin, as in [50, 80, 100].")
    return edges


def _norm(value: Any) -> float | Variation:
    if not isinstance(value, list):
        if (size := units.percentage(value)) < 0:
            raise InputError('One percentage cannot be negative. Give a pair: ["-4%", "+4%"].')
        return size
    shifts = [units.percentage(entry) for entry in value]
    unsigned = any(entry.strip()[0] in "0123456789." and units.percentage(entry) for entry in value)
    if len(shifts) != 2 or min(shifts) <= -1 or (unsigned and min(shifts) > 0):
        raise InputError(
            'A pair holds two signed percentages above -100%, as in ["+6%", "-4%"]: the changes '
            "at plus and at minus one standard deviation."
        )
    return Variation(1 + shifts[0], 1 + shifts[1])


def number_or_name(value: Any) -> int | str:
    """Return a whole number, or else text."""
    return value if type(value) is int else text(value)


def _fraction(value: Any) -> float:
    if (fraction := amount(value)) > 1 and "%" not in str(value):
        raise InputError(f'Write {value} as a percentage, such as "{value}%".')
    return fraction


Text = Annotated[str, PlainValidator(text)]
Name = Annotated[str, PlainValidator(name)]
Names = Annotated[tuple[str, ...], each(name)]
Number = Annotated[float, PlainValidator(number)]
Positive = Annotated[float, PlainValidator(positive)]
Fraction = Annotated[float, PlainValidator(_fraction)]
Masses = Annotated[tuple[float, ...], PlainValidator(_masses)]
Edges = Annotated[tuple[float, ...], PlainValidator(_edges)]
Formula = Annotated[str, PlainValidator(expression)]
Cuts = Annotated[tuple[Formula, ...], BeforeValidator(listed)]
Weights = Annotated[dict[str, str], PlainValidator(_weights)]
NormSize = Annotated[float | Variation, PlainValidator(_norm)]
CrossSection = Annotated[units.CrossSection, PlainValidator(units.cross_section)]
Luminosity = Annotated[units.Luminosity, PlainValidator(units.luminosity)]
Energy = Annotated[str, PlainValidator(units.energy)]
Bin = Annotated[int | str, PlainValidator(number_or_name)]
Overflow = Annotated[str, one_of("error", "fold", "drop")]
