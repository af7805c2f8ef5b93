"""Likelihood-ratio ordering of one count, solved without a grid.

In an exponential family the counts that rank above the observed one form a run that starts next to
it. The run grows by one at known parameter values, and between two of these the probability outside
it is a smooth function with one minimum.
"""

from abc import ABC, abstractmethod
from itertools import pairwise

from scipy.optimize import brentq

from hepstatlim.methods.method import Ends, Pieces
from hepstatlim.methods.neyman.inversion import union


class Runs(ABC):
    """The construction for an observed count. A run is named by its far end, ``other``."""

    def __init__(self, count: int, cl: float) -> None:
        self.count, self.alpha = count, 1 - float(cl)

    @abstractmethod
    def entry(self, other: int) -> float:
        """Return the parameter at which a count overtakes the observed, or the bound if never."""

    @abstractmethod
    def outside(self, first: int, last: int, at: float) -> float:
        """Return the probability of a count below ``first`` or above ``last``."""

    @abstractmethod
    def turning(self, first: int, last: int) -> float:
        """Return the parameter at which that probability is least."""

    def pieces(self, best: float, nearest: Ends, farthest: Ends, guesses: Ends) -> Pieces:
        """Return the accepted ranges. Each pair gives a run's far end below and above the count."""
        found = [(best, best)]
        for sign, *ends in zip((-1, 1), nearest, farthest, guesses, strict=True):
            found += self._side(sign, best, *map(int, ends))
        return union(found)

    def excess(self, at: float, other: int) -> float:
        """Return a number that is positive where the count is accepted, given the run above it."""
        if other == self.count:
            return 1.0
        if other > self.count:
            return self.outside(self.count + 1, other, at) - self.alpha
        return self.outside(other, self.count - 1, at) - self.alpha

    def root(self, other: int, low: float, high: float) -> float:
        """Return where the probability outside a run is 1 - cl."""
        return float(brentq(self.excess, low, high, (other,), 1e-300, 1e-12, 500))

    def _side(self, sign: int, best: float, nearest: int, farthest: int, guess: int) -> list[Ends]:
        def segment(step: int) -> tuple[int, float, float]:
            other = nearest + sign * step
            return other, self.entry(other) if step else best, self.entry(other + sign)

        def reached(step: int) -> bool:
            other, near, far = segment(step)
            return self.excess(near, other) > 0 or self.excess(far, other) > 0

        # Bracket the last segment that is reached, starting from the guess.
        good, bad = -1, abs(farthest - nearest) + 1
        step, stride = min(max(sign * (guess - nearest), 0), bad - 1), 1
        while bad - good > 1:
            if reached(step):
                good, step = step, step + stride
            else:
                bad, step = step, step - stride
            step, stride = step if good < step < bad else (good + bad) // 2, 2 * stride
        found: list[Ends] = []
        for step in range(good, -1, -1):
            other, near, far = segment(step)
            whole = (min(near, far), max(near, far))
            parts = self._accepted(other, *whole)
            if parts == [whole]:
                return [*found, (min(best, far), max(best, far))]
            found += parts
        return found

    def _accepted(self, other: int, low: float, high: float) -> list[Ends]:
        if other == self.count:
            return [(low, high)]
        run = (self.count + 1, other) if other > self.count else (other, self.count - 1)
        turn = self.turning(*run)
        points = (low, turn, high) if low < turn < high else (low, high)
        signs = [self.excess(at, other) > 0 for at in points]
        ends = [low] if signs[0] else []
        for (a, b), (before, after) in zip(pairwise(points), pairwise(signs), strict=True):
            if before != after:
                ends.append(self.root(other, a, b))
        ends += [high] * signs[-1]
        return list(zip(ends[::2], ends[1::2], strict=True))
