"""The local p-value against mass."""

from io import BytesIO

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.special import ndtr

from hepstatlim.limit.curves import fine_grid
from hepstatlim.limit.interpolation import Curve
from hepstatlim.limit.p_values import PValues
from hepstatlim.limit.result import Scan
from hepstatlim.plot.canvas import RED
from hepstatlim.plot.style import STYLE, Entry, framed

_SMALLEST = 1e-250  # a p-value of 0 is drawn here
_MOST_LINES = 8
_RIGHT = 0.92  # leaves room for the sigmas
_LEGEND_ROOM = 0.3  # of the axes' height, below the curve


def p_values(result: PValues, *, ax: Axes | None = None) -> Axes:
    """Draw the local p-values with a line at each whole sigma, and quote the global one."""
    values = np.maximum(np.array([x.p for x in result.local], float), _SMALLEST)
    grid = fine_grid(result.masses)
    points = np.searchsorted(grid, result.masses).tolist()
    lowest = min(values.min(), float(ndtr(-2.0)))
    bottom = max(lowest ** (1 / (1 - _LEGEND_ROOM)), 1e-305)
    with framed(_frame(result), ax) as axes:
        curve = Curve(result.masses, values, "pchip")(grid)
        (line,) = axes.plot(grid, curve, "o-", color="k", markevery=points, zorder=3)
        axes.set(yscale="log", ylim=(bottom, 1.0), ylabel="Local $p$-value")
        axes.tick_params(axis="y", which="both", right=False)
        sigmas = np.arange(1, 38)
        sigmas = sigmas[ndtr(-sigmas) > bottom]
        step = -(-sigmas.size // _MOST_LINES)
        sigmas = sigmas[step - 1 :: step]
        for sigma in sigmas:
            axes.axhline(float(ndtr(-sigma)), color=RED, linestyle="--", linewidth=1.2, zorder=1)
        right = axes.secondary_yaxis("right")
        right.set_yticks(ndtr(-sigmas), [rf"{sigma}$\sigma$" for sigma in sigmas], color=RED)
        right.tick_params(which="both", length=0)
        right.minorticks_off()
        if ax is None:
            axes.figure.subplots_adjust(right=_RIGHT)
        entries: list[Entry] = [(line, rf"Observed: local {result.local_z:.1f}$\sigma$")]
        if result.global_z is not None:
            label = (
                rf"Global {result.global_z:.1f}$\sigma$" + ", extrapolated" * result.extrapolated
            )
            entries.append((Patch(visible=False), label))
        frame = {"frameon": True, "edgecolor": "none", "framealpha": 1.0}
        axes.legend(*zip(*entries, strict=True), loc="lower right", **frame)
    return axes


def p_value_files(result: PValues) -> dict[str, bytes]:
    """Return the figure as PDF and PNG, by file name."""
    files = {}
    with mpl.rc_context(STYLE | {"figure.subplot.right": _RIGHT}):
        figure = FigureCanvasAgg(Figure()).figure
        p_values(result, ax=figure.subplots())
        for kind in ("pdf", "png"):
            figure.savefig(content := BytesIO(), format=kind, dpi=120)
            files[f"p_values.{kind}"] = content.getvalue()
    return files


def _frame(result: PValues) -> Scan:
    """Return a scan without limits, which has the masses and labels that a frame needs."""
    return Scan(
        masses=result.masses,
        labels=result.labels,
        limits=(),
        covariance=None,
        excluded=(),
        expected_excluded=(),
        theory=None,
        interpolation="pchip",
    )
