"""The picture of a Neyman construction."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from hepstatlim.model.belt_results import Belt, Ranges
from hepstatlim.model.checks import finite
from hepstatlim.model.errors import InputError
from hepstatlim.model.formatting import percent
from hepstatlim.plot.colours import BLUE, RED
from hepstatlim.plot.style import styled
from hepstatlim.plot.text import minus

_ROWS = {False: 121, True: 501}  # by whether the outcomes are discrete


def belt(
    belt: Belt,
    observed: ArrayLike | None = None,
    *,
    span: tuple[float, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the outcomes that each parameter value accepts, and the interval of an observation.

    ``span`` is the parameter's range. It is by default its bounds, or a range round the interval.
    """
    place = None if observed is None else belt.locate(observed)
    pieces = () if observed is None else belt.interval(observed, error=None).pieces
    low, high = _span(belt, pieces, span)
    discrete = belt.is_discrete((low + high) / 2, observed)
    # The first and last rows lie just inside, since a bound may have no distribution.
    values = low + (high - low) * np.linspace(1e-6, 1 - 1e-6, _ROWS[discrete])
    rows = [np.array(belt.acceptance(value, observed)) for value in values.tolist()]
    rows = [row + np.array([-0.5, 0.5]) * discrete for row in rows]
    with styled(ax) as axes:
        regions = PolyCollection(_outlines(values.tolist(), rows), color=BLUE, alpha=0.45, lw=0)
        axes.add_collection(regions)
        axes.set(xlabel="Observation", ylabel="Parameter", ylim=(low, high))
        axes.set_xlim(_visible(belt.ordering, rows, place))
        label = f"{percent(belt.cl)} belt, {belt.ordering.replace('-', ' ')}"
        key = Patch(color=BLUE, alpha=0.45, lw=0, label=label)
        if place is not None:
            _mark(axes, place, pieces, (low, high))
        axes.legend(handles=[key, *axes.get_legend_handles_labels()[0]], frameon=False)
    return axes


def _span(belt: Belt, pieces: Ranges, span: tuple[float, float] | None) -> tuple[float, float]:
    low, high = belt.bounds
    if span is not None:
        low, high = max(finite(span[0], "span"), low), min(finite(span[1], "span"), high)
    elif pieces and not math.isfinite(high - low):
        width = pieces[-1][1] - pieces[0][0]
        low, high = max(pieces[0][0] - width, low), min(pieces[-1][1] + width, high)
    if not 0 < high - low < math.inf:
        raise InputError("Give the parameter's range to draw as span=(low, high), within bounds.")
    return low, high


def _outlines(values: Sequence[float], rows: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return a polygon for each range, running on for as long as the number of ranges holds."""
    breaks = [i for i in range(1, len(rows)) if len(rows[i]) != len(rows[i - 1])]
    outlines = []
    for start, stop in zip([0, *breaks], [*breaks, len(rows)], strict=True):
        heights = values[start : stop + 1]
        block = np.array([*rows[start:stop], rows[stop - 1]][: len(heights)])
        for left, right in block.transpose(1, 2, 0):
            outlines.append(np.c_[np.r_[left, right[::-1]], np.r_[heights, heights[::-1]]])
    return outlines


def _visible(ordering: str, rows: Sequence[np.ndarray], place: float | None) -> tuple[float, float]:
    """Return the outcomes to show. A region that runs to infinity must not set the range."""
    lows, highs = np.array([(row[0, 0], row[-1, 1]) for row in rows]).T
    shown = {"upper": lows, "lower": highs}.get(ordering, np.r_[lows[len(rows) // 30 :], highs])
    shown = np.r_[shown, [] if place is None else place]
    margin = 0.03 * np.ptp(shown)
    return shown.min() - margin, shown.max() + margin


def _mark(axes: Axes, place: float, pieces: Ranges, span: tuple[float, float]) -> None:
    top = min(pieces[-1][1], span[1]) if pieces else span[1]
    axes.plot([place] * 2, [span[0], top], "k--", linewidth=1.5, label="Observed")
    ranges = minus(", ".join(map(_quoted, pieces)))
    heights = np.ravel([[*np.clip(piece, *span), np.nan] for piece in pieces])
    label = f"Interval {ranges}" if pieces else "Empty interval"
    axes.plot(
        np.full(heights.size, place), heights, color=RED, lw=5, label=label, solid_capstyle="butt"
    )
    ends = [end for piece in pieces for end in piece if span[0] < end < span[1]]
    axes.hlines(ends, axes.get_xlim()[0], place, color=RED, linestyle=":", linewidth=1.5)


def _quoted(piece: tuple[float, float]) -> str:
    """Write both ends to one decimal place, which the width sets."""
    width = piece[1] - piece[0]
    if not 0 < width < math.inf:
        return "[{:.3g}, {:.3g}]".format(*piece)
    return "[{:g}, {:g}]".format(*np.round(piece, 1 - math.floor(math.log10(width / 5))))
