"""Where a p-value from toys crosses its level, and how many toys that takes."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from hepstatlim.methods.toys.pool import Pool
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import FitError
from hepstatlim.model.options import Options

_FIRST_TOYS = 600
_MOST_TOYS = 60_000  # at a precision of 2%
_NODE_RATIO = 2.0
_WIDENINGS = 6


class Target(NamedTuple):
    """One end to find: a level of significance for one threshold of the statistic."""

    alpha: float
    ratio: bool = False
    """Whether the level applies to CLs, and not to the signal's tail alone."""
    quantile: float | None = None
    """The threshold's quantile under background only, or None for the observed statistic."""
    side: int = 1
    """+1 if larger signal strengths are rejected, and -1 if smaller ones are."""
    precise: bool = True
    """Whether the precision asked for applies to it."""

    def margin(self, pool: Pool, mu: float, *, resampled: bool = False) -> Floats:
        """Return ln(p / alpha), which is positive where the signal strength is accepted."""
        signal, background = pool.tails(mu, self.quantile, resampled=resampled)
        if self.ratio and not resampled and not np.isfinite(background).all():
            raise FitError(
                "No toy is as background-like as the data, so they give no CLs. "
                'Check the background, or use calculator="asymptotic".'
            )
        level = signal - np.maximum(background, -1e300) if self.ratio else signal
        return np.maximum(level, -1e3) - math.log(self.alpha)


class End(NamedTuple):
    """A crossing with its noise. It is 0 or infinite where there is none."""

    value: float
    mc_error: float = 0.0


def nodes_between(low: float, high: float) -> Floats:
    """Return the signal strengths at which toys are fitted to cover a range."""
    return np.geomspace(low, high, max(math.ceil(math.log(high / low, _NODE_RATIO) - 1e-9), 1) + 1)


def grow_until(pool: Pool, options: Options, shortfall: Callable[[], float]) -> list[str]:
    """Add toys until the noise, over that allowed, is 1 or less. Return a warning if it is not."""
    most = int(_MOST_TOYS * max(0.02 / options.precision, 1.0))
    while (ratio := shortfall()) > 1 and options.toys is None:
        if pool.size >= most:
            return [f"After {pool.size} toys the mc_error is still above the precision asked for."]
        pool.grow(min(int(pool.size * min(max(1.15 * ratio**2, 1.3), 8.0)), most))
    return []


def first_size(options: Options) -> int:
    """Return the size with which a pool starts. `toys` counts each of two hypotheses."""
    return _FIRST_TOYS if options.toys is None else 2 * options.toys


def locate(
    new_pool: Callable[[Floats], Pool],
    targets: Sequence[Target],
    span: tuple[float, float],
    sigma: float,
    options: Options,
    bounds: tuple[float, float] = (0.0, math.inf),
    widenings: int = 0,
) -> tuple[Pool, list[End], list[str]]:
    """Return a pool that covers all the targets, their crossings, and any warning.

    ``span`` is a first guess at the range that holds them, which widens as far as the ``bounds``.
    ``sigma`` is about the standard deviation of the signal strength.
    """
    (low, high), lowest = span, max(bounds[0], 0.01 * sigma)
    ends: list[End] = []

    def shortfall(pool: Pool) -> float:
        ends[:] = [_crossing(pool, target, sigma) for target in targets]
        precise = [end for end, target in zip(ends, targets, strict=True) if target.precise]
        near = ((end.value, 2 * end.mc_error) for end in precise if low < end.value < high)
        pool.cover([(low, high), *((max(at - by, low), min(at + by, high)) for at, by in near)])
        noise = (end.mc_error / max(end.value, sigma) for end in precise)
        return 0.0 if any(map(missed, precise)) else max(noise, default=0.0) / options.precision

    def missed(end: End) -> bool:
        room = low > lowest if end.value == 0 else end.value == math.inf and high < bounds[1]
        return room and widenings < _WIDENINGS

    pool = new_pool(nodes_between(low, high))
    pool.cover([(low, high)])
    pool.grow(first_size(options))
    warnings = grow_until(pool, options, partial(shortfall, pool))
    lower, higher = (
        max(low - 2 * sigma, low / 5, lowest),
        min(high + 2**widenings * 2 * sigma, bounds[1]),
    )
    again = partial(
        locate, new_pool, sigma=sigma, options=options, bounds=bounds, widenings=widenings + 1
    )
    beyond = {end.value for end in ends if missed(end)}
    leading = [end for end, target in zip(ends, targets, strict=True) if target.precise] or ends
    if any(map(missed, leading)):
        return again(
            targets, (lower if 0 in beyond else low, higher if math.inf in beyond else high)
        )
    # An edge of the band that lies outside gets a pool of its own, and these toys are kept.
    for value in beyond:
        outside = [i for i, end in enumerate(ends) if end.value == value]
        wider = (lower, min(1.5 * low, high)) if value == 0 else (max(high / 1.5, low), higher)
        for i, end in zip(outside, again([targets[i] for i in outside], wider)[1], strict=True):
            ends[i] = end
    for end, target in zip(ends, targets, strict=True):
        if 0 < end.value < math.inf and target.precise:
            log_tail = float(pool.tails(end.value, target.quantile)[0][0])
            pool.check_failures(
                end.value, log_tail, float(np.std(target.margin(pool, end.value, resampled=True)))
            )
    return pool, ends, warnings


def _crossing(pool: Pool, target: Target, sigma: float) -> End:
    nodes = pool.statistic.nodes

    def rejection(mu: float) -> float:
        return -target.side * float(target.margin(pool, mu)[0])

    # A two-sided p-value of few events is jagged, and the interval ends at its outermost crossing.
    grid = np.linspace(nodes[0], nodes[-1], 25) if pool.statistic.two_sided else nodes
    above_end: list[bool] = []
    for mu in grid:
        # A one-sided one ends at its first. Far beyond, a wild model's toys have lost their weight.
        settled = not pool.statistic.two_sided and len(set(above_end)) == 2 and above_end[-1]
        above_end.append(settled or rejection(mu) > 0)
    if not any(above_end) or (target.side > 0 and not above_end[-1]):
        return End(math.inf)
    if all(above_end) or (above_end[0] and target.side < 0):
        return End(0.0)
    last = grid.size - above_end[::-1].index(False) if target.side > 0 else above_end.index(True)
    mu = float(brentq(rejection, grid[last - 1], grid[last], xtol=1e-4 * min(sigma, nodes[-1])))
    if pool.statistic.two_sided:
        return End(mu, _spread_of_crossings(pool, target, grid[:: target.side]))
    step = min(0.1 * mu, 0.3 * sigma)
    below, above = max(mu - step, nodes[0]), min(mu + step, nodes[-1])
    slope = max((rejection(above) - rejection(below)) / (above - below), 0.05 / sigma)
    return End(mu, float(_replica_margins(pool, target, mu).std()) / slope)


def _spread_of_crossings(pool: Pool, target: Target, outwards: Floats) -> float:
    """Return the spread of the replicas' outermost crossings, which may lie on different teeth."""
    margins = np.array([_replica_margins(pool, target, mu) for mu in outwards])
    last = np.minimum(outwards.size - 1 - (margins[::-1] > 0).argmax(axis=0), outwards.size - 2)
    inner, outer = (margins[row, np.arange(last.size)] for row in (last, last + 1))
    share = np.clip(inner / np.maximum(inner - outer, 1e-9), 0.0, 1.0)
    return float(np.std(outwards[last] + share * (outwards[1] - outwards[0])))


def _replica_margins(pool: Pool, target: Target, mu: float) -> Floats:
    # A replica may have no toy in the tail, which must count as much noise, and not as all of it.
    return np.clip(target.margin(pool, mu, resampled=True), -5.0, 5.0)
