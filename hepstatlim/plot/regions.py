"""Confidence regions in two parameters."""

from collections.abc import Mapping
from functools import partial
from itertools import cycle
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import Bbox

from hepstatlim.io.tex import literal
from hepstatlim.model.checks import choice
from hepstatlim.model.errors import InputError
from hepstatlim.model.formatting import percent
from hepstatlim.model.region_results import Region
from hepstatlim.plot.colours import BLUE, ORANGE, PURPLE, RED
from hepstatlim.plot.legend import Entry
from hepstatlim.plot.style import styled
from hepstatlim.plot.text import check_labels, user_label

_LOOKS: tuple[tuple[str, Any], ...] = (("k", "-"), (RED, "--"), (PURPLE, "-."), (ORANGE, ":"))
_METHODS = {"feldman-cousins": "Feldman-Cousins", "likelihood": "Likelihood"}
_SHADES = {
    "error": "Error of the contour (linear)",
    "mc": "Noise of the toys",
    "accepted": "Accepted",
    "excluded": "Excluded",
}
_ZOOM = 0.3  # a region narrower than this share of its range gets a view of its own


def region(
    result: Region | list[Region] | tuple[Region, ...] | Mapping[str, Region],
    *,
    shade: str | None = "error",
    labels: Mapping[str, str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the contours of a region, or of several, in a list or by name.

    ``shade`` fills a part of the first: its ``"error"`` band, its ``"mc"`` band, or what is
    ``"accepted"`` or ``"excluded"``. ``labels`` gives axis labels by parameter name.
    """
    named = _named(result)
    first = named[0][1]
    shade = None if shade is None else choice(shade, _SHADES, "shade")
    if shade == "mc" and first.mc_band is None:
        raise InputError('A likelihood region has no toys, so shade="mc" has nothing to show.')
    labels = labels or {}
    check_labels({f"The label of {name}": label for name, label in labels.items()}, None)
    with styled(ax) as axes:
        entries: list[Entry] = []
        for (name, drawn), (colour, dashes) in zip(named, cycle(_LOOKS)):
            for line in drawn.contours:
                axes.plot(*line.T, color=colour, linestyle=dashes)
            note = "" if drawn.contours else ": nothing excluded"
            entries.append((Line2D([], [], color=colour, linestyle=dashes), name + note))
        if shade:
            entries.append((_shaded(axes, first, shade), _SHADES[shade]))
        best = (first.best_fit[axis.name] for axis in first.axes)
        (star,) = axes.plot(*best, "k*", markersize=15, clip_on=False, zorder=5)
        for i, (side, axis) in enumerate(zip("xy", first.axes, strict=True)):
            label = user_label(labels[axis.name]) if axis.name in labels else literal(axis.name)
            views = [end for _, drawn in named for end in _view(drawn, i)]
            axes.set(**{f"{side}scale": "log" if axis.log else "linear", f"{side}label": label})
            axes.set(**{f"{side}lim": (min(views), max(views))})
        levels = {percent(drawn.cl) for _, drawn in named}
        title = f"{levels.pop()} CL" if isinstance(result, Mapping) and len(levels) == 1 else None
        legend = partial(axes.legend, *zip(*entries, (star, "Best fit"), strict=True), title=title)
        box = legend(loc="best", frameon=False).get_window_extent()
        # On a shaded part, the legend's star would pass for a second best fit.
        if shade and _covers(box, axes):
            legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return axes


def _covers(box: Bbox, axes: Axes) -> bool:
    """Whether a box on the page lies on the shading that was drawn last."""
    shading = axes.collections[-1]
    paths = (shading.get_transform().transform_path(path) for path in shading.get_paths())
    return any(len(path) and path.intersects_bbox(box) for path in paths)


def _named(result: Any) -> list[tuple[str, Region]]:
    several = isinstance(result, list | tuple)
    regions = list(
        result.values() if isinstance(result, Mapping) else result if several else [result]
    )
    if not regions or not all(isinstance(drawn, Region) for drawn in regions):
        raise InputError("Give the result of region, or several in a list or by name.")
    if len({tuple(axis.name for axis in drawn.axes) for drawn in regions}) > 1:
        raise InputError("Regions drawn together need the same two parameters, in one order.")
    if isinstance(result, Mapping):
        check_labels({"The name": " ".join(map(user_label, map(str, result)))}, None)
        differ = len({drawn.cl for drawn in regions}) > 1
        return [
            (user_label(str(name)) + f", {percent(x.cl)} CL" * (differ and "%" not in str(name)), x)
            for name, x in result.items()
        ]
    return [(f"{_METHODS[drawn.method]}, {percent(drawn.cl)} CL", drawn) for drawn in regions]


def _shaded(axes: Axes, drawn: Region, shade: str) -> Patch:
    band = {"error": drawn.error_band, "mc": drawn.mc_band}.get(shade)
    height = -drawn.margin if shade == "excluded" else drawn.margin
    if band:  # 0 and 1 at its two edges
        height = band.outer_margin / (band.outer_margin - band.inner_margin + 1e-12)
    top = 1.0 if band else abs(height).max() + 1
    axes.contourf(*drawn.grid, height.clip(-1e3, None).T, [0.0, top], colors=BLUE, alpha=0.35)
    return Patch(facecolor=BLUE, alpha=0.35)


def _view(drawn: Region, i: int) -> list[float]:
    """Return the whole range, or the surroundings of a region that is small in it."""
    axis = drawn.axes[i]
    low, high = axis.share(drawn.extent[axis.name])
    ends = (2 * low - high, 2 * high - low) if 0 < high - low < _ZOOM else (0.0, 1.0)
    return axis.value(ends).tolist()
