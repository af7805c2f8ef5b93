"""What the Bayesian functions return."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from numpy.typing import ArrayLike

from hepstatlim.model.checks import probability
from hepstatlim.model.errors import InputError, nearest
from hepstatlim.model.formatting import percent, rounded
from hepstatlim.model.results import Inference, Interval, Result, UpperLimit

Pieces = tuple[tuple[float, float], ...]


class Distribution(Protocol):
    """The numbers behind a `Posterior`."""

    def pdf(self, mu: ArrayLike) -> Any:
        """Return the density."""

    def cdf(self, mu: ArrayLike) -> Any:
        """Return the probability below a value."""

    def pieces(self, cl: float, *, two_sided: bool, shortest: bool) -> tuple[Pieces, float | None]:
        """Return a credible set, and the noise of its ends."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Posterior(Inference):
    """The marginal posterior of the signal strength. ``mc_error`` is that of its 95% quantile."""

    mean: float
    """Infinite where it grows without end with the prior's range."""
    variance: float
    """Likewise."""
    mode: float
    median: float
    log_evidence: float | None
    """ln P(data | model). None where an improper prior leaves it undefined."""
    log_evidence_mc_error: float | None = None
    distribution: Distribution = field(compare=False)

    @property
    def std(self) -> float:
        """The standard deviation."""
        return math.sqrt(self.variance)

    @property
    def evidence(self) -> float | None:
        """P(data | model). It underflows for many bins, where `log_evidence` does not."""
        return None if self.log_evidence is None else math.exp(self.log_evidence)

    def pdf(self, mu: ArrayLike) -> Any:
        """Return the density at a signal strength, or at an array of them."""
        return self.distribution.pdf(mu)

    def density(self, mu: ArrayLike) -> Any:
        """Return the same as `pdf`."""
        return self.pdf(mu)

    def cdf(self, mu: ArrayLike) -> Any:
        """Return the probability below a signal strength, or below each of an array."""
        return self.distribution.cdf(mu)

    def quantile(self, level: float) -> float:
        """Return the signal strength below which this much probability lies: the upper limit."""
        level = probability(level, "A quantile's level")
        return self.distribution.pieces(level, two_sided=False, shortest=False)[0][0][1]

    def interval(self, cl: float = 0.6827, *, shortest: bool = False) -> Interval:
        """Return the central or the shortest credible interval, without the errors of its ends."""
        cl = probability(cl, "cl")
        pieces, noise = self.distribution.pieces(cl, two_sided=True, shortest=shortest)
        names = ("method", "unit", "calculator", "systematics", "prior", "seed", "conventions")
        return Interval.of(pieces, cl=cl, mc_error=noise, **{n: getattr(self, n) for n in names})

    def headline(self) -> str:
        """Return the mean and the standard deviation, or the median where those diverge."""
        finite = math.isfinite(self.variance)
        centre = f"mean {rounded(self.mean, self.std)}" if finite else f"median {self.median:.4g}"
        return " ".join(filter(None, ["Posterior", centre, self.unit, f"(prior {self.prior})"]))

    def rows(self) -> dict[str, str]:
        """Return the summaries and the assumptions."""
        values = {name: getattr(self, name) for name in ("mean", "variance", "median", "mode")}
        rows = {k: f"{v:.5g}" if math.isfinite(v) else "diverges" for k, v in values.items()}
        rows["ln evidence"] = (
            "undefined: a prior is improper"
            if self.log_evidence is None
            else _noisy(self.log_evidence, self.log_evidence_mc_error)
        )
        return rows | super().rows()


@dataclass(frozen=True, kw_only=True, repr=False)
class PriorSensitivity(Result):
    """One model's upper limit under each of a class of priors."""

    cl: float
    limits: Mapping[str, UpperLimit]
    """By the prior's name, for those that give a proper posterior."""
    posteriors: Mapping[str, Posterior]
    refused: Mapping[str, str]
    """Why each of the other priors gives no limit."""

    @property
    def lowest(self) -> float:
        """The lowest limit."""
        return min(limit.value or math.inf for limit in self.limits.values())

    @property
    def highest(self) -> float:
        """The highest limit."""
        return max(limit.value or 0.0 for limit in self.limits.values())

    def headline(self) -> str:
        """Return the range of the limits."""
        unit = next(iter(self.limits.values())).unit
        span = " ".join(filter(None, [f"{self.lowest:.4g} to {self.highest:.4g}", unit]))
        return f"Limits from {span} at {percent(self.cl)} CL over {len(self.limits)} priors"

    def rows(self) -> dict[str, str]:
        """Return each prior's limit."""
        return {name: limit.headline() for name, limit in self.limits.items()} | {**self.refused}


@dataclass(frozen=True, kw_only=True, repr=False)
class ModelComparison(Result):
    """The evidence of several models for the same data."""

    log_evidence: Mapping[str, float]
    mc_errors: Mapping[str, float | None]
    """The noise of each `log_evidence`. None where it comes from quadrature."""
    prior_probabilities: Mapping[str, float]
    probabilities: Mapping[str, float]
    """P(model | data), if one of these models is true."""
    priors: Mapping[str, str | None]
    """The prior of each model's signal strength. None for a model without signal."""
    seed: int | None = None

    def log_bayes_factor(self, first: str, second: str) -> float:
        """Return the logarithm of P(data | first) / P(data | second)."""
        for name in {first, second} - self.log_evidence.keys():
            raise InputError(f"No model is named {name!r}. {nearest(name, self.log_evidence)}")
        return self.log_evidence[first] - self.log_evidence[second]

    def bayes_factor(self, first: str, second: str) -> float:
        """Return P(data | first) / P(data | second)."""
        logarithm = self.log_bayes_factor(first, second)
        return math.exp(logarithm) if logarithm < 709 else math.inf

    def headline(self) -> str:
        """Return the most probable model."""
        best = max(self.probabilities, key=self.probabilities.__getitem__)
        return f"P({best} | data) = {self.probabilities[best]:.4g}"

    def rows(self) -> dict[str, str]:
        """Return each model's probability, evidence and prior."""
        return {
            name: f"probability {self.prior_probabilities[name]:.3g} to {after:.4g}, "
            f"ln evidence {_noisy(self.log_evidence[name], self.mc_errors[name])}, "
            + (f"prior {self.priors[name]}" if self.priors[name] else "no signal")
            for name, after in self.probabilities.items()
        }


def _noisy(value: float, noise: float | None) -> str:
    return rounded(value, noise) if noise else f"{value:.4f}"
