"""How far a model's uncertainties are from the small, two-sided ones that asymptotics assume."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hepstatlim.methods.reach import strength_for
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.modifiers import Linear, Modifier, Noise, Norm, PerBin, Shape
from hepstatlim.model.samples import Sample
from hepstatlim.model.sharing import by_kind, shape_sides

LITTLE_SIGNAL = 0.1  # of the largest weight: such a bin is no part of the signal region


class Uncertainties(NamedTuple):
    """Those of the sum of counts that best tells signal from background, before any fit."""

    signal: float
    """Relative to the signal."""
    background: float
    """Relative to the background."""
    over_statistical: float
    """The background's, over the Poisson noise."""
    one_sided: float
    """The part that both variations of a parameter move the same way, over the whole noise."""


def normalised(model: Model) -> Model | None:
    """Return the model with its free factors scaled to the counts where there is little signal.

    Their nominal values may be arbitrary. It is None if one has no such counts.
    """
    free = {p.name for p in model.nuisances if p.constraint is None}
    if not free:
        return model
    values, weights = (
        {p.name: p.nominal for p in model.parameters} | {model.poi: 0.0},
        _weights(model, 2.0)[0],
    )
    away = np.split(
        weights < LITTLE_SIGNAL * weights.max(), np.cumsum([c.size for c in model.channels])
    )
    ones = frozenset(name for name, value in values.items() if value == 1) - free
    channels = [
        c._replace(samples=tuple(_without_idle(s, values, ones) for s in c.samples))
        for c in model.channels
    ]
    for _ in range(5):  # each factor takes its share of the ratio of data to prediction
        seen: dict[str, Floats] = defaultdict(lambda: np.zeros(2))
        for channel, usable in zip(channels, away, strict=False):
            parts = channel.yields(values)
            ratio = np.add(channel.observed or 0, 0.1) / np.maximum(sum(parts), 1e-100)
            for sample, part in zip(channel.samples, parts, strict=False):
                for name, bins in _free_factors(sample, free):
                    counted = part * bins * usable * (channel.observed is not None)
                    seen[name] += counted @ ratio, counted.sum()
        if not all(predicted > 0 for _, predicted in seen.values()):
            return None
        values |= {
            name: values[name] * data / predicted for name, (data, predicted) in seen.items()
        }
    starts = (p._replace(start=values[p.name]) if p.name in seen else p for p in model.parameters)
    return model._changed(parameters=tuple(starts))


def _without_idle(
    sample: Sample, values: dict[str, float], ones: frozenset[str] = frozenset()
) -> Sample:
    """Return a sample without the variations that these values leave at their nominal.

    Per-bin factors go too, if all their parameters are among the ``ones``.
    """

    def acts(m: Modifier) -> bool:
        if type(m) is Norm or type(m) is Shape:
            return bool(values[m.parameter])
        return type(m) is not PerBin or not ones.issuperset(m.parameters)

    return sample._replace(modifiers=tuple(filter(acts, sample.modifiers)))


def _free_factors(sample: Sample, free: set[str]) -> Iterator[tuple[str, Floats]]:
    """Yield each free factor of a sample, with 1 for each bin that it multiplies."""
    size = len(sample.nominal)
    for m in sample.modifiers if any(sample.nominal) else ():
        if isinstance(m, Linear) and m.parameter in free:
            yield m.parameter, np.ones(size)
        elif isinstance(m, PerBin):
            yield from (
                (n, 1.0 * (np.arange(size) == i))
                for i, n in enumerate(m.parameters)
                if n and n in free
            )


def _weights(model: Model, separation: float) -> tuple[Floats, Floats]:
    """Return each count's weight in the sum, and its mean with half the signal."""
    signal = abs(model.signal_yields)
    mean = model.background_yields + strength_for(model, separation) * signal / 2
    return signal / np.where(mean > 0, mean, np.inf), mean


def uncertainties(model: Model, separation: float) -> Uncertainties:
    """Return them for a signal that lies this many standard deviations from 0."""
    signal, background = model.signal_yields, model.background_yields
    weights, mean = _weights(model, separation)
    values = {p.name: p.nominal for p in model.parameters} | {model.poi: 1.0}
    moves: list[dict[str, complex]] = [defaultdict(complex), defaultdict(complex)]
    control: dict[str, float] = defaultdict(float)
    first = 0
    for channel in model.channels:
        own, first = weights[first : first + channel.size], first + channel.size
        for sample in channel.samples:
            yields = (acting := _without_idle(sample, values)).yields(values)
            _add_moves(moves[model.is_signal(sample)], sample, values, own * yields)
            for m in acting.modifiers:
                if isinstance(m, Linear):
                    control[m.parameter] += yields[own < LITTLE_SIGNAL * weights.max()].sum()
    sigmas = {  # a free factor is known as well as its events away from the signal allow
        p.name: p.constraint.variance**0.5
        if p.constraint
        else max(control[p.name], 1) ** -0.5 * (control[p.name] > 0)
        for p in model.nuisances
    }
    of_background, of_signal = (
        np.array([move * sigmas.get(name, 0.0) for name, move in part.items()], complex)
        for part in moves
    )
    total, noise = float(np.linalg.norm(of_background)), math.sqrt(weights**2 @ mean)
    odd, even = abs(of_background.real), abs(of_background.imag)
    return Uncertainties(
        signal=float(np.linalg.norm(of_signal)) / float(weights @ abs(signal)),
        background=total / max(float(weights @ background), 1e-300),
        over_statistical=total / noise,
        one_sided=float(np.linalg.norm(np.maximum(even - odd, 0))) / math.hypot(noise, *odd),
    )


def _add_moves(
    moves: dict[str, complex], sample: Sample, values: dict[str, float], weighted: Floats
) -> None:
    """Add each parameter's move of the sum: its odd part as real, its even part as imaginary."""
    total, nominal = float(weighted.sum()), np.array(sample.nominal)
    per_event = weighted / np.where(nominal, nominal, np.inf)
    if shapes := by_kind(sample.modifiers).shapes:
        sides = shape_sides(sample.modifiers)
        down, up = (side.reshape(len(shapes), -1) @ per_event - total for side in sides)
        for shape, move in zip(shapes, ((up - down + 1j * (up + down)) / 2).tolist(), strict=True):
            moves[shape.parameter] += move
    for m in sample.modifiers:
        if isinstance(m, Norm):
            moves[m.parameter] += total * complex(m.up - m.down, m.up + m.down - 2) / 2
        elif isinstance(m, Linear):
            moves[m.parameter] += total * m.slope / (m.offset + m.slope * values[m.parameter] or 1)
        elif isinstance(m, Noise):  # the samples of a bin add in quadrature
            for name, part in zip(m.parameters, (per_event * m.errors).tolist(), strict=True):
                moves[name or ""] = math.hypot(moves[name or ""].real, part)
        elif isinstance(m, PerBin):
            for name, part in zip(m.parameters, weighted.tolist(), strict=True):
                moves[name or ""] += part
