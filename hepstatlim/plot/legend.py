"""A legend that covers no curve: the y axis makes room for it where that costs least."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.legend import Legend
from matplotlib.transforms import Bbox

from hepstatlim.model.arrays import Floats
from hepstatlim.plot.text import wrapped

Entry = tuple[Any, str]
"""A legend's handle with its label."""

_CLEARANCE = 0.02  # between the curves and any text, as a fraction of the axes
_SIDEWAYS = 0.035  # more, since a point without neighbours is drawn as a bar
_INSET = 0.02  # from the frame, so that the ticks stay clear
_FOOT = 0.035  # left free under a legend at the bottom
_SIDES = {"right": 1.0, "left": 0.0, "center": 0.5}
# Sizes of the text, each with the stretch of the axis that is thought as bad.
_SIZES = {1.0: 1.0, 0.9: 1.1, 0.8: 1.28, 0.7: 1.7, 0.6: 2.4}
_SECOND_CHOICE = 1.06  # likewise for two columns, the centre and the bottom
_SLACK = 1.03  # on the size of a smaller legend, which is only estimated
_MOST_STRETCH = 3.0  # beyond which the legend stands beside the frame


class _Place(NamedTuple):
    cost: float
    ends: tuple[float, float]
    """Of the y axis, in fractions of the present one."""
    size: float
    options: dict[str, Any]


class _Curves(NamedTuple):
    """The outline of what is drawn, in fractions of the axes."""

    across: Floats
    lowest: Floats
    highest: Floats

    def ends_clear_of(self, above: Sequence[Bbox], below: Sequence[Bbox]) -> tuple[float, float]:
        """Return the ends of the shortest y axis on which the curves pass between some boxes."""
        bottom, top = 0.0, 1.0
        for _ in range(8 if above and below else 1):  # moving one end undoes a little of the other
            for box in above:
                reach = np.nanmax(self.highest[self._beside(box)], initial=bottom) - bottom
                top = max(top, bottom + reach / max(box.y0 - _CLEARANCE, 1e-3))
            for box in below:
                reach = top - np.nanmin(self.lowest[self._beside(box)], initial=top)
                bottom = min(bottom, top - reach / max(1 - box.y1 - _CLEARANCE, 1e-3))
        return bottom, top

    def ends_with_legend(self, box: Bbox, header: Sequence[Bbox], loc: str) -> tuple[float, float]:
        """Return the ends of the y axis for a legend in an upper or a lower place."""
        if loc.startswith("upper"):
            return self.ends_clear_of([*header, box], [])
        return self.ends_clear_of(header, [box])

    def _beside(self, box: Bbox) -> Any:
        return (box.x0 - _SIDEWAYS < self.across) & (self.across < box.x1 + _SIDEWAYS)


def place_legend(
    ax: Axes,
    title: str,
    entries: Sequence[Entry],
    masses: Floats,
    highest: Floats,
    lowest: Floats | None = None,
    *,
    fixed: bool = False,
    largest: float = 1.0,
) -> None:
    """Put the legend above the highest of the curves or below the lowest, clear of the header.

    A ``fixed`` y axis keeps its range. Where nothing fits, the legend stands beside the frame.
    ``largest`` is the most that its text may have of the usual size.
    """
    handles, labels = [handle for handle, _ in entries], [wrapped(label) for _, label in entries]

    def draw(**options: Any) -> Legend:
        options |= {"alignment": "left", "frameon": False, "borderaxespad": 0, "handlelength": 1.8}
        return ax.legend(handles, labels, title=title, **options)

    x_scale, y_scale = ax.xaxis.get_transform(), ax.yaxis.get_transform()
    view = np.array(ax.get_ylim())
    edges = (np.full(len(masses), view[0]) if lowest is None else lowest, highest)
    floor = 1e-300 if ax.get_yscale() == "log" else -np.inf
    curves = _Curves(
        _fractions(x_scale, masses, ax.get_xlim()),
        *(_fractions(y_scale, np.maximum(edge, floor), view) for edge in edges),
    )
    header = _header(ax)
    places = [
        place
        for columns in (1, 2)
        for place in _places(draw(ncols=columns), columns, curves, header, lowest is not None)
        if place.ends[1] - place.ends[0] <= (1 if fixed else _MOST_STRETCH)
        and place.size <= largest
        and (place.ends[0] == 0 or ax.get_yscale() == "log")
    ]
    ends = (0.0, 1.0) if fixed else curves.ends_clear_of(header, [])
    beside = _Place(np.inf, ends, 0.8, {"loc": "upper left", "bbox_to_anchor": (1, 1)})
    best = min([*places, beside], key=lambda place: place.cost)
    usual = draw()
    text_size, title_size = usual.prop.get_size(), usual.get_title().get_fontsize()
    legend = draw(
        prop=FontProperties(size=best.size * text_size),
        title_fontsize=best.size * float(title_size),
        **best.options,
    )
    if best is not beside and not fixed:
        # Text does not shrink quite in proportion, so the legend is measured again.
        box = legend.get_window_extent().transformed(ax.transAxes.inverted())
        ends = curves.ends_with_legend(box, header, best.options["loc"])
    if ends != (0, 1):
        bottom, top = y_scale.transform(view)
        ax.set_ylim(*y_scale.inverted().transform(bottom + (top - bottom) * np.array(ends)))


def _places(
    legend: Legend, columns: int, curves: _Curves, header: Sequence[Bbox], may_sink: bool
) -> Iterator[_Place]:
    """Yield each place inside the frame where a legend could stand, at each size."""
    whole = legend.get_window_extent().transformed(legend.axes.transAxes.inverted())
    room = 1 - 2 * _INSET
    ceilings = [1 - _INSET, *([min(box.y0 for box in header) - _INSET] if header else [])]
    levels = [("upper", y) for y in ceilings] + [("lower", _FOOT)] * may_sink
    for size, (level, y), side in product(_SIZES, levels, _SIDES):
        width, height = whole.size * size * (1 if size == 1 else _SLACK)
        left = _INSET + _SIDES[side] * (room - width)
        box = Bbox.from_bounds(left, y - height * (level == "upper"), width, height)
        if width > room or box.y0 < 0 or box.y1 > 1 or box.count_overlaps(header):
            continue
        bottom, top = curves.ends_with_legend(box, header, level)
        flaws = (columns > 1) + (side == "center") + (level == "lower")
        cost = (top - bottom) * _SIZES[size] * _SECOND_CHOICE**flaws
        anchor = (_INSET, 0, room, y) if level == "upper" else (_INSET, y, room, 1 - y)
        options = {"loc": f"{level} {side}", "ncols": columns, "bbox_to_anchor": anchor}
        yield _Place(cost, (bottom, top), size, options)


def _header(ax: Axes) -> list[Bbox]:
    """Return the boxes of the texts that are fixed to the upper half of the frame."""
    fixed = [text for text in ax.texts if text.get_text() and text.get_transform() == ax.transAxes]
    boxes = [text.get_window_extent().transformed(ax.transAxes.inverted()) for text in fixed]
    return [box for box in boxes if box.y0 > 0.5 and box.y1 < 1]


def _fractions(scale: Any, values: Any, ends: Any) -> Floats:
    low, high = scale.transform(np.array(ends))
    return (scale.transform(np.asarray(values, float)) - low) / (high - low)
