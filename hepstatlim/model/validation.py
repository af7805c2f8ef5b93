"""Checks that every model passes before any fit. Each error names channel, sample and bin."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from hepstatlim.model.errors import InputError
from hepstatlim.model.modifiers import Linear, Norm, PerBin, Shape
from hepstatlim.model.parameters import Parameter
from hepstatlim.model.samples import Channel, Sample


def check_structure(channels: Sequence[Channel], parameters: Sequence[Parameter], poi: str) -> None:
    """Refuse repeated names, unequal lengths, and numbers that are not finite."""
    if not channels:
        raise InputError("The model has no channel. Add at least one.")
    _check_unique((c.name for c in channels), "The model has two channels")
    _check_unique((p.name for p in parameters), "The model has two parameters")
    for p in parameters:
        if not (p.lower <= p.start <= p.upper and math.isfinite(p.start)):
            raise InputError(
                f"Parameter {p.name!r} starts at {p.start:g}, outside its bounds "
                f"[{p.lower:g}, {p.upper:g}]. Change the start or the bounds."
            )
    names = {p.name for p in parameters}
    for channel in channels:
        where = f"Channel {channel.name!r}"
        if not channel.samples or not channel.size:
            raise InputError(f"{where} has no sample or no bin. Fill it in or remove it.")
        _check_unique((s.name for s in channel.samples), f"{where} has two samples")
        for sample in channel.samples:
            _check_sample(sample, channel.size, names, poi, f"{where}, sample {sample.name!r}")
        if channel.observed is not None:
            _check_bins(channel.observed, channel.size, f"{where}, observed data")
            for index, count in enumerate(channel.observed):
                if count < 0:
                    raise InputError(
                        f"{where}, bin {index}: the observed count is {count:g}. "
                        "Give the raw count, with nothing subtracted."
                    )


def check_totals(
    channels: Sequence[Channel], signal: NDArray[np.float64], background: NDArray[np.float64]
) -> None:
    """Refuse a bin that expects fewer than no events, or that holds events it cannot have."""
    bins = ((channel, index) for channel in channels for index in range(channel.size))
    for (channel, index), s, b in zip(bins, signal.tolist(), background.tolist(), strict=True):
        if b < 0 or (b == 0 and s < 0):
            problem = f"the expected {'background' if b else 'signal'} is negative ({b or s:g})"
        elif b == s == 0 and channel.observed and channel.observed[index] > 0:
            problem = "events are observed, but neither signal nor background is expected"
        else:
            continue
        raise InputError(
            f"Channel {channel.name!r}, bin {index}: {problem}. "
            "Merge the bin with a neighbour, or correct its yields."
        )


def _check_sample(sample: Sample, size: int, names: set[str], poi: str, where: str) -> None:
    _check_bins(sample.nominal, size, where)
    used: list[str] = []
    for m in sample.modifiers:
        if isinstance(m, PerBin):
            if len(m.parameters) != size:
                raise InputError(f"{where}: {len(m.parameters)} per-bin factors for {size} bins.")
            used.extend(filter(None, m.parameters))
            continue
        used.append(m.parameter)
        if isinstance(m, Shape):
            if not (len(m.up) == len(m.down) == size and math.isfinite(sum(m.up) + sum(m.down))):
                for variation in (m.up, m.down):
                    _check_bins(variation, size, f"{where}, variation {m.parameter!r}")
        elif isinstance(m, Norm) and not (0 < m.down < math.inf and 0 < m.up < math.inf):
            raise InputError(
                f"{where}: the factors of {m.parameter!r} are {m.down:g} and {m.up:g}. "
                "Both must be positive, as 0.9 and 1.1 for 10%."
            )
    if unknown := set(used) - names:
        raise InputError(f"{where} uses the parameter {min(unknown)!r}, which the model lacks.")
    if used.count(poi) > (Linear(poi) in sample.modifiers):
        raise InputError(f"{where}: the signal strength {poi!r} must be a plain factor, used once.")


def _check_bins(values: Sequence[float], size: int, where: str) -> None:
    if len(values) != size:
        raise InputError(f"{where} has {len(values)} bins, but the channel has {size}.")
    for index, value in enumerate(values):
        if not abs(value) < 1e100:
            raise InputError(f"{where}, bin {index}: {value} is not a finite number of events.")


def _check_unique(names: Iterable[str], problem: str) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise InputError(f"{problem} named {name!r}. Rename one, or merge them.")
