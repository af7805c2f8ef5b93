"""The Axes of a limit plot, which remember what their legend and their y axis must hold."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from hepstatlim.limit.interpolation import spaced
from hepstatlim.limit.labels import Look
from hepstatlim.model.arrays import Floats
from hepstatlim.plot.legend import Entry, place_legend
from hepstatlim.plot.ticks import number_axis

_THEORY_REACH = {"log": 30, "linear": 1.3}  # how far from the limits the axis follows the theory
_MARGIN = 0.08
_MARKERS_AT_FULL_SIZE, _MOST_MARKERS = 30, 100
_STEPS_ACROSS = 300
_HALF_BAR = 0.018  # of the axes' width
_BOTH_WAYS = np.array([-1.0, 1.0])


class Canvas:
    """Draws curves that are given at each mass of its ``grid``."""

    def __init__(self, ax: Axes, masses: Floats, look: Look):
        self.ax, self._look = ax, look
        left, right = ax.get_xlim()
        across = spaced(left, right, _STEPS_ACROSS, ax.get_xscale())
        self.grid = np.union1d(masses, across[(masses[0] < across) & (across < masses[-1])])
        self._visible = (left <= self.grid) & (self.grid <= right)
        self.entries: list[Entry] = []
        self._limits: list[Floats] = []
        self._theories: list[Floats] = []
        self._outlines: list[tuple[Floats, Floats]] = []  # the lower and upper edge of all drawn

    def enter(self, handle: Any, label: str, *limits: Floats) -> None:
        """List something in the legend and fit the y axis to its curves, unless they are empty."""
        if not limits or np.isfinite(limits).any():
            self.entries.append((handle, label))
            self._limits += limits

    def follow(self, *theories: Floats) -> None:
        """Fit the y axis to curves only as far as they stay near the limits."""
        self._theories += theories

    def avoid(self, lower: float, upper: float) -> None:
        """Keep the legend out from between two heights."""
        self._outlines.append((np.full(self.grid.size, lower), np.full(self.grid.size, upper)))

    def line(self, values: Floats, points: Any = (), **look: Any) -> Line2D:
        """Draw a curve with markers at some masses, and a dash where a point has no neighbour."""
        at = np.searchsorted(self.grid, points)
        count = self._visible[at].sum()
        lone = _lone(values)
        if count > _MOST_MARKERS:
            at = at[lone[at]]
        lone[at] = False
        (line,) = self.ax.plot(self.grid, values, markevery=at.tolist(), **look)
        if count > _MARKERS_AT_FULL_SIZE:
            line.set_markersize(0.65 * line.get_markersize())
        look["marker"] = ""
        for i in np.flatnonzero(lone).tolist():
            self.ax.plot(self._sides(i, 1.4), values[[i, i]], **look)
        self._outlines.append((values, values))
        return line

    def band(self, lower: Floats, upper: Floats, *, width: float = 1.0, **look: Any) -> Any:
        """Fill between two curves, with a bar of some width where a point has no neighbour."""
        lower = np.maximum(lower, 1e-9 * upper)  # a logarithmic axis has no zero
        for i in np.flatnonzero(_lone(upper)).tolist():
            self.ax.fill_between(self._sides(i, width), lower[i], upper[i], **look)
        self._outlines.append((lower, upper))
        return self.ax.fill_between(self.grid, lower, upper, **look)

    def drop(self, mass: float, height: float, **look: Any) -> None:
        """Draw a line from a point down to the mass axis."""
        self.ax.plot([mass, mass], [height, height * 1e-100], linewidth=1.3, zorder=2.5, **look)
        distances = np.abs(self.grid - mass)
        upper = np.where(distances == distances.min(), height, np.nan)
        self._outlines.append((0 * upper, upper))

    def finish(self, title: str, y_label: str) -> None:
        """Scale the y axis to what was drawn, and add the legend."""
        ax, look = self.ax, self._look
        scale = y_scale(look)
        ax.set(yscale=scale, ylabel=y_label, ylim=look.y_range or self._range(scale))
        lower, upper = np.reshape(self._outlines, (-1, 2, self.grid.size)).transpose(1, 0, 2)
        bottom, top = look.y_range or (-np.inf, np.inf)
        inside = (upper >= bottom) & (lower <= top)
        lowest = np.fmin.reduce(lower, initial=np.nan, where=inside)
        highest = np.fmax.reduce(upper, initial=np.nan, where=inside)
        fixed = look.y_range is not None
        place_legend(ax, title, self.entries, self.grid, highest, lowest, fixed=fixed)
        number_axis(ax.yaxis)

    def _sides(self, point: int, width: float) -> Floats:
        scale = self.ax.xaxis.get_transform()
        half = _HALF_BAR * width * np.ptp(scale.transform(np.array(self.ax.get_xlim())))
        return scale.inverted().transform(scale.transform(self.grid[[point]]) + half * _BOTH_WAYS)

    def _range(self, scale: str) -> tuple[float, float]:
        limits, theories = self._positive(self._limits), self._positive(self._theories)
        if limits.size and theories.size:
            # A theory that is nowhere near the limits still shows its nearest part.
            low, high = min(limits.min(), theories.max()), max(limits.max(), theories.min())
            theories = theories.clip(low / _THEORY_REACH[scale], high * _THEORY_REACH[scale])
        shown = np.concatenate([limits, theories])
        low, high = (shown.min(), shown.max()) if shown.size else (1.0, 1.0)
        if scale == "linear":
            return 0.0, (1 + _MARGIN) * high
        margin = max((high / low) ** _MARGIN, 1.25)
        return low / margin, high * margin

    def _positive(self, curves: list[Floats]) -> Floats:
        values = np.concatenate([np.empty(0), *(curve[self._visible] for curve in curves)])
        return values[values > 0]


def y_scale(look: Look) -> str:
    """Return the scale of the y axis: logarithmic, unless it is to reach 0."""
    return look.y_scale or ("linear" if look.y_range and look.y_range[0] <= 0 else "log")


def has_room_for_header(look: Look) -> bool:
    """Return whether the y axis can rise to clear a header without flattening the curves."""
    return look.y_range is None and y_scale(look) == "log"


def _lone(values: Floats) -> Any:
    known = np.pad(np.isfinite(values), 1)
    return known[1:-1] & ~known[:-2] & ~known[2:]
