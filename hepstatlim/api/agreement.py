"""The consistency of two results of any kind."""

import math
from typing import Any

import numpy as np

from hepstatlim.api.combining import listed_names
from hepstatlim.io.units import conversion
from hepstatlim.limit.measurement import CrossSection
from hepstatlim.model.checks import choice, finite, non_negative
from hepstatlim.model.errors import InputError
from hepstatlim.model.fit_results import Fit, Propagated
from hepstatlim.model.formatting import percent
from hepstatlim.model.gaussian_results import Consistency, GaussianLimits
from hepstatlim.model.measured import Measured
from hepstatlim.model.results import Interval, UpperLimit
from hepstatlim.model.selecting import Names
from hepstatlim.studies.agreement import Quoted, agreement, shared_inputs


def consistency(
    a: Any,
    b: Any,
    *,
    shared: Names | bool = False,
    correlation: float | None = None,
    end: str | None = None,
) -> Consistency:
    """Return the difference of two limits or measurements, with its error and significance.

    Parameters
    ----------
    a, b
        Limits, intervals, Gaussian limits, cross sections, fits, or pairs ``(value, error)``.
    shared
        The inputs that both rest on: names or patterns, or True for all of equal name. By default
        the results are independent.
    correlation
        In place of ``shared``, their correlation coefficient.
    end
        Which end of an interval to compare: ``"upper"`` (default) or ``"lower"``.

    Examples
    --------
    >>> consistency((0.481, 0.434), (0.354, 0.335))
    Difference 0.13 ± 0.55 (0.23 sigma, p = 0.82)
    """
    end = end or ("lower" if getattr(a, "side", None) == "lower" else "upper")
    first, second = (_quoted(result, choice(end, ("lower", "upper"), "end")) for result in (a, b))
    if first.cl and second.cl and not math.isclose(first.cl, second.cl):
        raise InputError(
            f"The limits are at {percent(first.cl)} and {percent(second.cl)} CL, so they differ by "
            "construction. Compute both at one level."
        )
    unit = first.unit or second.unit
    first, second = (x.converted(unit, conversion(x.unit, unit)) for x in (first, second))
    patterns = ["*"] if shared is True else listed_names(shared, "shared")
    if patterns and correlation is not None:
        raise InputError("Give shared or correlation, not both.")
    if abs(coefficient := finite(correlation or 0.0, "correlation")) > 1:
        raise InputError(f"correlation must lie between -1 and 1, not {coefficient:g}.")
    names = shared_inputs(first, second, patterns) if patterns else []
    return agreement(first, second, names, coefficient)


def _quoted(result: Any, end: str) -> Quoted:
    """Return the number that a result quotes."""
    value: Any
    error: Any
    known: tuple[Any, ...] = ()
    if isinstance(result, UpperLimit):
        value, error = (result.value, result.error) if end == "upper" else (None, None)
        known = result.shifts, result.counts, result.unit, result.cl
    elif isinstance(result, Interval):
        value, error = getattr(result, end), getattr(result, f"{end}_error")
        if details := getattr(result, f"{end}_details"):
            known = details.shifts, details.counts, result.unit, result.cl
    elif isinstance(result, GaussianLimits):
        value, error = getattr(result, end), getattr(result, f"{end}_error")
        one_sided = (1 + result.cl) / 2 if result.side == "both" else result.cl
        known = result.shifts.get(end), None, None, one_sided
    elif isinstance(result, CrossSection):
        value, error = result.value, result.error
        known = result.shifts, result.counts, result.unit
    elif isinstance(result, Fit):
        value, error = result.poi, result.errors.get(result.poi_name)
        known = None, None, result.unit
    elif isinstance(result, Measured | Propagated):
        value, error = result.value, result.error
    elif isinstance(result, tuple | list | np.ndarray) and len(result) == 2:
        value, error = result
    else:
        raise InputError(f"Give a result with its error, or (value, error), not {result!r:.60}.")
    if value is None or error is None:
        raise InputError(f"{result!r:.80} has no {end} value with an error to compare.")
    return Quoted(finite(value, "Each value"), non_negative(error, "Each error"), *known)
