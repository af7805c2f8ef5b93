"""Neyman's construction for a distribution that the user gives."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from hepstatlim.methods.method import Ends, Pieces
from hepstatlim.methods.neyman import orderings
from hepstatlim.methods.neyman.envelope import Envelope
from hepstatlim.methods.neyman.inversion import accepted_pieces, union
from hepstatlim.methods.neyman.joint import Joint
from hepstatlim.methods.neyman.laws import Law
from hepstatlim.methods.neyman.orderings import NEVER, Outcomes
from hepstatlim.methods.neyman.spread import depth_for
from hepstatlim.methods.neyman.terrain import Terrain
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError

Ordering = str | Callable[[Floats, float], Any]
Start = tuple[float, float]
"""A parameter value from which to search, and the parameter's scale there."""

_NODES = 32  # per standard deviation, between which a margin from toys is interpolated
_FEWEST_IN_TAIL = 50


class Construction:
    """The acceptance regions of one ordering, and their inversion."""

    def __init__(self, terrain: Terrain, ordering: Ordering, cl: float) -> None:
        self.terrain, self._ordering, self.cl = terrain, ordering, cl
        self._name = ordering if isinstance(ordering, str) else "own"
        self._depth = depth_for(cl)
        self._envelope = Envelope(terrain)

    def starts(self, x: Floats) -> list[Start]:
        """Return the best fit to an observation, and then its rivals."""
        starts = [(mu, self.terrain.scale(mu)) for mu in self.terrain.best_fits(x)]
        law = self.terrain.law(starts[0][0])
        if law.discrete and law.log_density(x[None])[0] <= NEVER:
            raise InputError(f"The distribution never gives {x}, for any parameter in its bounds.")
        return starts

    def pieces(self, x: Floats, starts: list[Start], cl: float | None = None) -> Pieces:
        """Return the parameter values whose acceptance region holds an observation."""
        found: list[Ends] = []
        for start in starts:
            if not any(low <= start[0] <= high for low, high in found):
                found += self._pieces_near(x, *start, cl or self.cl)
        # A gap as narrow as the noise of toys is no gap.
        noise = 0.1 * starts[0][1] if self.terrain.law(starts[0][0]).toys else 0.0
        return union(found, noise)

    def acceptance(self, mu: float) -> Pieces:
        """Return the ranges of the outcomes that a parameter value accepts."""
        law = self.terrain.law(mu)
        if isinstance(law, Joint):
            raise InputError("A region of several observations is no range. Give statistic=.")
        outcomes, _, rank = self._ranked(law, mu, law.core[1])
        inside = orderings.accepted(self._name, outcomes, self.cl, rank)
        turns = np.flatnonzero(np.diff(inside, prepend=False, append=False))
        lows, highs = (outcomes.x + sign * outcomes.width / 2 for sign in (-1, 1))
        return tuple(zip(lows[turns[::2]].tolist(), highs[turns[1::2] - 1].tolist(), strict=True))

    def _pieces_near(self, x: Floats, centre: float, scale: float, cl: float) -> Pieces:
        law, (low, high) = self.terrain.law(centre), self.terrain.bounds
        if law.toys and law.toys * (1 - cl) < _FEWEST_IN_TAIL:
            raise InputError(
                f"Too few toys lie outside the acceptance region at this level "
                f"({law.toys * (1 - cl):.2g}; {_FEWEST_IN_TAIL} are needed). Raise toys=."
            )

        @cache
        def exact(mu: float) -> float:
            mu = min(max(mu, low), high)
            if mu in (low, high) and self.terrain.law_or_none(mu) is None:  # as a width of 0
                mu += math.copysign(1e-9 * scale, centre - mu)
            outcomes, index, rank = self._ranked(self.terrain.law(mu), mu, x)
            return orderings.margin(self._name, outcomes, index, cl, rank)

        def interpolated(mu: float) -> float:
            if mu in (low, high):
                return exact(mu)
            place = round((mu - centre) / scale * _NODES, 9)
            nodes = [
                centre + rounded(place) * scale / _NODES for rounded in (math.floor, math.ceil)
            ]
            nodes = [min(max(node, low), high) for node in nodes]
            return float(np.interp(mu, nodes, [max(exact(node), -10.0) for node in nodes]))

        margin = interpolated if law.toys else exact
        return accepted_pieces(margin, centre, scale, low, high, steps=law.discrete)

    def _ranked(self, law: Law, mu: float, x: Floats) -> tuple[Outcomes, int, Floats | None]:
        if isinstance(law, Joint):
            self._check_joint(law)
        outcomes, index = law.outcomes(self._depth, x)
        if callable(self._ordering):
            rank = np.asarray(self._ordering(outcomes.x, mu), float)
            if rank.shape != outcomes.mass.shape or np.isnan(rank).any():
                raise InputError("ordering(x, mu) must give a number for each outcome in x.")
            return outcomes, index, np.clip(rank, -1e300, 1e300)
        if self._ordering != "likelihood-ratio":
            return outcomes, index, None
        best = self._envelope.log_best(outcomes, mu)
        ratio = np.minimum(outcomes.log_density - best, 0.0)
        return outcomes, index, np.where(outcomes.log_density > NEVER, ratio, NEVER)

    def _check_joint(self, law: Joint) -> None:
        if self._name not in ("likelihood-ratio", "probability", "own"):
            raise InputError(
                f"ordering={self._name!r} orders one number. Reduce the observations to one with "
                "statistic=, or use 'likelihood-ratio' or 'probability'."
            )
        if self._name != "own" and not law.has_density:
            raise InputError(
                f"ordering={self._name!r} needs a density, which a sampler of several observations "
                "lacks. Give statistic=, or an ordering of your own."
            )
