"""A belt's intervals, with their errors and the noise of any toys."""

import math
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hepstatlim.methods.method import Ends, Pieces
from hepstatlim.methods.neyman.construction import Construction, Ordering, Start
from hepstatlim.methods.neyman.family import Family
from hepstatlim.methods.neyman.orderings import NEVER
from hepstatlim.methods.neyman.terrain import Terrain
from hepstatlim.model.arrays import Floats
from hepstatlim.model.checks import choice, finite
from hepstatlim.model.errors import InputError
from hepstatlim.model.results import EndError, Interval
from hepstatlim.studies.observation_error import continuous_errors, count_errors


def wants_error(error: object) -> bool:
    """Read the ``error`` option of an interval that has no model."""
    return choice(error, ("linear", "none"), "error") == "linear"


class BeltStudy:
    """What a `Belt` calls. Floating-point warnings are off, since far parameters are probed."""

    def __init__(self, family: Family, ordering: Ordering, cl: float, bounds: Ends) -> None:
        self._family, self._bounds = family, bounds
        self.name = ordering if isinstance(ordering, str) else "own"
        self._given = cache(lambda a: Construction(Terrain(family, bounds, a), ordering, cl))

    @np.errstate(all="ignore")
    def invert(self, observed: ArrayLike, error: str | None) -> Interval:
        """Return the interval for an observation."""
        x, given = self._family.reduced(_observation(observed))
        with_errors, construction = wants_error(error), self._given(given)
        starts = construction.starts(x)
        law, pieces = construction.terrain.law(starts[0][0]), construction.pieces(x, starts)
        recorded: dict[str, Any] = {"calculator": "toys" if law.toys else "exact"}
        if given is not None:
            recorded["ensemble"] = f"conditional on an ancillary statistic of {given:.6g}"
        if law.toys:
            recorded["seed"] = self._family.seed
            recorded["mc_error"] = self._noise(construction, x, starts, pieces, law.toys)
        errors: list[EndError | None] = [None, None]
        if with_errors and pieces:
            errors, recorded["error_method"] = _errors(construction, x, starts), "linear"
        return Interval.of(
            pieces, errors, cl=construction.cl, method="neyman", statistic=self.name, **recorded
        )

    @np.errstate(all="ignore")
    def region(self, parameter: float, observed: ArrayLike | None) -> Pieces:
        """Return the outcomes that a parameter value accepts."""
        if not self._bounds[0] <= (mu := finite(parameter, "The parameter")) <= self._bounds[1]:
            raise InputError(f"The parameter {mu:g} lies outside the belt's bounds {self._bounds}.")
        return self._construction(observed).acceptance(mu)

    def locate(self, observed: ArrayLike) -> float:
        """Return the one number that stands for an observation."""
        x, _ = self._family.reduced(_observation(observed))
        if x.size > 1:
            raise InputError("A belt is drawn along one number. Give statistic= to make one.")
        return float(x)

    @np.errstate(all="ignore")
    def is_discrete(self, parameter: float, observed: ArrayLike | None) -> bool:
        """Return whether the outcomes are separate values."""
        return self._construction(observed).terrain.law(parameter).discrete

    def _construction(self, observed: ArrayLike | None) -> Construction:
        if not self._family.ancillary:
            return self._given(None)
        if observed is None:
            raise InputError("A conditional belt needs observed=, for its ancillary statistic.")
        return self._given(self._family.reduced(_observation(observed))[1])

    def _noise(
        self, construction: Construction, x: Floats, starts: list[Start], pieces: Pieces, toys: int
    ) -> float | None:
        """Return the larger move of an end when the level moves by its binomial error."""
        sides, cl = 1 + (self.name == "central"), construction.cl
        tail = (1 - cl) / sides
        raised = construction.pieces(x, starts, cl + sides * math.sqrt(tail * (1 - tail) / toys))
        if not (pieces and raised):
            return None
        moves = raised[0][0] - pieces[0][0], raised[-1][1] - pieces[-1][1]
        return max((abs(move) for move in moves if math.isfinite(move)), default=0.0)


def _errors(construction: Construction, x: Floats, starts: list[Start]) -> list[EndError | None]:
    best, scale = starts[0]
    law = construction.terrain.law(best)
    pieces_of = partial(construction.pieces, starts=starts)
    if not law.discrete:
        return continuous_errors(pieces_of, x, law.covariance(), noisy=bool(law.toys))
    # A neighbouring count exists if a law near the best fit can give it.
    low, high = construction.terrain.bounds
    nearby = [min(max(best + sign * scale / 2, low), high) for sign in (-1, 1)]
    laws = filter(None, map(construction.terrain.law_or_none, [best, *nearby]))
    steps = np.array([-1.0, 1.0])
    possible = np.any([each.log_density(x + steps) > NEVER for each in laws], axis=0)
    if not possible.any():
        return [None, None]
    of_count = cache(lambda count: pieces_of(np.array(count)))
    return count_errors(
        of_count, float(x), float(law.covariance()), (x + steps * possible).tolist()
    )


def _observation(observed: ArrayLike) -> Floats:
    values = np.atleast_1d(np.array(observed, dtype=object)).tolist()
    if not values:
        raise InputError("The observation is empty. Give a number, or one for each measurement.")
    return np.array([finite(value, "The observation") for value in values])
