"""The numbers along an axis. None has a common factor, which would cover the header or a label."""

import math
import re

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import (
    FuncFormatter,
    LogFormatterSciNotation,
    LogLocator,
    MaxNLocator,
    NullFormatter,
)

from hepstatlim.plot.text import minus

_STEPS = (1, 2, 2.5, 5, 10)
_CHARACTERS_ACROSS = 48  # of numbers that a horizontal axis holds with space between them


def number_axis(axis: Axis) -> None:
    """Choose the numbers of an axis for the range that it now has."""
    low, high = axis.get_view_interval()
    decades = math.log10(high / low) if axis.get_scale() == "log" else 0.0
    axis.set_minor_formatter(NullFormatter())
    across = axis.get_label_position() in ("top", "bottom")
    numbers = FuncFormatter(lambda x, _: _number(x, max(abs(low), abs(high))))
    axis.set_major_formatter(numbers)
    if decades < 0.7:
        ticks = MaxNLocator(8, steps=_STEPS).tick_values(low, high)
        longest = max(len(re.sub(r"times|[${}^\\]", "", numbers(tick))) for tick in ticks) + 1
        if (across and longest > 5) or decades:
            bins = min(7, _CHARACTERS_ACROSS // longest) if across else 7
            axis.set_major_locator(MaxNLocator(max(bins, 2), steps=_STEPS))
        return
    plain = decades < 4 and low > 1e-4 and high < 1e5
    steps = (1, 2, 3, 5, 7) if decades < 1 and plain else (1, 2, 5) if decades < 2.8 else (1,)
    if across and not plain and decades < 2.8:
        steps = (1, 2, 5) if decades < 1.5 else (1,)
    axis.set_major_locator(LogLocator(subs=steps))
    scientific = LogFormatterSciNotation(minor_thresholds=(np.inf, np.inf))
    axis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}") if plain else scientific)


def _number(value: float, largest: float) -> str:
    if abs(value) < 1e-12 * largest:
        return "0"
    if 1e-3 < largest < 1e6:
        return minus(np.format_float_positional(value, 10, fractional=False, trim="-"))
    power = math.floor(math.log10(abs(value)) + 1e-10)
    return rf"${value / 10.0**power:.9g}{{\times}}10^{{{power}}}$"
