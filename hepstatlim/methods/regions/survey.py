"""A grid that is fine wherever the likelihood could be near its maximum.

Fineness is measured between the data that neighbouring points predict, in standard deviations. The
root of the deviance changes by about that distance at most, so no minimum hides between far points.
"""

import numpy as np

from hepstatlim.fit.yield_likelihood import Fits
from hepstatlim.methods.regions.plane import Plane, Survey
from hepstatlim.model.arrays import Floats, Positions
from hepstatlim.model.errors import InputError

_MOST_POINTS = 400_000
_MOST_NUMBERS = 20_000_000
_NARROWEST = 1e-13  # a share of the range; yields that still differ across it have a jump
_GRADING = 0.25  # the step's growth for each standard deviation beyond the reach
_COARSEST = 0.7  # a step that still places the contour to a few percent


def survey(plane: Plane, reach: float, step: float) -> Survey:
    """Return fits that lie ``step`` apart, out to where the root of the rise is ``reach``."""
    most = min(_MOST_POINTS, _MOST_NUMBERS // plane.observed.size)
    lines = [np.linspace(0, 1, plane.first_lines)] * 2
    fits, narrowed = _fitted(plane, lines), True
    while narrowed:
        narrowed, worst = False, 0.0
        for axis in range(2):
            coarseness = _coarseness(plane, fits, axis, reach, step)
            coarseness[np.diff(lines[axis]) < _NARROWEST] = 0.0
            worst = max(worst, coarseness.max())
            # The worst gaps go first, so that the budget is not spent on a wrong minimum.
            wide = np.flatnonzero(coarseness > max(1.0, coarseness.max() / 8))
            room = max(most // lines[1 - axis].size - lines[axis].size, 0)
            wide = np.sort(wide[np.argsort(-coarseness[wide], kind="stable")][:room])
            if wide.size:
                fits, narrowed = _halved(plane, lines, fits, axis, wide), True
    if worst * step > _COARSEST:
        raise InputError(
            f"The likelihood has more detail than {most} points resolve. Narrow the ranges, "
            "average fast oscillations over each bin, or choose less correlated parameters."
        )
    return Survey((lines[0], lines[1]), fits)


def _fitted(plane: Plane, lines: list[Floats]) -> Fits:
    points = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1)
    fits = plane.held(points.reshape(-1, 2))
    return Fits(*(column.reshape(points.shape[:2] + column.shape[1:]) for column in fits))


def _halved(plane: Plane, lines: list[Floats], fits: Fits, axis: int, gaps: Positions) -> Fits:
    """Put a line into the middle of some gaps, and return the fits with those along it."""
    middles = (lines[axis][gaps] + lines[axis][gaps + 1]) / 2
    more = _fitted(plane, [middles, lines[1]] if axis == 0 else [lines[0], middles])
    lines[axis] = np.insert(lines[axis], gaps + 1, middles)
    return Fits(*(np.insert(old, gaps + 1, new, axis) for old, new in zip(fits, more, strict=True)))


def _coarseness(plane: Plane, fits: Fits, axis: int, reach: float, step: float) -> Floats:
    """Return the longest step across each gap between lines, over that allowed."""
    places = np.moveaxis(plane.laws.standardised(fits.expected), axis, 0)
    steps = np.linalg.norm(np.diff(places, axis=0), axis=-1)
    roots = np.moveaxis(np.sqrt(np.maximum(fits.deviance, 0.0)), axis, 0)
    nearer = np.minimum(roots[1:], roots[:-1])

    def coarseness() -> Floats:
        rise = np.sqrt(np.maximum(np.maximum(nearer - steps, 0.0) ** 2 - fits.deviance.min(), 0.0))
        return steps / (step + _GRADING * np.maximum(rise - reach, 0.0))

    # Nuisances may leap to another minimum, but the deviance changes no more than if they stayed.
    if plane.constrained and (long := coarseness() > 1).any():
        x = np.moveaxis(fits.x, axis, 0)
        carried = plane.laws.standardised(plane.carried(x[:-1][long], x[1:][long]))
        steps[long] = np.minimum(steps[long], np.linalg.norm(carried - places[:-1][long], axis=-1))
    return coarseness().max(axis=1)
