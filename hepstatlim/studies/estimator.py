"""The bias, variance, efficiency and pulls of an estimator, over seeded experiments."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtr

from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import FitError, InputError
from hepstatlim.model.estimates import Estimates, EstimatorStudy

Family = Callable[[float], Any]
"""From the parameter to a frozen SciPy distribution."""


def study(
    estimator: Callable[[Any], Any],
    draw: Callable[[np.random.Generator], Any],
    information: tuple[float, Callable[[Floats], Floats]] | None,
    parameter: str | None,
    **recorded: Any,
) -> EstimatorStudy:
    """Run the experiments. ``information`` is that of one value, with the score function."""
    rows, first_failure = [], None
    for number in range(recorded["experiments"]):
        data = draw(np.random.default_rng([recorded["seed"], number]))
        score = float(np.sum(information[1](data))) if information else 0.0
        try:
            rows.append((*_estimate(estimator(data), parameter), score))
        except FitError as error:
            first_failure = first_failure or error
    failed = recorded["experiments"] - len(rows)
    if len(rows) < max(failed, 2):
        raise FitError(f"The estimator failed in {failed} experiments. The first: {first_failure}")
    estimates, errors, scores = np.array(rows).T
    residuals, root = estimates - estimates.mean(), math.sqrt(len(rows))
    found: dict[str, Any] = {"pulls": None}
    if (errors > 0).all():
        pulls = (estimates - recorded["truth"]) / errors
        found = {
            "pulls": pulls,
            "pull_mean": float(pulls.mean()),
            "pull_width": float(pulls.std(ddof=1)),
        }
    if information and residuals.any() and np.ptp(scores):
        found["bound"] = 1 / (recorded["size"] * information[0])
        found["efficiency"], found["efficiency_mc_error"] = _efficiency(residuals, scores)
    doubts = [f"{failed} experiments gave no estimate, and are left out."] if failed else []
    if (unusable := int(np.sum(~(errors > 0)))) and not np.isnan(errors).all():
        doubts.append(f"{unusable} experiments gave no error above 0, so there are no pulls.")
    return EstimatorStudy(
        estimates=estimates,
        failed=failed,
        bias=float(estimates.mean() - recorded["truth"]),
        bias_mc_error=float(residuals.std(ddof=1) / root),
        variance=float(residuals.var(ddof=1)),
        variance_mc_error=float(np.std(residuals**2) / root),
        warnings=tuple(doubts),
        **found,
        **recorded,
    )


def fisher_information(
    family: Family, truth: float
) -> tuple[float, Callable[[Floats], Floats]] | None:
    """Return the information in one value and the score, or None where the support moves."""
    law = family(truth)
    if not hasattr(law, "ppf"):
        return None
    discrete = hasattr(law, "logpmf")
    if discrete:
        first, last = law.ppf([1e-12, 1 - 1e-12])
        points = np.arange(first, last + 1, 1 + (last - first) // 20_000)
        weights = law.pmf(points)
    else:
        z = np.linspace(-7, 7, 2800)
        points, weights = law.ppf(ndtr(z)), np.exp(-z * z / 2)
    step = 1e-5 * (abs(truth) or float(np.ptp(points)) or 1.0)
    for _ in range(2):  # the second step is 1e-4 standard deviations, whatever the units
        below, above = family(truth - step), family(truth + step)
        if below.support() != above.support():
            return None

        def score(x: Floats, pair: Any = (below, above), step: float = step) -> Floats:
            low, high = (d.logpmf(x) if discrete else d.logpdf(x) for d in pair)
            return (high - low) / (2 * step)

        with np.errstate(invalid="ignore"):
            squares = score(points) ** 2
        information = float(np.average(np.where(np.isfinite(squares), squares, 0), weights=weights))
        if not information:
            return None
        step = 1e-4 / math.sqrt(information)
    return information, score


def _efficiency(residuals: Floats, scores: Floats) -> tuple[float, float]:
    """Return the squared correlation with the score, which is (1 + b')^2 / (I V), and its noise."""
    u, v = residuals / residuals.std(), (scores - scores.mean()) / scores.std()
    correlation = float(np.mean(u * v))
    influence = 2 * correlation * (u * v - correlation * (u**2 + v**2) / 2)
    return min(correlation**2, 1.0), max(float(influence.std()) / math.sqrt(u.size), 1e-6)


def _estimate(found: Any, parameter: str | None) -> tuple[float, float]:
    """Return an estimate and its error, which is NaN if the estimator gives none."""
    if isinstance(found, Estimates):
        name = found.named(parameter)
        return found.values[name], found.errors[name]
    try:
        numbers = np.array(found, dtype=float).ravel()
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if found is None or numbers.size not in (1, 2):
        raise InputError(
            f"The estimator returned {found!r:.60}. Return a number, (value, error), or a fit."
        )
    if not math.isfinite(numbers[0]):
        raise FitError(f"The estimate is {numbers[0]}.")
    return float(numbers[0]), float(numbers[1]) if numbers.size == 2 else math.nan
