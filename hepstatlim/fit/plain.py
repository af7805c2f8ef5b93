"""The best fit of a small model in plain Python, which spares the exact sums numba.

The deviance is a sum of squares of signed roots. A trust region keeps each step short, however
steep the likelihood is at the nominal values.
"""

import math

import numpy as np
from scipy.optimize import OptimizeResult, least_squares

from hepstatlim.fit.descent import by_migrad
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.densities import POISSON, constraint_deviance
from hepstatlim.model.errors import FitError
from hepstatlim.model.stencil import Stencil, first_steps

_EASED = (1e-1, 1e-2, 1e-3, 1e-4)  # relative errors that are added to the counts, in turn
_ROUNDED = 1e-3  # events, over which the wall at a yield of 0 is rounded in the end
_STEP = 1e-6  # in standard deviations, for the slopes of the yields
_MOST_STEPS, _ROUNDS = 100, 20
_STRAINED = 25.0  # a deviance, beyond two for each bin


def expectations(model: Model) -> dict[str, float]:
    """Return each input's expectation at the best fit, with a signal strength of 0 or more."""
    counts, background = model.counts, model.background_yields
    if counts.size == 1 and (counts[0] >= background[0] or not model.nuisances):
        return {model.count_inputs[0]: float(max(counts[0], background[0]))}
    fit = _Fit(model)
    x = fit.minimum()
    fitted = np.maximum(fit.means(x)[: counts.size], 0.0).tolist()
    return fit.values(x) | dict(zip(model.count_inputs, fitted, strict=True))


class _Fit:
    """Its parameters are the signal and the nuisances, in standard deviations from their start.

    The signal is taken in events, since strength and efficiency trade along a curved valley.
    """

    def __init__(self, model: Model) -> None:
        self._model, free = model, model.nuisances
        self._counts = counts = model.counts
        self._names = [model.poi, *(p.name for p in free)]
        self._nominal = {p.name: p.nominal for p in model.parameters}
        self._measured = [i for i, p in enumerate(free, 1) if p.constraint]
        self._laws = [(POISSON, n, 1.0) for n in counts.tolist()]
        self._laws += [p.constraint[:3] for p in free if p.constraint]
        self._sizes = np.where(counts > 0, counts, abs(model.background_yields))
        events = max(counts.sum() - model.background_yields.sum(), 1.0)
        self._signals = [s for c in model.channels for s in c.samples if model.is_signal(s)]
        self._start = np.array([events, *(p.nominal for p in free)])
        widths = (
            p.constraint.weight**-0.5 if p.constraint else abs(p.nominal) or 1.0 for p in free
        )
        self._units = np.array([math.sqrt(counts.sum() + 1) + events / 10, *widths])
        ends = np.transpose([(0.0, math.inf), *((p.lower, p.upper) for p in free)])
        self._lower, self._upper = (ends - self._start) / self._units
        self._upper = np.maximum(self._upper, self._lower + 1e-9)

    def values(self, x: Floats) -> dict[str, float]:
        """Return all the parameters by name."""
        moved = (self._start + self._units * x).tolist()
        values = self._nominal | dict(zip(self._names, [1.0, *moved[1:]], strict=True))
        per_unit = sum(abs(sample.yields(values)).sum() for sample in self._signals)
        return values | {self._model.poi: float(moved[0] / (per_unit or 1.0))}

    def means(self, x: Floats) -> Floats:
        """Return the expectations of the counts, and then of the auxiliary measurements."""
        try:
            values = self.values(x)
            counts = [sum(channel.yields(values)) for channel in self._model.channels]
        except OverflowError:
            return np.full(len(self._laws), math.inf)
        return np.concatenate([*counts, [values[self._names[i]] for i in self._measured]])

    @np.errstate(all="ignore")
    def minimum(self) -> Floats:
        """Return the best fit. Data that strain the model may give it several minima."""
        x = start = np.clip(0.0, self._lower + 1e-10, self._upper)
        direct = self._descended(start, 0.0)
        if direct.success and 2 * direct.cost < _STRAINED + 2 * self._sizes.size:
            return direct.x
        for eased in _EASED:  # large counts make narrow valleys, which are widened at first
            x = self._descended(x, eased).x if eased**2 * self._sizes.max() > 1 else x
        ends = direct.x, self._descended(x, 0.0).x, self._by_migrad(start)
        x = min(ends, key=self._deviance)
        for _ in range(_ROUNDS):  # each method crawls in some valleys, but seldom both in one
            before, x = self._deviance(x), self._descended(self._by_migrad(x), 0.0).x
            if self._deviance(x) > (1 - 1e-4) * before - 1e-2:
                return x
        raise FitError("The fit that gives the variance of the counts failed. Use error=None.")

    def _deviance(self, x: Floats) -> float:
        total = float(np.sum(self._residuals(x, 0.0) ** 2))
        return min(math.inf, total)  # also for NaN

    def _by_migrad(self, start: Floats) -> Floats:
        stencil = Stencil(self._deviance, self._lower, self._upper, first_steps(start))
        return by_migrad(stencil, start, self._lower, self._upper)

    def _descended(self, start: Floats, eased: float) -> OptimizeResult:
        return least_squares(
            self._residuals,
            start,
            self._jacobian,
            (self._lower, self._upper),
            ftol=1e-6 if eased else 1e-10,
            xtol=1e-11,
            max_nfev=_MOST_STEPS,
            args=(eased,),
        )

    def _residuals(self, x: Floats, eased: float) -> Floats:
        return self._roots(self.means(x), eased)[0]

    def _jacobian(self, x: Floats, eased: float) -> Floats:
        means, steps = self.means(x), _STEP * (1 + 1e-3 * abs(x))
        steps[x + steps > self._upper] *= -1
        slopes = np.transpose([self.means(x + move) - means for move in np.diag(steps)]) / steps
        return self._roots(means, eased)[1][:, None] * slopes

    def _roots(self, means: Floats, eased: float) -> Floats:
        """Return each measurement's signed root of the deviance, and its slope in the mean."""
        rows, bins = [], self._sizes.size
        for i, ((kind, centre, weight), mean) in enumerate(
            zip(self._laws, means.tolist(), strict=True)
        ):
            if i < bins and not centre:
                rows.append(_root_without_events(mean, _ROUNDED + eased**2 * self._sizes[i]))
                continue
            value, slope, curvature = constraint_deviance(kind, centre, mean)
            root = math.copysign(math.sqrt(max(value, 0.0)), mean - centre)
            rate = slope / (2 * root) if value > 1e-18 * abs(centre) else math.sqrt(curvature / 2)
            rows.append((root * weight**0.5, rate * weight**0.5))
        roots = np.transpose(rows)
        roots[:, :bins] /= np.sqrt(1 + eased**2 * self._counts)
        return roots


def _root_without_events(mean: float, rounded: float) -> tuple[float, float]:
    """Return the root of twice the mean, rounded at 0 and straight below, and its slope."""
    size = max(mean, 0.0) + rounded
    return mean * math.sqrt(2 / size), math.sqrt(2 / size) * (1 - max(mean, 0.0) / (2 * size))
