"""The covariance of a fit from its exact Hessian, also with flat directions and empty bins."""

from typing import NamedTuple

import numpy as np

from hepstatlim.fit.cells import cell_yields
from hepstatlim.fit.compiled import BinnedLikelihood
from hepstatlim.fit.likelihood import Minimum
from hepstatlim.fit.minuit import step_sizes
from hepstatlim.model.arrays import Flags, Floats, Positions

_FLAT = 1e-12  # an eigenvalue of the Hessian, scaled to a unit diagonal, that is only rounding
_SHARE = 1e-6  # the part of a parameter that may lie in flat directions
_PRESSES = 1e-3  # the fall of the deviance over one standard deviation beyond a bound
_EMPTY, _STEP = 1e-6, 1e-3


class Covariance(NamedTuple):
    """How the fitted parameters fluctuate."""

    matrix: Floats
    """It has no variance along a flat direction, nor in a parameter that is fixed or `pressing`."""
    unmeasured: Flags
    """The parameters that a flat direction moves."""
    pressing: Flags
    """The parameters that a bound keeps from a lower deviance."""
    flat: Floats
    """A row for each flat direction."""

    @property
    def errors(self) -> Floats:
        """The standard deviations, infinite where nothing measures the parameter."""
        return np.where(self.unmeasured, np.inf, np.sqrt(np.diag(self.matrix)))


def covariance_at(likelihood: BinnedLikelihood, fit: Minimum) -> Covariance:
    """Return twice the inverse Hessian of the deviance, in the parameters that are free to move."""
    objective = likelihood.objective(fit)
    hessian = objective.hessian(fit.x)
    scale, moving = step_sizes(hessian, fit.x), objective.lower < objective.upper
    outward = (fit.x >= objective.upper) * -1.0 + (fit.x <= objective.lower)
    pressing = moving & (outward * fit.gradient * scale > _PRESSES)
    free = np.flatnonzero(moving & ~pressing)
    block, unit = np.ix_(free, free), scale[free]
    scaled = hessian[block] * np.outer(unit, unit) / 2
    unconstrained = np.array([likelihood.parameters[i].constraint is None for i in free], bool)
    flat = _flat_axes(scaled, unconstrained, fit.gradient[free] * unit)
    curvatures, axes = np.linalg.eigh(scaled + flat @ flat.T)
    convex = curvatures > 1e-15
    roots = axes[:, convex] / np.sqrt(curvatures[convex])
    roots -= flat @ (flat.T @ roots)
    flat = np.hstack([flat, axes[:, ~convex]])
    roots = _keeping_empty(roots, _empty_bins_slopes(likelihood, fit, free, unit)) * unit[:, None]
    matrix, unmeasured = np.zeros(hessian.shape), np.zeros(fit.x.size, bool)
    matrix[block], unmeasured[free] = roots @ roots.T, (flat**2).sum(axis=1) > _SHARE
    directions = np.zeros((flat.shape[1], fit.x.size))
    directions[:, free] = flat.T * unit
    return Covariance(matrix, unmeasured, pressing, directions)


def _flat_axes(hessian: Floats, unconstrained: Flags, gradient: Floats) -> Floats:
    """Return a column for each flat direction. None can move a parameter with a constraint."""
    curvatures, axes = np.linalg.eigh(hessian[np.ix_(unconstrained, unconstrained)])
    # Along a curved valley the curvature is as large as the slope that the fit has left over.
    noise = 10 * np.abs(gradient[unconstrained]).max(initial=0.0)
    axes = axes[:, curvatures <= min(max(_FLAT, noise), 1e-6)]
    flat = np.zeros((unconstrained.size, axes.shape[1]))
    flat[unconstrained] = axes
    return flat


def _empty_bins_slopes(
    likelihood: BinnedLikelihood, fit: Minimum, free: Positions, unit: Floats
) -> Floats:
    """Return, for each bin that the fit has emptied, the slope of its yield in each parameter."""
    bins = likelihood.for_toys()[0].cell_bin
    totals = np.bincount(bins, cell_yields(likelihood, fit.x[None])[0])
    empty = np.flatnonzero((abs(totals) < _EMPTY) & (fit.data[: totals.size] < _EMPTY))
    if not empty.size:
        return np.zeros((0, free.size))
    steps = np.zeros((free.size, fit.x.size))
    steps[np.arange(free.size), free] = _STEP * unit
    changes = cell_yields(likelihood, fit.x + steps) - cell_yields(likelihood, fit.x - steps)
    return (bins == empty[:, None]) @ changes.T / (2 * _STEP)


def _keeping_empty(roots: Floats, slopes: Floats) -> Floats:
    """Take out the fluctuations that move such yields, which the kernels hold by a mere spring."""
    if not (slopes.size and roots.size):
        return roots
    _, sizes, moves = np.linalg.svd(slopes @ roots, full_matrices=False)
    moves = moves[sizes > 10 * _EMPTY]
    kept = roots - roots @ moves.T @ moves
    return np.where(abs(kept) > 1e-9 * abs(roots).max(), kept, 0.0)
