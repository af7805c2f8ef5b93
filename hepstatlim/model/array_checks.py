"""Checks of the arrays that a user passes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError


def finite_array(values: Any, what: str) -> Floats:
    """Return finite numbers as a new array of floats."""
    try:
        array = np.array(np.nan if isinstance(values, str) else values, dtype=float)
    except (TypeError, ValueError):
        array = np.array(np.nan)
    if not np.isfinite(array).all():
        raise InputError(f"{what} must hold finite numbers only, not {values!r:.60}.")
    return array


def positive_array(values: Any, what: str, *, or_zero: bool = False) -> Floats:
    """Return the same for numbers above 0, or for those of 0 or more."""
    array = finite_array(values, what)
    if (array < 0 if or_zero else array <= 0).any():
        allowed = "0 or more" if or_zero else "above 0"
        raise InputError(f"{what} must be {allowed}, not {array.min():g}.")
    return array


def broadcast(arrays: Mapping[str, Floats]) -> tuple[Floats, ...]:
    """Return arrays, given by name, in their common shape."""
    try:
        return tuple(np.broadcast_arrays(*arrays.values()))
    except ValueError:
        shapes = ", ".join(str(array.shape) for array in arrays.values())
        raise InputError(f"{', '.join(arrays)} must have matching shapes, not {shapes}.") from None
