"""Fits of a cost function to many rows of data in step, with few calls of the user's function."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from hepstatlim.fit.descent import bounded_steps
from hepstatlim.model.arrays import Floats
from hepstatlim.model.cost_draws import WALL, DrawnCounts
from hepstatlim.model.cost_terms import TINY, Gaussians, Space, Term

_MOST_STEPS = 200
_STEP = 1e-3  # of a parameter's scale, for differences
_LEAST_MEAN = 1e-140  # its inverse square is still a number


class RowFitter:
    """Levenberg's steps on the terms of a `drawable` model. It differences their means alone."""

    def __init__(self, terms: Sequence[Term], space: Space) -> None:
        self._space, self._moving = space, np.flatnonzero(space.lower < space.upper)
        self._functions = [t.means if isinstance(t, DrawnCounts) else t.asimov for t in terms]
        sizes = [term.observed.size for term in terms if isinstance(term, DrawnCounts)]
        self._walls = np.concatenate([np.append(np.full(size - 1, WALL), 0.0) for size in sizes])
        self.bins = sum(sizes)
        measured = (term.errors**-2 for term in terms if isinstance(term, Gaussians))
        self.weights = np.concatenate([np.ones(self.bins), *measured])
        """1 for a count, and for a measurement the inverse of its variance."""
        with np.errstate(all="ignore"):
            self.start = space.response(self._row, space.start, space.poi, 1e-2)
            """The user's, with some signal."""
            errors, size = self.errors(self.start), np.where(self.start, abs(self.start), math.inf)
            size[space.poi] = math.inf
            scale = np.minimum(errors, size)
            self._scale = np.where((scale > 0) & (scale < math.inf), scale, 1.0)
            self._straight, self._constant = self._linear_parts()

    @np.errstate(all="ignore")
    def descend(
        self, data: Floats, x: Floats, lower: Floats, upper: Floats, settled: float
    ) -> tuple[Floats, Floats]:
        """Move each row of ``x`` until the next step promises a fall under ``settled``.

        Return the deviance and its gradient after that step. A failure is infinite.
        """
        moving, scale, count = self._moving, self._scale[self._moving], len(x)
        means = self._means(np.clip(x, lower, upper, out=x))
        deviance = self._deviances(data, means)
        lowest, gradient = np.full(count, math.inf), np.zeros(x.shape)
        pulls, curvatures = np.zeros((count, moving.size)), np.zeros((count, *[moving.size] * 2))
        rows = moved = np.flatnonzero(deviance < math.inf)
        damping = np.full(count, 1e-3)
        for _ in range(_MOST_STEPS):
            pulls[moved], curvatures[moved] = self._parabolas(data[moved], x[moved], means[moved])
            pull, curvature, at = pulls[rows], curvatures[rows], x[rows]
            room = (lower - at)[:, moving] / scale, (upper - at)[:, moving] / scale
            move = bounded_steps(pull, curvature, damping[rows, None], *room)
            left = pull - np.einsum("rij,rj->ri", curvature, move)
            promised = ((pull + left) * move).sum(axis=1)
            done = abs(promised) < settled
            lowest[rows[done]] = (deviance[rows] - promised)[done]
            gradient[np.ix_(rows[done], moving)] = -2 * left[done] / scale
            going = ~done & np.isfinite(promised)
            rows, at, move, promised = (part[going] for part in (rows, at, move, promised))
            if not rows.size:
                break
            at[:, moving] += move * scale
            new_means = self._means(np.clip(at, lower, upper, out=at))
            new = self._deviances(data[rows], new_means)
            trusted = deviance[rows] - new > 0.2 * promised
            halving = np.fmax(4 * damping[rows], abs(promised) / (move**2).sum(axis=1))
            damping[rows] = np.where(trusted, np.maximum(damping[rows] / 10, 1e-30), halving)
            fell = new < deviance[rows]
            moved = rows[fell]
            x[moved], means[moved], deviance[moved] = at[fell], new_means[fell], new[fell]
        return lowest, gradient

    @np.errstate(all="ignore")
    def errors(self, x: Floats) -> Floats:
        """Return each parameter's expected error with the others held."""
        base, errors, weights = self._row(x), np.full(x.size, math.inf), self.weights.copy()
        counts = base[: self.bins]
        weights[: self.bins] = np.where((counts > 1e-9) & (self._walls > 0), 1 / counts, 0.0)
        for i in self._moving.tolist():
            moved = self._space.response(self._row, x, i, 1e-9)
            errors[i] = abs(moved - x)[i] / np.sqrt(weights @ (self._row(moved) - base) ** 2)
        return np.where(np.isnan(errors), math.inf, errors)

    def _row(self, x: Floats) -> Floats:
        """Return the means of the data, or NaN where there are none."""
        with suppress(ArithmeticError, ValueError, TypeError):
            return np.concatenate([function(x) for function in self._functions])
        return np.full(self.weights.size, math.nan)

    def _means(self, xs: Floats) -> Floats:
        means, first = np.empty((len(xs), self.weights.size)), dict[bytes, int]()
        for row, x in enumerate(xs):
            same = first.setdefault(x.tobytes(), row)
            means[row] = means[same] if same < row else self._row(x)
        return means

    def _deviances(self, data: Floats, means: Floats) -> Floats:
        bins = self.bins
        counts, expected = data[:, :bins], means[:, :bins]
        logs = np.log(np.maximum(expected, TINY) / np.maximum(counts, 1.0))
        total = 2 * (expected - counts - counts * logs).sum(axis=1)
        total += np.minimum(expected, 0.0) ** 2 @ self._walls
        total += (data - means)[:, bins:] ** 2 @ self.weights[bins:]
        return np.where(np.isfinite(total), total, math.inf)

    def _parabolas(self, data: Floats, x: Floats, means: Floats) -> tuple[Floats, Floats]:
        """Return the gradient of ln L and a positive curvature, in units of the scales.

        Mixed derivatives of the means are left out: they cost most, and nearly vanish at a fit.
        """
        bins, (slopes, bends) = self.bins, self._derivatives(x, means)
        expected = means[:, :bins]
        inverse = np.where(expected > _LEAST_MEAN, 1 / expected, 0.0)
        residuals, stiffness = (data - means) * self.weights, np.tile(self.weights, (len(x), 1))
        residuals[:, :bins] = data[:, :bins] * inverse - 1 - self._walls * np.minimum(expected, 0)
        stiffness[:, :bins] = data[:, :bins] * inverse**2 + self._walls * (expected < 0)
        curvature = (slopes * stiffness[:, None]) @ slopes.transpose(0, 2, 1)
        if bends:
            for k, bend in bends.items():
                curvature[:, k, k] -= (bend * residuals).sum(axis=1)
            units = np.sqrt(abs(np.einsum("rii->ri", curvature))) + 1e-8
            outer = units[:, None] * units[..., None]
            sizes, axes = np.linalg.eigh(np.nan_to_num(curvature / outer))
            curvature = (axes * abs(sizes)[:, None]) @ axes.transpose(0, 2, 1) * outer
        return np.einsum("rpd,rd->rp", slopes, residuals), curvature

    def _derivatives(self, x: Floats, means: Floats) -> tuple[Floats, dict[int, Floats]]:
        """Return the means' slopes by row and parameter, and their bends where they have any."""
        slopes, bends = np.empty((len(x), self._moving.size, means.shape[1])), {}
        for k, i in enumerate(self._moving.tolist()):
            if i in self._constant:
                slopes[:, k] = self._constant[i]
                continue
            at, scale, unit = x[:, [i]], self._scale[i], self._unit(i)
            lower, upper = self._space.lower[i], self._space.upper[i]
            step = _STEP * (1 + np.minimum(abs(at - self.start[i]), abs(at)) / scale)
            step = np.where(at + 2 * step * scale > upper, -step, step)
            slopes[:, k] = (self._means(x + step * unit) - means) / step
            if i not in self._straight:
                behind = at - step * scale
                other = np.where((behind >= lower) & (behind <= upper), -step, 2 * step)
                secant = (self._means(x + other * unit) - means) / other
                bends[k] = 2 * (slopes[:, k] - secant) / (step - other)
                slopes[:, k] -= bends[k] * step / 2
        return slopes, bends

    def _linear_parts(self) -> tuple[set[int], dict[int, Floats]]:
        """Return the parameters in which the means are linear, and the slopes that never change."""
        lower, upper = self._space.lower, self._space.upper
        moves = np.random.default_rng(0).uniform(-0.9, 3.0, (6, self.start.size))
        probes = np.clip(self.start + moves * self._scale, lower, upper)
        means, straight, constant = self._means(probes), set(), {}
        for i in self._moving.tolist():
            unit = self._unit(i)
            low, high = (np.clip(self.start + far * unit, lower, upper)[i] for far in (-0.95, 30))
            first, last = (self._means(np.where(unit, end, probes)) for end in (low, high))
            slopes = (last - first) * unit[i] / (high - low)
            noise = 1e-10 * (abs(means) + abs(slopes)).sum(axis=1, keepdims=True)
            if (abs(first + slopes * (probes[:, [i]] - low) / unit[i] - means) <= noise).all():
                straight.add(i)
                if (abs(slopes - slopes[0]) <= noise).all():
                    constant[i] = slopes[0]
        return straight, constant

    def _unit(self, i: int) -> Floats:
        return np.where(np.arange(self._scale.size) == i, self._scale, 0.0)
