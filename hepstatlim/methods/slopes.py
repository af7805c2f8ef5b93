"""The slopes of a result in a model's inputs."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from hepstatlim.model.binned import COUNTS, Model
from hepstatlim.model.densities import GAUSSIAN
from hepstatlim.model.differences import difference

_LARGE = 36  # events


def smooth_slopes(model: Model, result: Callable[[Model], Any], step: float) -> dict[str, Any]:
    """Return the slopes of a continuous result, from steps given in standard deviations."""

    def moved(name: str, value: float) -> Any:
        return result(model.with_inputs({name: value}))

    return {
        name: difference(partial(moved, name), value, step * sigma, (low, high))
        for name, (value, variance, component, low, high) in model.inputs().items()
        if (sigma := math.sqrt(variance + (component == COUNTS)))
    }


def scaling_slopes(model: Model, found: Any) -> dict[str, Any]:
    """Return a result's slope in each input that scales the whole signal and nothing else."""
    samples = [sample for channel in model.channels for sample in channel.samples]
    widths = [(model.is_signal(sample), dict(model.relative_widths(sample))) for sample in samples]
    first = next(own for is_signal, own in widths if is_signal)
    return {
        name: -found * size
        for name, size in first.items()
        if all(math.isclose(own.get(name, 0), size * is_signal) for is_signal, own in widths)
    }


def stepped_slopes(model: Model, found: Any, result: Callable[[Model], Any]) -> dict[str, Any]:
    """Return the slopes of a result that scale it, and those that take steps of whole events.

    A count that is not whole ties with no outcome, so a step to one would be a jump. One event of
    a large count would be lost in the noise of the sum.
    """
    slopes = scaling_slopes(model, found)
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
