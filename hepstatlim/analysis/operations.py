"""What each operator and function of an expression computes.

A condition is a bool array. Where it cannot be decided, because it compares a NaN, it is instead a
float array of 0, 1 and NaN, so that no event fails a cut just because its value is undefined.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = NDArray[Any]


class Operation(NamedTuple):
    """A function of arrays, and how many it takes."""

    arity: int
    apply: Callable[..., Any]


def undefined(values: Values) -> Any:
    """Return where values are NaN, or False if they cannot be."""
    return np.False_ if values.dtype == bool else np.isnan(values)


def both(a: Values, b: Values) -> Values:
    """Return a && b. A false side decides, whatever the other is."""
    if a.dtype == b.dtype == bool:
        return np.asarray(a & b)
    result = _truth(a) & _truth(b)
    return _unless(result & (undefined(a) | undefined(b)), result)


def _either(a: Values, b: Values) -> Values:
    return _negated(both(_negated(a), _negated(b)))


def _negated(a: Values) -> Values:
    return _unless(undefined(a), ~_truth(a))


def _truth(a: Values) -> Values:
    return a.astype(bool, copy=False)


def _unless(unknown: Any, result: Any) -> Values:
    return np.where(unknown, np.nan, result) if unknown.any() else np.asarray(result)


def _choose(condition: Values, yes: Values, no: Values) -> Values:
    return _unless(undefined(condition), np.where(condition, yes, no))


def _comparison(compare: Callable[..., Any]) -> Operation:
    def compared(a: Values, b: Values) -> Values:
        return _unless(undefined(a), _unless(undefined(b), compare(a, b)))

    return Operation(2, compared)


def _numeric(arity: int, function: Callable[..., Any]) -> Operation:
    """Convert flags to numbers first, since NumPy takes True + True to be True."""
    return Operation(arity, lambda *a: np.asarray(function(*(np.asarray(x, float) for x in a))))


def _logarithm(function: Callable[..., Any]) -> Operation:
    return _numeric(1, lambda a: _unless(a == 0, function(a)))


def _remainder(a: Values, b: Values) -> Values:
    """Leave undefined the cases in which ROOT and Python disagree."""
    return _unless((a < 0) | (b <= 0) | (a % 1 != 0) | (b % 1 != 0), a % b)


def _bits(a: Values, mask: Values) -> Values:
    return _unless((a % 1 != 0) | (np.abs(a) >= 2.0**53), a.astype(np.int64) & int(mask)) * 1.0


OPERATORS = {
    "+": _numeric(2, np.add),
    "-": _numeric(2, np.subtract),
    "*": _numeric(2, np.multiply),
    "/": _numeric(2, lambda a, b: _unless(b == 0, a / b)),
    "%": _numeric(2, _remainder),
    "^": _numeric(2, np.power),
    "&": _numeric(2, _bits),
    "negative": _numeric(1, np.negative),
    "<": _comparison(np.less),
    "<=": _comparison(np.less_equal),
    ">": _comparison(np.greater),
    ">=": _comparison(np.greater_equal),
    "==": _comparison(np.equal),
    "!=": _comparison(np.not_equal),
    "&&": Operation(2, both),
    "||": Operation(2, _either),
    "!": Operation(1, _negated),
    "?": Operation(3, _choose),
}

_TRIGONOMETRY = ("sin", "cos", "tan", "sinh", "cosh", "tanh")

# In lower case, which covers the TMath spellings too.
FUNCTIONS = {
    **{name: _numeric(1, getattr(np, name)) for name in ("sqrt", "exp", "floor", "ceil")},
    **{name: _numeric(1, getattr(np, name)) for name in _TRIGONOMETRY},
    **{a + f: _numeric(1, getattr(np, "arc" + f)) for f in _TRIGONOMETRY for a in ("a", "arc")},
    **{name: _logarithm(getattr(np, name)) for name in ("log", "log2", "log10")},
    **dict.fromkeys(("abs", "fabs"), _numeric(1, np.abs)),
    **dict.fromkeys(("sq", "square"), _numeric(1, np.square)),
    **dict.fromkeys(("pow", "power"), OPERATORS["^"]),
    **dict.fromkeys(("atan2", "arctan2"), _numeric(2, np.arctan2)),
    **dict.fromkeys(("min", "minimum"), _numeric(2, np.minimum)),
    **dict.fromkeys(("max", "maximum"), _numeric(2, np.maximum)),
    **dict.fromkeys(("finite", "isfinite"), _numeric(1, np.isfinite)),
    "alt$": Operation(2, lambda value, other: np.where(undefined(value), other, value)),
    "isnan": _numeric(1, np.isnan),
    "hypot": _numeric(2, np.hypot),
    "where": OPERATORS["?"],
    "pi": _numeric(0, lambda: np.pi),
    "twopi": _numeric(0, lambda: 2 * np.pi),
}

ON_NUMBERS = OPERATORS | FUNCTIONS
CONDITIONS = {"<", "<=", ">", ">=", "==", "!=", "&&", "||", "!"}
