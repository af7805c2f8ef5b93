"""The figures of studies. Each draws on given Axes, or on new ones, and returns them."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hepstatlim.io.tex import literal
from hepstatlim.model.errors import InputError
from hepstatlim.model.formatting import percent
from hepstatlim.plot.colours import BLUE, GREY, ORANGE, PURPLE, RED
from hepstatlim.plot.style import styled
from hepstatlim.plot.text import user_label, with_unit
from hepstatlim.studies.comparison import finite_ends
from hepstatlim.studies.method_results import Coverage, MethodComparison

Coverages = Coverage | Iterable[Coverage] | Mapping[str, Coverage]

_COLOURS = (BLUE, ORANGE, RED, PURPLE, "#2e9e6b", GREY, "#7a21dd")
_MARKERS = "os^vDPX"
_DASHES = ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (1, 1)), (0, (8, 2)))
_MOST_MARKED = 41


def coverage(results: Coverages, *, ax: Axes | None = None) -> Axes:
    """Draw the coverage against the true value, with the level that was asked for.

    ``results`` is one result of `hepstatlim.coverage`, several, or a mapping from labels to them.
    """
    labelled = _labelled(results)
    levels = sorted({result.cl for result in labelled.values()})
    with styled(ax) as axes:
        for label, result, order, look in _curves(labelled):
            x, y = result.truths[order], result.probability[order]
            axes.plot(x, y, label=label, linewidth=1.7, **look)
            if result.mc_error is not None:
                noise = result.mc_error[order]
                axes.fill_between(x, y - noise, y + noise, facecolor=look["color"], alpha=0.25)
        for level in levels:
            axes.axhline(level, color="k", linewidth=1.1, zorder=1)
        lowest = min(levels[0], *(result.probability.min() for result in labelled.values()))
        bottom = lowest - 0.08 * (1 - lowest)
        axes.set_ylabel("Coverage probability")
        _finish(axes, labelled, max(bottom, 0.0), 1.0)
        axes.set_yticks([tick for tick in axes.get_yticks() if bottom <= tick <= 1 + 1e-9])
    return axes


def widths(results: Coverages, *, ax: Axes | None = None) -> Axes:
    """Draw the mean width against the true value. ``results`` is as for `coverage`."""
    labelled = _labelled(results)
    finite = np.concatenate([own.width[np.isfinite(own.width)] for own in labelled.values()])
    if not finite.size:
        raise InputError("Every mean width is infinite, since the sets can be unbounded.")
    first = next(iter(labelled.values()))
    with styled(ax) as axes:
        for label, result, order, look in _curves(labelled):
            axes.plot(result.truths[order], result.width[order], label=label, **look)
        limits = not any(result.two_sided for result in labelled.values())
        axes.set_ylabel(with_unit("Mean upper limit" if limits else "Mean width", first.unit))
        _finish(axes, labelled, 0.0, finite.max() or 1.0)
    return axes


def comparison(result: MethodComparison, *, ax: Axes | None = None) -> Axes:
    """Draw each method's limit or interval as a bar, with the error of each end."""
    if not isinstance(result, MethodComparison):
        raise InputError("comparison draws the result of compare_methods.")
    with styled(ax) as axes:
        for row, own in enumerate(result.results.values()):
            ends = finite_ends(own)
            pieces = getattr(own, "pieces", [(0.0, value) for value, _ in ends.values()])
            for lower, upper in pieces:
                if np.isfinite(upper):
                    axes.barh(row, upper - lower, 0.55, lower, color=BLUE, alpha=0.45)
            for value, details in ends.values():
                error = details.error if details else None
                axes.errorbar(value, row, xerr=error, color="k", marker="o", capsize=6)
            if own.status != "ok":
                across = axes.get_yaxis_transform()
                axes.text(0.97, row, own.status, transform=across, ha="right", va="center")
        kinds = dict.fromkeys(filter(None, (own.error_method for own in result.results.values())))
        if kinds:
            form = "each end" if result.two_sided else "the limit"
            label = f"Error of {form} ({'; '.join(kinds)})"
            axes.errorbar([], [], xerr=[], color="k", marker="o", capsize=6, label=label)
            axes.legend(loc="upper right", frameon=False)
        axes.set_yticks(range(len(result.results)), [literal(label) for label in result.results])
        axes.tick_params(axis="y", which="both", length=0)
        rows = len(result.results)
        axes.set_ylim(rows - 0.4, -0.6 - 0.14 * rows * bool(kinds))
        axes.set_xlim(left=min(axes.get_xlim()[0], 0.0) if result.two_sided else 0.0)
        form = "interval" if result.two_sided else "upper limit"
        axes.set_xlabel(with_unit(f"{percent(result.cl)} CL {form}", result.unit))
        if ax is None:  # the labels are longer than numbers
            axes.figure.set_layout_engine("constrained")  # type: ignore[union-attr]
    return axes


def _labelled(results: Any) -> dict[str, Coverage]:
    """Label results by their methods, and by whatever else tells them apart."""
    given = results.values() if isinstance(results, Mapping) else results
    listed = list(given) if isinstance(given, Iterable) else [given]
    if not listed or not all(isinstance(result, Coverage) for result in listed):
        raise InputError("Give one result of coverage(), a list of them, or a mapping to them.")
    if isinstance(results, Mapping):
        return {user_label(str(label)): result for label, result in results.items()}
    traits = [
        {"cl": percent(own.cl), "ensemble": own.ensemble, **own.assumptions} for own in listed
    ]
    telling = [
        name
        for name in ("systematics", "prior", "ensemble", "cl")
        if len({own[name] for own in traits if name in own}) > 1
    ]
    labelled: dict[str, Coverage] = {}
    for result, own in zip(listed, traits, strict=True):
        label = literal(", ".join([result.method, *(own[n] for n in telling if n in own)]))
        labelled[f"{label} ({len(labelled) + 1})" if label in labelled else label] = result
    return labelled


def _curves(
    labelled: Mapping[str, Coverage],
) -> Iterator[tuple[str, Coverage, Any, dict[str, Any]]]:
    pens = zip(cycle(_COLOURS), cycle(_MARKERS), cycle(_DASHES))
    for (label, result), (colour, marker, dashes) in zip(labelled.items(), pens, strict=False):
        marked = len(result.truths) <= _MOST_MARKED
        look = {"color": colour, "marker": marker if marked else None, "linestyle": dashes}
        yield label, result, np.argsort(result.truths), look


def _finish(axes: Axes, labelled: Mapping[str, Coverage], bottom: float, top: float) -> None:
    """Label the x axis, and put the legend above the curves, which span ``bottom`` to ``top``."""
    results = list(labelled.values())
    levels = " and ".join(map(percent, sorted({result.cl for result in results})))
    unit = results[0].unit
    axes.set_xlabel(with_unit("True cross section" if unit else "True signal strength", unit))
    axes.margins(x=0.01)
    legend = axes.legend(
        title=f"{levels} CL",
        loc="upper left",
        ncols=1 + (len(results) > 1),
        alignment="left",
        frameon=False,
    )
    room = legend.get_window_extent().transformed(axes.transAxes.inverted()).y0 - 0.01
    axes.set_ylim(bottom, bottom + (top - bottom) / max(room, 0.3))
