"""The choice of calculator. It rests on expected yields and the level, never on the data."""

import math
from collections.abc import Sequence
from dataclasses import replace

from scipy.special import ndtri

from hepstatlim.methods.bins import obstacle_to_bins
from hepstatlim.methods.method import systematics_of
from hepstatlim.methods.profiled.one_bin import obstacle_to_profiling
from hepstatlim.methods.reach import effective_count
from hepstatlim.methods.regularity import normalised, uncertainties
from hepstatlim.methods.several_counts import SeveralCounts
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import InputError
from hepstatlim.model.options import Options

# Terms in one sum over several bins: `auto` takes a second or so, `exact` up to a minute.
_MOST_WORK = {"auto": 2e5, "exact": 4e6}
# Background events in a sum over one bin and its auxiliary measurements.
_QUICKLY_PROFILED, _MOST_PROFILED = 50, 1e9
# The uncertainty of a background over its Poisson noise, at which hybrid toys are given up.
_HYBRID_SLOW, _HYBRID_REFUSED = 3.0, 15.0


def choose_calculator(
    models: Sequence[Model], options: Options, *, discovery: bool = False
) -> Options:
    """Return the options with the one calculator that serves all the models."""
    if discovery:
        check_statistic(options, ("q0", "lep", "tevatron"), "a significance")
    else:
        check_statistic(options, ("q-tilde", "q", "t-tilde", "t", "lep", "tevatron"), "CLs")
    usual = "q0" if discovery else "q-tilde"
    if options.calculator in ("auto", "exact"):
        obstacle = next(filter(None, (_obstacle_to_sum(model, options) for model in models)), None)
        if options.statistic and not obstacle:
            summed = {_summed_statistic(model, options, usual) for model in models}
            if summed - {options.statistic, "count"}:
                obstacle = f"the sum is not ordered by {options.statistic}"
        if obstacle is None and not _formulae_are_quicker(models, options, discovery=discovery):
            return replace(options, calculator="exact")
        if options.calculator == "exact":
            raise InputError(
                f'There is no exact sum for this model: {obstacle}. Use calculator="toys".'
            )
    return formulae_or_toys(models, options, usual=usual)


def formulae_or_toys(models: Sequence[Model], options: Options, *, usual: str) -> Options:
    """Return the options with "asymptotic" or "toys". The formulae know the ``usual`` statistic."""
    uncertain = [model for model in models if model.nuisances]
    unknown = None
    if options.systematics == "hybrid" and uncertain:
        unknown = 'systematics="hybrid"'
    elif options.statistic not in (None, usual):
        unknown = f"statistic={options.statistic!r}"
    if options.calculator == "asymptotic":
        if unknown:
            raise InputError(
                f'{unknown} has no asymptotic form. Leave it out, or use calculator="toys".'
            )
        return options
    few = (against_formulae(model, options, discovery=usual == "q0") for model in models)
    if options.calculator == "auto" and not (unknown or any(few)):
        return replace(options, calculator="asymptotic")
    systematics = systematics_of(uncertain[0], options) if uncertain else "profile"
    free = [p.name for model in uncertain for p in model.nuisances if p.constraint is None]
    if free and systematics == "hybrid":
        raise InputError(
            f'systematics="hybrid" draws each nuisance from its prior, and the free parameter '
            f'{free[0]!r} has none. Use systematics="profile".'
        )
    smear = (
        max((uncertainties(m, 2.0).over_statistical for m in uncertain), default=0.0)
        if systematics == "hybrid"
        else 0.0
    )
    if smear > _HYBRID_REFUSED and options.systematics:
        raise InputError(
            f"The background's uncertainty is {smear:.0f} times its Poisson noise, too much for "
            'hybrid toys to be reweighted. Use systematics="profile".'
        )
    if smear > _HYBRID_SLOW and not options.systematics:
        systematics = "profile"
    return replace(options, calculator="toys", systematics=systematics)


def check_statistic(options: Options, allowed: Sequence[str], purpose: str) -> None:
    """Refuse a statistic that does not serve a purpose."""
    if options.statistic and options.statistic not in allowed:
        raise InputError(
            f"statistic={options.statistic!r} is not for {purpose}. Use {' or '.join(allowed)}."
        )


def doubts(model: Model, options: Options, *, discovery: bool = False) -> list[str]:
    """Return the warning for formulae that were asked for where `auto` would not use them."""
    if options.calculator != "asymptotic":
        return []
    reason = against_formulae(model, options, discovery=discovery)
    return [f'{reason} for the asymptotic formulae. Try calculator="toys".'] if reason else []


def against_formulae(model: Model, options: Options, *, discovery: bool = False) -> str | None:
    """Return why the formulae may miss the median limit by 5%, or Z by 0.1, if they may."""
    if too_few_events(model, options, discovery=discovery):
        return "Too few events"
    if not model.nuisances:
        return None
    scaled = normalised(model)
    if scaled is None or (
        scaled is not model and too_few_events(scaled, options, discovery=discovery)
    ):
        return "Too few events away from the signal"
    found = uncertainties(scaled, 2.0)
    large_background = found.background > 0.15 and found.over_statistical > 0.7
    if large_background or found.signal > 0.15:
        return "Uncertainties too large"
    return "Variations too one-sided" if found.one_sided > 0.1 else None


def _summed_statistic(model: Model, options: Options, usual: str) -> str:
    if model.nuisances and systematics_of(model, options) == "profile":
        return usual
    one_sided = options.statistic not in ("t", "t-tilde") and not model.nuisances
    return "count" if len(model.bin_names) == 1 and one_sided else "lep"


def too_few_events(model: Model, options: Options, *, discovery: bool = False) -> str | None:
    """Say so if the asymptotic formulae may miss the median limit by 5%, or Z by 0.1."""
    alpha, classical = 1 - options.cl, options.method == "classical"
    separation = 2.0 if discovery else max(-float(ndtri(alpha if classical else alpha / 2)), 0.3)
    # These keep the formulae that close to the exact sums for one count, at levels of 68 to 99.99%.
    needed = 14.0 if discovery else 400 / separation**2 + 10 if classical else 85 / separation + 5
    count = effective_count(model, separation)
    if count >= needed:
        return None
    return (
        f"Too few events for the asymptotic formulae (they need {math.ceil(needed)}, and the bins "
        f"with signal in effect expect {count:.3g}, counting half of the signal at the limit)"
    )


def obstacle_to_profiled_sum(model: Model) -> str | None:
    """Return why the profile likelihood ratio of a model cannot be summed, if it cannot."""
    if obstacle := obstacle_to_profiling(model):
        return obstacle
    many = model.background_yields[0] > _MOST_PROFILED
    return f"it profiles uncertainties with over {_MOST_PROFILED:g} events" if many else None


def _formulae_are_quicker(models: Sequence[Model], options: Options, *, discovery: bool) -> bool:
    """Whether `auto` passes over a profiled sum that is slow, for formulae that are good enough."""
    slow = any(
        model.nuisances
        and systematics_of(model, options) == "profile"
        and model.background_yields[0] > _QUICKLY_PROFILED
        for model in models
    )
    return (
        slow
        and options.calculator == "auto"
        and not any(against_formulae(model, options, discovery=discovery) for model in models)
    )


def _obstacle_to_sum(model: Model, options: Options) -> str | None:
    if obstacle := obstacle_to_bins(model):
        return obstacle
    if model.nuisances:
        if free := [p.name for p in model.nuisances if p.constraint is None]:
            return f"{free[0]!r} is a free parameter"
        if systematics_of(model, options) == "profile":
            return obstacle_to_profiled_sum(model)
    if (model.signal_yields < 0).any():
        return "its signal is negative in some bin"
    if len(model.bin_names) > 1:
        if SeveralCounts.work(model) > _MOST_WORK[options.calculator]:
            return "its bins have too many outcomes"
        if any(count % 1 for channel in model.channels for count in channel.observed or ()):
            return "its counts are not whole numbers"
    return None
