"""Derivatives by finite differences, for inputs that have a limited range."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from hepstatlim.model.arrays import Floats

Value = TypeVar("Value", float, Floats)


def difference(
    function: Callable[[float], Value],
    at: float,
    step: float,
    support: tuple[float, float] = (-np.inf, np.inf),
) -> Value:
    """Return the central difference, or the one-sided one where the support ends."""
    low = at - step if at - step >= support[0] else at
    high = at + step if at + step <= support[1] else at
    if low == high:
        low, high = support
    return (function(high) - function(low)) / (high - low)
