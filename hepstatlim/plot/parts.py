"""The parts that limit plots are made of. Each differs from the others in more than colour."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from hepstatlim.limit.curves import Function, LimitCurves, theory_curves
from hepstatlim.limit.ranges import ExcludedRange, MassLimit
from hepstatlim.limit.result import Scan
from hepstatlim.model.arrays import Floats
from hepstatlim.plot.canvas import Canvas
from hepstatlim.plot.colours import ERROR_BLUE, THEORY_RED, expected_bands
from hepstatlim.plot.text import RANGES_QUOTED, mass_limit_label, user_label

_MOST_CROSSINGS = 12  # beyond which their marks would hide the theory
_EDGE_REACH = 10  # how far below the limit the axis follows an error band that nears zero
_STRIP, _WHISKER = 0.022, 0.05  # heights of the excluded range and of its errors, in the frame


class Pen(NamedTuple):
    """What tells one scan from the others in a figure."""

    colour: str = "k"
    marker: str = "o"
    hatch: str = "//"
    band_colour: str = ERROR_BLUE


class Parts:
    """Draws the parts of one scan, times a factor or divided by its theory."""

    def __init__(self, scan: Scan, canvas: Canvas, pen: Pen, *, ratio: bool, factor: float = 1.0):
        self.scan, self.pen, self._canvas, self._factor = scan, pen, canvas, factor
        self._curves = LimitCurves(scan.masses, scan.limits, scan.interpolation)
        self._theory = [*theory_curves(scan.theory)] if scan.theory else []
        self._ratio = ratio

    def heights(self, curve: Function, masses: ArrayLike | None = None) -> Floats:
        """Return a curve as it is drawn, on the canvas's grid or at some masses."""
        masses = self._canvas.grid if masses is None else masses
        if not self._ratio:
            return self._factor * curve(masses)
        predicted = self._theory[1](masses)
        return curve(masses) / np.where(predicted > 0, predicted, np.nan)

    def observed(self) -> tuple[Any, Floats]:
        """Draw the observed limit, and return its handle and its heights."""
        values = self.heights(self._curves.observed)
        look = {"color": self.pen.colour, "marker": self.pen.marker, "linestyle": "-"}
        return self._canvas.line(values, self.scan.masses, zorder=4, **look), values

    def error_band(self, *, filled: bool) -> tuple[Any, Floats, Floats]:
        """Hatch the band over which the observed limit moves as its inputs fluctuate."""
        curves, colour = self._curves, self.pen.band_colour
        lower, upper = self.heights(curves.lower_edge), self.heights(curves.upper_edge)
        place: dict[str, Any] = {"lower": lower, "upper": upper, "width": 0.6, "zorder": 1.5}
        pen = to_rgba(colour, 0.55 if filled or colour != ERROR_BLUE else 0.9)
        look: dict[str, Any] = {"edgecolor": pen, "hatch": self.pen.hatch, "linewidth": 1.0}
        tint = to_rgba(colour, 0.16 * filled)
        if filled:  # on its own, since poppler drops the hatching of a translucent fill
            self._canvas.band(**place, facecolor=tint, linewidth=0)
        self._canvas.band(**place, facecolor="none", **look)
        band = Patch(facecolor=tint, **look)
        return band, np.maximum(lower, self.heights(curves.observed) / _EDGE_REACH), upper

    def median(self, *, marked: bool = False) -> tuple[Any, Floats]:
        """Draw the median of the limits that are expected from background alone."""
        values = self.heights(self._curves.expected[2])
        look: dict[str, Any] = {"color": self.pen.colour, "linestyle": "--", "zorder": 3}
        if marked:
            look |= {"points": self.scan.masses, "marker": self.pen.marker, "mfc": "w"}
        return self._canvas.line(values, **look), values

    def expected_bands(self, suffix: str = "") -> None:
        """Fill the green and yellow bands of the expected limits, and list them."""
        edges = [*map(self.heights, self._curves.expected)]
        for low, high, label, colour, order in expected_bands(self.scan.limits[0].quantiles):
            lower, upper = edges[low], edges[high]
            if (upper > lower).any():
                band = self._canvas.band(lower, upper, facecolor=colour, linewidth=0, zorder=order)
                self._canvas.enter(band, label + suffix, lower, upper)

    def prediction(self) -> list[Floats]:
        """Return the heights of the theory's lower edge, its value and its upper edge."""
        return [self.heights(curve) for curve in self._theory]

    @property
    def theory_label(self) -> str:
        """The theory's name in the legend."""
        assert self.scan.theory is not None
        return user_label(self.scan.labels.get("theory_label", self.scan.theory.label))

    def theory(
        self, *, band: bool, colour: str = THEORY_RED, dots: int = 1, hidden: Any = False
    ) -> tuple[Any, str]:
        """Draw the prediction, with its own band if it has one, and return its legend entry."""
        lower, value, upper = (np.where(hidden, np.nan, x) for x in self.prediction())
        dashes = (0, (6, 1.2, *(1.2, 1.2) * dots))
        line = self._canvas.line(value, color=colour, linestyle=dashes, zorder=3)
        handles: tuple[Any, ...] = (line,)
        self._canvas.follow(value)
        if band and (upper > lower).any():
            look: Any = {"facecolor": to_rgba(colour, 0.22), "edgecolor": to_rgba(colour, 0.7)}
            handles = (self._canvas.band(lower, upper, linewidth=0.7, zorder=2, **look), line)
            self._canvas.follow(lower, upper)
        return handles, self.theory_label

    def has_limit(self, *, expected: bool) -> bool:
        """Return whether there is a limit at any mass."""
        curve = self._curves.expected[2] if expected else self._curves.observed
        return not np.isnan(curve.values).all()

    def crossings(self, ranges: Collection[ExcludedRange], shape: str) -> Any:
        """Mark where the ranges end on the theory, and return the marks' handle."""
        masses = [end.value for end in _ends(ranges)]
        masses = masses if len(masses) <= _MOST_CROSSINGS else []
        look: dict[str, Any] = {"marker": shape, "color": self.pen.colour, "mfc": "w", "ls": "none"}
        heights = self.heights(self._theory[1], masses)
        self._canvas.ax.plot(masses, heights, zorder=6, **look)
        return Line2D([], [], **look) if masses else Patch(visible=False)

    def excluded(self, *, expected: bool, errors: bool, strip: bool) -> None:
        """Mark the observed or the expected ranges, and quote them in the legend."""
        ranges = self.scan.expected_excluded if expected else self.scan.excluded
        if ranges is None or not self.has_limit(expected=expected):
            return
        ax, handle = self._canvas.ax, self.crossings(ranges, "s" if expected else "D")
        if strip and ranges:
            for found in ranges:
                bar = ax.axvspan(*found.span, ymax=_STRIP, color="0.62", linewidth=1, zorder=0.8)
            handle = (
                Line2D([], [], color=bar.get_facecolor(), lw=7, solid_capstyle="butt"),
                handle,
            )
        for end in _ends(ranges) if len(ranges) <= RANGES_QUOTED else ():
            if strip:
                self._drop(end.value, "-")
            moves = (-(end.error_down or 0), end.error_up or 0) if errors else ()
            for moved in (end.value + move for move in moves if move):
                self._drop(moved, ":")
                whisker = ([end.value, moved], [_WHISKER] * 2)
                ax.plot(*whisker, "k", linewidth=1.3, transform=ax.get_xaxis_transform())
        label = mass_limit_label(self.scan, ranges, errors=errors)
        lines = ("Expected: " * expected + line for line in label.splitlines())
        self._canvas.enter(handle, "\n".join(lines))

    def _drop(self, mass: float, linestyle: str) -> None:
        height = self.heights(self._theory[1], mass).item()
        self._canvas.drop(mass, height, color="k", linestyle=linestyle)


def _ends(ranges: Collection[ExcludedRange]) -> list[MassLimit]:
    return [end for found in ranges for end in (found.lower, found.upper) if end and end.crossing]
