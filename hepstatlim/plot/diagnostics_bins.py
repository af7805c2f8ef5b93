"""Gather the yields that a stacked figure draws, alike for all the figures of one result."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hepstatlim.model.arrays import Floats
from hepstatlim.model.yield_results import ChannelYields, FittedYields, Predicted, Stack

# From Petroff's ten colours (arXiv:2107.02270), whose red is the signal's.
_COLOURS = ("#3f90da", "#ffa90e", "#94a4a2", "#832db6", "#92dadd", "#a96b59", "#b9ac70", "#e76300")
_OTHER = "#dddddd"
_SMALL = 0.01  # of a channel's background; samples below this everywhere are drawn as one
_DWARFS, _VANISHES = 3.0, 0.02  # the signal over the rest, in the bin where that is largest


class Layer(NamedTuple):
    """One colour of the stack."""

    name: str
    colour: str
    values: Floats


class Bins(NamedTuple):
    """What is drawn, bin by bin. A blind count is NaN, and an unmeasured error 0."""

    backgrounds: list[Layer]
    signal: Floats
    mu: float
    reference: Floats
    """What the data are compared with: the background before the fit, and the total after."""
    errors: Floats
    counts: Floats


def gathered(
    result: FittedYields, channels: Sequence[ChannelYields], fit: str, *, summed: bool
) -> Bins:
    """Return the bins of some channels in a row, or with ``summed`` one bin for each."""

    def values(predicted: Predicted) -> Floats:
        return np.array([predicted.sum] if summed else predicted.values)

    def total(stack: Stack, names: Sequence[str]) -> Floats:
        parts = (values(stack.samples[name]) for name in names if name in stack.samples)
        return sum(parts, np.zeros(values(stack.total).size))

    stacks: list[Stack] = [getattr(channel, fit) for channel in channels]
    references = [stack.background if fit == "prefit" else stack.total for stack in stacks]
    counts = [c.observed or [np.nan] * len(c.prefit.total.values) for c in channels]
    errors = np.concatenate([[p.sum_error] if summed else p.errors for p in references])
    signal = np.concatenate([total(s, c.signals) for s, c in zip(stacks, channels, strict=True)])
    mu = _visible_strength(result) if fit == "prefit" else result.poi or 0.0
    return Bins(
        [
            Layer(name, colour, np.concatenate([total(stack, names) for stack in stacks]))
            for name, colour, names in _layers(result)
        ],
        signal * (mu if fit == "prefit" else 1.0),
        mu,
        np.concatenate([values(predicted) for predicted in references]),
        np.where(np.isfinite(errors), errors, 0.0),
        np.concatenate([[sum(own)] if summed else own for own in counts]),
    )


def _visible_strength(result: FittedYields) -> float:
    """Return 1, or a round strength at which the signal neither dwarfs the rest nor vanishes."""
    ratio = 0.0
    for channel in result.channels.values():
        background = np.array(channel.prefit.background.values)
        signal = sum(np.array(channel.prefit.samples[name].values) for name in channel.signals)
        rest = np.maximum(background, channel.observed or 0.0).max()
        ratio = max(ratio, float(np.max(np.abs(signal))) / max(rest, 3.0))
    if ratio == 0 or _VANISHES < ratio < _DWARFS:
        return 1.0
    wanted = (1.0 if ratio > 1 else 0.2) / ratio
    decade = 10.0 ** math.floor(math.log10(wanted))
    return decade * max(step for step in (1, 2, 5) if step == 1 or step * decade <= wanted)


def _layers(result: FittedYields) -> list[tuple[str, str, list[str]]]:
    """Return the label, the colour and the samples of each layer, the largest first."""
    shares: dict[str, float] = {}
    for channel in result.channels.values():
        whole = abs(channel.prefit.background.sum) or 1.0
        for name, sample in channel.prefit.samples.items():
            if name not in channel.signals:
                shares[name] = max(shares.get(name, 0.0), abs(sample.sum) / whole)
    ranked = sorted(shares, key=lambda name: -shares[name])
    large = (name for name in ranked if shares[name] > _SMALL)
    layers = [(name, colour, [name]) for name, colour in zip(large, _COLOURS, strict=False)]
    if rest := ranked[len(layers) :]:
        layers.append((rest[0] if len(rest) == 1 else f"{len(rest)} others", _OTHER, rest))
    return layers
