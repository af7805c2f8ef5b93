"""The figures of a mass scan. Each draws on given Axes, or on new ones, and returns them."""

import numpy as np
from matplotlib.axes import Axes

from hepstatlim.limit.curves import fine_grid
from hepstatlim.limit.interpolation import Curve
from hepstatlim.limit.result import Scan
from hepstatlim.model.errors import InputError
from hepstatlim.plot.canvas import BLUE, GREY, ORANGE, PURPLE, RED, LimitCanvas
from hepstatlim.plot.style import framed, legend_above
from hepstatlim.plot.text import legend_title, literal, with_unit

_COMPONENT_LOOKS = ((BLUE, "s", "--"), (ORANGE, "^", "-."), (RED, "v", ":"), (PURPLE, "D", "--"))
_OTHERS_LOOK = (GREY, "x", "-.")


def limit_curve(scan: Scan, *, ax: Axes | None = None) -> Axes:
    """Draw the limit with its error band, the theory and the mass limit (Raja, figure 11).

    A blind scan has no observed limit, so its expected band is drawn.
    """
    if scan.excluded is None:
        return expected_band(scan, ax=ax)
    with framed(scan, ax) as axes:
        canvas = LimitCanvas(scan, axes)
        canvas.observed()
        canvas.error_band()
        canvas.theory()
        canvas.mass_limit(errors=scan.has_errors)
        canvas.finish()
    return axes


def expected_band(scan: Scan, *, ax: Axes | None = None) -> Axes:
    """Draw the limit over the green and yellow band of those expected from background alone."""
    with framed(scan, ax) as axes:
        canvas = LimitCanvas(scan, axes)
        canvas.observed()
        canvas.expected_band()
        canvas.theory()
        canvas.mass_limit()
        canvas.mass_limit(expected=True)
        canvas.finish()
    return axes


def error_components(scan: Scan, *, ax: Axes | None = None) -> Axes:
    """Draw the error of the limit and its largest components against mass (Raja, figure 10)."""
    if not scan.has_errors:
        raise InputError(
            "No limit of this scan has an error to draw. It is blind, was run with error=None, "
            "or has no limit at any mass."
        )
    errors = np.array([limit.error for limit in scan.limits], float)
    names = dict.fromkeys(name for limit in scan.limits for name in limit.components or ())
    parts = {
        name: np.array([(x.components or {}).get(name, 0.0) for x in scan.limits]) + 0 * errors
        for name in names
    }
    shares = {name: np.nansum(part / np.where(errors, errors, 1)) for name, part in parts.items()}
    ranked = sorted(parts, key=lambda name: -shares[name])
    shown, rest = ranked[: len(_COMPONENT_LOOKS)], ranked[len(_COMPONENT_LOOKS) :]
    lines = [(f"Total error ({scan.error_method})", errors, ("k", "o", "-"))]
    lines += [
        (literal(n), parts[n], look) for n, look in zip(shown, _COMPONENT_LOOKS, strict=False)
    ]
    if rest:
        label = literal(rest[0]) if len(rest) == 1 else f"{len(rest)} others"
        lines.append((label, np.linalg.norm([parts[name] for name in rest], axis=0), _OTHERS_LOOK))

    grid = fine_grid(scan.masses)
    points = np.searchsorted(grid, scan.masses).tolist()
    # No overshoot, so that a component that is small between large ones stays below the total.
    kind = "pchip" if scan.interpolation == "spline" else scan.interpolation
    curves = [Curve(scan.masses, values, kind)(grid) for _, values, _ in lines]
    with framed(scan, ax) as axes:
        entries = []
        for (label, _, (colour, marker, dashes)), curve in zip(lines, curves, strict=True):
            (line,) = axes.plot(grid, curve, dashes, color=colour, marker=marker, markevery=points)
            entries.append((line, label))
        axes.set_ylabel(with_unit("Error of the limit", scan.unit))
        axes.yaxis.set_major_formatter("{x:g}")  # a common factor would cover the experiment
        axes.set_ylim(0, 1.08 * np.nanmax(errors) or 1)
        legend_above(axes, legend_title(scan), entries, grid, np.fmax.reduce(curves))
    return axes
