"""The choice of calculator. It rests on expected yields and the level, never on the data."""

import math
from collections.abc import Iterable
from dataclasses import replace

from scipy.special import ndtri

from hepstatlim.methods.method import systematics_of
from hepstatlim.methods.profiled.one_bin import obstacle_to_profiling
from hepstatlim.methods.reach import effective_count
from hepstatlim.methods.several_counts import SeveralCounts
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import InputError
from hepstatlim.model.options import Options

# Terms in one sum over several bins: `auto` takes a second or so, `exact` up to a minute.
_MOST_WORK = {"auto": 2e5, "exact": 4e6}
# Background events in a sum over one bin and its auxiliary measurements.
_QUICKLY_PROFILED, _MOST_PROFILED = 50, 5000


def choose_calculator(models: Iterable[Model], options: Options, *, discovery: bool = False) -> str:
    """Return the one calculator that serves all the models, or refuse with the reason."""
    models = list(models)
    obstacle = None
    if options.calculator != "asymptotic":
        obstacle = next(filter(None, (_obstacle_to_sum(model, options) for model in models)), None)
        if obstacle is None and not _formulae_are_quicker(models, options, discovery=discovery):
            return "exact"
    if options.calculator == "exact":
        raise InputError(
            f'There is no exact sum for this model: {obstacle}. Use calculator="asymptotic".'
        )
    if options.systematics == "hybrid" and any(model.nuisances for model in models):
        reason = f"needs an exact sum, but {obstacle}" if obstacle else "has no asymptotic form"
        raise InputError(f'systematics="hybrid" {reason}. Use systematics="profile".')
    if options.calculator == "auto":
        for model in models:
            if doubt := too_few_events(model, options, discovery=discovery):
                hybrid = replace(options, systematics="hybrid")
                summable = not any(_obstacle_to_sum(other, hybrid) for other in models)
                raise InputError(
                    f"{doubt}. "
                    + (
                        "--systematics hybrid averages over the uncertainties in an exact sum. "
                        if summable
                        else f"There is no exact sum, since {obstacle}. "
                    )
                    + "To use the formulae anyway, give --calculator asymptotic "
                    '(in Python, calculator="asymptotic").'
                )
    return "asymptotic"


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
    return f"it profiles uncertainties with over {_MOST_PROFILED} events" if many else None


def _formulae_are_quicker(models: list[Model], options: Options, *, discovery: bool) -> bool:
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
        and not any(too_few_events(model, options, discovery=discovery) for model in models)
    )


def _obstacle_to_sum(model: Model, options: Options) -> str | None:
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
