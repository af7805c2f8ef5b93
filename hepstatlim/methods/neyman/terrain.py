"""Where in its range a parameter fits an observation, and on what scale it acts."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from hepstatlim.methods.method import Ends
from hepstatlim.methods.neyman.family import Family
from hepstatlim.methods.neyman.laws import Known, Law
from hepstatlim.methods.neyman.orderings import NEVER
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError

_DECADES = 10.0 ** np.r_[-45:-9:4, -9:10, 13:46:4]
_GOLDEN = (math.sqrt(5) - 1) / 2
_MOST_FITS, _RIVAL = 8, 50.0


class Terrain:
    """The laws of a family for one value of the ancillary statistic."""

    def __init__(self, family: Family, bounds: Ends, given: float | None) -> None:
        self.family, self.bounds, self.given = family, bounds, given
        self.law_or_none = lru_cache(160)(lambda mu: self._attempt(mu, rough=False))
        self.rough = lru_cache(1000)(lambda mu: self._attempt(mu, rough=True))
        self._failure = "it is not finite"

    def law(self, mu: float) -> Law:
        """Return the law at a parameter value, which must have one."""
        if (law := self.law_or_none(mu)) is None:
            raise InputError(
                f"There is no distribution at a parameter of {mu:g} ({self._failure}). "
                "Give the parameter's range as bounds=(low, high)."
            )
        return law

    def best_fits(self, x: Floats) -> list[float]:
        """Return the local maxima of the likelihood that may matter, the highest first."""
        low, high = self.bounds
        probes = np.r_[0.0, _DECADES, -_DECADES, low + _DECADES, high - _DECADES, low, high]
        if math.isfinite(high - low):
            probes = np.r_[probes, np.linspace(low, high, 65)]
        probes = np.unique(probes[np.isfinite(probes) & (probes >= low) & (probes <= high)])

        def fit(mu: float) -> float:
            return self._closeness(mu, x)

        values = np.round([fit(mu) for mu in probes.tolist()], 6)
        if not np.isfinite(values).any():
            self.law(float(probes[probes.size // 2]))
        # Probes that differ by next to nothing form one run: a peak, if both sides are lower.
        starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
        runs, stops = np.r_[-np.inf, values[starts], -np.inf], np.r_[starts[1:], probes.size - 1]
        tops = np.flatnonzero((runs[1:-1] > runs[:-2]) & (runs[1:-1] > runs[2:]))
        fits = []
        for top in sorted(tops.tolist(), key=lambda top: -runs[top + 1])[:_MOST_FITS]:
            around = probes[max(starts[top] - 1, 0)], probes[stops[top]]
            fits.append(max(_golden(fit, *around), float(probes[starts[top]]), key=fit))
        fits.sort(key=fit, reverse=True)
        return [mu for mu in fits if fit(mu) > fit(fits[0]) - _RIVAL]

    def scale(self, mu: float, guess: float = 0.0) -> float:
        """Return about the move of the parameter that shifts the law by its own width."""
        law = self.rough(mu) or self.law(mu)
        low, _, high = law.core
        width = np.maximum((high - low) / 2, 0.5 * law.discrete + 1e-300)

        def shift(step: float) -> float:
            ends = {min(max(mu + sign * step, self.bounds[0]), self.bounds[1]) for sign in (-1, 1)}
            others = filter(None, map(self.rough, ends))
            moves = (abs(np.atleast_2d((other.core - law.core).T).T / width) for other in others)
            return max(
                (float(np.linalg.norm(move.max(axis=0))) for move in moves), default=math.inf
            )

        step, room = guess or abs(mu) or 1.0, self.bounds[1] - self.bounds[0]
        for _ in range(120):
            if shift(step) >= 0.7 or step >= room:
                break
            step *= 2 if shift(step) > 0.1 else 8
        else:
            raise InputError("The distribution does not change with its parameter.")
        for _ in range(200):
            if shift(step) <= 2:
                break
            step /= 2 if shift(step) < 16 else 8
        return min(step / min(max(shift(step), 0.7), 2.0), room / 4)

    def _attempt(self, mu: float, *, rough: bool) -> Law | None:
        try:
            law = self.family.law(mu, self.given, rough=rough)
            checked = law if rough or law.toys is None else self.rough(mu)
            return law if checked and np.isfinite(checked.centre).all() else None
        except InputError:
            raise
        except (ValueError, ArithmeticError, np.linalg.LinAlgError) as error:
            self._failure = str(error)
            return None

    def _closeness(self, mu: float, x: Floats) -> float:
        """Return the log likelihood, or where the outcome is impossible how near it comes."""
        if (law := self.rough(mu)) is None:
            return -math.inf
        if isinstance(law, Known) and law.centre.size > 1:
            raise InputError("Give several observations as a list of distributions, one for each.")
        if law.centre.size != x.size:
            raise InputError(
                f"The distribution is of {law.centre.size} numbers, but {x.size} were given."
            )
        if (density := float(law.log_density(x[None])[0])) > NEVER / 100:
            return density
        return NEVER * (1e3 + math.log(abs(x - law.centre).max() + 1e-300))


def _golden(function: Callable[[float], float], low: float, high: float) -> float:
    """Return where a function with one peak, which may be flat or sharp, is highest."""
    left, right = high - _GOLDEN * (high - low), low + _GOLDEN * (high - low)
    for _ in range(75):
        values = [function(at) for at in (low, left, right, high)]
        if max(values) - min(values) < 1e-9 and min(values) > NEVER / 100:
            break
        if values[1] > values[2] or (values[1] == values[2] and values[0] >= values[3]):
            high, right, left = right, left, right - _GOLDEN * (right - low)
        else:
            low, left, right = left, right, left + _GOLDEN * (high - left)
    return float(left)
