"""A model's signal and background in each bin, away from the nominal nuisances."""

from collections.abc import Mapping

import numpy as np

from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model


def yields_at(model: Model, values: Mapping[str, float]) -> tuple[Floats, Floats]:
    """Return the signal for a strength of 1, and the background, at some values of nuisances."""
    values = {p.name: p.nominal for p in model.parameters} | {**values, model.poi: 1.0}
    totals = [np.zeros((2, channel.size)) for channel in model.channels]
    for total, channel in zip(totals, model.channels, strict=True):
        for sample, yields in zip(channel.samples, channel.yields(values), strict=True):
            total[0 if model.is_signal(sample) else 1] += yields
    signal, background = np.hstack(totals)
    return signal, background
