"""Starts for the other minima of toys. Toys of one model share them, so a pilot run finds them."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from hepstatlim.fit.compiled import BinnedLikelihood
from hepstatlim.fit.scatter import loose_factors
from hepstatlim.fit.toys import Rival, ToyFitter
from hepstatlim.model.arrays import Floats

_PILOT_TOYS, _SUSPECTS, _STARTS, _MOST_TRIED = 150, 24, 6, 5
_SCATTERED, _GAIN, _MOVED = 8, 0.1, 0.3
_EXCLUDED = 40.0  # the rise in the deviance that a held signal strength may fairly cause
_MATTERS = 0.01  # the mean fall in the deviance for which a rival is worth its fits: 0.5% of a tail


def with_rivals(fitter: ToyFitter, likelihood: BinnedLikelihood, data: Floats) -> ToyFitter:
    """Return a fitter that also starts from the minima which matter to toys like these."""
    bins, last = fitter.problem.counts.size, len(fitter.ranges) - 1
    # A fit far worse than chance allows has lost its way, and begins again from typical data.
    chance = bins + 5 * math.sqrt(2 * bins) + 15
    allowed = {0: chance + _EXCLUDED, last: chance}
    rivals = [Rival(fitter.starts[j], j, fitter.poi, above) for j, above in allowed.items()]
    movable = fitter.problem.lower < fitter.problem.upper
    movable[fitter.poi] = False
    if likelihood.wild or loose_factors(fitter.tables, movable).any():
        pilot = data[:: max(len(data) // _PILOT_TOYS, 1)]
        for j in sorted({0, max(last - 1, 0), last}):
            ranges, starts = fitter.ranges[[j]], fitter.starts[[j]]
            single = replace(fitter, ranges=ranges, starts=starts, minimizer="newton", rivals=())
            rivals += [rival._replace(range=j) for rival in _useful(single, likelihood, pilot)]
    return replace(fitter, rivals=[*fitter.rivals, *rivals])


def _useful(fitter: ToyFitter, likelihood: BinnedLikelihood, pilot: Floats) -> Iterator[Rival]:
    """Yield each start that lowers the fits of these toys enough, in a fitter's one range."""
    lowest = fitter(pilot)[:, 0, 0]
    for rivals, teachers in islice(_candidates(fitter, likelihood, pilot, lowest), _MOST_TRIED):
        found = replace(fitter, rivals=rivals)(pilot)[:, 0, 0]
        gains = np.subtract(lowest, found, out=np.zeros(len(pilot)), where=found < lowest)
        # The toy that a start was learned from says nothing of its worth for the others.
        if np.delete(np.minimum(gains, 4.0), teachers).sum() > _MATTERS * len(pilot):
            above = 0.5 * lowest[gains >= min(_GAIN, gains.max())].min()
            yield from (rival._replace(above=above) for rival in rivals)
            np.minimum(lowest, found, out=lowest)


def _candidates(
    fitter: ToyFitter, likelihood: BinnedLikelihood, pilot: Floats, lowest: Floats
) -> Iterator[tuple[list[Rival], list[int]]]:
    """Yield starts that may beat the ``lowest`` fits so far, each with the toys it comes from."""
    poi, (low, high) = fitter.poi, fitter.ranges[0]
    ranges = {poi: (low, high)}
    if low < high:  # a free background may stand in for the signal
        yield [Rival(np.where(np.arange(fitter.starts.shape[1]) == poi, 0.0, np.nan), 0, poi)], []
    # With many wild factors each toy has minima of its own, which only scattered starts find.
    if low == high and likelihood.wild >= _SCATTERED:
        usual = fitter.starts[0]
        if typical := likelihood.attempt(likelihood.asimov(usual), usual, ranges):
            scattered = islice(likelihood.other_starts(typical), _SCATTERED)
            yield [_towards(start, typical.x, poi, 0.0) for start in scattered], []
    # Fits that describe their toy worst are the likeliest to have missed something.
    for i in np.argsort(-lowest)[:_SUSPECTS].tolist():
        if first := likelihood.attempt(pilot[i], fitter.starts[0], ranges):
            starts = islice(likelihood.other_starts(first), _STARTS)
            fits = (likelihood.attempt(pilot[i], start, ranges) for start in starts)
            if better := next((f for f in fits if f and f.deviance < lowest[i] - _GAIN), None):
                yield [_towards(better.x, first.x, poi, _MOVED)], [i]


def _towards(start: Floats, fit: Floats, poi: int, least: float) -> Rival:
    """Return the rival that takes from a start the parameters which differ much from a fit's."""
    moves = abs(start - fit)
    moves[poi] = 0.0  # its unit is arbitrary
    moved = moves > min(least, moves.max() / 2)
    return Rival(np.where(moved, start, np.nan), 0, int(moves.argmax()))
