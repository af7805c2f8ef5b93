"""The results of a fit to a distribution or to points, and of the study of an estimator."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError, nearest
from hepstatlim.model.formatting import rounded
from hepstatlim.model.results import Interval, Result


@dataclass(frozen=True, kw_only=True)
class Goodness:
    """The agreement of a fit with its data."""

    chi2: float
    ndf: int
    p: float
    statistic: str


class Drawn(NamedTuple):
    """The data of a fit as points, and the fitted function in the same units."""

    x: Floats
    y: Floats
    below: Floats
    above: Floats
    curve: Callable[[Floats], Floats]
    edges: Floats | None = None
    """For a histogram, whose counts are scaled to the narrowest bin."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Estimates(Result):
    """Fitted parameters, with their statistical and systematic errors apart."""

    method: str
    values: Mapping[str, float]
    errors: Mapping[str, float]
    """The statistical errors, from the curvature of ln L."""
    covariance: Floats
    systematic_errors: Mapping[str, float]
    """The errors from the uncertain constants: 0 if there are none."""
    systematic_covariance: Floats
    systematic_components: Mapping[str, Mapping[str, float]]
    """For each parameter, the error from each constant alone."""
    goodness: Goodness | None
    """None for an unbinned fit, and where no degree of freedom is left."""
    warnings: tuple[str, ...] = ()
    find_interval: Callable[[str, float], Interval] = field(compare=False)
    find_fall: Callable[[str], tuple[Floats, Floats]] = field(compare=False)
    drawn: Callable[[], Drawn] = field(compare=False)

    def interval(self, parameter: str | None = None, cl: float = 0.6827) -> Interval:
        """Return the statistical interval from the fall of ln L, each end with its error."""
        return self.find_interval(self.named(parameter), cl)

    def fall(self, parameter: str | None = None) -> tuple[Floats, Floats]:
        """Return values of a parameter, and the fall of the profiled ln L from its maximum."""
        return self.find_fall(self.named(parameter))

    def named(self, parameter: str | None) -> str:
        """Return a parameter's name, which may be left out if there is only one."""
        name = next(iter(self.values)) if parameter is None and len(self.values) == 1 else parameter
        if name is None or name not in self.values:
            raise InputError(f"Name a parameter of the fit. {nearest(name, self.values)}")
        return name

    def quoted(self, name: str) -> str:
        """Return a parameter with its errors."""
        value, statistical = self.values[name], self.errors[name]
        if not (systematic := self.systematic_errors[name]):
            return f"{name} = {rounded(value, statistical)}"
        both = (
            rounded(value, statistical, systematic).replace(" +", " ± ").replace(" -", " (stat) ± ")
        )
        number, bracket, power = both.rpartition(")e")
        return f"{name} = " + (f"{number} (syst){bracket}{power}" if bracket else f"{both} (syst)")

    def headline(self) -> str:
        """Return every parameter with its errors."""
        return ", ".join(map(self.quoted, self.values))

    def rows(self) -> dict[str, str]:
        """Return the method, the goodness of fit and the parts of each systematic error."""
        rows = {"method": self.method, "goodness of fit": "none"}
        if g := self.goodness:
            rows["goodness of fit"] = f"{g.chi2:.4g} for {g.ndf} dof, p = {g.p:.3g} ({g.statistic})"
        for name, parts in self.systematic_components.items():
            if parts:
                rows[f"syst of {name}"] = ", ".join(f"{k} {size:.3g}" for k, size in parts.items())
        return rows


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class EstimatorStudy(Result):
    """An estimator over repeated experiments. Each ``*_mc_error`` is the noise of their number."""

    truth: float
    size: int | None
    seed: int
    estimates: Floats = field(compare=False)
    pulls: Floats | None = field(compare=False)
    """(estimate - truth) / error, if the estimator gives errors."""
    experiments: int
    failed: int
    """The experiments without an estimate, which enter nothing else."""
    bias: float
    bias_mc_error: float
    variance: float
    variance_mc_error: float
    bound: float | None = None
    """The least variance of an unbiased estimator. None where no such bound is known to hold."""
    efficiency: float | None = None
    """The bound for an estimator with this one's bias, over its variance."""
    efficiency_mc_error: float | None = None
    pull_mean: float | None = None
    pull_width: float | None = None
    warnings: tuple[str, ...] = ()

    def headline(self) -> str:
        """Return the bias and the spread."""
        spread = math.sqrt(self.variance)
        noise = self.variance_mc_error / (2 * spread or 1.0)
        return f"bias {rounded(self.bias, self.bias_mc_error)}, spread {rounded(spread, noise)}"

    def rows(self) -> dict[str, str]:
        """Return the variance against its bound, the pulls and the ensemble."""
        rows: dict[str, Any] = {"variance": rounded(self.variance, self.variance_mc_error)}
        if self.efficiency is not None:
            rows["bound"] = f"{self.bound:.4g}"
            rows["efficiency"] = rounded(self.efficiency, self.efficiency_mc_error)
        if self.pulls is not None:
            rows["pulls"] = f"mean {self.pull_mean:.3f}, width {self.pull_width:.3f}"
        failed = f" ({self.failed} failed)" if self.failed else ""
        rows["experiments"] = f"{self.experiments}{failed} at {self.truth:g}, seed {self.seed}"
        return rows
