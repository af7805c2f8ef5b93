"""Limits on a Gaussian mean from one sample or several (Raja, sections I and V)."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, ndtri, stdtr, stdtrit

from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError
from hepstatlim.model.gaussian_results import GaussianLimits, SampleMean
from hepstatlim.studies.propagation import propagate
from hepstatlim.studies.weighted_student import weighted_quantile

SIDES = ("both", "upper", "lower")
FACTORS = ("student", "normal", "raja")


def factor_for(factor: str | float, cl: float, side: str, freedom: float) -> float:
    """Return the distance from the mean to a limit, in standard errors."""
    if not isinstance(factor, str):
        return factor
    tail = (1 - cl) / _tails(side)
    if factor == "student" and math.isfinite(freedom):
        return -float(stdtrit(freedom, tail))
    return round(-float(ndtri(tail)), 2) if factor == "raja" else -float(ndtri(tail))


def sample_behind(
    limit: float, error: float, n: int | None, cl: float, side: str, factor: str | float
) -> SampleMean:
    """Return the sample that gives a limit and its error, by inverting Raja's eqs. 3 and 4."""
    k = factor_for(factor, cl, side, n - 1 if n else math.inf)
    of_mean = error / math.hypot(1, k / math.sqrt(2 * n) if n else 0)
    return SampleMean(limit - (k if side == "upper" else -k) * of_mean, of_mean, n)


def gaussian_limits(
    samples: Sequence[SampleMean], cl: float, side: str, factor: str | float
) -> GaussianLimits:
    """Return the limits about the mean of some samples, weighted by their inverse variances."""
    means, errors, sizes = np.array([(s.mean, s.error, s.n or math.inf) for s in samples]).T
    weights = (errors.min() / errors) ** 2
    shares, scale = weights / weights.sum(), float(errors.min() / math.sqrt(weights.sum()))
    mean = float(means[0] + shares @ (means - means[0]))
    count, freedom = len(samples), float(sizes.min()) - 1
    weights_estimated = count > 1 and math.isfinite(freedom)
    k = factor_for(factor, cl, side, freedom)
    if factor == "student" and weights_estimated:
        k = weighted_quantile(shares, sizes - 1, (1 - cl) / _tails(side))

    # About the mean and in its standard errors, so that no digit is lost to a large offset.
    pulls = (means - mean) / errors

    def moved(x: Floats) -> list[float]:
        new = shares / x[count:] ** 2
        centre, width = np.sqrt(shares) / x[count:] ** 2 @ (pulls + x[:count]), new.sum() ** -0.5
        return [centre / new.sum() - k * width, centre / new.sum() + k * width, k * width]

    variances = np.concatenate([np.ones(count), 1 / (2 * sizes)])
    found = propagate(moved, np.repeat([0.0, 1.0], count), variances)
    lower_error, upper_error, half_width_error = (scale * found.error).tolist()
    if not math.isfinite(abs(mean) + abs(k) * scale + lower_error + upper_error):
        raise InputError("The limits are too large to hold. Lower cl, or choose a larger unit.")
    shifts = scale * found.transfer * np.sqrt(variances)[:, None]
    has_lower, has_upper = side != "upper", side != "lower"
    correlation = float(found.covariance[0, 1] / (found.error[0] * found.error[1]))
    chi2 = float(pulls @ pulls) if count > 1 else None
    tail = float(stdtr(freedom, -k)) * _tails(side)
    return GaussianLimits(
        cl=cl,
        side=side,
        lower=mean - k * scale if has_lower else -math.inf,
        upper=mean + k * scale if has_upper else math.inf,
        lower_error=lower_error if has_lower else None,
        upper_error=upper_error if has_upper else None,
        correlation=correlation if side == "both" else None,
        mean=mean,
        mean_error=scale,
        factor=k,
        half_width_error=half_width_error,
        method=_method(factor, math.isfinite(freedom)),
        coverage=None if weights_estimated else 1 - tail,
        samples=tuple(samples),
        chi2=chi2,
        p=None if chi2 is None else float(chdtrc(count - 1, chi2)),
        shifts={
            end: dict(zip(_input_names(samples), shifts[:, column].tolist(), strict=True))
            for column, end in enumerate(("lower", "upper"))
            if side in ("both", end)
        },
    )


def _tails(side: str) -> int:
    return 2 if side == "both" else 1


def _method(factor: str | float, estimated: bool) -> str:
    if not isinstance(factor, str):
        return "given"
    return "normal" if factor == "student" and not estimated else factor


def _input_names(samples: Sequence[SampleMean]) -> list[str]:
    """Name the inputs by their numbers, so that two results can tell a sample that they share."""
    seen: Counter[str] = Counter()
    names = []
    for sample in samples:
        seen[name := f"{sample.mean:.12g} ± {sample.error:.6g}"] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return [f"{kind} {name}" for kind in ("mean", "error on mean") for name in names]
