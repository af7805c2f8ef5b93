"""The outcomes of a repeated experiment, with their probabilities at some true signal strengths.

Counts are summed where they are few. Up to two auxiliary measurements join that sum: value by
value if they count events, and otherwise by a lattice rule that is shifted from count to count, so
that the errors of a step function cancel between counts. Anything larger takes toys.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from hepstatlim.methods.priors import prior_values
from hepstatlim.methods.yields import yields_at
from hepstatlim.model.arrays import Floats, Positions
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import InputError
from hepstatlim.model.options import Options
from hepstatlim.parallel import generator
from hepstatlim.studies.count_law import CountLaw, Listed, expected_counts
from hepstatlim.studies.remeasuring import NEGLIGIBLE, Remeasured, poisson_quantile, remeasured

TAIL = 1e-13
"""The probability below which a sum over one count leaves it out."""

MOST_COUNTS = 6000
"""The most outcomes of the counts that a sum has at one true value."""

_MOST_TOYS, _MOST_NUMBERS = 1_000_000, 5e7
_GOLDEN = (math.sqrt(5) - 1) / 2
_SHIFTS = np.array([_GOLDEN, math.sqrt(2) - 1])
_STRETCH, _STRETCHED_FROM = 1.4, 16
_EDGE = 1e-15
_STREAM = 1995  # apart from the toys that a method throws with the same seed


class Ensemble(NamedTuple):
    """The distinct outcomes, and which of them occur how often at each true value."""

    inputs: list[str]
    outcomes: Floats
    """A row of the inputs' values for each outcome."""
    shares: list[tuple[Positions, Floats]]
    calculator: str
    """``exact``, ``quadrature`` or ``toys``."""
    toys: int | None = None


def ensemble_at(
    model: Model,
    truths: Sequence[float],
    true_values: Mapping[str, float],
    options: Options,
    *,
    smooth: bool = False,
) -> Ensemble:
    """Return the repetitions of an experiment. ``true_values`` are those of the nuisances.

    The average of a ``smooth`` function, unlike a coverage, needs only a third of the nodes.
    """
    size = options.toys or math.ceil(0.5 / options.precision**2)
    if size > _MOST_TOYS:
        raise InputError(
            f"An experiment is repeated up to {_MOST_TOYS} times, not {size}. "
            "Give fewer toys or a coarser precision."
        )
    drawn = options.ensemble == "drawn"
    measured = [] if drawn else remeasured(model, true_values, size // 3)
    inputs = [*model.count_inputs, *(m.name for m in measured)]
    if len(measured) <= 2:
        law = CountLaw(model, true_values, drawn=drawn)
        least = TAIL if len(inputs) == 1 and not model.nuisances else NEGLIGIBLE
        most = MOST_COUNTS if not measured else max(size, 300)
        if listed := _all_listed(law, truths, least, most):
            nodes = size // 3 if smooth and not options.toys else size
            return _summed(inputs, listed, measured, size, max(nodes, 1))
    if size * len(inputs) * len(truths) > _MOST_NUMBERS:
        raise InputError(
            f"{size} experiments of {len(inputs)} inputs at {len(truths)} true values are too "
            "many. Give fewer toys, a coarser precision or fewer true values."
        )
    rows = _thrown(model, truths, true_values, measured, size, options)
    outcomes, which = np.unique(np.concatenate(rows), axis=0, return_inverse=True)
    shares = [(own, np.full(size, 1 / size)) for own in which.reshape(len(truths), size)]
    return Ensemble(inputs, outcomes, shares, "toys", size)


def _all_listed(law: CountLaw, truths: Sequence[float], least: float, most: int) -> list[Listed]:
    found = []
    for mu in truths:
        if (listed := law.listed(mu, least, most)) is None:
            return []
        found.append(listed)
    return found


def _summed(
    inputs: list[str], listed: list[Listed], measured: list[Remeasured], size: int, nodes: int
) -> Ensemble:
    counts, which = np.unique(
        np.concatenate([own.counts for own in listed]), axis=0, return_inverse=True
    )
    rows = np.split(which.ravel(), np.cumsum([len(own.counts) for own in listed])[:-1])
    greatest, nodes_share = np.zeros((2, len(counts)))
    for row, (_, probabilities, _) in zip(rows, listed, strict=True):
        roots = np.sqrt(probabilities)  # the tails decide a coverage, so they get more nodes
        greatest[row] = np.maximum(greatest[row], probabilities)
        nodes_share[row] = np.maximum(nodes_share[row], roots / roots.sum())

    if every := _every_value(measured, size // 3):
        kept = [every[1] >= min(NEGLIGIBLE / p, every[1].max()) for p in greatest]
        rules = [(every[0][keep], every[1][keep]) for keep in kept]
    else:
        sizes = np.ceil(nodes * np.minimum(nodes_share, len(measured) / 10)).astype(int)
        rules = [_lattice(measured, own, index) for index, own in enumerate(sizes.tolist())]
    owner = np.repeat(np.arange(len(counts)), [len(weights) for _, weights in rules])
    values = np.column_stack([counts[owner], np.concatenate([points for points, _ in rules])])
    weights = np.concatenate([weights / weights.sum() for _, weights in rules])
    outcomes, outcome_of = np.unique(values, axis=0, return_inverse=True)
    shares = []
    for row, own in zip(rows, listed, strict=True):
        of_count = np.bincount(row, own.probabilities, len(counts))[owner]
        shares.append((outcome_of.ravel()[of_count > 0], (of_count * weights)[of_count > 0]))
    exact = every and not any(own.thinned for own in listed)
    return Ensemble(inputs, outcomes, shares, "exact" if exact else "quadrature")


def _every_value(measured: list[Remeasured], most: int) -> tuple[Floats, Floats] | None:
    """Return each joint value of the measurements with its probability, if these are few."""
    laws = [m.discrete for m in measured if m.discrete]
    if len(laws) < len(measured) or math.prod(len(values) for values, _ in laws) > 4 * most:
        return None
    values = np.array(list(product(*(values for values, _ in laws))))
    masses = np.array(list(product(*(masses for _, masses in laws)))).prod(axis=1)
    kept = masses > NEGLIGIBLE
    return (values[kept], masses[kept]) if kept.sum() <= most else None


def _lattice(measured: list[Remeasured], size: int, index: int) -> tuple[Floats, Floats]:
    """Return the nodes and weights of one count's rule over one or two measurements."""
    steps, shifts = np.arange(size), (0.5 + index * _SHIFTS) % 1
    levels = np.array([(steps + shifts[0]) / size, (steps * _GOLDEN + shifts[1]) % 1])
    # Nodes from a wider normal reach into the tails, and their weights fade there smoothly.
    stretch = _STRETCH if size >= _STRETCHED_FROM else 1.0
    scores = stretch * ndtri(levels[: len(measured)].clip(1e-5, 1 - 1e-5))
    weights = np.exp(-(1 - stretch**-2) * (scores**2).sum(axis=0) / 2)
    nodes = [m.quantile(ndtr(own)) for m, own in zip(measured, scores, strict=True)]
    return np.column_stack(nodes), weights


def _thrown(
    model: Model,
    truths: Sequence[float],
    true_values: Mapping[str, float],
    measured: list[Remeasured],
    size: int,
    options: Options,
) -> list[Floats]:
    """Return toys at each true value. They share their random numbers, and so many outcomes."""
    random = generator(options.seed, _STREAM)

    def levels(*shape: int) -> Floats:
        return random.random(shape).clip(_EDGE, 1 - _EDGE)

    signal, background = yields_at(model, true_values)
    if options.ensemble == "drawn":
        priors = [p for p in model.nuisances if p.constraint]
        draws = {p.name: prior_values(p, ndtri(levels(size))).tolist() for p in priors}
        each = [
            yields_at(model, {**true_values, **{name: draws[name][toy] for name in draws}})
            for toy in range(size)
        ]
        signal, background = np.swapaxes(each, 0, 1)
    others = [m.quantile(levels(size)) for m in measured]
    of_counts = levels(size, len(model.bin_names))
    return [
        np.column_stack(
            [poisson_quantile(of_counts, expected_counts(mu, signal, background)), *others]
        )
        for mu in truths
    ]
