"""The events behind each point of a scan, kept so that a reader can check the selection."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hepstatlim.model.binned import Model


@dataclass(frozen=True, slots=True, kw_only=True)
class Yields:
    """The events in each bin of one channel, before any fit."""

    observed: tuple[float, ...] | None
    """None while blind."""
    signal: tuple[float, ...]
    """The events for a cross section of one unit, or for a signal strength of 1."""
    backgrounds: Mapping[str, tuple[float, ...]]


def yields_of(model: Model, *, blind: bool, signal_scale: float = 1.0) -> dict[str, Yields]:
    """Return the nominal yields of a model by channel."""
    values = {p.name: p.nominal for p in model.parameters} | {model.poi: signal_scale}
    by_channel = {}
    for channel in model.channels:
        signal, backgrounds = np.zeros(channel.size), {}
        for sample in channel.samples:
            if model.is_signal(sample):
                signal += sample.yields(values)
            else:
                backgrounds[sample.name] = tuple(sample.yields(values).tolist())
        by_channel[channel.name] = Yields(
            observed=None if blind else channel.observed,
            signal=tuple(signal.tolist()),
            backgrounds=backgrounds,
        )
    return by_channel
