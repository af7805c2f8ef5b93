"""Where the count of one bin lies, roughly, which sizes the tables and the searches."""

import math

import numpy as np
from scipy.special import ndtri

from hepstatlim.methods.bins import Bin
from hepstatlim.methods.priors import prior_values
from hepstatlim.model.binned import Model


def depth_for(cl: float) -> float:
    """Return how many standard deviations of a count's distribution matter at a level."""
    return math.hypot(float(ndtri((1 - cl) / 2)), 5.0)


class Spread:
    """The rough position and width of one bin's count."""

    def __init__(self, model: Model, depth: float = 1.0) -> None:
        self.signal = float(model.signal_yields[0])
        self.background = float(model.background_yields[0])
        self._moves = []
        if model.nuisances:
            (counted,) = Bin.all_of(model)
            for p in counted.nuisances:
                yields = counted.yields({p.name: prior_values(p, np.array([-depth, depth]))})
                signal, background = (np.broadcast_to(each, 2).tolist() for each in yields)
                self._moves.append(list(zip(signal, background, strict=True)))
        self._depth = depth

    def strength(self, count: float) -> float:
        """Return the signal strength, 0 or more, that expects a count."""
        return max(count - self.background, 0.0) / self.signal

    def width(self, mu: float) -> float:
        """Return the count's standard deviation."""
        return math.hypot(math.sqrt(mu * self.signal + self.background + 1), self.systematic(mu))

    def systematic(self, mu: float) -> float:
        """Return the standard deviation of the expected count."""
        moves = ((up[0] - down[0]) * mu + up[1] - down[1] for down, up in self._moves)
        return math.hypot(*moves) / 2

    def reach(self, mu: float, sign: int) -> float:
        """Return the count that lies ``depth`` standard deviations out, on the side of a sign."""
        mean = mu * self.signal + self.background
        moves = (max(0, *(sign * (s * mu + b - mean) for s, b in pair)) for pair in self._moves)
        moved = max(mean + sign * math.hypot(*moves), 0.0)
        return max(moved + sign * self._depth * (math.sqrt(moved) + self._depth / 4), 0.0)
