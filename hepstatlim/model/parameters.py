"""The parameters of a model, and the auxiliary measurements that constrain them."""

import math
from typing import NamedTuple, Self

from hepstatlim.model.densities import BINOMIAL, GAUSSIAN, POISSON


class Constraint(NamedTuple):
    """An auxiliary measurement. It adds ``weight`` times a unit deviance about ``centre``."""

    kind: int
    centre: float
    weight: float
    log_uniform: bool = False
    """Marginalise a Poisson with the prior 1/value, so that its mean is the centre."""

    @classmethod
    def gaussian(cls, observed: float, sigma: float) -> Self:
        """Return the constraint G(observed | value, sigma)."""
        return cls(GAUSSIAN, observed, min(max(sigma, 1e-100), 1e100) ** -2)

    @classmethod
    def poisson(cls, observed: float, tau: float, *, log_uniform: bool = False) -> Self:
        """Return the constraint P(observed | tau * value)."""
        return cls(POISSON, observed / tau, tau, log_uniform)

    @classmethod
    def binomial(cls, passed: float, total: float) -> Self:
        """Return the constraint B(passed | total, value) on an efficiency."""
        return cls(BINOMIAL, passed / total, total)

    @property
    def support(self) -> tuple[float, float]:
        """The range in which the centre can lie."""
        lower = -math.inf if self.kind == GAUSSIAN else 0.0
        return lower, 1.0 if self.kind == BINOMIAL else math.inf

    @property
    def variance(self) -> float:
        """The variance of the centre over repeated measurements."""
        if self.kind == GAUSSIAN:
            return 1 / self.weight
        return self.centre * (1 - self.centre if self.kind == BINOMIAL else 1) / self.weight


UNIT_GAUSSIAN = Constraint.gaussian(0.0, 1.0)


class Parameter(NamedTuple):
    """A number that the fit may move."""

    name: str
    start: float = 1.0
    lower: float = -math.inf
    upper: float = math.inf
    constraint: Constraint | None = None
    fixed: bool = False
    stated_bounds: bool = False
    """The input chose the bounds, so a fit that ends on one deserves a warning."""
    rescales: bool = False
    """A new measurement rescales the yields at fixed relative width, and leaves the centre."""
    error_on_error: float = 0.0
    """The relative uncertainty of the constraint's width."""
    group: str = ""
    """The component of a limit's error that it counts towards, if not its own name."""
    nominal_at_mean: bool = False
    """Its nominal value lies one event above a Poisson constraint's peak, as in Combine."""
    skew: float = 0.0
    """A Gaussian constraint is 1 + skew times as wide above its centre, and 1 - skew below."""

    @property
    def uniform(self) -> bool:
        """Whether it is a pull that is flat from -1 to 1, as for lnU. That range constrains it."""
        bare = self.constraint is None and not (self.stated_bounds or self.fixed)
        return bare and (self.lower, self.upper) == (-1, 1)

    @property
    def nominal(self) -> float:
        """The value before any fit to the counts."""
        if self.constraint is None or self.fixed:
            return self.start
        value = self.constraint.centre + self.nominal_at_mean / self.constraint.weight
        return min(max(value, self.lower), self.upper)
