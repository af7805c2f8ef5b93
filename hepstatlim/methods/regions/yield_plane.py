"""The plane of a `YieldModel`. Each free fit first compares its data with the whole grid."""

from collections.abc import Sequence

import numpy as np
from iminuit import Minuit
from scipy.ndimage import minimum_filter

from hepstatlim.fit.yield_likelihood import Fits, YieldLikelihood
from hepstatlim.methods.regions.plane import Best, Survey, ToyStatistic
from hepstatlim.model.arrays import Floats, Positions
from hepstatlim.model.errors import FitError, InputError
from hepstatlim.model.parameters import Parameter
from hepstatlim.model.yield_model import YieldModel
from hepstatlim.parallel import generator

_WELLS = 200  # the lowest local minima of the grid, from which the best fit starts
_BEST_STEPS = 200
_ALIKE = 0.2  # points whose predictions lie closer, in standard deviations, are one candidate
_FARTHEST = 6.5  # and a toy's best fit is sought this far from its truth
_MOST_CANDIDATES = 20_000
_TOY_STEPS = 12  # from so near a start, only a fit along a flat valley takes more, and gains little
_APART, _RIVAL = 1.0, 0.5  # a second start lies so far from the first, and at most so much higher
_SCORES = 2**17


class YieldPlane:
    """A `Plane`."""

    first_lines, threads = 65, False

    def __init__(self, model: YieldModel) -> None:
        self._likelihood = likelihood = YieldLikelihood(model)
        self.axes, self.laws, self.observed = model.axes, likelihood.laws, likelihood.observed
        self.constrained: Sequence[Parameter] = likelihood.nuisances

    def held(self, shares: Floats) -> Fits:
        """Return the fit of the nuisances to the observed data at each point."""
        likelihood, model = self._likelihood, self._likelihood.model
        yields = np.vstack(
            [model.at(part) for part in np.array_split(shares, len(shares) // 4096 + 1)]
        )
        nominal = np.tile(likelihood.nominal, (len(shares), 1))
        totals = likelihood.expected(yields, nominal)[:, : self.laws.bins]
        if model.errors is None and totals.min() < -1e-9:
            point, index = np.unravel_index(totals.argmin(), totals.shape)
            raise InputError(
                f"Bin {index} expects {totals.min():.3g} events at "
                f"{model.describe(shares[point])}. Narrow the ranges to where no mean is negative."
            )
        fits, settled = likelihood.minimize(
            self._data(shares), np.hstack([shares, nominal]), yields
        )
        if (lost := ~settled & (fits.deviance < fits.deviance.min() + 100)).any():
            raise FitError(f"The nuisances found no minimum at {model.describe(shares[lost][0])}.")
        return fits

    def carried(self, x: Floats, to: Floats) -> Floats:
        """Return what the nuisances of some fits predict at the points of others."""
        return self._likelihood.expected(self._likelihood.model.at(to[:, :2]), x[:, 2:])

    def best(self, survey: Survey) -> Best:
        """Return the lowest of the minima that the grid shows, confirmed by MIGRAD."""
        likelihood, deviance = self._likelihood, survey.fits.deviance
        wells = deviance <= minimum_filter(deviance, size=3, mode="nearest")
        starts = survey.fits.x[wells][np.argsort(deviance[wells], kind="stable")[:_WELLS]]
        fits = _free_fits(likelihood, survey.lines, self._data(starts), starts, _BEST_STEPS)
        x = self._confirmed(fits.x[fits.deviance.argmin()], survey)
        expected = self._expected(x)
        empty = (expected[: self.laws.bins] < 1e-25) & (likelihood.model.n > 0)
        if likelihood.model.errors is None and empty.any():
            raise InputError(
                f"Bin {empty.argmax()} holds events, but the best fit expects none there. "
                "Correct the yields, or add a background."
            )
        values = {axis.name: float(axis.value(x[i])) for i, axis in enumerate(self.axes)}
        for p, value in zip(self.constrained, x[2:].tolist(), strict=True):
            values.setdefault(p.name, value)
        return Best(self._deviance(x), expected, values)

    def toy_statistic(self, survey: Survey) -> ToyStatistic:
        """Return what fits the toys."""
        return _ToyStatistic(self._likelihood, survey)

    def _data(self, rows: Floats) -> Floats:
        return np.broadcast_to(self.observed, (len(rows), self.observed.size))

    def _expected(self, x: Floats) -> Floats:
        return self._likelihood.expected(self._likelihood.model.at(x[None, :2]), x[None, 2:])[0]

    def _deviance(self, x: Floats) -> float:
        return float(self.laws.deviances(self.observed, self._expected(x)).sum())

    def _confirmed(self, x: Floats, survey: Survey) -> Floats:
        lower, upper = self._likelihood.lower, self._likelihood.upper
        minuit = Minuit(lambda at: self._deviance(np.clip(np.nan_to_num(at), lower, upper)), x)
        minuit.limits = list(zip(lower, upper, strict=True))
        spacing = _spacing(survey.lines, x[None])[0]
        minuit.errors = np.append(spacing, 0.1 * self.laws.weights[self.laws.bins :] ** -0.5)
        minuit.strategy, minuit.tol = 0, 1e-3
        end = np.clip(np.nan_to_num(minuit.migrad(iterate=1).values), lower, upper)
        return end if self._deviance(end) < self._deviance(x) - 1e-6 else x


class _ToyStatistic:
    """Starts each toy's free fit from the grid's points that describe that toy best."""

    def __init__(self, likelihood: YieldLikelihood, survey: Survey) -> None:
        self._likelihood, self._lines = likelihood, survey.lines
        x, expected = (column.reshape(-1, column.shape[-1]) for column in survey.fits[1:])
        kept = _distinct(likelihood.laws.standardised(expected), _ALIKE)
        self._x, self._yields = x[kept], likelihood.model.at(x[kept, :2])

    def __call__(self, x: Floats, expected: Floats, data: Floats) -> Floats:
        likelihood, yields = self._likelihood, self._likelihood.model.at(x[None, :2])
        truths, repeated = (np.tile(row, (len(data), 1)) for row in (x, yields))
        held, settled = likelihood.minimize(data, truths, repeated)
        rows, starts = self._starts(
            np.vstack([x, self._x]), np.vstack([yields, self._yields]), data
        )
        free = _free_fits(likelihood, self._lines, data[rows], starts, _TOY_STEPS)
        lowest = held.deviance.copy()
        np.minimum.at(lowest, rows, free.deviance)
        return np.where(settled, held.deviance - lowest, np.nan)

    def _starts(self, x: Floats, yields: Floats, data: Floats) -> tuple[Positions, Floats]:
        """Return the toy and the parameters of each start. The first candidate is the truth."""
        likelihood, laws = self._likelihood, self._likelihood.laws
        means = likelihood.expected(yields, x[:, 2:])
        places = laws.standardised(means) - laws.standardised(means[0])
        near, alike = np.flatnonzero(np.linalg.norm(places, axis=1) < _FARTHEST), _ALIKE
        while near.size > _MOST_CANDIDATES:
            near = near[_distinct(places[near], alike := 1.3 * alike)]
        x, yields, means, places = x[near], yields[near], means[near], places[near]

        # At fixed nuisances the deviance is linear in the data. One Newton step profiles them.
        truth = means[0]
        base = laws.deviances(truth, means).sum(axis=1)
        tilt = -2 * (laws.slopes(means) - laws.slopes(truth))
        slopes = likelihood.nuisance_slopes(yields, x[:, 2:])
        scores = slopes * (laws.weights / np.maximum(laws.variances(means), 1e-6))[:, None]
        information = scores @ slopes.transpose(0, 2, 1) * (1 + 1e-9 * np.eye(slopes.shape[1]))
        pulls = np.linalg.solve(np.linalg.cholesky(information), scores)
        offsets = np.einsum("gkd,gd->kg", pulls, truth - means)
        pulls, lengths = np.ascontiguousarray(pulls.transpose(1, 2, 0)), (places**2).sum(axis=1)

        toys, chosen = [], []
        for rows in np.array_split(np.arange(len(data)), len(data) * len(x) // _SCORES + 1):
            moves, each = data[rows] - truth, np.arange(rows.size)
            deviance = moves @ tilt.T + base
            for pull, offset in zip(pulls, offsets, strict=True):
                deviance -= (moves @ pull + offset) ** 2
            first = deviance.argmin(axis=1)
            ceiling = deviance[each, first] + _RIVAL
            beside = places[first] @ places.T > (lengths + (lengths[first, None] - _APART**2)) / 2
            deviance[beside] = np.inf
            second = deviance.argmin(axis=1)
            rival = deviance[each, second] < ceiling
            toys += [rows, rows[rival]]
            chosen += [first, second[rival]]
        return np.concatenate(toys), x[np.concatenate(chosen)]


def _free_fits(
    likelihood: YieldLikelihood, lines: Sequence[Floats], data: Floats, starts: Floats, most: int
) -> Fits:
    steps = np.maximum(1e-3 * _spacing(lines, starts), 1e-15)
    return likelihood.minimize(data, starts, likelihood.model.at(starts[:, :2]), steps, most)[0]


def _spacing(lines: Sequence[Floats], x: Floats) -> Floats:
    """Return the distance between the grid's lines at each point."""
    return np.column_stack([np.interp(x[:, i], at, np.gradient(at)) for i, at in enumerate(lines)])


def _distinct(places: Floats, alike: float) -> Positions:
    """Return the first row in each cell of a lattice, laid over a projection that keeps lengths."""
    if places.shape[1] > 6:
        places = places @ generator(0).normal(0, 6**-0.5, (places.shape[1], 6))
    cells = np.rint(np.clip(places / alike, -1e18, 1e18)).astype(np.int64)
    hashes = cells @ generator(1).integers(2**62, size=cells.shape[1])
    return np.sort(np.unique(hashes, return_index=True)[1])
