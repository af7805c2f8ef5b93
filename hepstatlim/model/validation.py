"""Checks that every model passes before any fit. Each error names channel, sample and bin."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError
from hepstatlim.model.formulas import Formula
from hepstatlim.model.modifiers import Form, Linear, Noise, Norm, PerBin, Shape, parameters_in
from hepstatlim.model.parameters import Parameter
from hepstatlim.model.samples import Channel, Sample
from hepstatlim.model.sharing import Kinds, Modifiers, by_kind, once, shape_sides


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
    starts = {p.name: p.nominal for p in parameters}
    for channel in channels:
        where = f"Channel {channel.name!r}"
        if not channel.samples or not channel.size:
            raise InputError(f"{where} has no sample or no bin. Fill it in or remove it.")
        _check_unique((s.name for s in channel.samples), f"{where} has two samples")
        for sample in channel.samples:
            _check_sample(sample, channel.size, starts, poi, f"{where}, sample {sample.name!r}")
        if channel.observed is not None:
            _check_bins(channel.observed, channel.size, f"{where}, observed data")
            for index, count in enumerate(channel.observed):
                if count < 0:
                    raise InputError(
                        f"{where}, bin {index}: the observed count is {count:g}. "
                        "Give the raw count, with nothing subtracted."
                    )
    if any(Noise in map(type, by_kind(s.modifiers).others) for c in channels for s in c.samples):
        _check_noise(channels)


def check_totals(channels: Sequence[Channel], signal: Floats, background: Floats) -> None:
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


def _check_sample(
    sample: Sample, size: int, starts: Mapping[str, float], poi: str, where: str
) -> None:
    _check_bins(sample.nominal, size, where)
    if sample.keeps_area and not sum(sample.nominal) > 0:
        raise InputError(f"{where}: a template that keeps its area needs a positive one.")
    kinds = by_kind(sample.modifiers)
    if kinds.pulled and _sound_sizes(sample.modifiers) not in (set(), {size}):
        _refuse_variation(kinds, size, where)
    used: list[str] = []
    for m in kinds.others:
        if isinstance(m, (Linear, Norm, Shape)):
            used.append(m.parameter)
        else:
            _check_other(m, sample, starts, where)
            used.extend(parameters_in(m))
    if not (kinds.pulled <= starts.keys() and all(map(starts.__contains__, used))):
        unknown = min(kinds.pulled.union(used).difference(starts))
        raise InputError(f"{where} uses the parameter {unknown!r}, which the model lacks.")
    if poi in kinds.pulled or used.count(poi) > (Linear(poi) in kinds.others):
        raise InputError(f"{where}: the signal strength {poi!r} must be a plain factor, used once.")


@once
def _sound_sizes(modifiers: Modifiers) -> set[int] | None:
    """Return the lengths of a sample's shapes, or None if a norm or shape has a bad number."""
    kinds = by_kind(modifiers)
    factors = [m.down for m in kinds.norms] + [m.up for m in kinds.norms]
    sizes = {len(side) for m in kinds.shapes for side in (m.down, m.up)}
    finite = all(np.isfinite(side).all() for side in shape_sides(modifiers))
    return sizes if finite and math.isfinite(sum(factors)) and min(factors, default=1) > 0 else None


def _refuse_variation(kinds: Kinds, size: int, where: str) -> None:
    for shape in kinds.shapes:
        for variation in (shape.up, shape.down):
            _check_bins(variation, size, f"{where}, variation {shape.parameter!r}")
    for m in kinds.norms:
        if not (0 < m.down < math.inf and 0 < m.up < math.inf):
            raise InputError(
                f"{where}: the factors of {m.parameter!r} are {m.down:g} and {m.up:g}. "
                "Both must be positive, as 0.9 and 1.1 for 10%."
            )


def _check_other(
    m: PerBin | Noise | Formula | Form, sample: Sample, starts: Mapping[str, float], where: str
) -> None:
    size = len(sample.nominal)
    if isinstance(m, Form):
        if m is not sample.modifiers[0]:
            raise InputError(f"{where}: a template's form must be its first modifier.")
    elif isinstance(m, Formula):
        if all(name in starts for name in m.parameters) and not abs(m.at(starts)) < 1e100:
            raise InputError(f"{where}: a formula has no finite value where the fit starts.")
    elif len(m.parameters) != size:
        raise InputError(f"{where}: {len(m.parameters)} per-bin factors for {size} bins.")
    elif isinstance(m, Noise):
        _check_bins(m.errors, size, f"{where}, errors")


def _check_noise(channels: Sequence[Channel]) -> None:
    """Hold `Noise` to what the kernels can differentiate."""
    places: dict[str, list[tuple[int, int]]] = {}
    others: set[str] = set()
    for c, channel in enumerate(channels):
        for sample in channel.samples:
            rows = [m.parameters for m in sample.modifiers if isinstance(m, Noise | PerBin)]
            for m in sample.modifiers:
                if not isinstance(m, Noise):
                    others.update(parameters_in(m))
                    continue
                for i, name in ((i, name) for i, name in enumerate(m.parameters) if name):
                    places.setdefault(name, []).append((c, i))
                    if sum(row[i] is not None for row in rows) > 1:
                        others.add(name)
    pooled = Counter(found[0] for found in places.values() if len(found) > 1)
    for name, found in places.items():
        if name in others or len(set(found)) > 1 or (len(found) > 1 and pooled[found[0]] > 1):
            raise InputError(
                f"{name!r} adds noise to a bin. It can do nothing else, its samples can have no "
                "other parameter of that bin, and they can share only one. Rename it."
            )


def _check_bins(values: Sequence[float], size: int, where: str) -> None:
    if len(values) != size:
        raise InputError(f"{where} has {len(values)} bins, but the channel has {size}.")
    if sum(map(abs, values)) < 1e100:
        return
    for index, value in enumerate(values):
        if not abs(value) < 1e100:
            raise InputError(f"{where}, bin {index}: {value} is not a finite number of events.")


def _check_unique(names: Iterable[str], problem: str) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise InputError(f"{problem} named {name!r}. Rename one, or merge them.")
