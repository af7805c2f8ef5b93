"""Derivatives by finite differences, for inputs that have a limited range."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Value = TypeVar("Value", float, NDArray[np.float64])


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
