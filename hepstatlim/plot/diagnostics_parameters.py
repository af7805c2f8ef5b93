"""The figures with a row for each nuisance: pulls, impacts, correlations and the error's parts."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullLocator

from hepstatlim.model.checks import whole
from hepstatlim.model.errors import InputError
from hepstatlim.model.formatting import rounded
from hepstatlim.model.parameter_results import Breakdown, Correlations, Impacts, Pull, Pulls
from hepstatlim.plot.choices import changes_of
from hepstatlim.plot.colours import BLUE, ERROR_BLUE, GREEN, GREY, ORANGE, YELLOW
from hepstatlim.plot.diagnostics_parts import (
    ROW,
    Labels,
    beside,
    checked,
    data_note,
    joined,
    legend_on_top,
    name_rows,
    sheet,
    short,
)
from hepstatlim.plot.legend import Entry
from hepstatlim.plot.text import minus, with_unit
from hepstatlim.plot.ticks import number_axis

PULLS_SHOWN = 40
_PALE_ORANGE, _DARK_ORANGE = "#fcd29a", "#b86a00"
_PULL = r"$(\hat{\mathit{\theta}} - \mathit{\theta}_0)\,/\,\Delta\mathit{\theta}$"


def pulls(
    result: Pulls,
    *,
    top: int = PULLS_SHOWN,
    page: int = 0,
    style: str | None = None,
    labels: Labels = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the nuisances that the fit moves or narrows most: the ``top`` ones, or a later page."""
    found, top = checked(result, Pulls).parameters, whole(top, "top", least=1)
    ranked = sorted(found, key=lambda name: -_interest(found[name]))
    first = top * whole(page, "page")
    if not (names := ranked[first : first + top]):
        raise InputError(f"The last page of these pulls is {(len(ranked) - 1) // top}.")
    shown = [found[name] for name in names]
    part = f"{first + 1} to {first + len(names)} of {len(ranked)}" * (len(ranked) > top)
    title = joined(data_note(result), part)
    spare = 1.8 + bool(title)
    with sheet(changes_of(labels, style=style), ax, _size(len(names) + spare, 8)) as axes:
        rows = [-0.6, len(names)]
        wide = axes.fill_betweenx(rows, -2, 2, color=YELLOW, linewidth=0)
        narrow = axes.fill_betweenx(rows, -1, 1, color=GREEN, linewidth=0)
        axes.plot([0, 0], rows, "k--", linewidth=1)
        points, reach = _pull_points(axes, shown)
        for row, p in enumerate(shown):
            if p.pull is None:
                text = minus(
                    f"free: {rounded(p.value, p.error) if p.error < math.inf else 'unmeasured'}"
                )
                box = {"facecolor": "w", "linewidth": 0, "pad": 1.5}
                axes.text(0, row, text, ha="center", va="center", size="xx-small", bbox=box)
        axes.set(xlim=(-max(reach, 3), max(reach, 3)), xlabel=_PULL)
        name_rows(axes, names, spare=spare)
        entries = [(points, "Post-fit"), (narrow, r"Pre-fit $\pm1\sigma$"), (wide, r"$\pm2\sigma$")]
        legend_on_top(axes, entries, title, columns=3)
    return axes


def _interest(p: Pull) -> float:
    """Return about how many standard deviations the fit has told of a nuisance. Free ones lead."""
    if p.pull is None or p.constraint is None:
        return np.inf
    return float(np.hypot(p.pull, 2 * (1 - min(p.constraint, 2.0))))


def _pull_points(ax: Axes, shown: Sequence[Pull]) -> tuple[Any, float]:
    """Draw the pulls, and return their handle and how far an axis must reach to hold them."""
    values, errors = np.array([(p.pull, p.constraint) for p in shown], float).T
    errors = np.minimum(errors, 1e3)
    points = ax.errorbar(values, range(len(shown)), xerr=errors, fmt="ko", elinewidth=1.6, ms=6)
    return points, 1.08 * float(np.nanmax(abs(values) + np.minimum(errors, 2), initial=0))


def impacts(
    result: Impacts,
    *,
    top: int = 20,
    style: str | None = None,
    labels: Labels = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the ``top`` nuisances' impacts, with their pulls in a panel beside them."""
    found = checked(result, Impacts).parameters
    names = list(found)[: whole(top, "top", least=1)]
    moves = np.array(
        [[pair or (0, 0) for pair in (found[n].prefit, found[n].postfit)] for n in names], float
    )
    moves[~np.isfinite(moves)] = 0.0
    every = len(found) + result.left_out
    part = f"first {len(names)} of {every}" * (every > len(names))
    of = r"$\hat{\mathit{\mu}}$" if result.on == "fit" else f"the {result.quantity}"
    asymptotic = "asymptotic" * (result.calculator == "asymptotic")
    value = f"{'Limit' if result.on == 'limit' else of + ' ='} {result.value + 0.0:.3g}"
    title = joined(data_note(result), minus(value), asymptotic, part)
    with sheet(changes_of(labels, style=style), ax, _size(len(names) + 3.9, 10.5)) as axes:
        rows, entries = np.arange(len(names)), []
        looks = ((1, "+", BLUE, ERROR_BLUE), (0, "\N{MINUS SIGN}", _PALE_ORANGE, _DARK_ORANGE))
        for side, sign, fill, line in looks:
            # Each side has its own half of the row, since both may move the same way.
            place: dict[str, Any] = {"y": rows + 0.2 - 0.4 * side, "height": 0.36}
            after = axes.barh(width=moves[:, 1, side], color=fill, **place)
            before = axes.barh(width=moves[:, 0, side], fill=False, edgecolor=line, **place)
            entries += [
                (after, rf"Post-fit ${sign}1\sigma$"),
                (before, rf"Pre-fit ${sign}1\sigma$"),
            ]
        axes.plot([0, 0], [-0.6, len(names)], "k", linewidth=1)
        reach = 1.12 * abs(moves).max() or 1.0
        axes.set(xlim=(-reach, reach), xlabel=with_unit(f"Change of {of}", result.unit))
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=(1, 2, 5, 10), symmetric=True))
        number_axis(axes.xaxis)
        name_rows(axes, names, spare=3.9)
        legend_on_top(axes, entries, title)
        _pull_panel(axes, [found[name].fitted for name in names])
    return axes


def _pull_panel(ax: Axes, shown: Sequence[Pull]) -> None:
    panel = beside(ax, 0.24, 0.03, below=False)
    panel.fill_betweenx([-0.6, len(shown)], -1, 1, color="0.88", linewidth=0)
    reach = max(_pull_points(panel, shown)[1], 2.4)
    for row in (row for row, p in enumerate(shown) if p.pull is None):
        panel.text(0, row, "free", ha="center", va="center", size="xx-small")
    panel.set(xlim=(-reach, reach), ylim=ax.get_ylim(), yticks=[], xlabel="Pull")
    panel.xaxis.set_major_locator(MaxNLocator(3, integer=True, symmetric=True))


def correlations(
    result: Correlations,
    *,
    top: int = 20,
    style: str | None = None,
    labels: Labels = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the matrix of the signal strength and the ``top`` most correlated parameters."""
    matrix = checked(result, Correlations).matrix
    strength = abs(matrix - np.eye(len(matrix))).max(axis=1)
    strength += np.array(result.names) == result.poi_name
    kept = np.argsort(-strength, kind="stable")[: whole(top, "top", least=2)]
    shown, names = 100 * matrix[np.ix_(kept, kept)], [result.names[i] for i in kept]
    side = max(0.45 * min(len(kept), 40), 6.5)
    with sheet(changes_of(labels, style=style), ax, (side + 1.8, side + 1.7)) as axes:
        image = axes.imshow(shown, cmap="RdBu_r", vmin=-100, vmax=100, interpolation="nearest")
        name_rows(axes, names)
        size = float(axes.get_yticklabels()[0].get_fontsize())
        slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(range(len(kept)), map(short, names), fontsize=size, va="top", **slanted)
        axes.xaxis.set_minor_locator(NullLocator())
        axes.tick_params(length=0)
        axes.set_ylim(len(kept) - 0.5, -0.5)
        for (row, column), value in np.ndenumerate(shown if len(kept) <= 30 else np.empty((0, 0))):
            if row != column and abs(value) >= 0.5:
                text = minus(f"{value:.0f}")
                colour = "w" if abs(value) > 60 else "k"
                axes.text(column, row, text, ha="center", va="center", size=0.85 * size, c=colour)
        part = f"{len(kept)} of {len(matrix)} parameters" * (len(kept) < len(matrix))
        bar = axes.figure.colorbar(image, cax=axes.inset_axes((1.025, 0, 0.04, 1)))
        bar.set_label(joined("Correlation [%]", data_note(result), part), size="small")
    return axes


def breakdown(
    result: Breakdown,
    *,
    top: int = 15,
    style: str | None = None,
    labels: Labels = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the error of the signal strength, its two parts, and the ``top`` groups."""
    groups = list(checked(result, Breakdown).groups.items())[: whole(top, "top")]
    parts = [("Total", result.total), ("Statistical", result.statistical)]
    names, pairs = zip(*parts, ("Systematic", result.systematic), *groups, strict=True)
    moves = np.array(pairs)
    reach = float(abs(moves[np.isfinite(moves)]).max(initial=0)) or 1.0
    down, up = np.clip(moves, -3 * reach, 3 * reach).T
    part = f"first {len(groups)} of {len(result.groups)} groups" * (len(result.groups) > top)
    quoted = rounded(result.value, result.total[1], -result.total[0])
    fitted = minus(rf"$\hat{{\mathit{{\mu}}}}$ = {quoted}")
    with sheet(changes_of(labels, style=style), ax, _size(len(names) + 1.8, 9)) as axes:
        colours = ["0.3", GREY, ORANGE] + [_PALE_ORANGE] * len(groups)
        axes.barh(range(len(names)), up - down, 0.66, down, color=colours, ec="k", linewidth=0.7)
        axes.plot([0, 0], [-0.6, len(names)], "k", linewidth=1)
        digits = f".{max(2 - math.floor(math.log10(reach)), 0)}f" if 0.01 <= reach < 1e4 else ".2g"
        size, across = 0.62 * mpl.rcParams["font.size"], axes.get_yaxis_transform()
        for row, (low, high) in enumerate(pairs):
            text = f"\N{MINUS SIGN}{abs(low):{digits}}  +{high:{digits}}"
            axes.text(0.98, row, text, transform=across, ha="right", va="center", size=size)
        axes.set_xlim(1.1 * min(down.min(), -0.3 * reach), 1.05 * up.max() + 0.9 * reach)
        axes.set_xlabel(with_unit(r"Error of $\hat{\mathit{\mu}}$", result.unit))
        number_axis(axes.xaxis)
        name_rows(axes, names, spare=1.8)
        note: list[Entry] = [(Patch(visible=False), joined(data_note(result), fitted, part))]
        legend_on_top(axes, note, columns=1)
    return axes


def _size(rows: float, width: float) -> tuple[float, float]:
    return width + 1, 1.85 + ROW * rows
