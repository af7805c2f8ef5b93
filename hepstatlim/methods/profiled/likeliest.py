"""The outcome that dominates the far tail of q-tilde after a deficit.

It need not lie near the observed one: a smaller deficit with a larger measured sensitivity has the
same statistic, and may be far likelier.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import NonlinearConstraint, minimize
from scipy.special import kl_div

from hepstatlim.methods.profiled.one_bin import OneBin
from hepstatlim.methods.profiled.outcomes import Point
from hepstatlim.methods.profiled.ratio import observed_data
from hepstatlim.model.arrays import Floats
from hepstatlim.model.densities import GAUSSIAN
from hepstatlim.model.parameters import Constraint

_STEP = 1e-3  # in standard deviations
_SLACK = 1e-3  # of the statistic, which lets a search slide along outcomes that tie


def likeliest_in_tail(fit: OneBin, mu: float, true: Point) -> Point | None:
    """Return about the likeliest outcome whose deficit rejects mu as strongly as the observed.

    Returns None if the search finds none likelier than the observed outcome.
    """
    measured = Constraint.poisson(fit.count, 1.0), *fit.constraints
    counted = np.array([[c.kind != GAUSSIAN] for c in measured])
    units = np.array([[c.weight**-0.5] for c in measured])
    tops = np.array([[c.support[1]] for c in measured])
    wanted = fit.root(mu) ** 2 * (1 - _SLACK)

    def outcomes(scores: Floats) -> Floats:
        """Return columns of data, from coordinates in which each has a variance near 1."""
        return np.minimum(np.where(counted, (scores * units / 2) ** 2, scores * units), tops)

    def distance(scores: Floats) -> Floats:
        count, *centres = outcomes(scores)
        deviance = 2 * kl_div(count, true[0]) + fit.constraint_deviance(centres, [*true[1:]])
        return np.minimum(deviance, 1e100) / 2

    def surplus(scores: Floats) -> Floats:
        count, *centres = outcomes(scores)
        tested, null = fit.fit(np.array([[mu], [0.0]]), count, centres).deviance
        return (tested - null) / wanted - 1

    observed = np.array(observed_data(fit))[:, None]
    start = np.where(counted, 2 * np.sqrt(abs(observed)), observed) / units
    first = np.where(counted, np.maximum(start, 1.0), start).ravel()  # nothing has a slope at 0
    value, slopes = _for_one_point(surplus)
    in_tail = NonlinearConstraint(value, 0.0, np.inf, slopes)
    value, slopes = _for_one_point(distance)
    found = minimize(value, first, (), "SLSQP", slopes, constraints=in_tail, tol=1e-3).x[:, None]
    if not (surplus(found)[0] > -10 * _SLACK and distance(found)[0] < distance(start)[0]):
        return None
    count, *centres = outcomes(found).ravel().tolist()
    return count, centres[0], centres[1]


def _for_one_point(function: Callable[[Floats], Floats]) -> tuple[Any, Any]:
    """Return a function of columns as one of a point, and its gradient from a single call."""

    def gradient(at: Floats) -> Floats:
        values = function(at[:, None] + _STEP * np.eye(3, 4))
        return (values[:3] - values[3]) / _STEP

    return lambda at: function(at[:, None])[0], gradient
