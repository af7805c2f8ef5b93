"""Pulls, correlations, and the parts of the signal strength's error."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from hepstatlim.model.binned import Model
from hepstatlim.model.diagnostic import NotApplicableError
from hepstatlim.model.errors import InputError
from hepstatlim.model.modifiers import Noise, PerBin, parameters_in
from hepstatlim.model.parameter_results import Breakdown, Correlations, Pair, Pulls
from hepstatlim.model.selecting import Names, matching, own_groups
from hepstatlim.studies.diagnosis import Diagnosis

_FEW = 12  # up to this many nuisances outside any group are each shown alone
_STEM = re.compile(r"(?:(?:alpha|ATLAS|CMS|syst?)_)*[A-Za-z0-9]*")


def pulls(diagnosis: Diagnosis) -> Pulls:
    """Return every nuisance before and after the fit."""
    needs_nuisances(diagnosis.model)
    fit = diagnosis.fit
    parameters = {p.name: fit.pull(p) for p in diagnosis.model.nuisances}
    return Pulls(parameters=parameters, **diagnosis.record(*fit.warnings))


def correlations(diagnosis: Diagnosis) -> Correlations:
    """Return the correlations of the parameters that have parabolic errors."""
    needs_nuisances(diagnosis.model)
    fit, model = diagnosis.free_fit, diagnosis.model
    errors = fit.covariance.errors
    moving = [model.poi] * model.has_signal + [p.name for p in model.nuisances]
    names = [name for name in moving if 0 < errors[fit.index[name]] < math.inf]
    if len(names) < 2:
        raise NotApplicableError("Correlations need two parameters that the fit measures.")
    warnings = fit.warnings
    if left := [name for name in moving if name not in names]:
        warnings += (f"Left out, as unmeasured or on a bound: {', '.join(left)}.",)
    kept = [fit.index[name] for name in names]
    matrix = fit.covariance.matrix[np.ix_(kept, kept)] / errors[kept] / errors[kept, None]
    np.fill_diagonal(matrix, 1.0)
    matrix.flags.writeable = False
    return Correlations(names=tuple(names), matrix=matrix, **diagnosis.record(*warnings, fit=fit))


def breakdown(diagnosis: Diagnosis, members: Mapping[str, tuple[str, ...]]) -> Breakdown:
    """Return the profile error with all, none and each group of the nuisances held."""
    model = diagnosis.model
    fit = diagnosis.measuring_fit()
    total = fit.profile_errors(fit.poi)

    def without(names: tuple[str, ...]) -> Pair:
        return fit.profile_errors(fit.poi, map(fit.index.__getitem__, names)) if names else total

    def part(rest: Pair) -> Pair:
        down, up = (
            math.sqrt(max(whole**2 - left**2, 0.0)) if abs(left) < math.inf else 0.0
            for whole, left in zip(total, rest, strict=True)
        )
        return 0.0 - down, up

    statistical = without(named(model, "constrained", "groups"))
    parts = {name: part(without(own)) for name, own in members.items()}
    ranked = sorted(parts, key=lambda name: parts[name][0] - parts[name][1])
    return Breakdown(
        value=fit.mu,
        total=total,
        statistical=statistical,
        systematic=part(statistical),
        groups={name: parts[name] for name in ranked},
        members=members,
        **diagnosis.record(*fit.warnings, fit=fit),
    )


def needs_nuisances(model: Model) -> None:
    """Refuse a diagnostic of the nuisances in a model without any."""
    if not model.nuisances:
        raise NotApplicableError(
            "The model has no nuisance parameters. Give an input an uncertainty, or fix fewer."
        )


def checked_groups(model: Model, groups: object) -> dict[str, tuple[str, ...]]:
    """Return the nuisances of the groups that a user gives, or else of the default ones."""
    if groups is None:
        return default_groups(model)
    if not isinstance(groups, Mapping):
        raise InputError('groups must map labels to nuisances, as in {"Jets": "JET_*"}.')
    return {str(label): named(model, own, "groups") for label, own in groups.items()}


def named(model: Model, names: Names, option: str) -> tuple[str, ...]:
    """Return the nuisances that some names, groups or patterns stand for."""
    groups = {**own_groups(model.nuisances), **default_groups(model), **model.groups}
    known = [p.name for p in model.parameters if p.name != model.poi]
    found = set(matching(names, known, groups, f"{option}: the model has no parameter"))
    return tuple(p.name for p in model.nuisances if p.name in found)


def default_groups(model: Model) -> dict[str, tuple[str, ...]]:
    """Return the model's own groups, the per-bin factors, and the rest alone or by first word."""
    constrained = {p.name: p for p in model.nuisances if p.constraint}
    groups: dict[str, list[str]] = defaultdict(list)
    for group, own in model.groups.items():
        groups[group] += (name for name in own if name in constrained)
    modifiers = (m for c in model.channels for sample in c.samples for m in sample.modifiers)
    per_bin = {n for m in modifiers if isinstance(m, PerBin | Noise) for n in parameters_in(m)}
    taken, rest = {name for own in groups.values() for name in own}, []
    for p in (p for p in constrained.values() if p.name not in taken):
        if p.group or p.name in per_bin:
            groups["MC statistics" if p.name in per_bin else p.group].append(p.name)
        else:
            rest.append(p.name)
    stems: dict[str, list[str]] = defaultdict(list)
    for name in rest:
        stems[_STEM.findall(name)[0] if len(rest) > _FEW else name].append(name)
    for stem, alike in stems.items():
        groups[f"{stem}*" if len(alike) > 1 else alike[0]] += alike
    return {group: tuple(own) for group, own in groups.items() if own}
