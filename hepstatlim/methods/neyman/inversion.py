"""From a test of each parameter value to the set of those accepted."""

import math
from collections.abc import Callable, Iterable
from itertools import pairwise

from scipy.optimize import brentq

from hepstatlim.methods.method import Ends, Pieces

Margin = Callable[[float], float]

# Lengths are in units of the scale.
_STEP, _PATIENCE, _FINEST, _FARTHEST = 0.25, 1.5, 2e-4, 1e7
_PRECISION = 1e-7
_LARGEST = 1e100


def accepted_pieces(
    margin: Margin,
    centre: float,
    scale: float,
    lower: float = 0.0,
    upper: float = math.inf,
    *,
    reach: float = 0.0,
    steps: bool = True,
) -> Pieces:
    """Return every range of positive length in which a margin is above 0.

    The scan runs outwards from ``centre``, for ``reach`` at least, until the margin is negative
    and falling. ``scale`` is about one standard deviation of the parameter. A margin that ``steps``
    is searched for slivers wherever it comes near 0.

    >>> [round(end, 6) for end in accepted_pieces(lambda mu: 4 - (mu - 1) ** 2, 1.0, 1.0)[0]]
    [0.0, 3.0]
    """
    known: dict[float, float] = {}

    def at(mu: float) -> float:
        if mu not in known:
            known[mu] = min(max(float(margin(mu)), -_LARGEST), _LARGEST)
        return known[mu]

    centre = min(max(centre, lower), upper)
    for bound in (lower, upper):
        _scan(at, centre, scale, bound, reach)
    cells = list(pairwise(sorted(known)))
    slopes = [abs(at(b) - at(a)) / (b - a) for a, b in cells]
    slopes = [slope if slope * scale < _LARGEST**0.5 else 0.0 for slope in slopes]
    # A cliff, as where an outcome becomes impossible, says nothing of the slope beside it.
    usual = sorted([0.0, *slopes])[3 * len(slopes) // 4]
    ends = [lower] if at(min(known)) > 0 else []
    for index, (a, b) in enumerate(cells):
        steepest = 1.5 * min(max(slopes[max(index - 1, 0) : index + 2]), 3 * usual)
        finest = max(_FINEST * scale, (b - a) / 2000) if steps else (b - a) / 3
        ends += _crossings(at, a, b, steepest, finest)
    ends += [upper] * (len(ends) % 2)
    pairs = zip(ends[::2], ends[1::2], strict=True)
    return tuple((a, b) for a, b in pairs if b - a > 1e-11 * scale)


def union(ranges: Iterable[Ends], gap: float = 0.0) -> Pieces:
    """Return ranges in rising order, with those joined that lie at most a gap apart."""
    joined: list[Ends] = []
    for low, high in sorted(ranges):
        if joined and low <= joined[-1][1] + gap:
            joined[-1] = joined[-1][0], max(high, joined[-1][1])
        else:
            joined.append((low, high))
    return tuple(joined)


def _scan(at: Margin, centre: float, scale: float, bound: float, reach: float) -> None:
    """Evaluate the margin from the centre towards a bound, for as long as it may be positive."""
    sign, room = math.copysign(1.0, bound - centre), abs(bound - centre) / scale
    distance, mark, marked = 0.0, 0.0, at(centre)
    while distance < min(room, _FARTHEST):
        distance += max(_STEP, distance * (0.08 if distance < 30 else 0.5))
        value = at(bound if distance >= room else centre + sign * distance * scale)
        if value > 0 or value > marked or marked > 0:
            mark, marked = distance, value
        elif distance - mark >= max(_PATIENCE, 0.2 * mark) and distance * scale >= reach:
            return


def _crossings(at: Margin, a: float, b: float, steepest: float, finest: float) -> list[float]:
    """Return where the margin changes sign, halving a cell while it could reach 0 inside."""
    changes = (at(a) > 0) != (at(b) > 0)
    if b - a > finest and (changes or min(abs(at(a)), abs(at(b))) < steepest * (b - a)):
        halves = pairwise((a, (a + b) / 2, b))
        return [end for half in halves for end in _crossings(at, *half, steepest, finest)]
    if not changes:
        return []
    precision = max(min(_PRECISION * min(abs(a), abs(b)), 1e-3 * finest), 1e-9 * finest)
    return [brentq(lambda mu: at(mu) or -1e-300, a, b, xtol=precision, maxiter=500)]
