"""The rules by which outcomes enter an acceptance region, for any distribution of one number."""

import math
from typing import NamedTuple

import numpy as np

from hepstatlim.model.arrays import Flags, Floats

ORDERINGS = ("likelihood-ratio", "central", "upper", "lower", "probability", "shortest")

NEVER = -1e9
"""The log density that stands for an impossible outcome."""

_TIE = 1e-11


class Outcomes(NamedTuple):
    """A distribution at one parameter value, as cells in rising order."""

    x: Floats
    width: Floats
    """0 for a single outcome. A wider cell enters a region gradually."""
    mass: Floats
    log_density: Floats


def margin(
    ordering: str, outcomes: Outcomes, index: int, cl: float, rank: Floats | None = None
) -> float:
    """Return a number that is positive if the outcome at an index is accepted.

    Outcomes enter by falling ``rank``, if given, until they hold ``cl``. Ties enter together.
    """
    if ordering == "shortest" and not _has_one_peak(outcomes, cl):
        low, high = _shortest_range(outcomes, cl)
        at = outcomes.x[index]
        return float(min(at - low, high - at) / (high - low or 1.0)) + _TIE
    tails = [
        _not_ahead(outcomes, side, index) * share
        for side, share in _ranks(ordering, outcomes, rank)
    ]
    return math.log(max(min(tails), 1e-300) / (1 - cl))


def accepted(ordering: str, outcomes: Outcomes, cl: float, rank: Floats | None = None) -> Flags:
    """Return whether each cell is in the acceptance region."""
    if ordering == "shortest" and not _has_one_peak(outcomes, cl):
        low, high = _shortest_range(outcomes, cl)
        return (low <= outcomes.x) & (outcomes.x <= high)
    inside = np.ones(outcomes.x.size, bool)
    for side, share in _ranks(ordering, outcomes, rank):
        order = np.argsort(side)
        last = order[np.searchsorted(np.cumsum(outcomes.mass[order]) * share, 1 - cl, "right")]
        inside &= side >= side[last] - _tie(side, last)
    return inside


def _ranks(ordering: str, outcomes: Outcomes, rank: Floats | None) -> list[tuple[Floats, int]]:
    """Return each rank that an outcome must pass, with the number that share 1 - cl."""
    if rank is not None:
        return [(rank, 1)]
    if ordering in ("probability", "shortest"):
        return [(outcomes.log_density, 1)]
    place = np.arange(outcomes.x.size, dtype=np.float64)
    signs = {"upper": (1,), "lower": (-1,), "central": (1, -1)}[ordering]
    return [(sign * place, len(signs)) for sign in signs]


def _tie(rank: Floats, index: int) -> float:
    return _TIE * max(abs(float(rank[index])), 1e-2)


def _not_ahead(outcomes: Outcomes, rank: Floats, index: int) -> float:
    """Return the probability of a rank no higher than that at an index."""
    lead = rank[index] + _tie(rank, index) - rank
    behind = lead >= 0
    # Only a wide cell next to a change of sign is split, where the rank passes through it.
    x, width = outcomes.x, outcomes.width
    total, changes = float(outcomes.mass.sum(where=behind)), np.flatnonzero(np.diff(behind))
    for left in changes[width[changes] + width[changes + 1] > 0].tolist():
        if index in (left, right := left + 1):  # the observation is itself the edge
            continue
        cut = x[left] + (x[right] - x[left]) * lead[left] / (lead[left] - lead[right])
        for cell, other, sign in ((left, right, -1), (right, left, 1)):
            if width[cell] and (beyond := 0.5 + sign * (cut - x[cell]) / width[cell]) > 0:
                total += outcomes.mass[cell] * beyond * np.sign(lead[other] - lead[cell])
    return float(total)


def _has_one_peak(outcomes: Outcomes, cl: float) -> bool:
    """Whether the density rises and then falls, so that the most probable region is one range."""
    density = outcomes.log_density
    moves = np.diff(density[density > density.max() + math.log1p(-cl) - 9])
    flat = abs(moves) < _TIE
    return flat.sum() < 4 and not (np.diff(np.sign(moves[~flat])) > 0).any()


def _shortest_range(outcomes: Outcomes, cl: float) -> tuple[float, float]:
    """Return the shortest range that holds ``cl``: of equal ones, the fullest, then the middle."""
    x, width, mass, _ = outcomes
    total = np.cumsum(mass)
    before = total - mass
    first = np.flatnonzero(before + cl <= total[-1])
    last = np.searchsorted(total, before[first] + cl)
    spare = total[last] - before[first] - cl
    unused = width[last] * spare / np.maximum(mass[last], 1e-300)
    low, high = x[first] - width[first] / 2, x[last] + width[last] / 2 - unused
    length = high - low
    if not width.any():
        equal = np.flatnonzero(length <= length.min() * (1 + 1e-9))
        best = equal[np.argmax(spare[equal])]
        return float(low[best]), float(high[best])
    # The length is flat round its minimum, so the middle of the flat stretch is taken.
    flat = np.flatnonzero(length <= length.min() * (1 + 1e-4))
    stretch = np.split(flat, np.flatnonzero(np.diff(flat) > 1) + 1)[0]
    start = (low[stretch[0]] + low[stretch[-1]]) / 2
    return float(start), float(np.interp(start, low, high))
