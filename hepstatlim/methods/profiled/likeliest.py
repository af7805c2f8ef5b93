"""The outcomes that dominate the far tail of q-tilde after a deficit.

They need not lie near the observed one: a smaller deficit with a larger measured sensitivity has
the same statistic, and may be far likelier.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import NonlinearConstraint, minimize
from scipy.special import kl_div, log_ndtr

from hepstatlim.methods.profiled.one_bin import OneBin
from hepstatlim.methods.profiled.outcomes import Point
from hepstatlim.methods.profiled.ratio import expected_data, observed_data
from hepstatlim.model.arrays import Floats
from hepstatlim.model.densities import GAUSSIAN
from hepstatlim.model.parameters import Constraint

_STEP, _APART = 1e-3, 3.0  # in standard deviations
_SLACK = 1e-3  # of the statistic, which lets a search slide along outcomes that tie
_RIVAL = 10.0  # how much lower the log probability of an outcome that matters can be
_LONGEST = 50.0  # the units that a search spans, since shorter steps would drown in rounding
_SURVEY = np.mgrid[-1:1:17j, -1:1:17j, -1:1:17j].reshape(3, -1)


def likeliest_in_tail(fit: OneBin, mu: float, true: Point) -> list[Point]:
    """Return about the likeliest outcomes whose deficit rejects mu as strongly as the observed."""
    tail = _Tail(fit, mu, true)
    found = tail.searched()
    rarities = tail.rarity(found)
    kept = found[:, rarities < rarities.min() + _RIVAL]
    return [(count, first, second) for count, first, second in tail.outcomes(kept).T.tolist()]


def log_tails_far_out(fit: OneBin, mu: float) -> tuple[float, float]:
    """Return ln CLs+b and ln CLb by Laplace's method, about the likeliest outcome of each.

    The two integrals share their edge, so its curvature and the spacing of counts leave the ratio.
    """
    tails = [_Tail(fit, mu, expected_data(fit.precisely_at(true))) for true in (mu, 0.0)]
    found = np.hstack([tail.on_edge(end[:, None]) for tail in tails for end in tail.searched().T])
    rarities = np.array([tail.rarity(found) for tail in tails])
    tested, background = rarities.min(axis=1)
    log_null = float(log_ndtr(-math.sqrt(2 * background)))
    return float(log_ndtr(-math.sqrt(2 * tested))), log_null


class _Tail:
    """Outcomes as columns of scores, in which each measurement has a variance near 1."""

    def __init__(self, fit: OneBin, mu: float, true: Point) -> None:
        self._fit, self._mu, self._true = fit, mu, true
        self._wanted = fit.root(mu) ** 2 * (1 - _SLACK)
        measured = Constraint.poisson(fit.count, 1.0), *fit.constraints
        self._counted = counted = np.array([[c.kind != GAUSSIAN] for c in measured])
        self._units = np.array([[c.weight**-0.5] for c in measured])
        self._tops = np.array([[c.support[1]] for c in measured])
        points = np.transpose([observed_data(fit), true])
        scores = np.where(counted, 2 * np.sqrt(abs(points)), points) / self._units
        self.observed, self.centre = np.hsplit(scores, 2)
        self.reach = np.linalg.norm(self.observed - self.centre) + 1
        self.lowest = np.where(counted, 0.0, -np.inf)

    def outcomes(self, scores: Floats) -> Floats:
        scaled = scores * self._units
        return np.minimum(np.where(self._counted, (scaled / 2) ** 2, scaled), self._tops)

    def rarity(self, scores: Floats) -> Floats:
        """Return about minus the log probability."""
        count, *centres = self.outcomes(scores)
        auxiliary = self._fit.constraint_deviance(centres, [*self._true[1:]])
        return np.minimum(kl_div(count, self._true[0]) + auxiliary / 2, 1e100)

    def surplus(self, scores: Floats) -> Floats:
        """Return a number that is positive in the tail."""
        count, *centres = self.outcomes(scores)
        tested, null = self._fit.fit(np.array([[self._mu], [0.0]]), count, centres).deviance
        return (tested - null) / self._wanted - 1

    def searched(self) -> Floats:
        """Return the ends of a search from the observed outcome, and of one from a coarse grid."""
        found = self.descended(self.observed)
        grid = np.maximum(self.centre + self.reach * _SURVEY, self.lowest)
        apart = np.linalg.norm(grid - found, axis=0) > _APART
        likelier = self.rarity(grid) < self.rarity(self.observed)
        grid = grid[:, apart & likelier]
        if grid.size and (grid := grid[:, self.surplus(grid) > 0]).size:
            found = np.hstack([found, self.descended(grid[:, [self.rarity(grid).argmin()]])])
        return found

    def on_edge(self, scores: Floats) -> Floats:
        """Return where the line from the expectation through a point near the edge crosses it."""
        way = scores - self.centre
        for _ in range(2):
            here, ahead = self.surplus(self.centre + way * np.array([1, 1 - _SLACK]))
            if abs(here) < 20 * (here - ahead):
                way = way * (1 - _SLACK * here / (here - ahead))
        return np.maximum(self.centre + way, self.lowest)

    def descended(self, start: Floats) -> Floats:
        """Return the likeliest outcome of the tail that is reached from one in it."""
        first = np.maximum(start, self.lowest + 1).ravel()  # nothing has a slope at a count of 0
        unit = max(self.reach / _LONGEST, 1.0)
        value, slopes = _for_one_point(lambda at: self.surplus(unit * at))
        in_tail = NonlinearConstraint(value, 0.0, np.inf, slopes)
        value, slopes = _for_one_point(lambda at: self.rarity(unit * at) / unit**2)
        box = ((self.centre + self.reach * np.array([-1, 1])) / unit).tolist()
        found = minimize(
            value, first / unit, (), "SLSQP", slopes, bounds=box, constraints=in_tail, tol=1e-3
        )
        end = unit * found.x[:, None]
        better = self.surplus(end) > -10 * _SLACK and self.rarity(end) < self.rarity(start)
        return end if better else start


def _for_one_point(function: Callable[[Floats], Floats]) -> tuple[Any, Any]:
    """Return a function of columns as one of a point, and its gradient from a single call."""

    def gradient(at: Floats) -> Floats:
        values = function(at[:, None] + _STEP * np.eye(3, 4))
        return (values[:3] - values[3]) / _STEP

    return lambda at: function(at[:, None])[0], gradient
