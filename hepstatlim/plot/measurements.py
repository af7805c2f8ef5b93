"""The measured cross section against mass, and the belt of a Gaussian mean with its errors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hepstatlim.limit.curves import fine_grid, theory_curves
from hepstatlim.limit.interpolation import Curve
from hepstatlim.limit.measurement import CrossSections
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError
from hepstatlim.model.formatting import percent, rounded
from hepstatlim.model.gaussian_results import GaussianLimits
from hepstatlim.plot.colours import BLUE, ORANGE, RED
from hepstatlim.plot.legend import Entry, place_legend
from hepstatlim.plot.style import along_mass, styled
from hepstatlim.plot.text import check_labels, minus, user_label, with_unit

_THEORY_REACH = 1.5  # how far above the band the axis follows the theory, as a factor


def cross_section(result: CrossSections, *, ax: Axes | None = None) -> Axes:
    """Draw the measured cross section with its band, and the theory (Raja, figure 8)."""
    if not isinstance(result, CrossSections):
        raise InputError("Give the result of cross_section for an analysis file or several masses.")
    grid = fine_grid(result.masses, result.theory)

    def through(values: Sequence[float]) -> Floats:
        # Logarithms follow a falling curve well, but not one that comes near 0.
        smooth = all(point.value > point.total[0] for point in result.points)
        return Curve(result.masses, values, "pchip" if smooth else "linear")(grid)

    check_labels({}, result.theory)
    with along_mass(result.masses, result.labels, ax) as axes:
        at_masses = np.searchsorted(grid, result.masses).tolist()
        (line,) = axes.plot(grid, through(result.values), "ko-", markevery=at_masses, zorder=4)
        entries: list[Entry] = [(line, "Measured")]
        edges: list[Floats] = []
        for part, alpha in (("total", 0.3), ("statistical", 0.45)):
            low, high = (
                through([p.value + sign * getattr(p, part)[sign > 0] for p in result.points])
                for sign in (-1, 1)
            )
            band: Any = axes.fill_between(grid, low, high, facecolor=BLUE, alpha=alpha)
            if grid.size == 1:
                axes.vlines(grid, low, high, BLUE, linewidth=20, alpha=alpha)
            under = (entries[1][0],) if edges else ()  # the inner band is seen over the outer
            entries.append(((*under, band), rf"$\pm 1\sigma$ {part}"))
            edges += [low, high]
        highest = edges[1]
        if theory := result.theory:
            theory = theory.settled(result.masses, "pchip")
            lower, value, upper = (curve(grid) for curve in theory_curves(theory))
            handles: tuple[Any, ...] = tuple(axes.plot(grid, value, color=RED, zorder=3))
            if theory.lower or theory.upper:
                handles += (axes.fill_between(grid, lower, upper, facecolor=RED, alpha=0.25),)
            entries.append((handles, user_label(theory.label)))
            highest = np.fmax(highest, np.minimum(upper, _THEORY_REACH * highest.max()))
        bottom, top = min(edges[0].min(), 0.0), max(highest.max(), 0.0)
        axes.set_ylim(1.05 * bottom, top + 0.05 * (top - bottom))
        if bottom < 0:
            axes.axhline(0, color="k", linewidth=1)
        name = "Cross section" if result.unit else "Signal strength"
        axes.set_ylabel(with_unit(result.labels.get("y_label", name), result.unit))
        axes.yaxis.set_major_formatter("{x:g}")  # a common factor would cover the experiment
        place_legend(axes, "", entries, grid, highest)
    return axes


def gaussian_belt(result: GaussianLimits, *, ax: Axes | None = None) -> Axes:
    """Draw the belt of a Gaussian mean, and how its errors carry to the limits (Raja, figure 6)."""
    if not isinstance(result, GaussianLimits):
        raise InputError("Give the result of gaussian_sample or combine_limits.")
    mean, sigma, wobble = result.mean, result.mean_error, result.half_width_error
    reach = abs(result.half_width) + wobble + 1.5 * sigma
    x = np.linspace(mean - reach, mean + reach, 101)
    ends = [("B", 1, result.upper, result.upper_error), ("A", -1, result.lower, result.lower_error)]
    with styled(ax) as axes:
        span = [mean - 1.3 * reach, mean + reach - 0.25 * sigma]  # ends below the legend
        seen = axes.fill_betweenx(span, mean - sigma, mean + sigma, facecolor=ORANGE, alpha=0.25)
        (observed,) = axes.plot([mean, mean], span, "k--", linewidth=1.5)
        entries: dict[str, Any] = {
            rf"$\bar{{x}}$ = {minus(rounded(mean, sigma))}": (seen, observed)
        }
        for letter, sign, limit, error in ends:
            if error is None:
                continue
            edge = x + sign * result.half_width
            band = axes.fill_between(x, edge - wobble, edge + wobble, facecolor=BLUE, alpha=0.35)
            (line,) = axes.plot(x, edge, color=BLUE)
            label = (
                r"Edge of the belt, with error of $\sigma(\bar{x})$"
                if wobble
                else "Edge of the belt"
            )
            entries = {label: (band, line)} | entries
            sweep = [x[0], mean]
            axes.fill_between(sweep, limit - error, limit + error, facecolor=RED, alpha=0.12)
            axes.plot(sweep, [limit, limit], ":", color=RED, linewidth=1.5)
            point = axes.errorbar(mean, limit, error, fmt="o", color=RED, capsize=6, zorder=5)
            axes.annotate(letter, (mean, limit), (10, -22), textcoords="offset points")
            side = "Upper" if sign > 0 else "Lower"
            entries[f"{side} limit {letter} = {minus(rounded(limit, error))}"] = point
        axes.set(xlim=(x[0], x[-1]), ylim=(mean - 1.3 * reach, mean + 1.3 * reach))
        axes.set(xlabel=r"Sample mean $\bar{x}$", ylabel=r"True mean $\mu$")
        highest = np.maximum(x + abs(result.half_width) + wobble, span[1])
        legend = [(handle, label) for label, handle in entries.items()]
        place_legend(axes, f"{percent(result.cl)} CL", legend, x, highest)
    return axes
