"""Limits of many counting experiments at once."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hepstatlim.methods.known_background import limits_and_errors
from hepstatlim.model.array_checks import broadcast, positive_array
from hepstatlim.model.array_results import CountingLimits
from hepstatlim.model.checks import choice, probability
from hepstatlim.model.errors import InputError
from hepstatlim.model.measured import Measured

_MOST_EVENTS = 1e10


def counting_limits(
    n: ArrayLike,
    background: ArrayLike = 0,
    sensitivity: ArrayLike = 1,
    cl: float = 0.95,
    *,
    method: str = "cls",
) -> CountingLimits:
    """Return the exact upper limit and its error for each entry of arrays that broadcast together.

    Each is that of ``upper_limit(Counting(n, background, sensitivity), cl, method=method)``.

    Parameters
    ----------
    n, background, sensitivity
        Known numbers, in n ~ Poisson(mu * sensitivity + background). Each entry is an experiment of
        its own, and not a channel.
    cl
        The confidence level.
    method
        ``"cls"``, ``"classical"``, or ``"bayes"`` with a flat prior, which equals CLs here.

    Examples
    --------
    >>> counting_limits([0, 2, 10], background=3).value.round(2).tolist()
    [3.0, 4.44, 13.96]
    """
    method, cl = choice(method, ("cls", "classical", "bayes"), "method"), probability(cl, "cl")
    counts, backgrounds, signals = _broadcast(n=n, background=background, sensitivity=sensitivity)
    if max(counts.max(initial=0), backgrounds.max(initial=0)) > _MOST_EVENTS:
        raise InputError("counting_limits takes up to 1e10 events. For more use upper_limit.")
    ratio = method != "classical"
    events = limits_and_errors(counts.ravel(), backgrounds.ravel(), 1 - cl, ratio=ratio)
    found = np.full(events.shape, np.inf)
    with np.errstate(over="ignore"):
        np.divide(events, signals.ravel(), out=found, where=signals.ravel() > 0)
    found.flags.writeable = False
    value, error = (row.reshape(counts.shape) for row in found)
    recorded: dict[str, Any] = {"prior": "flat"} if method == "bayes" else {"statistic": "count"}
    return CountingLimits(
        method=method, cl=cl, calculator="exact", value=value, error=error, **recorded
    )


def _broadcast(**given: ArrayLike) -> tuple[np.ndarray, ...]:
    for name, values in given.items():
        if isinstance(values, Measured):
            raise InputError(
                f"counting_limits takes a known {name}. For an uncertain one use upper_limit."
            )
    return broadcast({name: positive_array(v, name, or_zero=True) for name, v in given.items()})
