"""Diagnostics that set a statistic beside its distribution."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from hepstatlim.model.curve_results import Numbers
from hepstatlim.model.diagnostic import Cell, Columns, Diagnostic, by_heading
from hepstatlim.model.formatting import rounded


@dataclass(frozen=True, kw_only=True)
class Distribution:
    """A statistic under one hypothesis."""

    toys: int
    """The number whose fits succeeded."""
    counts: tuple[int, ...]
    """The toys in each bin. The last holds all beyond it too, in `asymptotic` as well."""
    asymptotic: Numbers
    """The probability of each bin by the formulae."""
    tail: tuple[float, float] | None
    """The share of toys at or beyond the observed value, with its noise. None while blind."""
    asymptotic_tail: float | None


@dataclass(frozen=True, kw_only=True, repr=False)
class StatisticDistributions(Diagnostic):
    """The test statistic in toys with and without the signal, beside the asymptotic formulae."""

    title = "Distributions of the test statistic"

    statistic: str
    mu: float
    edges: Numbers
    observed: float | None
    signal: Distribution
    background: Distribution
    asimov: str
    seed: int
    failed: int

    def headline(self) -> str:
        """Return the statistic and the hypothesis."""
        seen = "" if self.observed is None else f", observed {self.observed:.3g}"
        return f"Toys of {self.statistic} for {self.in_unit(self.poi_name)} = {self.mu:.4g}{seen}"

    def rows(self) -> dict[str, str]:
        """Return the observed tails both ways, and the assumptions."""
        rows = {
            f"tail {name}": f"{rounded(*found.tail)}, asymptotic {found.asymptotic_tail:.3g}"
            for name, found in (("with signal", self.signal), ("without", self.background))
            if found.tail
        }
        rows["toys"] = f"{self.signal.toys} with signal, {self.background.toys} without"
        return rows | self._stated("failed", "seed", "asimov") | super().rows()

    def columns(self) -> Columns:
        """Return the probability of each bin."""
        columns: dict[str, list[Cell]] = {self.statistic: _bin_names(self.edges)}
        for name, found in (("With signal", self.signal), ("Background only", self.background)):
            columns[f"{name}, toys"] = [share(count, found.toys) for count in found.counts]
            columns[f"{name}, asymptotic"] = list(found.asymptotic)
        return by_heading(list(columns), zip(*columns.values(), strict=True))


@dataclass(frozen=True, kw_only=True, repr=False)
class GoodnessOfFit(Diagnostic):
    """The best fit against the saturated model, in which every bin has its own free yield."""

    title = "Goodness of fit"

    statistic: float
    """-2 ln(L / L_saturated), constraints included."""
    ndf: int
    """The bins that expect events, less the free parameters that they measure."""
    p: float
    calculator: str
    asymptotic: float | None
    """The p-value from the chi-square distribution. None without degrees of freedom."""
    parts: Mapping[str, float]
    """The part of the statistic from the counts of each channel."""
    from_constraints: float
    mc_error: float | None = None
    toys: int | None = None
    failed: int | None = None
    seed: int | None = None
    edges: Numbers = ()
    counts: tuple[int, ...] = ()
    """The histogram of the toys' statistic."""

    @property
    def quoted(self) -> str:
        """The p-value after its sign, which is "<" if no toy fits as badly as the data."""
        if self.toys and self.p <= 1 / (self.toys + 1):
            return f"< {3 / self.toys:.2g}"  # at 95% CL
        if self.p == 0:
            return "< 1e-300"
        return "= " + (rounded(self.p, self.mc_error) if self.mc_error else f"{self.p:.3g}")

    def headline(self) -> str:
        """Return the statistic and its p-value."""
        freedom = f"{self.ndf} degree{'s' * (self.ndf != 1)} of freedom"
        return f"Goodness of fit: {self.statistic:.2f} for {freedom}, p {self.quoted}"

    def rows(self) -> dict[str, str]:
        """Return the assumptions."""
        rows = self._stated("calculator", "toys", "failed", "seed")
        if self.toys and self.asymptotic is not None:
            rows["asymptotic p"] = f"{self.asymptotic:.3g}"
        return rows | super().rows()

    def columns(self) -> Columns:
        """Return the parts of the statistic, and the whole with its p-value."""
        parts = [*self.parts.items(), ("Constraints", self.from_constraints)]
        rows: list[list[Cell]] = [[name, part, None, None] for name, part in parts]
        rows.append(["Total", self.statistic, self.ndf, (self.p, self.mc_error)])
        return by_heading(["Part", "Statistic", "Degrees of freedom", "p-value"], rows)


def share(count: int, toys: int) -> tuple[float, float]:
    """Return a share of toys with its binomial noise, which is that of one toy at 0 and 1."""
    return count / toys, max(count * (1 - count / toys), 1.0) ** 0.5 / toys


def _bin_names(edges: Numbers) -> list[Cell]:
    return [*(f"{low:g} to {high:g}" for low, high in pairwise(edges[:-1])), f"from {edges[-2]:g}"]
