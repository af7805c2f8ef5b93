"""Limits on a Gaussian mean, and the comparison of two results."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from hepstatlim.model.formatting import percent, rounded
from hepstatlim.model.results import Result


class SampleMean(NamedTuple):
    """The mean of a sample, and the standard error of that mean."""

    mean: float
    error: float
    n: int | None
    """The number of values from which the error was estimated. None if it is known exactly."""


@dataclass(frozen=True, kw_only=True, repr=False)
class GaussianLimits(Result):
    """Limits on the mean of a Gaussian, each with its error."""

    cl: float
    side: str
    lower: float
    """Minus infinity for an upper limit alone."""
    upper: float
    lower_error: float | None
    upper_error: float | None
    correlation: float | None
    """Between the two limits, which have the mean in common."""
    mean: float
    mean_error: float
    factor: float
    """The distance from the mean to a limit, in standard errors."""
    half_width_error: float
    """The error of that distance."""
    method: str
    """Where the factor comes from."""
    coverage: float | None
    """How often such limits hold the true mean. None for several samples with estimated errors."""
    samples: tuple[SampleMean, ...]
    chi2: float | None
    """Of the samples' means about the combined one. None for one sample."""
    p: float | None
    """The probability of a larger `chi2`, if the errors are taken as exact."""
    shifts: Mapping[str, Mapping[str, float]]
    """For "lower" and "upper", the signed move for one standard deviation of each input."""

    @property
    def half_width(self) -> float:
        """The distance from the mean to a limit."""
        return self.factor * self.mean_error

    @property
    def value(self) -> float | None:
        """The limit, if there is only one."""
        return {"upper": self.upper, "lower": self.lower}.get(self.side)

    @property
    def error(self) -> float | None:
        """The error of `value`."""
        return {"upper": self.upper_error, "lower": self.lower_error}.get(self.side)

    def headline(self) -> str:
        """Return the limits as Raja quotes them."""
        lower, upper = rounded(self.lower, self.lower_error), rounded(self.upper, self.upper_error)
        texts = {"both": f"{lower} < mu < {upper}", "upper": f"mu < {upper}"}
        return f"{texts.get(self.side, f'mu > {lower}')} at {percent(self.cl)} CL"

    def rows(self) -> dict[str, str]:
        """Return the mean, the factor and what they rest on."""
        sizes = ", ".join(str(sample.n or "known error") for sample in self.samples)
        rows = {
            "mean": rounded(self.mean, self.mean_error),
            "values": sizes,
            "factor": f"{self.factor:.4g} ({self.method})",
            "mean to limit": rounded(self.half_width, self.half_width_error),
        }
        if self.coverage is not None:
            rows["coverage"] = f"{100 * self.coverage:.4g}%"
        if self.chi2 is not None:
            rows["chi2 of the means"] = (
                f"{self.chi2:.3g} / {len(self.samples) - 1}, p = {self.p:.3g}"
            )
        return rows


@dataclass(frozen=True, kw_only=True, repr=False)
class Consistency(Result):
    """The difference between two results, with its error."""

    values: tuple[float, float]
    errors: tuple[float, float]
    unit: str | None
    correlation: float
    shared: tuple[str, ...]
    """The inputs that were taken to be the same."""
    difference: float
    """The first less the second."""
    error: float
    """Of the difference (Raja, eq. 11)."""
    z: float
    """The difference over its error."""
    p: float
    """The two-sided Gaussian probability of a larger difference."""

    @property
    def same_within_errors(self) -> bool:
        """Whether the difference is within the results' own errors, added in quadrature."""
        return abs(self.difference) <= math.hypot(*self.errors)

    def headline(self) -> str:
        """Return the difference and its significance."""
        difference = f"{rounded(self.difference, self.error)} {self.unit or ''}".strip()
        return f"Difference {difference} ({abs(self.z):.2g} sigma, p = {self.p:.2g})"

    def rows(self) -> dict[str, str]:
        """Return both results and how they are related."""
        first, second = map(rounded, self.values, self.errors)
        shared = ", ".join(self.shared) if len(self.shared) < 6 else f"{len(self.shared)} inputs"
        return {
            "first": first,
            "second": second,
            "correlation": f"{self.correlation:.3g}",
            **({"shared": shared} if shared else {}),
            "same within errors": "yes" if self.same_within_errors else "no",
        }
