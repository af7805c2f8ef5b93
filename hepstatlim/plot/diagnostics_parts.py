"""What the figures of the diagnostics share."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from hepstatlim.io.tex import literal
from hepstatlim.model.diagnostic import Diagnostic
from hepstatlim.model.errors import InputError
from hepstatlim.plot.experiments import add_header
from hepstatlim.plot.legend import Entry
from hepstatlim.plot.style import styled
from hepstatlim.plot.text import check_labels, minus, user_label, with_unit

Labels = Mapping[str, str] | None
Kind = TypeVar("Kind", bound=Diagnostic)

MU = r"$\mathit{\mu}$"
ROW = 0.36  # inches
_LONGEST = 44


def checked(result: Any, kind: type[Kind]) -> Kind:
    """Return a result if it is of the kind that a figure draws."""
    if not isinstance(result, kind):
        raise InputError(
            f"Expected the result of a diagnostic, {kind.__name__}, not {result!r:.60}."
        )
    return result


@contextmanager
def sheet(labels: Mapping[str, str], ax: Axes | None, size: tuple[float, float]) -> Iterator[Axes]:
    """Yield the caller's Axes, or new ones that make room for long names. The header comes last."""
    check_labels(labels, None)
    with styled(ax, labels, size) as axes:
        if ax is None:
            axes.set_position((1.4 / size[0], 1 / size[1], 1 - 1.8 / size[0], 1 - 1.7 / size[1]))
        yield axes
        add_header(axes, labels)


def beside(ax: Axes, share: float, gap: float, *, below: bool) -> Axes:
    """Give a share of an Axes' room to a panel below it or to its right, and return the panel."""
    shared: dict[str, Any] = {"sharex": ax} if below else {}
    if (cell := ax.get_subplotspec()) and ax.get_in_layout():  # a set position would leave it
        ratios = (1 - share, share)
        cells = (
            cell.subgridspec(2, 1, height_ratios=ratios, hspace=gap)
            if below
            else cell.subgridspec(1, 2, width_ratios=ratios, wspace=gap)
        )
        ax.set_subplotspec(cells[0])
        return ax.figure.add_subplot(cells[1], **shared)
    x, y, width, height = ax.get_position().bounds
    kept, size = 1 - share, share / (1 - share) - gap
    if below:
        ax.set_position((x, y + share * height, width, kept * height))
        return ax.inset_axes((0, -size - gap, 1, size), **shared)
    ax.set_position((x, y, kept * width, height))
    return ax.inset_axes((1 + gap, 0, size, 1), **shared)


def short(name: str) -> str:
    """Return a name as plain text, without its middle if it is very long."""
    name = " ".join(name.split())
    half = _LONGEST // 2
    return literal(name if len(name) <= _LONGEST else f"{name[:half]}…{name[1 - half :]}")


def strength_label(result: Diagnostic) -> str:
    """Return the label of an axis of the signal strength."""
    return with_unit("Cross section", result.unit) if result.unit else f"Signal strength {MU}"


def signal_label(result: Diagnostic, mu: float) -> str:
    """Return the legend's name for a signal of some size."""
    size = minus(f"{mu:.3g}")
    return (
        f"Signal ({size} {user_label(result.unit)})" if result.unit else f"Signal ({MU} = {size})"
    )


def name_rows(ax: Axes, names: Sequence[str], *, spare: float = 0.0) -> None:
    """Put names down the y axis, the first at the top below some ``spare`` rows for a legend."""
    inches = ax.bbox.height / ax.figure.dpi / (len(names) + spare + 0.4)
    size = min(0.7 * mpl.rcParams["font.size"], 0.72 * 72 * inches)
    ax.set_yticks(range(len(names)), map(short, names), fontsize=size)
    ax.yaxis.set_minor_locator(NullLocator())
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(len(names) - 0.3, -0.7 - spare)


def legend_on_top(ax: Axes, entries: Sequence[Entry], title: str = "", columns: int = 2) -> None:
    """Put a legend into the rows that `name_rows` left spare."""
    handles, texts = zip(*entries, strict=True)
    small = 0.72 * mpl.rcParams["font.size"]
    options: dict[str, Any] = {"fontsize": small, "title_fontsize": small, "borderaxespad": 0.3}
    ax.legend(handles, texts, title=title, loc="upper center", ncols=columns, **options)


def data_note(result: Diagnostic) -> str:
    """Return the words that keep a figure from being taken for another point's, or for real."""
    note = "Blind" if result.blind else ""
    if "injected" in result.conventions:
        note = f"Injected: {result.conventions['injected']}".replace("mu", MU)
    return joined(user_label(result.point), note)


def joined(*parts: str) -> str:
    """Return the parts of a legend's title that are not empty."""
    return ", ".join(filter(None, parts))
