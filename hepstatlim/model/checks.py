"""Checks of single values that a user passes."""

import math
from collections.abc import Collection, Iterable
from numbers import Real
from typing import Any

from hepstatlim.model.errors import InputError, nearest


def finite(value: object, what: str) -> float:
    """Return a finite number as a float."""
    real: Any = value if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not abs(real) < 1e300:
        raise InputError(f"{what} must be a finite number, not {value!r:.40}.")
    return float(real)


def non_negative(value: object, what: str) -> float:
    """Return a finite number that is 0 or more as a float."""
    number = finite(value, what)
    if number < 0:
        raise InputError(f"{what} must be 0 or more, not {number:g}.")
    return number


def positive(value: object, what: str) -> float:
    """Return a finite number above 0 as a float."""
    number = finite(value, what)
    if number <= 0:
        raise InputError(f"{what} must be above 0, not {number:g}.")
    return number


def whole(value: object, what: str, least: int = 0) -> int:
    """Return a whole number that is at least ``least`` as an int."""
    number = finite(value, what)
    if number % 1 or number < least:
        raise InputError(f"{what} must be a whole number of {least} or more, not {number:g}.")
    return int(value) if isinstance(value, int) else int(number)


def probability(value: object, what: str) -> float:
    """Return a number strictly between 0 and 1 as a float."""
    number = finite(value, what)
    if not 0 < number < 1:
        raise InputError(f"{what} must lie between 0 and 1, as 0.95 for 95%, not {number:g}.")
    return number


def as_list(given: object) -> list[Any]:
    """Return one value or several as a list. A text is one value."""
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


def choice(value: object, allowed: Collection[str], what: str) -> str:
    """Return the allowed word that a value spells, in any letter case."""
    word = str(value).strip().lower()
    if word not in allowed:
        raise InputError(f"Unknown {what} {value!r}. {nearest(word, allowed)}")
    return word
