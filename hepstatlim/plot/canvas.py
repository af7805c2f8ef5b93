"""The parts that limit plots are made of."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from hepstatlim.limit.curves import Function, LimitCurves, fine_grid, theory_curves
from hepstatlim.limit.interpolation import Array
from hepstatlim.limit.result import Scan
from hepstatlim.plot.style import Entry, label_log_axis, legend_above
from hepstatlim.plot.text import legend_title, mass_limit_label, quantity, user_label

# The colours of mplhep's ROOT style.
BLUE, ORANGE, RED, PURPLE, GREY = "#5790fc", "#f89c20", "#e42536", "#964a8b", "#9c9ca1"
_PALE_BLUE, _GREEN, _YELLOW = "#c4d8fe", "#4cb648", "#f9dc3e"

_THEORY_REACH = 30  # how far from the limits the axis follows the theory, as a factor
_EDGE_REACH = 10  # how far below the limit it follows an error band that nears zero
_MARGIN = 0.08


class LimitCanvas:
    """Draws the curves of a scan, and remembers what the legend and the y axis must hold."""

    def __init__(self, scan: Scan, ax: Axes):
        self._scan, self._ax = scan, ax
        self._curves = LimitCurves(scan.masses, scan.limits, scan.interpolation)
        self._grid = fine_grid(scan.masses, scan.theory)
        self._entries: list[Entry] = []
        self._limits: list[Array] = []
        self._theories: list[Array] = []

    def observed(self) -> None:
        """Draw the observed limit."""
        values = self._curves.observed(self._grid)
        points = np.searchsorted(self._grid, self._scan.masses).tolist()
        (line,) = self._ax.plot(self._grid, values, "o-", color="k", markevery=points, zorder=4)
        self._enter(line, "Observed", values)

    def error_band(self) -> None:
        """Draw the band over which the observed limit moves as its inputs fluctuate."""
        curves = self._curves
        band = self._band(curves.lower_edge, curves.upper_edge, facecolor=_PALE_BLUE, zorder=1)
        label = f"Error of the limit ({self._scan.error_method})"
        self._enter(band, label, curves.upper_edge(self._grid))
        lowest = curves.observed(self._grid) / _EDGE_REACH
        self._limits.append(np.maximum(curves.lower_edge(self._grid), lowest))

    def expected_band(self) -> None:
        """Draw the limits that are expected from background alone."""
        edges, levels = self._curves.expected, self._scan.limits[0].quantiles
        line = self._line(edges[2], "k", "--")
        self._enter(line, "Median expected", edges[2](self._grid))
        for low, high, colour, order in ((1, 3, _GREEN, 1.1), (0, 4, _YELLOW, 1.0)):
            lower, upper = edges[low](self._grid), edges[high](self._grid)
            if (upper > lower).any():
                band = self._band(edges[low], edges[high], facecolor=colour, zorder=order)
                self._enter(band, f"{levels[high] - levels[low]:.0%} expected", upper)
                self._limits.append(lower)

    def theory(self) -> None:
        """Draw the prediction, with its own band if it has one."""
        if (theory := self._scan.theory) is None:
            return
        lower, value, upper = theory_curves(theory)
        handles: tuple[Any, ...] = (self._line(value, RED, "-"),)
        if theory.lower or theory.upper:
            handles = (self._band(lower, upper, facecolor=RED, alpha=0.25, zorder=2), *handles)
        self._entries.append((handles, user_label(theory.label)))
        self._theories += [lower(self._grid), upper(self._grid)]

    def mass_limit(self, *, expected: bool = False, errors: bool = False) -> None:
        """Mark where the observed or the expected ranges end, and quote them in the legend."""
        ranges = self._scan.expected_excluded if expected else self._scan.excluded
        curve = self._curves.expected[2] if expected else self._curves.observed
        if self._scan.theory is None or ranges is None or np.isnan(curve.values).all():
            return
        title, shape = ("Expected: ", "s") if expected else ("", "D")
        predicted = theory_curves(self._scan.theory)[1]
        ends = [end for r in ranges for end in (r.lower, r.upper) if end and end.crossing]
        marker: dict[str, Any] = {"marker": shape, "color": "k", "mfc": "w", "linestyle": "none"}
        for end in ends:
            self._ax.plot(end.value, predicted(end.value), zorder=6, **marker)
            self._drop(end.value, predicted, "-")
            for sign, size in ((-1, end.error_down), (1, end.error_up)):
                if errors and size:
                    self._drop(end.value + sign * size, predicted, ":")
                    self._tie(end.value, end.value + sign * size)
        label = title + mass_limit_label(self._scan, ranges, errors=errors)
        self._entries.append((Line2D([], [], **marker) if ends else Patch(visible=False), label))

    def finish(self) -> None:
        """Scale the y axis to what was drawn, and add the legend."""
        ax, scan = self._ax, self._scan
        ax.set_ylabel(quantity(scan))
        limits, theories = _positive(self._limits), _positive(self._theories)
        if limits.size:
            theories = theories.clip(limits.min() / _THEORY_REACH, limits.max() * _THEORY_REACH)
        shown = np.concatenate([limits, theories])
        low, high = (shown.min(), shown.max()) if shown.size else (1.0, 1.0)
        margin = max((high / low) ** _MARGIN, 1.25)
        ax.set_yscale("log")
        ax.set_ylim(low / margin, high * margin)
        if self._entries:
            highest = np.fmax.reduce(self._limits + self._theories)
            legend_above(ax, legend_title(scan), self._entries, self._grid, highest)
        label_log_axis(ax)

    def _enter(self, handle: Any, label: str, values: Array) -> None:
        if np.isfinite(values).any():
            self._entries.append((handle, label))
            self._limits.append(values)

    def _line(self, curve: Function, color: str, linestyle: str) -> Line2D:
        """Draw a curve, with a dash at each point that has no neighbour to join."""
        values = curve(self._grid)
        lone = _lone(values)
        self._ax.scatter(self._grid[lone], values[lone], 400, color, marker="_", zorder=3)
        return self._ax.plot(self._grid, values, color=color, linestyle=linestyle, zorder=3)[0]

    def _band(self, lower: Function, upper: Function, *, facecolor: str, **look: Any) -> Any:
        """Fill between two curves, with a bar at each point that has no neighbour to join."""
        high = upper(self._grid)
        low = np.maximum(lower(self._grid), 1e-9 * high)  # a logarithmic axis has no zero
        lone = _lone(high)
        self._ax.vlines(self._grid[lone], low[lone], high[lone], facecolor, linewidth=20, **look)
        return self._ax.fill_between(self._grid, low, high, facecolor=facecolor, **look)

    def _drop(self, mass: float, theory: Function, linestyle: str) -> None:
        """Draw a line from a crossing down to the mass axis."""
        heights = theory(mass) * [1, 1e-12]
        self._ax.plot([mass, mass], heights, linestyle, color="k", linewidth=1.3, zorder=2.5)

    def _tie(self, mass: float, moved: float) -> None:
        """Draw the error of a mass limit as a bar just above the mass axis."""
        along_axis = self._ax.get_xaxis_transform()
        self._ax.plot([mass, moved], [0.045, 0.045], "k", linewidth=1.3, transform=along_axis)


def _lone(values: Array) -> Any:
    known = np.pad(np.isfinite(values), 1)
    return known[1:-1] & ~known[:-2] & ~known[2:]


def _positive(curves: list[Array]) -> Array:
    values = np.concatenate([np.empty(0), *curves])
    return values[values > 0]
