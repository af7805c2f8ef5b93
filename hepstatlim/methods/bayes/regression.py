"""The marginal likelihood, estimated from draws.

At a given signal strength, the mean of d ln L / d mu over the nuisances is the slope of the
marginal ln L, and the mean of d ln L / d input is its score. Both are regressed on splines in mu.
The forces on the nuisances have a mean of 0 there, so as further regressors they remove most of the
noise (Mira, Solgi and Imparato, Stat. Comput. 23 (2013) 653). No prior enters either mean.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.interpolate import BSpline
from scipy.special import exprel

from hepstatlim.fit.kernels.hamiltonian import Draws, Space
from hepstatlim.methods.bayes.chains import BATCHES
from hepstatlim.methods.bayes.laplace import Laplace
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import FitError

_LEVELS = (0.003, 0.03, 0.1, 0.24, 0.43, 0.62, 0.79, 0.9, 0.965, 0.997)  # of the knots
_FEW_LEVELS, _FEW_DRAWS = (0.02, 0.35, 0.7, 0.98), 1000
_TAIL_DOUBT = 0.2  # of the change in ln L beyond the draws
_STIFF, _MOST_STIFF = 3.0, 5


class Regression:
    """A `Marginal` from draws, continued beyond them by Laplace's approximation."""

    def __init__(
        self, draws: Draws, space: Space, rough: Laplace, scores: Mapping[str, Floats]
    ) -> None:
        mu = draws.x[:, space.parameter[-1]]
        self.names, self._rough = list(scores), rough
        self._axis = axis = _Axis(float(mu.std()))
        at = axis.forward(mu)
        knots = np.quantile(distinct := np.unique(at), _levels(at.size))
        if distinct.size < at.size / 5:
            raise FitError("The sampler did not converge: its chains hardly move.")
        inside = ((at >= knots[0]) & (at <= knots[-1]))[:, None]
        stretch = -np.expm1(-mu / axis.scale)[:, None] * axis.scale  # d mu / d axis
        slope = -0.5 * draws.slopes[:, space.parameter[-1:]] * stretch
        controls = _controls(draws, space, mu) * inside

        def solve(knots: Floats, wanted: Floats, controls: Floats, *, noise: bool) -> list[BSpline]:
            full = np.concatenate([[knots[0]] * 3, knots, [knots[-1]] * 3])
            basis = BSpline.design_matrix(np.clip(at, knots[0], knots[-1]), full, 3).toarray()
            found = _least_squares(np.hstack([basis * inside, controls]), wanted, jackknife=noise)
            return [BSpline(full, part[: basis.shape[1]], 3) for part in found]

        stretched = controls * stretch / axis.scale
        best, jackknife = solve(knots, slope, stretched, noise=True)
        (coarse,) = solve(np.append(knots[:-1:2], knots[-1]), slope, stretched, noise=False)
        self._curve = best.antiderivative()
        self._range = axis.backward(knots[[0, -1]])
        self.noise: Callable[[Floats], Floats] | None = _Noise(
            axis, self._curve, coarse.antiderivative(), jackknife.antiderivative()
        )
        if scores:
            (self._scores,) = solve(
                knots, np.column_stack([*scores.values()]), controls, noise=False
            )
        inner = np.log(axis.backward(knots))
        self.edges = np.union1d(rough.edges, np.clip(inner, *rough.edges[[0, -1]]))
        self.edges = self.edges[np.diff(self.edges, prepend=-np.inf) > 1e-9]

    def log_likelihood(self, mu: Floats) -> Floats:
        """Return ln L, up to a constant."""
        near = np.clip(mu, *self._range)
        beyond = self._rough.log_likelihood(mu) - self._rough.log_likelihood(near)
        return self._curve(self._axis.forward(near))[..., 0] + beyond

    def scores(self, mu: Floats) -> Floats:
        """Return the mean of d ln L / d input, a row per value."""
        return self._scores(self._axis.forward(np.clip(mu, *self._range)))


class _Axis:
    """A coordinate that is ln mu below a scale and mu above it, in which ln L has a tame slope."""

    def __init__(self, scale: float) -> None:
        self.scale = scale

    def forward(self, mu: Floats) -> Floats:
        ratio = np.maximum(mu / self.scale, 1e-300)
        return ratio + np.log(ratio * exprel(-ratio))

    def backward(self, at: Floats) -> Floats:
        return self.scale * np.logaddexp(at, 0.0)


class _Noise:
    """The jackknife's disturbances of ln L, the change from fewer knots, and doubt of the tails."""

    def __init__(self, axis: _Axis, best: BSpline, coarse: BSpline, jackknife: BSpline) -> None:
        self._axis, self._splines = axis, (best, coarse, jackknife)

    def __call__(self, mu: Floats) -> Floats:
        wanted = self._axis.forward(mu)
        at = np.clip(wanted, *self._splines[0].t[[0, -1]])
        beyond = np.clip(self._splines[0](at, nu=1) * (wanted - at)[:, None], -5, 5)
        best, coarse, jackknife = (spline(at) for spline in self._splines)
        return np.hstack([jackknife, (best - coarse) / 4, _TAIL_DOUBT * beyond])


def _levels(draws: int) -> Floats:
    """Return the quantiles at which knots lie: more with more draws, so that no bias is left."""
    if draws < _FEW_DRAWS:
        return np.array(_FEW_LEVELS)
    parts = max(round((draws / _FEW_DRAWS) ** 0.25), 1)
    places = np.arange(parts * (len(_LEVELS) - 1) + 1) / parts
    return np.interp(places, np.arange(len(_LEVELS)), _LEVELS)


def _controls(draws: Draws, space: Space, mu: Floats) -> Floats:
    """Return h f + h' for each nuisance's force f at fixed mu, with h going to 0 at its bounds.

    By Stein's identity each has a mean of 0 at every signal strength. Where the data hold a
    nuisance far tighter than it spreads, h is also taken linear in mu and in such nuisances.
    """
    u = draws.position[:, :-1]
    forces = -draws.slopes[:, space.parameter[:-1]] * np.where(space.squared[:-1], u, 0.5)
    forces += space.power[:-1] / np.where(space.power[:-1], u, 1.0)
    widths = u.std(axis=0) + 1e-300
    reach = np.minimum(widths / 2, 2 / (forces.std(axis=0) + 1e-300))
    low, high = (np.exp(-abs(u - bound[:-1]) / reach) for bound in (space.lower, space.upper))
    taper = (1 - low) * (1 - high)
    columns = [taper * forces + (low * (1 - high) - high * (1 - low)) / reach]
    stiffness = forces.std(axis=0) * widths
    stiff = [i for i in np.argsort(-stiffness)[:_MOST_STIFF] if stiffness[i] > _STIFF]
    pulls, strength = (u - u.mean(axis=0)) / widths, (mu - mu.mean())[:, None] / mu.std()
    for i in stiff:
        first = columns[0][:, [i]]
        columns += [first * strength, first * strength**2]
        for j in stiff:
            linear = first * pulls[:, [j]] + (i == j) * taper[:, [i]] / widths[i]
            columns += [linear, linear * strength]
        columns.append(first * pulls[:, [i]] ** 2 + 2 * (taper * pulls)[:, [i]] / widths[i])
    controls = np.hstack(columns)
    return controls / (np.sqrt(np.mean(controls**2, axis=0)) + 1e-300)


def _least_squares(design: Floats, wanted: Floats, *, jackknife: bool) -> list[Floats]:
    """Return the coefficients, and for one column their scaled moves as each batch is left out."""
    gram, moments = design.T @ design + 1e-9 * np.eye(design.shape[1]), design.T @ wanted
    found: list[Any] = [np.linalg.solve(gram, moments)]
    if jackknife:
        batches = zip(np.split(design, BATCHES), np.split(wanted, BATCHES), strict=True)
        left = np.hstack([np.linalg.solve(gram - x.T @ x, moments - x.T @ y) for x, y in batches])
        found.append((left - left.mean(axis=1, keepdims=True)) * (1 - 1 / BATCHES) ** 0.5)
    return found
