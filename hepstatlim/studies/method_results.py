"""The results of studies that judge methods: their coverage, and their comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError
from hepstatlim.model.formatting import percent, rounded
from hepstatlim.model.results import Interval, Result, UpperLimit

_MOST_ROWS = 21


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Coverage(Result):
    """How a method behaves over repeated experiments. Each array has an entry per true value."""

    method: str
    cl: float
    two_sided: bool
    """Whether the method gave intervals, and not upper limits."""
    truths: Floats
    probability: Floats
    """The chance that the accepted set holds the true value."""
    mc_error: Floats | None
    """The noise of `probability` from a finite number of toys. None for a sum."""
    width: Floats
    """The mean length of the set, without its gaps. It is infinite if the set can be unbounded."""
    empty: Floats
    """The chance of an empty set."""
    minimum: float
    """The lowest coverage: the level that the method truly has."""
    minimum_at: float
    minimum_between: bool
    """Whether `minimum` is over all values from the lowest to the highest, or only those given."""
    ensemble: str
    evaluation: str
    """How the experiments were repeated: ``exact``, ``quadrature`` or ``toys``."""
    toys: int | None
    seed: int | None
    outcomes: int
    """The number of distinct experiments on which the method ran."""
    unit: str | None = None
    assumptions: Mapping[str, str] = field(default_factory=dict)
    """The method's own: its calculator, systematics and prior."""
    warnings: tuple[str, ...] = ()

    def headline(self) -> str:
        """Return the lowest coverage."""
        noise = None if self.mc_error is None else self.mc_error[np.argmin(self.probability)]
        lowest = rounded(self.minimum, noise) if noise else f"{self.minimum:.{self._digits}f}"
        where = f"{self.minimum_at:.4g} {self.unit or ''}".strip()
        form = "intervals" if self.two_sided else "limits"
        return f"Lowest coverage {lowest} at {where}: {self.method} {form} at {percent(self.cl)} CL"

    def rows(self) -> dict[str, str]:
        """Return the coverage at up to 21 of the true values, and the assumptions."""
        step = -(-(len(self.truths) - 1) // (_MOST_ROWS - 1)) or 1
        rows = {f"at {self.truths[i]:.6g}": self._line(i) for i in range(0, len(self.truths), step)}
        span = f"{self.truths.min():g} to {self.truths.max():g}"
        over = "all values" if self.minimum_between else f"{len(self.truths)} values"
        toys = f", {self.toys} at each value" if self.toys else ""
        rows |= {
            "minimum over": f"{over} from {span}",
            "ensemble": self.ensemble,
            "evaluation": f"{self.evaluation}{toys} ({self.outcomes} distinct outcomes)",
        }
        return (
            rows | dict(self.assumptions) | ({} if self.seed is None else {"seed": str(self.seed)})
        )

    @property
    def _digits(self) -> int:
        return max(4, 2 - int(np.floor(np.log10(1 - self.cl))))

    def _line(self, index: int) -> str:
        covered = f"{self.probability[index]:.{self._digits}f}"
        if self.mc_error is not None:
            covered = rounded(self.probability[index], self.mc_error[index])
        empty = f", empty {self.empty[index]:.3g}" if self.empty.any() else ""
        return f"coverage {covered}, mean width {self.width[index]:.4g}{empty}"


@dataclass(frozen=True, kw_only=True)
class Difference:
    """How far one end differs between two methods on the same data."""

    first: str
    second: str
    end: str
    """``lower`` or ``upper``."""
    difference: float
    """The first method's end less the second's."""
    error: float | None
    """The error of the difference (Raja, eq. 11). None unless the errors are linear."""
    in_errors: float | None
    """The difference in units of the ends' own error: the mean of their two."""
    same: bool | None
    """Whether they are the same within errors, which is ``abs(in_errors) <= 1``."""

    def __str__(self) -> str:
        """Return the difference with the verdict."""
        text = rounded(self.difference, self.error)
        if self.in_errors is None:
            return text
        verdict = "same within errors" if self.same else "different"
        return f"{text}, {abs(self.in_errors):.2f} of own error: {verdict}"


@dataclass(frozen=True, kw_only=True, repr=False)
class MethodComparison(Result):
    """The limits or intervals of several methods on one experiment."""

    cl: float
    two_sided: bool
    results: Mapping[str, UpperLimit | Interval]
    refused: Mapping[str, str]
    """The reason of each method that gave no result."""
    pairs: Sequence[Difference]
    unit: str | None = None
    warnings: tuple[str, ...] = ()

    def pair(self, first: str, second: str, end: str = "upper") -> Difference:
        """Return the first method's end less the second's."""
        for d in self.pairs:
            if (d.first, d.second, d.end) == (first, second, end):
                return d
            if (d.second, d.first, d.end) == (first, second, end):
                ratio = d.in_errors and -d.in_errors
                return replace(
                    d, first=first, second=second, difference=-d.difference, in_errors=ratio
                )
        known = ", ".join(self.results)
        raise InputError(
            f"{first!r} and {second!r} have no {end} ends to compare. Choose from {known}."
        )

    def headline(self) -> str:
        """Return the verdict."""
        judged = {(d.first, d.second) for d in self.pairs if d.same is not None}
        differing = {(d.first, d.second) for d in self.pairs if d.same is False}
        verdict = "the same within errors" if judged else "no pair has errors to compare"
        if differing:
            verdict = f"{len(differing)} of {len(judged)} pairs differ by more than their error"
        form = "interval" if self.two_sided else "limit"
        count = f"{len(self.results)} {form}{'s' * (len(self.results) != 1)}"
        return f"{count} at {percent(self.cl)} CL: {verdict}"

    def rows(self) -> dict[str, str]:
        """Return each method's result, and each pair's difference."""
        rows = {}
        for label, result in self.results.items():
            quoted = result.headline().removesuffix(f" at {percent(self.cl)} CL")
            assumed = [result.systematics, result.prior and f"prior {result.prior}"]
            notes = ", ".join(filter(None, [result.calculator, *assumed]))
            rows[label] = f"{quoted}  ({notes})" if notes else quoted
        rows |= {label: f"refused: {reason}" for label, reason in self.refused.items()}
        for d in self.pairs:
            rows[f"{d.first} - {d.second}" + f", {d.end} end" * self.two_sided] = str(d)
        return rows
