"""Limits on a Gaussian mean with their errors, and their combination."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hepstatlim.model.checks import choice, finite, positive, probability, whole
from hepstatlim.model.errors import InputError
from hepstatlim.model.gaussian_results import GaussianLimits, SampleMean
from hepstatlim.model.results import Interval, UpperLimit
from hepstatlim.studies.gaussian_mean import FACTORS, SIDES, gaussian_limits, sample_behind

MAX_LIMITS = 200


def gaussian_sample(
    values: ArrayLike | None = None,
    cl: float | None = None,
    *,
    mean: float | None = None,
    error: float | None = None,
    n: int | None = None,
    sigma: float | None = None,
    side: str = "both",
    factor: str | float = "student",
) -> GaussianLimits:
    """Return limits on the mean of a Gaussian, each with its error (Raja, eqs. 3 and 4).

    Parameters
    ----------
    values
        The sample.
    cl
        The confidence level: 0.6827 for both limits, and 0.95 for one.
    mean, error, n
        In place of the values: their mean, its standard error s / sqrt(n), and their number.
        Without ``n`` the error is taken as known exactly.
    sigma
        The standard deviation of one of ``values``, if it is known.
    side
        ``"both"``, ``"upper"`` or ``"lower"``.
    factor
        The distance from the mean to a limit in standard errors: ``"student"``, ``"normal"``,
        ``"raja"`` (the normal one to two decimals, as 1.64), or a number.

    Examples
    --------
    >>> gaussian_sample(mean=-0.188, error=0.408, n=10, cl=0.9)
    -0.94 ± 0.44 < mu < 0.56 ± 0.44 at 90% CL
    """
    side = choice(side, SIDES, "side")
    cl = probability((0.6827 if side == "both" else 0.95) if cl is None else cl, "cl")
    if values is not None and (mean, error, n) == (None, None, None):
        sample = _summary(values, sigma)
    elif values is None and sigma is None and mean is not None and error is not None:
        sample = SampleMean(finite(mean, "mean"), positive(error, "error"), _size(n))
    else:
        raise InputError("Give either values (and sigma, if known), or mean, error and n.")
    return gaussian_limits([sample], cl, side, _factor(factor))


def combine_limits(
    limits: Iterable[Any],
    cl: float | None = None,
    *,
    side: str | None = None,
    factor: str | float | None = None,
) -> GaussianLimits:
    """Return the limit from independent Gaussian samples, given their limits (Raja, section V).

    A limit, its error and n determine the sample's mean and standard error. The means are averaged
    with inverse variances as weights, and the limit is set anew.

    Parameters
    ----------
    limits
        Each is ``(limit, error, n)``, with n = None for a known standard deviation, or a result
        of `gaussian_sample`.
    cl, side, factor
        As in `gaussian_sample`: how the numbers were computed, and how the result is. The default
        is that of the first result given, or else an upper limit at 0.95 by Student's t.

    Examples
    --------
    >>> combine_limits([(0.481, 0.434, 10), (0.354, 0.335, 10)], factor="raja")
    mu < 0.24 ± 0.26 at 95% CL
    """
    given = list(limits) if isinstance(limits, Iterable) else []
    if not 0 < len(given) <= MAX_LIMITS:
        raise InputError(f"Give a list of 1 to {MAX_LIMITS} limits, each as (limit, error, n).")
    first = next((entry for entry in given if isinstance(entry, GaussianLimits)), None)
    side = choice(side or (first.side if first else "upper"), SIDES, "side")
    cl = probability((first.cl if first else 0.95) if cl is None else cl, "cl")
    if factor is None and first and any(sample.n for sample in first.samples):
        factor = first.method if first.method in FACTORS else first.factor
    factor = _factor("student" if factor is None else factor)
    samples: list[SampleMean] = []
    for entry in given:
        if isinstance(entry, GaussianLimits):
            samples += entry.samples
        elif side == "both":
            raise InputError('Say which limits the numbers are: side="upper" or side="lower".')
        else:
            samples.append(sample_behind(*_published(entry), cl, side, factor))
    return gaussian_limits(samples, cl, side, factor)


def _size(n: object) -> int | None:
    return None if n is None else whole(n, "n", least=2)


def _factor(factor: str | float) -> str | float:
    return (
        choice(factor, FACTORS, "factor") if isinstance(factor, str) else finite(factor, "factor")
    )


def _summary(values: ArrayLike, sigma: float | None) -> SampleMean:
    try:
        x: Any = np.asarray(np.ma.asarray(values, dtype=float).filled(np.nan))
    except (TypeError, ValueError):
        x = np.empty(0)
    if x.ndim != 1 or not x.size or not (abs(x) < 1e300).all():
        raise InputError(f"values must be a flat list of finite numbers, not {values!r:.60}.")
    mean = float(x[0] + np.mean(x - x[0]))
    if sigma is not None:
        return SampleMean(mean, positive(sigma, "sigma") / math.sqrt(x.size), None)
    if not (reach := float(np.ptp(x))):
        raise InputError("The values show no spread. Give two that differ, or their known sigma.")
    deviation = reach * float(np.std((x - x[0]) / reach, ddof=1))  # no square can overflow
    return SampleMean(mean, deviation / math.sqrt(x.size), x.size)


def _published(entry: Any) -> tuple[float, float, int | None]:
    if isinstance(entry, UpperLimit | Interval):
        raise InputError(
            "That limit is not one on a Gaussian mean, so it and its error do not determine the "
            "data. Join the models with combine, and set a limit on that."
        )
    if not isinstance(entry, tuple | list | np.ndarray) or len(entry) != 3:
        raise InputError(
            f"Give each limit as (limit, error, n), not {entry!r:.60}. Without n the mean cannot "
            "be recovered; n = None says that the standard deviation was known."
        )
    return finite(entry[0], "Each limit"), positive(entry[1], "Each error"), _size(entry[2])
