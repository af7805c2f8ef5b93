"""A region from a plane: its maps, and the contours through them."""

from functools import partial
from typing import Any

import numpy as np
from contourpy import contour_generator

from hepstatlim.methods.regions.critical import Construction
from hepstatlim.methods.regions.fluctuation import rise_errors
from hepstatlim.methods.regions.plane import Plane
from hepstatlim.methods.regions.survey import survey
from hepstatlim.methods.regions.throwing import radius
from hepstatlim.model.arrays import Floats
from hepstatlim.model.axes import Axis
from hepstatlim.model.options import Options
from hepstatlim.model.region_results import Band, Polylines, Region

_STEP = 0.2  # standard deviations between neighbouring points of the grid


def reach_of(cl: float) -> float:
    """Return the root of the rise out to which a region and its error band may extend."""
    return float(radius(1 - cl)) + 1.5


def find_region(plane: Plane, options: Options, **recorded: Any) -> Region:
    """Return the likelihood region, or that of Feldman and Cousins."""
    nominal, with_toys = float(radius(1 - options.cl)), options.method == "feldman-cousins"
    # Counts make the p-value jump, and only the grid places a jump.
    step = nominal * min(0.1, 5 * options.precision if with_toys else 1)
    grid = survey(plane, reach_of(options.cl), min(max(step, 0.04), _STEP))
    best = plane.best(grid)
    rise = np.maximum(grid.fits.deviance - best.deviance, 0.0)
    root, trace = np.sqrt(rise), partial(_polylines, plane.axes, grid.lines)

    def band(inner: Floats, outer: Floats) -> Band:
        return Band(trace(inner), trace(outer), inner, outer)

    if with_toys:
        critical = Construction(plane, grid, rise, options).run()
        margin = critical.value - root
        noise = _displacements((critical.high - critical.low) / 2, root, margin)
        recorded |= {
            "calculator": "toys",
            "ensemble": "frequentist",
            "seed": options.seed,
            "toys": critical.toys,
            "failed": critical.failed,
            "p_values": critical.p_values,
            "mc_band": band(critical.low - root, critical.high - root),
            "mc_error": float(np.sqrt(np.mean(noise**2)) / nominal) if noise.size else 0.0,
        }
    else:
        margin = nominal - root
        recorded |= {"calculator": "asymptotic", "p_values": np.exp(-rise / 2)}
    error = rise_errors(plane, grid.fits.expected, best.expected) / np.maximum(2 * root, 1e-2)
    # Where a yield vanishes the linear error outgrows the root, and would accept any point.
    error = np.minimum(error, np.maximum(root / 2, 2.0))
    return Region(
        method=options.method_name,
        cl=options.cl,
        systematics="profile" if len(best.values) > 2 else None,
        axes=plane.axes,
        best_fit=best.values,
        grid=(plane.axes[0].value(grid.lines[0]), plane.axes[1].value(grid.lines[1])),
        rise=rise,
        margin=margin,
        contours=trace(margin),
        error_band=band(margin - error, margin + error),
        **recorded,
    )


def _polylines(axes: tuple[Axis, Axis], lines: tuple[Floats, Floats], margin: Floats) -> Polylines:
    found: Any = contour_generator(*lines, margin.T, line_type="Separate").lines(0.0)
    return tuple(np.column_stack(list(map(Axis.value, axes, line.T))) for line in found)


def _displacements(noise: Floats, root: Floats, margin: Floats) -> Floats:
    """Return how far the noise moves the contour beside it, in the root of the rise."""
    inside = np.pad(margin >= 0, 1, mode="edge")
    neighbours = inside[2:, 1:-1], inside[:-2, 1:-1], inside[1:-1, 2:], inside[1:-1, :-2]
    beside = np.any(np.array(neighbours) != (margin >= 0), axis=0)
    # Where the critical value jumps, the contour stays near the jump.
    slope, steepness = (np.hypot(*np.gradient(height))[beside] for height in (root, margin))
    return noise[beside] * slope / np.maximum(steepness, slope / 2 + 1e-12)
