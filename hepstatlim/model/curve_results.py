"""Diagnostics that are curves: the likelihood, CLs, and the limit against luminosity."""

import math
from bisect import bisect
from collections.abc import Mapping
from dataclasses import dataclass

from hepstatlim.model.diagnostic import Cell, Columns, Diagnostic, by_heading
from hepstatlim.model.formatting import percent, rounded
from hepstatlim.model.options import BAND

Numbers = tuple[float, ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class LikelihoodScan(Diagnostic):
    """The rise of the profiled -2 ln L along one parameter. `unit` is that parameter's."""

    title = "Likelihood scan"

    parameter: str
    best: float
    errors: tuple[float, float]
    """The moves down and up to a rise of 1, or to a bound. Infinite if nothing measures it."""
    values: Numbers
    rise: Numbers
    """Infinite where the parameter would make the data impossible."""
    statistical: Numbers | None
    """The same with the other constrained nuisances held at the best fit, if there are any."""

    def headline(self) -> str:
        """Return the best fit with its errors."""
        quoted = rounded(self.best, self.errors[1], -self.errors[0])
        return f"Likelihood scan: {self.parameter} = {quoted} {self.unit or ''}".strip()

    def columns(self) -> Columns:
        """Return a row for each point."""
        curves = {self.in_unit(self.parameter): self.values, "Rise of -2 ln L": self.rise}
        curves |= {"Statistical only": self.statistical} if self.statistical else {}
        return by_heading(list(curves), zip(*curves.values(), strict=True))


@dataclass(frozen=True, kw_only=True, repr=False)
class CLsCurve(Diagnostic):
    """CLs against the signal strength. The observed values are None while blind."""

    title = "CLs against the signal strength"

    cl: float
    mu: Numbers
    cls: Numbers | None
    clsb: Numbers | None
    clb: Numbers | None
    expected: tuple[Numbers, ...]
    """A curve for each of `quantiles` under background only, lowest first."""
    limit: float | None
    """Where CLs falls to 1 - cl. None also if it does not within the curve."""
    expected_limit: float | None
    calculator: str
    systematics: str | None = None
    quantiles: Numbers = BAND
    toys: int | None = None
    seed: int | None = None
    mc_errors: Numbers | None = None
    """The noise from toys on each observed value."""

    @property
    def limit_noise(self) -> float | None:
        """The noise from toys on `limit`, from the noise and the slope of CLs there."""
        if self.limit is None or not (self.cls and self.mc_errors and self.mu[1:]):
            return None
        i = min(max(bisect(self.mu, self.limit), 1), len(self.mu) - 1)
        slope = (self.cls[i - 1] - self.cls[i]) / (self.mu[i] - self.mu[i - 1])
        return (self.mc_errors[i - 1] + self.mc_errors[i]) / 2 / slope if slope > 0 else None

    def headline(self) -> str:
        """Return where the curves cross the level."""
        limits = {"observed": self.limit, "expected": self.expected_limit}
        found = [f"{at:.4g} ({name})" for name, at in limits.items() if at is not None]
        where = f"at {self.in_unit(self.poi_name)} = {', '.join(found)}" if found else "nowhere"
        return f"CLs falls to {1 - self.cl:.4g} {where}"

    def rows(self) -> dict[str, str]:
        """Return the assumptions."""
        return self._stated("calculator", "systematics", "toys", "seed") | super().rows()

    def columns(self) -> Columns:
        """Return a row for each signal strength."""
        curves: dict[str, tuple[Cell, ...]] = {self.in_unit(self.poi_name): self.mu}
        if self.cls and self.clsb and self.clb:
            noise = self.mc_errors or (None,) * len(self.mu)
            curves["CLs"] = tuple(zip(self.cls, noise, strict=True))
            curves |= {"CLs+b": self.clsb, "CLb": self.clb}
        curves |= dict(zip(_band_headings(self.quantiles), self.expected, strict=True))
        return by_heading(list(curves), zip(*curves.values(), strict=True))


@dataclass(frozen=True, kw_only=True, repr=False)
class Projection(Diagnostic):
    """The expected limit with more or less data."""

    title = "Projection in luminosity"

    cl: float
    factors: Numbers
    """Each luminosity over the model's own."""
    expected: tuple[Numbers, ...]
    """For each factor, the limit under background only at each of `quantiles`."""
    scaling: Mapping[str, str]
    """How the relative uncertainties change, in words, by the nuisances that they apply to."""
    method: str
    calculator: str | None
    systematics: str | None = None
    seed: int | None = None
    mc_errors: Numbers | None = None
    """The noise from toys on each median."""
    quantiles: Numbers = BAND

    def headline(self) -> str:
        """Return the median limit at the last factor."""
        median = self.expected[-1][2]
        limit = f"< {median:.4g} {self.unit or ''}".strip() if median < math.inf else "no limit"
        level = f"at {percent(self.cl)} CL"
        return f"With {self.factors[-1]:g} times the luminosity, expect {limit} {level}"

    def rows(self) -> dict[str, str]:
        """Return how the uncertainties scale, and the other assumptions."""
        rows = {f"uncertainty of {names}": rule for names, rule in self.scaling.items()}
        return rows | self._stated("method", "calculator", "systematics", "seed") | super().rows()

    def columns(self) -> Columns:
        """Return the band at each factor."""
        noise = self.mc_errors or (None,) * len(self.factors)
        return by_heading(
            ["Luminosity factor", *map(self.in_unit, _band_headings(self.quantiles))],
            (
                [factor, *band[:2], (band[2], error), *band[3:]]
                for factor, band, error in zip(self.factors, self.expected, noise, strict=True)
            ),
        )


def _band_headings(quantiles: Numbers) -> list[str]:
    sigmas = ("-2 sigma", "-1 sigma", "median", "+1 sigma", "+2 sigma")
    return [
        f"Expected, {edge}" for edge in (sigmas if quantiles == BAND else map(percent, quantiles))
    ]
