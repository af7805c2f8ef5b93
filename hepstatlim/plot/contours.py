"""The exclusion contours of a grid of two masses."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path

from hepstatlim.io.tex import literal
from hepstatlim.limit.grid import Grid
from hepstatlim.limit.interpolation import spaced
from hepstatlim.limit.labels import look_of
from hepstatlim.limit.mesh import Mesh
from hepstatlim.limit.surfaces import ERROR, EXPECTED, THEORY, surfaces
from hepstatlim.model.arrays import Floats
from hepstatlim.model.checks import choice
from hepstatlim.model.errors import InputError
from hepstatlim.model.formatting import percent
from hepstatlim.plot.choices import changes_of, restyled
from hepstatlim.plot.colours import ERROR_BLUE, THEORY_RED, expected_bands
from hepstatlim.plot.figure import offscreen
from hepstatlim.plot.files import formats_of, rendered
from hepstatlim.plot.legend import Entry, place_legend
from hepstatlim.plot.style import labelled, padded
from hepstatlim.plot.text import observed_label, user_label, with_unit
from hepstatlim.plot.ticks import number_axis

_BANDS = ("error", "expected", "both")
_GREY, _AMBER = "0.5", "#ffd97a"  # the blue hatching of the error is lost on the usual green
_LEGEND_SIZE = 0.7  # a plane has little room to spare, and many entries
_MARGIN = 0.025
_MOST_MARKED = 400  # points, beyond which their marks would hide the bands
_STRIPS = 60  # across the plot, in each of which the legend must clear what is drawn


def contour(
    grid: Grid,
    *,
    band: str = "both",
    style: str | None = None,
    labels: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the observed contour, the theory's band about it, and the median expected contour.

    ``band`` adds the contour's own ``"error"``, the two ``"expected"`` bands, or ``"both"`` the
    error and the inner expected band. ``labels`` changes the text: ``mass_label`` and ``y_label``
    name the axes. Without a theory there is no contour, and colours show the limits.
    """
    if not isinstance(grid, Grid):
        raise InputError("contour draws a grid of two masses. For one mass, use limit_curve.")
    band, grid = choice(band, _BANDS, "band"), restyled(grid, changes_of(labels, style=style))
    if grid.theory is None:
        return _coloured_points(grid, ax)
    with labelled(grid.labels, ax, may_enter=True) as axes:
        plane = _Plane(grid, axes)
        plane.line(["observed"], observed_label(grid), color="k", linewidth=2.6, zorder=4)
        if band != "expected":
            alone = band == "error"  # a tint over the expected band would pass for a third band
            blue = to_rgba(ERROR_BLUE, 0.55 if alone else 0.85)
            look = {"facecolor": to_rgba(ERROR_BLUE, 0.16 * alone), "hatch": "//", "zorder": 1.5}
            plane.band(ERROR, f"Error of the contour ({grid.error_method})", blue, **look)
        label = user_label(grid.labels.get("theory_label", "Theory uncertainty"))
        plane.line(THEORY, label, color=THEORY_RED, linestyle=":", zorder=3.5)
        plane.line(["expected"], "Median expected", color="k", linestyle="--", zorder=3)
        shown = 2 if band == "expected" or grid.blind else 1 if band == "both" else 0
        for low, high, label, colour, order in expected_bands(grid.limits[0].quantiles)[:shown]:
            fill = colour if shown == 2 else _AMBER
            plane.band((EXPECTED[low], EXPECTED[high]), label, None, facecolor=fill, zorder=order)
        plane.points()
        plane.finish()
    return axes


def grid_files(grid: Grid, formats: Sequence[str] | None = None) -> dict[str, bytes]:
    """Return the figures of a grid by file name. They are named as those of a scan."""
    formats = formats or formats_of(grid.labels)
    with offscreen():
        files = rendered(contour(grid), "limit_curve", formats)
        if "expected" in grid.contours:
            files |= rendered(contour(grid, band="expected"), "expected_band", formats)
    return files


class _Plane:
    """Draws the parts that a grid has, and remembers what the legend must hold."""

    def __init__(self, grid: Grid, ax: Axes) -> None:
        self._grid, self._ax, self._mesh = grid, ax, Mesh(grid.coordinates)
        theory = grid.theory
        self._heights = (
            surfaces(self._mesh, grid.limits, theory, grid.interpolation) if theory else {}
        )
        self._entries: list[Entry] = []
        _frame(grid, ax)

    def line(self, names: Sequence[str], label: str, **look: Any) -> None:
        """Draw some contours alike."""
        if lines := [line for name in names for line in self._grid.contours.get(name, ())]:
            self._entries.append((self._ax.plot(*_joined(lines).T, **look)[0], label))

    def band(self, edges: Sequence[str], label: str, pen: Any, **look: Any) -> None:
        """Fill the area that one edge of a band excludes and the other does not."""
        if not self._heights.keys() >= set(edges):
            return
        wide, narrow = (self._heights[name] for name in edges)
        if outlines := self._mesh.band(wide, narrow):
            path = Path.make_compound_path(*(Path(ring, closed=True) for ring in outlines))
            self._ax.add_artist(PathPatch(path, linewidth=0, **look | {"hatch": None}))
            if "hatch" in look:  # on its own, since poppler drops that of a translucent fill
                bare = look | {"facecolor": "none"}
                self._ax.add_artist(PathPatch(path, edgecolor=pen, linewidth=0, **bare))
            lines = [line for name in edges for line in self._grid.contours.get(name, ())]
            if pen and lines:  # the outlines would also stroke the edge of the grid
                self._ax.plot(*_joined(lines).T, color=pen, linewidth=1.3, zorder=look["zorder"])
            self._entries.append((Patch(edgecolor=pen, linewidth=bool(pen), **look), label))

    def points(self) -> None:
        """Mark the points and the edge of the area between them, which is no contour."""
        grid, places = self._grid, np.array(self._grid.coordinates)
        central = self._heights.get("expected" if grid.blind else "observed")
        if central is not None:
            edge = _joined(self._mesh.outlines(np.where(np.isnan(central), np.nan, -1.0)))
            (rim,) = self._ax.plot(*edge.T, color="0.7", linewidth=0.9, zorder=2)
            self._entries.append((rim, "Edge of the grid"))
        below = set(grid.expected_excluded if grid.excluded is None else grid.excluded)
        excluded = np.array([at in below for at in grid.coordinates])
        lacking = np.array([x.status in ("empty", "unbounded") for x in grid.limits])
        size = 5 if len(places) < _MOST_MARKED else 2
        kinds: list[tuple[Any, str, dict[str, Any]]] = [
            (excluded, "Point expected to be excluded" if grid.blind else "Excluded point", {}),
            (~excluded & ~lacking, "Other point" if below else "Point, not excluded", {"mfc": "w"}),
            (lacking, "Point without a limit", {"marker": "x", "markersize": 1.6 * size}),
        ]
        for chosen, label, own in kinds:
            look: Any = {"marker": "o", "color": _GREY, "ls": "none", "markersize": size} | own
            if chosen.any():
                self._ax.plot(*places[chosen].T, zorder=2.5, **look)
                self._entries.append((Line2D([], [], **look), label))

    def finish(self) -> None:
        """Add the legend, clear of the whole grid."""
        grid, ax = self._grid, self._ax
        x, y = np.concatenate([grid.coordinates, self._mesh.nodes]).T
        across = spaced(*ax.get_xlim(), _STRIPS, ax.get_xscale())
        highest = np.full(_STRIPS, ax.get_ylim()[0])
        for side in (0, 1):
            np.maximum.at(highest, np.clip(np.searchsorted(across, x) - side, 0, _STRIPS - 1), y)
        held = ", ".join(f"{literal(name)} = {value:g}" for name, value in grid.where.items())
        held = held.replace(" - ", " \N{MINUS SIGN} ")
        title = f"{percent(grid.cl)} CL exclusion" + f", {held} {grid.mass_unit}" * bool(held)
        fixed = "y_range" in grid.labels
        place_legend(ax, title, self._entries, across, highest, fixed=fixed, largest=_LEGEND_SIZE)
        number_axis(ax.xaxis)
        number_axis(ax.yaxis)


def _coloured_points(grid: Grid, ax: Axes | None) -> Axes:
    found = [x.expected[2] if grid.blind and x.expected else x.value for x in grid.limits]
    limits, places = np.array(found, float), np.array(grid.coordinates)
    known = np.isfinite(limits) & (limits > 0)
    with labelled(grid.labels, ax) as axes:
        _frame(grid, axes)
        axes.plot(*places[~known].T, "x", color=_GREY)
        if known.any():
            size = min(250, 30_000 / len(places))
            x, y = places[known].T
            marks = axes.scatter(x, y, size, limits[known], norm="log", cmap="viridis")
            label = f"{percent(grid.cl)} CL {'expected' if grid.blind else 'upper'} limit"
            label = with_unit(label, grid.unit) + f", {observed_label(grid)}" * bool(grid.injected)
            bar = axes.figure.colorbar(marks, ax=axes, label=label, pad=0.02)
            number_axis(bar.ax.yaxis)
        number_axis(axes.xaxis)
        number_axis(axes.yaxis)
    return axes


def _frame(grid: Grid, ax: Axes) -> None:
    look = look_of(grid.labels)
    sides = zip("xy", ("mass_label", "y_label"), grid.mass_scales, strict=True)
    for (side, key, usual), (name, values) in zip(sides, grid.places.items(), strict=True):
        view, scale = getattr(look, f"{side}_range"), getattr(look, f"{side}_scale")
        low, high = view or (min(values), max(values))
        log = low > 0 and (scale or usual) == "log"
        label = with_unit(grid.labels.get(key, literal(name)), grid.mass_unit)
        ax.set(**{f"{side}scale": "log" if log else "linear", f"{side}label": label})
        ax.set(**{f"{side}lim": view or padded(low, high, _MARGIN, log=log)})


def _joined(lines: Sequence[Floats]) -> Floats:
    """Return lines as one, with a break after each."""
    return np.concatenate([part for line in lines for part in (line, [[np.nan, np.nan]])])
