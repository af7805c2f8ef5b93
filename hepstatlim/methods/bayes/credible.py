"""What is read off a posterior: whether it exists, its moments, its intervals and their slopes."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy.optimize import brentq, minimize_scalar

from hepstatlim.methods.bayes.density import Density
from hepstatlim.methods.bayes.prior import Prior
from hepstatlim.methods.method import Pieces
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError

NEAR, FAR = 100.0, 1e6  # the two ranges of the prior that are compared, in units of the limit
_MOVE = 1e-3
USUAL_LEVEL = 0.95


class ImproperError(InputError):
    """A posterior cannot be normalised."""

    limit = math.inf
    """Where all its weight goes."""


class _AtZeroError(ImproperError):
    limit = 0.0


class Credible:
    """The range up to a limit, or the central or shortest interval, of a proper posterior."""

    def __init__(
        self, density: Density, prior: Prior, cl: float, two_sided: bool, shortest: bool
    ) -> None:
        _check_proper(density, prior, (1 + cl) / 2 if two_sided else cl)
        self.density, self._shortest = density, shortest
        self.pieces: Pieces
        if shortest:
            self.pieces = _shortest(density, cl)
        elif two_sided:
            self.pieces = ((density.quantile((1 - cl) / 2), density.quantile((1 + cl) / 2)),)
        else:
            self.pieces = ((0.0, density.quantile(cl)),)

    def slopes(self, scores: Callable[[Floats], Floats]) -> Floats:
        """Return how the two ends (rows) move as each column of a function is added to ln p.

        For a quantile U that is -Cov(1[mu < U], score) / p(U).
        """
        if self._shortest:
            return _shortest_slopes(self.density, self.pieces, scores)
        heights = [self.density.pdf(end) if end else math.inf for end in self.pieces[0]]
        moved = [covariance(self.density, end, scores) for end in self.pieces[0]]
        return -np.array(moved) / np.array(heights)[:, None]

    def mc_errors(self, noise: Callable[[Floats], Floats] | None) -> Floats:
        """Return the noise of both ends, from independent disturbances of ln p."""
        return np.linalg.norm(self.slopes(noise), axis=1) if noise else np.zeros(2)


def limit_in_range(mu: Floats, below: Floats, level: float) -> float:
    """Return about the limit for a prior that ends at `NEAR` times it, from a cumulative table."""
    near = np.interp(np.log(NEAR * mu), np.log(mu), below, right=np.inf)
    settled = np.flatnonzero((below >= level * near) & (below > 1e-6 * below[-1]))
    return float(mu[settled[0]]) if settled.size else math.inf


def _check_proper(density: Density, prior: Prior, level: float) -> None:
    """Refuse a posterior that cannot be normalised, or whose limit is set by the prior's range."""
    if density.diverges_at_zero:
        raise _AtZeroError(
            f"The posterior is improper: the prior ({prior.name}) has infinite weight at a signal "
            "strength of 0, which the data allow. Use a power above -1, or another prior."
        )
    if prior.top < math.inf:
        return
    level = max(level, USUAL_LEVEL)
    limit = _settled_limit(density, level)
    if limit < math.inf:
        far = density.quantile(level * density.cdf(FAR * limit))
        if far <= (1 + _MOVE) * limit:
            return
        growth = (
            f"from {limit:.5g} to {far:.5g} as the prior's range widens from 100 to 1e6 times it"
        )
    else:
        growth = "without end as the prior's range widens"
    raise ImproperError(
        f"The posterior is improper: the limit grows {growth}, as happens when the sensitivity can "
        "come close to 0. Either give its uncertainty another distribution (lognormal), or state "
        "the prior's range with mu_max."
    )


def _settled_limit(density: Density, level: float) -> float:
    limit = density.quantile(min(level, 0.5))
    for _ in range(30):
        limit, last = density.quantile(level * density.cdf(NEAR * limit)), limit
        if abs(limit - last) < 1e-6 * limit:
            break
    cut_short = NEAR * limit > density.edges[-1] and density.tail()[0] > _MOVE * (1 - level)
    return math.inf if cut_short else limit


def moments(density: Density, prior: Prior) -> tuple[float, float]:
    """Return the mean and the variance, each infinite if it grows with the prior's range."""
    limit, end = density.quantile(USUAL_LEVEL), float(density.edges[-1])
    last, power = density.tail()

    def about(centre: float, order: int) -> float:
        def term(mu: Floats) -> Floats:
            return (mu - centre) ** order

        whole = float(density.integral(term))
        if prior.top < math.inf:
            return whole
        if power + order < -0.02:
            return whole - last * end**order / (power + order)
        near, far = (float(density.integral(term, times * limit)) for times in (NEAR, FAR))
        return near if far <= (1 + _MOVE) * near else math.inf

    mean = about(0.0, 1)
    return mean, about(mean, 2) if mean < math.inf else math.inf


def mode(density: Density) -> float:
    """Return where the density is highest."""
    nodes, heights = density.nodes.ravel(), density.heights.ravel()
    best = int(heights.argmax())
    if heights[0] >= heights[best] * (1 - 1e-8):
        return 0.0
    if best == nodes.size - 1:
        return float(density.edges[-1])
    low, high = nodes[best - 1], nodes[best + 1]
    found = minimize_scalar(lambda x: -density.pdf(low + x * (high - low)), bounds=(0, 1))
    return float(low + found.x * (high - low))


def _shortest(density: Density, cl: float) -> Pieces:
    """Return the set in which the density is higher than anywhere outside."""
    nodes = np.unique([*density.edges[[0, -1]], *density.nodes.ravel(), mode(density)])
    nodes = nodes[nodes > 0]
    heights = density.pdf(nodes)

    def above(log_height: float) -> Pieces:
        height = math.exp(log_height)
        inside = heights > height
        ends = [0.0] if inside[0] else []
        for i in np.flatnonzero(np.diff(inside)):
            low, high = nodes[i : i + 2]
            ends.append(brentq(lambda mu: density.pdf(mu) - height, low, high, xtol=1e-11 * high))
        ends += [float(nodes[-1])] if inside[-1] else []
        return tuple(zip(ends[::2], ends[1::2], strict=True))

    def excess(log_height: float) -> float:
        return sum(density.sf(low) - density.sf(high) for low, high in above(log_height)) - cl

    # The nodes' own masses bracket the height closely.
    order = np.argsort(-density.heights, axis=None)
    held = density.cdf(density.edges[0]) + np.cumsum(density.masses.ravel()[order])
    guess = float(density.heights.ravel()[order[np.searchsorted(held[:-1], cl)]])
    low = high = math.log(max(guess, 1e-300))
    for step in 0.05 * 2.0 ** np.arange(14):
        low, high = low - step * (excess(low) <= 0), high + step * (excess(high) >= 0)
        if excess(low) > 0 > excess(high):
            root = brentq(excess, low, high, xtol=1e-11)
            if abs(excess(root)) < 1e-4 * min(cl, 1 - cl):
                return above(root)
            break
    raise InputError(
        "The posterior has no one shortest interval at this level: it is flat there, or holds "
        "that much at 0. Use the central interval."
    )


def _shortest_slopes(
    density: Density, pieces: Pieces, scores: Callable[[Floats], Floats]
) -> Floats:
    """Return the derivatives of the outer ends, which keep the probability and equal heights."""
    ends, signs = np.ravel(pieces), np.tile([-1.0, 1.0], len(pieces))
    moving = (ends > 0) & (ends < density.edges[-1])
    at, signs = ends[moving], signs[moving]
    step = 1e-5 * np.minimum(at, min(b - a for a, b in pairwise(ends)))
    sides = np.maximum([density.pdf(at - step), density.pdf(at + step)], 1e-300)
    run = 2 * step / np.log(sides[1] / sides[0])  # how far an end moves per unit of ln p
    gained = sum(s * covariance(density, end, scores) for s, end in zip(signs, at, strict=True))
    lever = signs * sides.max(axis=0) * run
    in_height = (lever @ scores(at) - gained) / lever.sum()
    slopes = np.zeros((ends.size, in_height.size))
    slopes[moving] = run[:, None] * (in_height - scores(at))
    return slopes[[0, -1]]


def covariance(density: Density, at: float, scores: Callable[[Floats], Floats]) -> Floats:
    """Return the covariance of 1[mu < at] with each column of a function."""
    centre = density.integral(scores)
    return density.integral(lambda mu: scores(mu) - centre, at)
