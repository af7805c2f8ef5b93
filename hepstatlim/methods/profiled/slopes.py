"""The slopes of a result from a profiled sum, which ties make a step function of the counts."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from hepstatlim.methods.yields import rescalings
from hepstatlim.model.binned import Model
from hepstatlim.model.densities import GAUSSIAN
from hepstatlim.model.differences import difference

_LARGE = 36  # events


def known_slopes(model: Model, found: Any, result: Callable[[Model], Any]) -> dict[str, Any]:
    """Return the slopes of a result that scale it, and those that take steps of whole events.

    A count that is not whole ties with no outcome, so a step to one would be a jump. One event of
    a large count would be lost in the noise of the sum.
    """
    slopes = {name: -found * size for name, size in rescalings(model).items()}
    for name, weight, centre, events, top in _counted(model):

        def moved(to: float, name: str = name, weight: float = weight) -> float:
            return result(model.with_inputs({name: max(to, 0.0) / weight}))

        support = (-1e-9, top * weight + 1e-9)
        slopes[name] = weight * difference(moved, centre * weight, max(round(events), 1), support)
    return slopes


def _counted(model: Model) -> Iterator[tuple[str, float, float, float, float]]:
    """Yield each counted input's name, events per unit, value, step in events and upper end."""
    if (count := float(model.counts[0])) >= _LARGE:
        yield model.count_inputs[0], 1.0, count, count**0.5 / 2, math.inf
    for p in model.nuisances:
        if (c := p.constraint) and c.kind != GAUSSIAN and not p.rescales:
            yield p.name, c.weight, c.centre, c.weight * c.variance**0.5, c.support[1]
