"""The look of a figure: its style, its header and its mass axis."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes

from hepstatlim.limit.interpolation import mass_scale
from hepstatlim.limit.labels import look_of
from hepstatlim.plot.experiments import add_header, settings
from hepstatlim.plot.figure import new_figure
from hepstatlim.plot.text import check_labels, with_unit, wrapped
from hepstatlim.plot.ticks import number_axis

_SMALLEST_LABEL = 0.7  # of its usual size


@contextmanager
def styled(
    ax: Axes | None, labels: Mapping[str, str] = {}, size: tuple[float, float] | None = None
) -> Iterator[Axes]:
    """Yield the caller's Axes in the caller's style, or new ones in the style of the labels."""
    with mpl.rc_context(settings(look_of(labels).style) if ax is None else {}):
        yield new_figure(figsize=size).subplots() if ax is None else ax


@contextmanager
def labelled(
    labels: Mapping[str, str], ax: Axes | None = None, *, may_enter: bool = False
) -> Iterator[Axes]:
    """Yield `styled` Axes that are headed by the experiment, its status, luminosity and energy.

    ``may_enter`` is for figures whose legend makes room for a header inside the frame.
    """
    check_labels(labels, None)
    with styled(ax, labels) as axes:
        add_header(axes, labels, may_enter=may_enter)
        yield axes
        _fit_axis_labels(axes)


@contextmanager
def along_mass(
    masses: Sequence[float], labels: Mapping[str, str], ax: Axes | None, *, may_enter: bool = False
) -> Iterator[Axes]:
    """Yield `labelled` Axes whose x axis spans some rising masses."""
    look = look_of(labels)
    first, last = look.x_range or (masses[0], masses[-1])
    crowded = last > 50 * first and np.median(masses) < first + 0.15 * (last - first)
    usual = "log" if crowded else mass_scale([m for m in masses if first <= m <= last])
    log = first > 0 and (look.x_scale or usual) == "log"
    view = look.x_range or padded(first, last, 0.02, log=log)
    with labelled(labels, ax, may_enter=may_enter) as axes:
        axes.set_xlabel(with_unit(labels.get("mass_label", "Mass"), labels.get("mass_unit", "GeV")))
        axes.set(xscale="log" if log else "linear", xlim=view)
        number_axis(axes.xaxis)
        yield axes


def padded(low: float, high: float, share: float, *, log: bool) -> tuple[float, float]:
    """Return a range with a share of its length added at each end. A point gets a length."""
    if log:
        factor = (high / low) ** share if high > low else 1.1
        return low / factor, high * factor
    margin = share * (high - low) or 0.1 * abs(low) or 1.0
    return low - margin, high + margin


def _fit_axis_labels(ax: Axes) -> None:
    """Shrink a label that is longer than its axis, and break it if it would get too small."""
    for label, along in ((ax.xaxis.label, 0), (ax.yaxis.label, 1)):
        share = ax.bbox.size[along] / max(label.get_window_extent().size[along], 1)
        if share < _SMALLEST_LABEL:
            label.set_text(wrapped(label.get_text(), 60))
            share = ax.bbox.size[along] / label.get_window_extent().size[along]
        label.set_fontsize(float(label.get_fontsize()) * min(share, 1))
