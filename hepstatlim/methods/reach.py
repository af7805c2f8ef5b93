"""Rough sizes from the nominal yields alone, which start searches and choose calculators."""

import math

import numpy as np

from hepstatlim.model.binned import Model
from hepstatlim.model.errors import InputError


def strength_for(model: Model, separation: float) -> float:
    """Return about the signal strength that lies this many standard deviations from 0.

    It ignores systematics, and scales inversely with the signal as a limit does.
    """
    signal, background = abs(model.signal_yields), model.background_yields
    signal, background = signal[signal > 0], background[signal > 0]
    mu = separation**2 / signal.sum()
    for _ in range(8):
        mu = separation / math.sqrt(np.sum(signal**2 / (background + mu * signal / 2)))
    return float(mu)


def swamping_strength(model: Model) -> float:
    """Return a strength whose signal far exceeds all events, expected or seen."""
    seen = sum(sum(channel.observed or ()) for channel in model.channels)
    events = abs(model.background_yields).sum() + seen + 10
    return float(3 * events / max(abs(model.signal_yields).sum(), 1e-300))


def effective_count(model: Model, separation: float) -> float:
    """Return the mean of the one Poisson count that is as skewed as the test statistic.

    It is taken halfway between background only and a signal at that separation.
    """
    used = model.signal_yields != 0
    signal = strength_for(model, separation) * abs(model.signal_yields[used])
    mean = model.background_yields[used] + signal / 2
    weight = signal / mean
    return float(np.sum(weight**2 * mean) ** 3 / np.sum(weight**3 * mean) ** 2)


def largest_strength(model: Model) -> tuple[float, InputError | None]:
    """Return the strength at which a negative signal has taken half of some bin's background.

    A limit beyond it would be set by that bin running empty. The error says so.
    """
    taken = np.maximum(-model.signal_yields, 0) / np.maximum(model.background_yields, 1e-300)
    worst = int(np.argmax(taken))
    if taken[worst] == 0:
        return math.inf, None
    return 0.5 / float(taken[worst]), InputError(
        f"The signal in bin {model.bin_names[worst]} is negative "
        f"({model.signal_yields[worst]:.3g}), and would cancel over half of its background at the "
        "signal strength in question. Merge the bin with a neighbour."
    )
