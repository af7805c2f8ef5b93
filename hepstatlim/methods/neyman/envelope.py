"""A likelihood ratio's denominator: the largest density that an outcome has for any parameter."""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import count, islice

import numpy as np

from hepstatlim.methods.neyman.joint import Joint
from hepstatlim.methods.neyman.laws import Known
from hepstatlim.methods.neyman.orderings import NEVER, Outcomes
from hepstatlim.methods.neyman.peaks import peaks
from hepstatlim.methods.neyman.terrain import Terrain
from hepstatlim.model.arrays import Floats

_STEP = 0.5  # in standard deviations
_CLOSE_ROWS, _MOST_ROWS, _GROWTH = 24, 130, 1.15


class Envelope:
    """Maximises over a ladder of parameter values, which grows as outcomes call for it."""

    def __init__(self, terrain: Terrain) -> None:
        self._terrain = terrain
        self._ladders: list[list[float]] = []
        self._known = np.zeros((2, 0))
        self._observed: dict[tuple[float, ...], Floats] = {}
        self._of_points = lru_cache(160)(
            lambda mu: peaks(*self._table(terrain.law(mu).points, mu))  # type: ignore[attr-defined]
        )

    def log_best(self, outcomes: Outcomes, mu: float) -> Floats:
        """Return the denominator for each outcome of the law at mu."""
        x, law = outcomes.x, self._terrain.law(mu)
        if isinstance(law, Joint):
            return np.r_[self._of_observed(tuple(x[0]), mu), self._of_points(mu)]
        if not isinstance(law, Known):
            return peaks(*self._table(x, mu))
        # Outcomes recur from one mu to the next, so each is maximised once, and then exactly.
        knots = np.r_[-np.inf, self._known[0], np.inf]
        after = np.searchsorted(knots, x)
        new = (knots[after] != x) & (knots[after] - knots[after - 1] > 2.5 * outcomes.width)
        if new.any():
            found = self._polished(x[new], *self._table(x[new], mu))
            both = np.hstack([self._known, [x[new], found]])
            self._known = both[:, np.argsort(both[0])]
        return np.interp(x, *self._known)

    def _of_observed(self, x: tuple[float, ...], mu: float) -> Floats:
        if x not in self._observed:
            self._observed[x] = peaks(*self._table(np.array([x]), mu))
        return self._observed[x]

    def _table(self, x: Floats, mu: float) -> tuple[Floats, Floats]:
        """Return rungs on both sides of mu, as far as any outcome gains, and the log densities."""
        ladder = next((rungs for rungs in self._ladders if rungs[0] <= mu <= rungs[-1]), None)
        if ladder is None:
            self._ladders.append(ladder := [mu])
        rows: dict[float, Floats] = {}
        best = np.full(len(x), -np.inf)
        for sign in (1, -1):
            idle = 0
            for at in islice(self._rungs(ladder, mu, sign), _MOST_ROWS):
                if (law := self._terrain.law_or_none(at)) is None:
                    break
                row = rows[at] = rows[at] if at in rows else law.log_density(x)
                idle = 0 if (row > best).any() else idle + 1
                best = np.maximum(best, row)
                if idle > (1 if best.min() > NEVER else 12):
                    break
        rungs = sorted(rows)
        return np.array(rungs), np.array([rows[at] for at in rungs])

    def _rungs(self, ladder: list[float], mu: float, sign: int) -> Iterator[float]:
        """Yield the ladder from mu outwards, and then ever longer strides for heavy tails."""
        at, bound = ladder[bisect_left(ladder, mu)], self._terrain.bounds[sign > 0]
        for climbed in count():
            yield at
            if (following := self._next(ladder, at, sign)) is None:
                return
            stride, at = abs(following - at), following
            if climbed > _CLOSE_ROWS and abs(bound - at) > abs(at - mu):
                break
        while sign * (bound - at) > 0:
            yield at
            at += sign * (stride := stride * _GROWTH)
        yield bound

    def _next(self, ladder: list[float], at: float, sign: int) -> float | None:
        index, bound = bisect_left(ladder, at) + sign, self._terrain.bounds[sign > 0]
        if 0 <= index < len(ladder):
            return ladder[index]
        if at == bound:
            return None
        last = abs(at - ladder[index - 2 * sign]) if len(ladder) > 1 else 0.0
        step = _STEP * self._terrain.scale(at, last / _STEP)
        following = bound if abs(bound - at) < 1.4 * step else at + sign * step
        if following == at:
            return None
        ladder.insert(max(index, 0), following)
        return following

    def _polished(self, x: Floats, rungs: Floats, table: Floats) -> Floats:
        """Find each maximum by zooming in, which a cusp needs, if mu may be an array."""
        tops, best = table.argmax(axis=0), table.max(axis=0)
        low, high = rungs[np.maximum(tops - 1, 0)], rungs[np.minimum(tops + 1, rungs.size - 1)]
        shares = np.linspace(0, 1, 13)[:, None]
        with suppress(TypeError, ValueError):
            for _ in range(8):
                tried = low + shares * (high - low)
                found = self._terrain.family.law(tried, self._terrain.given).log_density(x)
                top, step = found.reshape(tried.shape).argmax(axis=0), (high - low) / 12
                low, high = (
                    low + np.maximum(top - 1, 0) * step,
                    low + np.minimum(top + 1, 12) * step,
                )
                best = np.maximum(best, found.max(axis=0))
            return best
        return peaks(rungs, table)
