"""Turn a column of a card into a sample: its template, and the effect of each nuisance."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hepstatlim.io.combine.card import SHAPE_KINDS, Column, Entry, McStats, Nuisance
from hepstatlim.io.combine.histogram_files import Histogram
from hepstatlim.io.combine.parameters import POI
from hepstatlim.io.combine.templates import Templates
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError
from hepstatlim.model.modifiers import Form, Linear, Modifier, Norm, Shape
from hepstatlim.model.samples import Sample, log_ratio
from hepstatlim.model.sharing import Shared

_UNCHANGED = 1e-3  # a variation's integral this near to the nominal one changes no normalisation


class Effect(NamedTuple):
    """A nuisance's entry in one column."""

    name: str
    nuisance: Nuisance
    entry: Entry


class Process(NamedTuple):
    """A sample, and the errors of the simulation that gave its nominal yields."""

    sample: Sample
    errors: Floats | None
    """None for a plain count."""
    signal: bool


def read_process(
    column: Column, effects: Sequence[Effect], templates: Templates | None, mc_stats: McStats | None
) -> Process | None:
    """Return a column's process, or None if it has no events. A count has no templates."""
    sidebands = [effect for effect in effects if effect.nuisance.kind == "gmN"]
    if column.rate == 0 and not sidebands:
        return None
    if templates is None:
        if column.rate == -1:
            raise InputError("A rate of -1 takes a histogram's integral, but there is none.")
        histogram, rate = Histogram(np.ones(1), np.zeros(1)), column.rate
    else:
        histogram = templates.histogram(column.channel, column.process)
        if column.rate == -1 and not histogram.values.any():
            return None
        rate = _rate(column.rate, histogram.values.sum(), integral_wins=mc_stats is not None)
    scale = (_sideband_rate(rate, sidebands) if sidebands else rate) / histogram.values.sum()
    sample = Sample(column.process, _floats(scale * histogram.values))

    modifiers: list[Modifier] = [Linear(POI)] if column.signal else []
    morphs: list[Effect] = []
    for effect in effects:
        if _morphs(effect, column, templates):
            morphs.append(effect)
        else:
            modifiers.append(_factor(effect))
    if templates is not None:
        sample = sample._replace(modifiers=(Form(_form(morphs, mc_stats)),))
        join = min([1.0, *(effect.entry.value for effect in morphs)])
        raw = mc_stats is not None and mc_stats.raw_morphing
        for effect in morphs:
            names = (effect.entry.source + side for side in ("Down", "Up"))
            varied = [templates.histogram(column.channel, column.process, n).values for n in names]
            modifiers += _morph(sample, effect, [scale * side for side in varied], join, raw=raw)
        if Shape in map(type, modifiers):
            modifiers.insert(0, sample.modifiers[0])
        else:
            sample = sample._replace(nominal=_floats(sample.yields({})))
    errors = None if templates is None else scale * histogram.errors
    return Process(sample._replace(modifiers=Shared(modifiers)), errors, column.signal)


def _rate(stated: float, integral: float, *, integral_wins: bool) -> float:
    if not integral > 1e-100:
        raise InputError(
            f"Its histogram has the integral {integral:g}. Fill it, or drop it with a rate of 0."
        )
    if stated not in (-1, 0) and (stated < 0 or abs(stated - integral) > 0.01 * max(1, stated)):
        raise InputError(
            f"The rate is {stated:g}, but the histogram's integral is {integral:g}. "
            "Correct it, or write -1 to take the integral."
        )
    return integral if stated == -1 or (integral_wins and stated) else stated


def _sideband_rate(rate: float, sidebands: Sequence[Effect]) -> float:
    """Return the yield at the start of a gmN, one event above its count."""
    (name, nuisance, (alpha, *_)), *others = sidebands
    if others:
        raise InputError(f"It has the gmN {name!r} and {others[0].name!r}. Keep one.")
    if abs(alpha * nuisance.count - rate) > max(0.05 * max(rate, 1), alpha):
        raise InputError(
            f"The rate is {rate:g}, but the gmN {name!r} predicts {nuisance.count:g} x {alpha:g} = "
            f"{alpha * nuisance.count:g}. Correct one of them."
        )
    return alpha * (nuisance.count + 1)


def _morphs(effect: Effect, column: Column, templates: Templates | None) -> bool:
    kind, source = effect.nuisance.kind, effect.entry.source
    if kind.endswith("?") and not (templates and templates.has(*column[:2], f"{source}Up")):
        return False
    if kind in SHAPE_KINDS and (templates is None or effect.entry.down is not None):
        raise InputError(
            f"The {kind} {effect.name!r} needs histograms and a single number. "
            "For a normalisation use lnN."
        )
    return kind in SHAPE_KINDS


def _factor(effect: Effect) -> Modifier:
    name, nuisance, (value, down, _) = effect
    if nuisance.kind == "gmN":
        return Linear(name, 0.0, 1 / (nuisance.count + 1))
    if nuisance.kind == "gmM":
        return Linear(name)
    if nuisance.kind == "trG":
        return Linear(name, 1.0, value)
    if down is None:
        return Norm(name, 1 / value, value, "exponential")
    return Norm(name, down, value, "blended")


def _form(morphs: Sequence[Effect], mc_stats: McStats | None) -> str:
    logarithmic = {effect.nuisance.kind.startswith("shapeN") for effect in morphs}
    if len(logarithmic) > 1:
        raise InputError("It has both shape and shapeN nuisances. Use one of the two types.")
    if True not in logarithmic:
        return "floored" if mc_stats else "rescaled"
    if mc_stats and mc_stats.raw_morphing:
        raise InputError("shapeN keeps a template's area, so it needs autoMCStats in hist-mode 1.")
    return "logarithmic"


def _morph(
    sample: Sample, effect: Effect, varied: list[Floats], join: float, *, raw: bool
) -> list[Modifier]:
    """Return a shape nuisance as a change of the normalisation and one of the form."""
    name, size, nominal = effect.name, effect.entry.value, np.array(sample.nominal)
    if any(side.size != nominal.size for side in varied):
        raise InputError(f"The histograms of {name!r} do not have the nominal {nominal.size} bins.")
    modifiers: list[Modifier] = []
    if not raw:
        ratios = [float(side.sum() / nominal.sum()) for side in varied]
        if not all(ratio > 0 and abs(size * math.log(ratio)) < 100 for ratio in ratios):
            raise InputError(
                f"The histograms of {name!r} have {ratios[0]:g} and {ratios[1]:g} times the "
                "nominal integral. Both must be positive. Fill them, or remove the entry."
            )
        if max(abs(ratio - 1) for ratio in ratios) >= _UNCHANGED:
            modifiers.append(Norm(name, ratios[0] ** size, ratios[1] ** size, "blended"))
        varied = [side / ratio for side, ratio in zip(varied, ratios, strict=True)]
    if sample.form == "logarithmic":
        logarithms = (np.clip(size * log_ratio(side, nominal), -200, 200) for side in varied)
        down, up = (nominal * np.exp(logarithm) for logarithm in logarithms)
    else:
        down, up = (nominal + size * (side - nominal) for side in varied)
    if raw or nominal.size > 1:
        modifiers.append(Shape(name, _floats(down), _floats(up), "smooth", size / join))
    return modifiers


def _floats(values: Floats) -> tuple[float, ...]:
    return tuple(values.tolist())
