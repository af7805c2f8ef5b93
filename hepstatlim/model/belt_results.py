"""The results of a Neyman construction that are no single interval."""

from collections.abc import Callable
from dataclasses import dataclass, field

from numpy.typing import ArrayLike

from hepstatlim.model.formatting import percent, rounded
from hepstatlim.model.results import Inference, Interval, Result

Ranges = tuple[tuple[float, float], ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class Belt(Result):
    """The acceptance region for every value of a parameter. Each is worked out when needed."""

    cl: float
    ordering: str
    bounds: tuple[float, float]
    conditional: bool
    """Whether the regions are conditional on an ancillary statistic."""
    invert: Callable[[ArrayLike, str | None], Interval] = field(compare=False)
    region: Callable[[float, ArrayLike | None], Ranges] = field(compare=False)
    locate: Callable[[ArrayLike], float] = field(compare=False)
    """Gives an observation's place along the belt: itself, or its statistic."""
    is_discrete: Callable[[float, ArrayLike | None], bool] = field(compare=False)

    def interval(self, observed: ArrayLike, *, error: str | None = "linear") -> Interval:
        """Return the parameter values that accept an observation, with the error of each end."""
        return self.invert(observed, error)

    def acceptance(self, parameter: float, observed: ArrayLike | None = None) -> Ranges:
        """Return the ranges of outcomes that a parameter value accepts, ends included.

        A conditional belt takes its ancillary statistic from ``observed``.
        """
        return self.region(parameter, observed)

    def headline(self) -> str:
        """Return the kind of belt."""
        kind = "Conditional Neyman belt" if self.conditional else "Neyman belt"
        return f"{kind} at {percent(self.cl)} CL, {self.ordering} ordering"

    def rows(self) -> dict[str, str]:
        """Return the parameter's range."""
        return {"bounds": "[{:g}, {:g}]".format(*self.bounds)}


@dataclass(frozen=True, kw_only=True, repr=False)
class Sensitivity(Inference):
    """The mean upper limit of repeated experiments without a signal."""

    cl: float
    value: float
    error: float
    """The standard deviation of the limit over those experiments."""
    error_method: str = "ensemble"

    def headline(self) -> str:
        """Return the sensitivity as it is quoted."""
        parts = ["Sensitivity", rounded(self.value, self.error), self.unit]
        return f"{' '.join(filter(None, parts))} at {percent(self.cl)} CL"

    def rows(self) -> dict[str, str]:
        """Return the mean, the spread and the assumptions."""
        own = {"mean upper limit": f"{self.value:.5g}", "error (ensemble)": f"{self.error:.3g}"}
        return own | super().rows()
