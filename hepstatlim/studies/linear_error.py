"""The linear error of a limit by any method: Raja's T' V T over the inputs of the model."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from hepstatlim.fit.plain import expectations
from hepstatlim.model.binned import COUNTS, Input, Model
from hepstatlim.model.differences import difference
from hepstatlim.studies.propagation import slope

Method = Callable[[Model, float], float]
"""``f(model, cl)``. It may also have ``derivatives(model, cl)``, which gives slopes by input name,
and ``expectations(model)``."""


class LinearError(NamedTuple):
    """The error of one limit. `UpperLimit` describes the fields."""

    error: float
    components: dict[str, float]
    shifts: dict[str, float]
    counts: dict[str, float]
    floor_applied: bool


def linear_error(method: Method, model: Model, cl: float, value: float) -> LinearError:
    """Return the error of the limit ``value`` that a method gave for a model."""
    inputs = model.inputs(getattr(method, "expectations", expectations)(model))
    counts = {name: given.value for name, given in inputs.items() if given.component == COUNTS}
    supplies = hasattr(method, "derivatives")
    slopes: dict[str, float] = dict(method.derivatives(model, cl)) if supplies else {}  # type: ignore[attr-defined]
    continuous = counts.keys() <= slopes.keys()

    @cache
    def moved(name: str, to: float) -> float:
        return value if to == inputs[name].value else method(model.with_inputs({name: to}), cl)

    for name in inputs.keys() - slopes.keys():
        slopes[name] = _numerical_slope(partial(moved, name), name, inputs[name], steps=supplies)
    shifts = {name: slopes[name] * math.sqrt(given.variance) for name, given in inputs.items()}

    signal = np.maximum(model.signal_yields, 0.0)
    shares = dict(zip(counts, (signal / (signal.sum() or 1.0)).tolist(), strict=True))
    from_counts = math.hypot(*(shifts[name] for name in counts))
    floor = 0.0
    # One more event moves a limit about as far as the slopes say, so it is tried only if need be.
    if (
        from_counts < 1.5 * abs(sum(slopes[name] * shares[name] for name in counts))
        or not from_counts
    ):
        if continuous:
            floor = (
                method(model.with_inputs({n: counts[n] + shares[n] for n in counts}), cl) - value
            )
        else:
            floor = sum(
                part * (moved(n, counts[n] + 1) - value) for n, part in shares.items() if part
            )
    if floor_applied := abs(floor) > from_counts * (1 + 1e-9):
        for name, share in shares.items():
            raised = math.sqrt(shifts[name] ** 2 + share * (floor**2 - from_counts**2))
            shifts[name] = math.copysign(raised, shifts[name] or floor)
    components = _components(shifts, inputs)
    return LinearError(math.hypot(*components.values()), components, shifts, counts, floor_applied)


def _numerical_slope(
    limit: Callable[[float], float], name: str, given: Input, *, steps: bool
) -> float:
    support, sigma = (given.lower, given.upper), math.sqrt(given.variance)
    if given.component == COUNTS:
        return difference(limit, given.value, 1.0, support)
    if not sigma:
        return 0.0
    if steps:
        return difference(limit, given.value, sigma, support)

    def supported(at: float) -> np.ndarray:
        return np.array([limit(at) if given.lower <= at <= given.upper else np.nan])

    return float(slope(supported, given.value, supported(given.value), sigma, repr(name))[0])


def _components(shifts: Mapping[str, float], inputs: Mapping[str, Input]) -> dict[str, float]:
    variances: dict[str, float] = defaultdict(float)
    for name, shift in shifts.items():
        variances[inputs[name].component] += shift**2
    return {
        name: math.sqrt(variances[name]) for name in sorted(variances, key=lambda n: -variances[n])
    }
