"""The rules by which outcomes enter an acceptance region, for any distribution of one number."""

import math
from typing import NamedTuple

import numpy as np

from hepstatlim.methods.poisson import Floats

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

    Outcomes enter by falling ``rank``, if one is given, until they hold ``cl``. Ties enter together.
    """
    if ordering == "shortest" and not _has_one_peak(outcomes):
        low, high = _shortest_range(outcomes, cl)
        at = outcomes.x[index]
        return float(min(at - low, high - at) / (high - low or 1.0)) + _TIE
    tails = [
        _not_ahead(outcomes, side, index) * share for side, share in _ranks(ordering, outcomes, rank)
    ]
    return math.log(max(min(tails), 1e-300) / (1 - cl))


def accepted(ordering: str, outcomes: Outcomes, cl: float, rank: Floats | None = None) -> Floats:
    """Return whether each cell is in the acceptance region."""
    if ordering == "shortest" and not _has_one_peak(outcomes):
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
    share = (lead >= 0).astype(float)
    # Only a wide cell next to a change of sign is split, where the rank passes through it.
    x, width = outcomes.x, outcomes.width
    for left in np.flatnonzero(share[1:] != share[:-1]).tolist():
        right = left + 1
        if index in (left, right) and not width[index] and _is_edge(share, index):
            continue
        cut = x[left] + (x[right] - x[left]) * lead[left] / (lead[left] - lead[right])
        for cell, other, sign in ((left, right, -1), (right, left, 1)):
            if width[cell] and (beyond := 0.5 + sign * (cut - x[cell]) / width[cell]) > 0:
                share[cell] += beyond * np.sign(lead[other] - lead[cell])
    return float(outcomes.mass @ share)


def _is_edge(share: Floats, index: int) -> bool:
    """Whether the rank passes through the observation's there, and does not just touch it."""
    return bool(share[max(index - 1, 0) : index + 2].sum() >= 2) or index in (0, share.size - 1)


def _has_one_peak(outcomes: Outcomes) -> bool:
    """Whether the density rises and then falls, so that the most probable region is one range."""
    density = outcomes.log_density
    moves = np.diff(density[density > density.max() - 25])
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
    equal = np.flatnonzero(length <= length.min() * (1 + 1e-9))
    if not width.any():
        best = equal[np.argmax(spare[equal])]
        return float(low[best]), float(high[best])
    if equal.size > 3:  # a flat density
        start = (low[equal[0]] + low[equal[-1]]) / 2
        return float(start), float(start + length.min())
    best = int(np.argmin(length))
    return float(low[best]), float(high[best])
