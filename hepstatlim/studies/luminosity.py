"""The expected limit at another luminosity."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hepstatlim.methods.catalogue import method_for, resolved
from hepstatlim.methods.method import systematics_of
from hepstatlim.model.binned import Model
from hepstatlim.model.checks import choice, non_negative
from hepstatlim.model.curve_results import Projection
from hepstatlim.model.errors import InputError
from hepstatlim.model.parameters import Parameter
from hepstatlim.studies.diagnosis import Diagnosis
from hepstatlim.studies.nuisances import named

Rule = str | float

_RULES = {"constant": "constant", "sqrt": "falls as 1 / sqrt(luminosity)", "none": "removed"}


class Scaling(NamedTuple):
    """What becomes of the relative uncertainties."""

    rules: dict[str, Rule]
    """By nuisance."""
    words: dict[str, str]


def scaling_of(model: Model, scaling: Rule | Mapping[str, Rule]) -> Scaling:
    """Return the rule for each nuisance. Of several that name it, the last holds."""
    given = scaling if isinstance(scaling, Mapping) else {"constrained": scaling}
    stated = {"constrained": "constant"} | {names: _checked(rule) for names, rule in given.items()}
    rules = {n: rule for names, rule in stated.items() for n in named(model, names, "scaling")}
    for p in (p for p in model.nuisances if p.name in rules and not p.constraint):
        if rules[p.name] != "none":
            raise InputError(f'scaling: {p.name!r} is free, so only "none" applies to it.')
    return Scaling(rules, _in_words(stated) if rules else {})


def projection(diagnosis: Diagnosis, factors: Sequence[float], scaling: Scaling) -> Projection:
    """Return the expected band with every yield multiplied by each factor."""
    diagnosis.needs_signal()
    model, options = diagnosis.model, diagnosis.options
    profiled = options.method != "bayes" and systematics_of(model, options) == "profile"
    fitted = bool(profiled and options.asimov == "postfit" and model.nuisances)
    centred = _centred(model, diagnosis.null_values) if fitted else model
    models = [_scaled(centred.blinded(), factor, scaling.rules) for factor in factors]
    if any(p.constraint is None for p in model.nuisances):
        models = [*map(_with_counts, models)]
    options = resolved(models, replace(options, asimov="prefit"))
    bands, records = [], []
    for scaled in models:
        method = method_for(scaled, options)
        bands.append(tuple(map(float, method.expected(scaled, options.cl))))
        if not bands[-1]:
            raise InputError(f"method={options.method_name!r} has no expected band to project.")
        records.append(method.assumptions(scaled))
    noise = [record.get("expected_mc_error") for record in records]
    warnings = (text for record in records for text in record.get("warnings", ()))
    recorded: dict[str, Any] = diagnosis.record(*warnings, visible=True)
    recorded.update((key, records[0].get(key)) for key in ("calculator", "systematics", "seed"))
    if not fitted:
        recorded["data"] = "none: the nuisances are nominal"
    return Projection(
        cl=options.cl,
        factors=tuple(factors),
        expected=tuple(bands),
        scaling=scaling.words,
        method=options.method_name,
        mc_errors=tuple(band[2] for band in noise if band) if all(noise) else None,
        quantiles=options.quantiles,
        **recorded,
    )


def _checked(rule: Any) -> Rule:
    if rule is None or isinstance(rule, str):
        return choice(rule, _RULES, "scaling")
    return non_negative(rule, "scaling") or "none"


def _in_words(stated: dict[str, Rule]) -> dict[str, str]:
    everything = "other nuisances" if len(stated) > 1 else "all nuisances"
    return {
        everything if names == "constrained" else names: (
            _RULES[rule] if isinstance(rule, str) else f"times {rule:g}"
        )
        for names, rule in reversed(stated.items())
    }


def _centred(model: Model, values: Mapping[str, float]) -> Model:
    """Return the model whose nominal parameters are those of a fit."""

    def moved(p: Parameter) -> Parameter:
        if p.fixed or p.name == model.poi:
            return p
        constraint = p.constraint and p.constraint._replace(centre=values[p.name])
        return p._replace(start=values[p.name], constraint=constraint, nominal_at_mean=False)

    return (
        model._changed(parameters=tuple(map(moved, model.parameters))) if len(values) > 1 else model
    )


def _with_counts(model: Model) -> Model:
    """Return the model with its background as data, from which "auto" sizes the free factors.

    A channel with an emptied bin stays without, since no factor could be read from that.
    """
    values = {p.name: p.nominal for p in model.parameters} | {model.poi: 0.0}
    counts = (np.sum(channel.yields(values), axis=0) for channel in model.channels)
    channels = (
        channel._replace(observed=tuple(own.tolist())) if own.min() > 1e-6 else channel
        for channel, own in zip(model.channels, counts, strict=True)
    )
    return model._changed(channels=tuple(channels))


def _scaled(model: Model, factor: float, rules: Mapping[str, Rule]) -> Model:
    def narrowed(p: Parameter) -> Parameter:
        rule = rules.get(p.name, "constant")
        if rule == "none":
            return p._replace(start=p.nominal, fixed=True)
        if rule == "constant" or p.constraint is None:
            return p
        gain = factor if isinstance(rule, str) else rule**-2
        # One event above the peak is another value once the weight has changed.
        centre = p.nominal if p.nominal_at_mean else p.constraint.centre
        constraint = p.constraint._replace(centre=centre, weight=p.constraint.weight * gain)
        return p._replace(constraint=constraint, nominal_at_mean=False)

    channels = tuple(
        c._replace(samples=tuple(sample.scaled(factor) for sample in c.samples))
        for c in model.channels
    )
    return model._changed(channels=channels, parameters=tuple(map(narrowed, model.parameters)))
