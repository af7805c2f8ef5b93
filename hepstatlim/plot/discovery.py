"""The local p-value against mass."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from scipy.special import ndtr

from hepstatlim.limit.curves import fine_grid
from hepstatlim.limit.interpolation import Curve
from hepstatlim.limit.labels import Look
from hepstatlim.limit.p_values import PValues
from hepstatlim.model.errors import InputError
from hepstatlim.plot.canvas import Canvas
from hepstatlim.plot.choices import changes_of, restyled
from hepstatlim.plot.colours import ERROR_BLUE, THEORY_RED
from hepstatlim.plot.figure import offscreen
from hepstatlim.plot.files import formats_of, rendered
from hepstatlim.plot.style import along_mass
from hepstatlim.plot.text import observed_label, user_label

_SMALLEST = 1e-240  # a p-value of 0 is drawn here
_MOST_LINES = 8
_RIGHT = 0.92  # leaves room for the sigmas
_LEGEND_ROOM = 0.1, 0.075  # of the axes' height below the curves, and more for each row


def p_values(
    result: PValues,
    *,
    expected: bool = False,
    style: str | None = None,
    labels: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the local p-values with lines at whole sigmas, and quote the global one.

    ``expected`` adds the median p-value if the signal strength is 1 at each mass.
    """
    if not isinstance(result, PValues):
        raise InputError("Give the result of p_values.")
    result = restyled(result, changes_of(labels, style=style))
    curves = [np.array([x.p for x in result.local], float)]
    if expected:
        curves.append(ndtr(-np.array([x.expected for x in result.local], float)))
        if np.isnan(curves[1]).all():
            raise InputError("These p-values have no expected ones. Leave out expected.")
    curves = [np.maximum(values, _SMALLEST) for values in curves]
    sigmas = _sigmas(float(np.nanmin(curves)))
    lowest = float(np.nanmin(curves, initial=ndtr(-sigmas[-1])))
    room = _LEGEND_ROOM[0] + _LEGEND_ROOM[1] * (len(curves) + (result.global_z is not None))
    look = Look(y_range=(max(lowest ** (1 / (1 - room)), 1e-305), 1.0))
    with along_mass(result.masses, result.labels, ax) as axes:
        canvas = Canvas(axes, fine_grid(result.masses), look)
        observed, *median = (Curve(result.masses, p, "pchip")(canvas.grid) for p in curves)
        line = canvas.line(observed, result.masses, color="k", marker="o", linestyle="-", zorder=4)
        canvas.enter(line, rf"{observed_label(result)}: local ${result.local_z:z.1f}\sigma$")
        if result.global_z is not None:
            label = (
                rf"Global {result.global_z:.1f}$\sigma$" + ", extrapolated" * result.extrapolated
            )
            canvas.enter(Patch(visible=False), label)
        for values in median:
            unit = result.local[0].unit
            label = f"Expected for {f'1 {user_label(unit)}' if unit else 'signal strength 1'}"
            canvas.enter(canvas.line(values, color=ERROR_BLUE, linestyle="--", zorder=3), label)
        for p in ndtr(-sigmas):
            axes.axhline(p, color=THEORY_RED, linestyle=":", linewidth=1.3, zorder=1)
        canvas.avoid(lowest, 1.0)
        if ax is None:
            axes.figure.subplots_adjust(right=_RIGHT)
        canvas.finish("", "Local $p$-value")
        axes.tick_params(axis="y", which="both", right=False)
        right = axes.secondary_yaxis("right")
        right.set_yticks(ndtr(-sigmas), [rf"{n}$\sigma$" for n in sigmas], color=THEORY_RED)
        right.tick_params(which="both", length=0)
        right.minorticks_off()
    return axes


def p_value_files(result: PValues) -> dict[str, bytes]:
    """Return the figure in each of its formats, by file name."""
    with offscreen():
        return rendered(p_values(result), "p_values", formats_of(result.labels))


def _sigmas(lowest: float) -> Any:
    """Return the significances that get a line: none so close that their labels touch."""
    sigmas = np.arange(1, 34)
    sigmas = sigmas[: max(3, np.count_nonzero(ndtr(0.5 - sigmas) > lowest))]
    depths = np.log(ndtr(-sigmas)) / np.log(ndtr(-sigmas[-1]))
    kept = [sigmas.size - 1]
    for i in reversed(range(sigmas.size - 1)):
        if depths[kept[-1]] - depths[i] > 0.7 / _MOST_LINES:
            kept.append(i)
    return sigmas[kept[::-1]]
