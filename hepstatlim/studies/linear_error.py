"""The linear error of an interval's ends by any method: Raja's T' V T over the model's inputs."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache, partial

import numpy as np

from hepstatlim.methods.method import Ends, Method
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import COUNTS, Input, Model
from hepstatlim.model.differences import difference
from hepstatlim.model.results import EndError
from hepstatlim.studies.propagation import slope


def linear_errors(method: Method, model: Model, cl: float, ends: Ends) -> list[EndError | None]:
    """Return the error of each end that a method gave for a model: None for an infinite one.

    So it is too where a neighbouring input has no finite end.
    """
    inputs = model.inputs(method.expectations(model))
    counts = {name: given.value for name, given in inputs.items() if given.component == COUNTS}
    slopes = {name: np.array(pair) for name, pair in method.derivatives(model, cl).items()}
    continuous = counts.keys() <= slopes.keys()

    def change(values: Mapping[str, float]) -> Floats:
        moved = method(model.with_inputs(values), cl)
        return np.array(
            [0.0 if new == old else new - old for new, old in zip(moved, ends, strict=True)]
        )

    @cache
    def change_of(name: str, to: float) -> Floats:
        return np.zeros(2) if to == inputs[name].value else change({name: to})

    for name, given in inputs.items():
        if name not in slopes:
            slopes[name] = _numerical_slope(partial(change_of, name), name, given, method.steps)
    shifts = np.array([slopes[name] for name in inputs])
    with np.errstate(invalid="ignore"):
        shifts = shifts * np.sqrt([[given.variance] for given in inputs.values()])

    shares = dict(zip(counts, model.signal_shares, strict=True))
    from_counts = np.linalg.norm(shifts[: len(counts)], axis=0)
    floors = np.zeros(2)
    # One more event moves an end about as far as the slopes say, so it is tried only if need be.
    linear = abs(sum(slopes[name] * share for name, share in shares.items() if share))
    flat = not from_counts[1] or (method.options.two_sided and not from_counts[0])
    if counts and (flat or not method.slopes_span_an_event or (from_counts < 1.5 * linear).any()):
        if continuous:
            floors = change({name: counts[name] + shares[name] for name in counts})
        else:
            floors += sum(s * change_of(name, counts[name] + 1) for name, s in shares.items() if s)
    return [
        _end_error(dict(zip(inputs, column.tolist(), strict=True)), floor, shares, inputs)
        if math.isfinite(end) and np.isfinite([*column, floor]).all()
        else None
        for end, column, floor in zip(ends, shifts.T, floors.tolist(), strict=True)
    ]


def _numerical_slope(
    change: Callable[[float], Floats], name: str, given: Input, steps: bool
) -> Floats:
    support, sigma = (given.lower, given.upper), math.sqrt(given.variance)
    if not sigma and given.component != COUNTS:
        return np.zeros(2)
    if steps or given.component == COUNTS:
        with np.errstate(invalid="ignore"):
            return difference(
                change, given.value, 1.0 if given.component == COUNTS else sigma, support
            )

    def supported(at: float) -> Floats:
        return change(at) if given.lower <= at <= given.upper else np.full(2, np.nan)

    return slope(supported, given.value, np.zeros(2), sigma, repr(name))


def _end_error(
    shifts: dict[str, float], floor: float, shares: Mapping[str, float], inputs: Mapping[str, Input]
) -> EndError:
    lacking = floor**2 - math.fsum(shifts[name] ** 2 for name in shares)
    if floor_applied := lacking > 1e-9 * floor**2:
        for name, share in shares.items():
            raised = math.sqrt(shifts[name] ** 2 + share * lacking)
            shifts[name] = math.copysign(raised, shifts[name] or floor)
    variances: dict[str, float] = defaultdict(float)
    for name, shift in shifts.items():
        variances[inputs[name].component] += shift**2
    ranked = sorted(variances, key=lambda name: -variances[name])
    return EndError(
        error=math.sqrt(math.fsum(variances.values())),
        components={name: math.sqrt(variances[name]) for name in ranked},
        floor_applied=floor_applied,
        shifts=shifts,
        counts={name: inputs[name].value for name in shares},
    )
