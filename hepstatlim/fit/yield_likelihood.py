"""The likelihood of a `YieldModel`, minimised for many rows of data at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hepstatlim.fit.descent import bounded_steps
from hepstatlim.fit.laws import Laws
from hepstatlim.model.arrays import Flags, Floats
from hepstatlim.model.densities import BINOMIAL, GAUSSIAN
from hepstatlim.model.modifiers import Linear, Norm
from hepstatlim.model.samples import Sample
from hepstatlim.model.yield_model import YieldModel

_MOST_STEPS = 300
_SETTLED = 1e-6  # the fall in the deviance that the next step promises
_CELLS = 2**19  # the size of the Jacobians handled at once, which then stay in the cache


class Fits(NamedTuple):
    """A row for each fit."""

    deviance: Floats
    x: Floats
    expected: Floats


class _Factors:
    """One factor for each bin, of the form (offset + slope * t) exp(rate * t) in a nuisance t."""

    def __init__(self, samples: Sequence[Sample], names: list[str]) -> None:
        self.index = np.zeros(len(samples), dtype=int)
        table = np.tile([1.0, 0.0, 0.0], (len(samples), 1))
        for i, sample in enumerate(samples):
            for m in sample.modifiers:
                if isinstance(m, Linear | Norm) and m.parameter in names:
                    self.index[i] = names.index(m.parameter)
                    table[i] = (*m[1:], 0) if isinstance(m, Linear) else (1, 0, np.log(m.up))
        table[:, :2] *= [sample.nominal for sample in samples]
        self.offset, self.slope, self.rate = table.T
        self.moves = bool(table[:, 1:].any())

    def __call__(self, nuisances: Floats) -> tuple[Floats, Floats]:
        """Return the factors and their slopes."""
        if not self.moves:
            return self.offset, self.slope
        t = nuisances[:, self.index]
        growth = np.exp(np.clip(self.rate * t, -100, 100))
        value = (self.offset + self.slope * t) * growth
        return value, self.slope * growth + self.rate * value


class YieldLikelihood:
    """Its parameters are the shares of the two ranges, and then the nuisances."""

    def __init__(self, model: YieldModel) -> None:
        self.model, self.nuisances = model, model.factors.nuisances
        self.laws = Laws.of(model.n.size, self.nuisances, model.errors)
        self.nominal = np.array([p.nominal for p in self.nuisances])
        centres = [p.constraint.centre for p in self.nuisances if p.constraint]
        self.observed = np.append(model.n, centres)
        self.lower = np.array([0.0, 0.0, *(p.lower for p in self.nuisances)])
        self.upper = np.array([1.0, 1.0, *(p.upper for p in self.nuisances)])
        names = [p.name for p in self.nuisances]
        columns = zip(*(channel.samples for channel in model.factors.channels), strict=True)
        self._scale, self._background = (_Factors(samples, names) for samples in columns)
        # The damping treats alike a whole range and ten standard deviations of a nuisance.
        self._units = np.append([1.0, 1.0], self.laws.weights[model.n.size :] / 100)

    def expected(self, yields: Floats, nuisances: Floats) -> Floats:
        """Return the mean of each datum."""
        counts = self._scale(nuisances)[0] * yields + self._background(nuisances)[0]
        return np.hstack([counts, nuisances])

    def nuisance_slopes(self, yields: Floats, nuisances: Floats) -> Floats:
        """Return the slopes of the means, by row, nuisance and datum."""
        count, bins = nuisances.shape[1], np.arange(self.laws.bins)
        slopes = np.zeros((len(yields), count, self.observed.size))
        if count:
            slopes[:, self._scale.index, bins] = self._scale(nuisances)[1] * yields
            slopes[:, self._background.index, bins] += self._background(nuisances)[1]
            slopes[:, :, bins.size :] = np.eye(count)
        return slopes

    def minimize(
        self,
        data: Floats,
        starts: Floats,
        yields: Floats,
        steps: Floats | None = None,
        most: int = _MOST_STEPS,
    ) -> tuple[Fits, Flags]:
        """Return the minimum that each start leads to, and whether it settled there.

        ``yields`` are the function's at the starts. With ``steps``, for its differences, the two
        parameters of interest move too. ``most`` limits the iterations.
        """
        size, parts = max(_CELLS // (self.observed.size * self.lower.size), 16), []
        for first in range(0, len(starts), size):
            rows = slice(first, first + size)
            widths = None if steps is None else steps[rows]
            parts.append(
                self._descend(data[rows], starts[rows].copy(), yields[rows].copy(), widths, most)
            )
        *columns, settled = map(np.concatenate, zip(*parts, strict=True))
        return Fits(*columns), settled

    def _descend(
        self, data: Floats, x: Floats, yields: Floats, steps: Floats | None, most: int
    ) -> tuple[np.ndarray, ...]:
        """Take Levenberg's steps in every row that still falls."""
        means = self.expected(yields, x[:, 2:])
        deviance = self.laws.deviances(data, means).sum(axis=1)
        free = slice(2 * (steps is None), None)
        lower, upper, units = self.lower[free], self.upper[free], self._units[free]
        rows, damping = np.arange(len(x) if units.size else 0), np.full(len(x), 1e-2)
        for _ in range(most):
            if not rows.size:
                break
            at = x[rows]
            slopes = self.nuisance_slopes(yields[rows], at[:, 2:])
            if steps is not None:
                in_shares = self._share_slopes(at, yields[rows], steps[rows])
                slopes = np.concatenate([in_shares, slopes], axis=1)
            pull, curvature = self._parabola(data[rows], means[rows], slopes)
            room = lower - at[:, free], upper - at[:, free]
            move = bounded_steps(pull, curvature, damping[rows, None] * units, *room)
            bend = np.einsum("ri,rij,rj->r", move, curvature, move)
            promised = 2 * (pull * move).sum(axis=1) - bend
            going = abs(promised) > _SETTLED + 1e-12 * deviance[rows]
            rows, at, move, bend, promised = (v[going] for v in (rows, at, move, bend, promised))
            if not rows.size:
                break
            at[:, free] = np.clip(at[:, free] + move, lower, upper)
            new_yields = yields[rows] if steps is None else self.model.at(at[:, :2])
            new_means = self.expected(new_yields, at[:, 2:])
            new = self.laws.deviances(data[rows], new_means).sum(axis=1)
            # Beside a wall the parabola promises more than the whole deviance.
            bend, promised = np.minimum([bend, abs(promised)], deviance[rows])
            trusted = deviance[rows] - new > 0.3 * promised
            halving = np.maximum(4 * damping[rows], (bend + promised) / (move**2 @ units) / 2)
            damping[rows] = np.where(trusted, damping[rows] / 3, halving)
            fell = new < deviance[rows]
            for kept, tried in ((x, at), (yields, new_yields), (means, new_means), (deviance, new)):
                kept[rows[fell]] = tried[fell]
        return deviance, x, means, ~np.isin(np.arange(len(x)), rows)

    def _share_slopes(self, x: Floats, yields: Floats, steps: Floats) -> Floats:
        slopes, scale = np.zeros((len(x), 2, self.observed.size)), self._scale(x[:, 2:])[0]
        for i in range(2):
            moved = x[:, :2].copy()
            moved[:, i] += np.where(x[:, i] > 0.5, -steps[:, i], steps[:, i])
            change = (self.model.at(moved) - yields) / (moved[:, i] - x[:, i])[:, None]
            slopes[:, i, : self.laws.bins] = scale * change
        return slopes

    def _parabola(self, data: Floats, means: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """Return the gradient of ln L, and its curvature without that of the means themselves."""
        kinds, weights = self.laws.kinds, self.laws.weights
        counted, binomial = kinds != GAUSSIAN, kinds == BINOMIAL
        means = np.clip(
            means, np.where(counted, 1e-12, -np.inf), np.where(binomial, 1 - 1e-12, np.inf)
        )
        variances = self.laws.variances(means)
        # Far below its count a mean would only double in each step, unless this is capped.
        bending = np.minimum(data / variances, 4.0) / variances
        if binomial.any():
            passed, share = data[:, binomial], means[:, binomial]
            sides = (passed, share), (1 - passed, 1 - share)
            bending[:, binomial] = sum(np.minimum(k / mean, 4.0) / mean for k, mean in sides)
        curvatures = weights * np.where(counted, bending, 1.0)
        pull = np.einsum("rpd,rd->rp", slopes, weights * (data - means) / variances)
        return pull, (slopes * curvatures[:, None]) @ slopes.transpose(0, 2, 1)
