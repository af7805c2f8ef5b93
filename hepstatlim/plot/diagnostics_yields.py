"""The predicted samples stacked under the data, with their ratio in a panel below."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from hepstatlim.methods.poisson import error_bars
from hepstatlim.model.arrays import Floats
from hepstatlim.model.checks import choice
from hepstatlim.model.errors import InputError, nearest
from hepstatlim.model.yield_results import FittedYields
from hepstatlim.plot.choices import changes_of
from hepstatlim.plot.colours import THEORY_RED
from hepstatlim.plot.diagnostics_bins import Bins, gathered
from hepstatlim.plot.diagnostics_parts import (
    Labels,
    beside,
    checked,
    data_note,
    joined,
    sheet,
    short,
    signal_label,
)
from hepstatlim.plot.legend import Entry, place_legend
from hepstatlim.plot.text import check_labels, user_label
from hepstatlim.plot.ticks import number_axis

_SIGNAL_FILL = "#bd1f01"
_BAND: dict[str, Any] = {"fill": False, "hatch": "////", "edgecolor": "0.25", "linewidth": 0}
_UNIT = re.compile(r" (?:\[([^][]+)\]|\(([kMGT]?eV[^()]*)\))$")
_LONGEST_TITLE = 60
_LOG_SPAN = 40  # the ratio of the fullest bin to the emptiest, from which the axis is logarithmic


def distributions(
    result: FittedYields,
    channel: str | None = None,
    *,
    fit: str | None = None,
    log: bool | None = None,
    samples: Labels = None,
    style: str | None = None,
    labels: Labels = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one channel, or every bin of every channel side by side.

    ``fit`` is ``"postfit"``, the default if there is one, or ``"prefit"``. ``samples`` maps the
    names of samples to their labels.
    """
    changes = changes_of(labels, style=style)
    return _drawn(result, channel, fit, log, samples or {}, changes, ax, summed=False)


def yields(
    result: FittedYields,
    *,
    fit: str | None = None,
    log: bool | None = None,
    samples: Labels = None,
    style: str | None = None,
    labels: Labels = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the sum of each channel's bins. The options are those of `distributions`."""
    changes = changes_of(labels, style=style)
    return _drawn(result, None, fit, log, samples or {}, changes, ax, summed=True)


def _drawn(
    result: FittedYields,
    channel: str | None,
    fit: str | None,
    log: bool | None,
    samples: Mapping[str, str],
    labels: Mapping[str, str],
    ax: Axes | None,
    *,
    summed: bool,
) -> Axes:
    channels = checked(result, FittedYields).channels
    if channel is not None:
        if channel not in channels:
            raise InputError(f"There is no channel {channel!r}. {nearest(channel, channels)}")
        channels = {channel: channels[channel]}
    name, first = next(iter(channels.items()))
    fit = choice(fit or ("postfit" if first.postfit else "prefit"), ("prefit", "postfit"), "fit")
    if fit == "postfit" and not first.postfit:
        raise InputError('Every channel is blind, so nothing was fitted. Use fit="prefit".')
    check_labels({f"sample {key}": text for key, text in samples.items()}, None)
    bins = gathered(result, list(channels.values()), fit, summed=summed)
    size, alone = bins.counts.size, len(channels) == 1
    real = first.edges if alone and not summed else None
    edges = np.array(real or np.arange(size + 1) - 0.5, float)
    widths = np.diff(edges)
    width = float(np.clip(0.42 * len(channels) + 2.5, 10, 24))
    with sheet(labels, ax, (width, 9.5)) as axes:
        panel = beside(axes, 0.27, 0.04, below=True)
        axes.tick_params(labelbottom=False)
        axes.set_xlim(edges[0], edges[-1])
        per_width = widths.min() / widths
        if log is None:
            before = gathered(result, list(channels.values()), "prefit", summed=summed)
            log = _spans_decades(before, per_width)
        entries, highest = _stack(axes, result, bins, edges, per_width, fit, samples, log=log)
        variable = _drawable(first.variable) or short(name)
        step = f"{widths.min():.3g} {_unit(variable)}".strip()
        axes.set_ylabel(f"Events / {step}" if real and size > 1 else "Events")
        _ratio(panel, bins, edges, fit)
        if alone and (real or size > 1):
            panel.set_xlabel(
                variable if real else f"Bin of {variable}" if first.variable else "Bin"
            )
            if not real:
                panel.xaxis.set_major_locator(MaxNLocator(10, integer=True))
                panel.xaxis.set_minor_locator(NullLocator())
        else:
            sizes = [1 if summed else len(c.prefit.total.values) for c in channels.values()]
            _name_channels(axes, panel, list(channels), sizes)
        when = "Pre-fit" if fit == "prefit" else "Post-fit"
        if fit == "postfit" and result.blind and not result.poi:
            when = "Control-region fit"
        title = joined(short(name) * (alone and size > 1), when, data_note(result))
        across = np.linspace(edges[0], edges[-1], 400)
        reach = highest[np.searchsorted(edges[1:-1], across)]
        place_legend(
            axes, title, entries, np.r_[across, edges[1:] - widths / 2], np.r_[reach, highest]
        )
        number_axis(axes.yaxis)
    return axes


def _drawable(title: str) -> str:
    """Return an axis title as a label. One from a file is shown as it stands if its TeX is bad."""
    try:
        check_labels({"title": title}, None)
    except InputError:
        return short(title)
    return user_label(title) if "$" in title or len(title) < _LONGEST_TITLE else short(title)


def _unit(title: str) -> str:
    found = _UNIT.search(title)
    return found[1] or found[2] if found else ""


def _spans_decades(before: Bins, scale: Floats) -> bool:
    """Decide on a logarithmic axis before the fit, so that both figures have the same."""
    heights = np.fmax(before.reference, before.reference + before.signal) * scale
    lowest = np.where(before.reference > 1e-6, before.reference * scale, np.inf).min()
    return bool(heights.max() > _LOG_SPAN * lowest)


def _stack(
    ax: Axes,
    result: FittedYields,
    bins: Bins,
    edges: Floats,
    scale: Floats,
    fit: str,
    samples: Mapping[str, str],
    *,
    log: bool,
) -> tuple[list[Entry], Floats]:
    """Draw the upper panel, and return its legend's entries and the height of each bin."""
    entries: list[Entry] = []
    base = np.zeros(scale.size)
    for name, colour, own in reversed(bins.backgrounds):
        if own.any():
            top = base + own * scale
            patch = ax.stairs(top, edges, baseline=base, fill=True, color=colour, linewidth=0)
            label = user_label(samples[name]) if name in samples else short(name)
            entries, base = [(patch, label), *entries], top
    top = base + bins.signal * scale
    if bins.signal.any():
        if fit == "prefit" or bins.mu < 0:
            patch = ax.stairs(top, edges, baseline=None, color=THEORY_RED, linestyle="--", lw=2.2)
        else:
            patch = ax.stairs(top, edges, baseline=base, fill=True, color=_SIGNAL_FILL, linewidth=0)
        entries.insert(0, (patch, signal_label(result, bins.mu)))
    middle, errors = bins.reference * scale, bins.errors * scale
    if errors.any():
        entries.append(
            (ax.stairs(middle + errors, edges, baseline=middle - errors, **_BAND), "Uncertainty")
        )
    points, reach = _data(ax, edges, bins.counts, scale)
    if np.isfinite(bins.counts).any():
        entries.insert(0, (points, "Data"))
    highest = np.fmax.reduce([reach, top, base, middle + errors])
    filled = middle[middle > 1e-6 * highest.max()]
    if filled.size and log:
        ax.set_yscale("log")
        ax.set_ylim(
            0.25 * min(filled.min(), *(bins.counts * scale)[bins.counts > 0], np.inf),
            1.5 * highest.max(),
        )
    else:
        ax.set_ylim(0, 1.08 * highest.max() or 1.0)
    return entries, highest


def _ratio(ax: Axes, bins: Bins, edges: Floats, fit: str) -> None:
    scale = 1 / np.where(bins.reference > 1e-9, bins.reference, np.nan)
    spread = np.nan_to_num(bins.errors * scale)
    ax.stairs(1 + spread, edges, baseline=1 - spread, **_BAND)
    ax.axhline(1, color="0.3", linewidth=1.2)
    if fit == "prefit" and bins.signal.any():
        ax.stairs(1 + bins.signal * scale, edges, baseline=None, color=THEORY_RED, ls="--", lw=2.2)
    ratios, reach = bins.counts * scale, _data(ax, edges, bins.counts, scale)[1]
    # The axis holds every point, but not the long error bars of nearly empty bins.
    wanted = np.concatenate([abs(ratios - 1), np.minimum(reach - 1, 1), np.minimum(spread, 1)])
    half = min(1.2 * np.nanmax(wanted, initial=0.0) or 0.5, 4.0)
    ax.set_ylim(max(1 - half, 0), 1 + half)
    beyond = (edges[1:] + edges[:-1])[ratios > 1 + half] / 2
    ax.plot(beyond, np.full(beyond.size, 1 + 0.88 * half), "k^")
    ax.yaxis.set_major_locator(MaxNLocator(4, steps=(1, 2, 2.5, 5, 10)))
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set_ylabel("Data / bkg." if fit == "prefit" else "Data / fit", loc="center", size="small")


def _data(ax: Axes, edges: Floats, counts: Floats, scale: Floats) -> tuple[Any, Floats]:
    """Draw counts with Garwood's intervals, and return their handle and upper ends."""
    below, above = error_bars(counts)
    size = float(np.clip(300 / counts.size, 2, 7))
    bars = np.array([below, above]) * scale
    centres = (edges[1:] + edges[:-1]) / 2
    points = ax.errorbar(
        centres, counts * scale, bars, fmt="ko", ms=size, elinewidth=size / 4.5, zorder=5
    )
    return points, (counts + above) * scale


def _name_channels(ax: Axes, panel: Axes, names: Sequence[str], sizes: Sequence[int]) -> None:
    ends = np.cumsum(sizes) - 0.5
    centres = ends - np.array(sizes) / 2
    room = (
        72 * ax.bbox.width / ax.figure.dpi * np.diff(centres).min(initial=sum(sizes)) / sum(sizes)
    )
    size, texts = 0.7 * mpl.rcParams["font.size"], [short(name) for name in names]
    look: dict[str, Any] = {"fontsize": size}
    if 0.56 * size * max(map(len, texts)) > room:
        angle = 45 if room > 1.5 * size else 90
        look = {"fontsize": max(min(size, 0.9 * room), 5), "rotation": angle, "ha": "right"}
        look |= {"rotation_mode": "anchor", "va": "center"}
    panel.set_xticks(centres, texts, **look)
    panel.xaxis.set_minor_locator(NullLocator())
    for axes in (ax, panel):
        axes.tick_params(axis="x", length=0, pad=10)
    for end in ends[:-1] if max(sizes) > 1 else ():
        panel.axvline(end, color="0.4", linewidth=0.8, linestyle=":")
        ax.axvline(end, ymax=0.04, color="k", linewidth=1.2)
