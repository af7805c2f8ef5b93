"""What every result has, and the limit and the interval. Each records its assumptions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Literal, Self

import numpy as np

from hepstatlim.model.formatting import html_table, percent, rounded, text_table
from hepstatlim.model.options import BAND

Status = Literal["ok", "blind", "empty", "unbounded"]

_COMPONENTS_SHOWN = 5
_NO_VALUE = {
    "blind": "Blind: no observed limit",
    "empty": "Empty: every signal strength is excluded",
    "unbounded": "Unbounded: no signal strength is excluded",
}


def plain(value: Any) -> Any:
    """Return a value as strict JSON can hold it, with null for an infinite number."""
    if is_dataclass(value):
        return {f.name: plain(getattr(value, f.name)) for f in fields(value) if f.compare}
    if isinstance(value, Mapping):
        return {key: plain(entry) for key, entry in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, tuple | list):
        return [plain(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


class Result:
    """Shows a dataclass as one line (``repr``), as a table (``print``, notebooks) and as JSON."""

    def headline(self) -> str:
        """Return the result in one line."""
        raise NotImplementedError

    def rows(self) -> dict[str, str]:
        """Return the details, by label."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as strict JSON can hold them."""
        return plain(self)

    def _stated(self, *names: str) -> dict[str, str]:
        """Return a row for each of these fields that is set."""
        return {name: str(value) for name in names if (value := getattr(self, name)) is not None}

    def __repr__(self) -> str:
        """Return the result in one line."""
        return self.headline()

    def __str__(self) -> str:
        """Return the result with its details."""
        return text_table(self.headline(), self.rows())

    def _repr_html_(self) -> str:
        return html_table(self.headline(), self.rows())


@dataclass(frozen=True, kw_only=True, repr=False)
class Inference(Result):
    """The assumptions behind a limit or a test. One that played no part is None."""

    method: str
    unit: str | None = None
    """The unit of the signal strength, where that is a cross section."""
    calculator: str | None = None
    systematics: str | None = None
    statistic: str | None = None
    asimov: str | None = None
    prior: str | None = None
    ensemble: str | None = None
    seed: int | None = None
    conventions: Mapping[str, str] = field(default_factory=dict)
    mc_error: float | None = None
    """The noise from a finite number of toys, on the limit, CLs or Z. None without toys."""
    toys: int | None = None
    failed: int = 0
    """The number of toys whose fits failed."""
    asymptotic: Any = None
    """For a result from toys, what the asymptotic formulae give."""
    expected_mc_error: tuple[float, ...] | None = None
    warnings: tuple[str, ...] = ()

    def rows(self) -> dict[str, str]:
        """Return the assumptions, by label."""
        rows = self._stated("method", "calculator", "systematics", "statistic")
        rows |= self._stated("asimov", "prior", "ensemble", "seed")
        if self.mc_error is not None:
            rows["mc_error"] = f"{self.mc_error:.2g}"
        if self.expected_mc_error:
            rows["mc_error of expected"] = ", ".join(f"{e:.2g}" for e in self.expected_mc_error)
        if self.toys is not None:
            rows["toys"] = f"{self.toys}, of which {self.failed} failed"
        if self.asymptotic is not None:
            rows["asymptotic"] = ", ".join(f"{value:.4g}" for value in np.ravel(self.asymptotic))
        if self.conventions:
            rows["conventions"] = ", ".join(f"{k} {v}" for k, v in self.conventions.items())
        return rows


@dataclass(frozen=True, kw_only=True, repr=False)
class UpperLimit(Inference):
    """An upper limit on the signal strength, with its error."""

    cl: float
    status: Status = "ok"
    value: float | None = None
    """None unless the status is ok."""
    error: float | None = None
    """How far this limit moves as its inputs fluctuate."""
    error_method: str | None = None
    error_quantiles: tuple[float, ...] | None = None
    """For an ensemble's error, the limit at each of `quantiles` over the repeated experiments."""
    components: Mapping[str, float] | None = None
    """The parts of the error, largest first. They add in quadrature."""
    floor_applied: bool = False
    """Whether the counts' component was raised to the change from one more event."""
    shifts: Mapping[str, float] | None = None
    """The signed move of the limit for one standard deviation of each input."""
    counts: Mapping[str, float] | None = None
    """The value of each input that is an observed count."""
    expected: tuple[float, ...] = ()
    """The limit under background only at each of `quantiles`: 0 if empty, inf if unbounded."""
    quantiles: tuple[float, ...] = BAND

    def headline(self) -> str:
        """Return the limit as it is quoted."""
        level = f"at {percent(self.cl)} CL"
        if self.value is None:
            return f"{_NO_VALUE[self.status]} {level}"
        return " ".join(filter(None, ["<", rounded(self.value, self.error), self.unit, level]))

    def rows(self) -> dict[str, str]:
        """Return the limit, its error, the expected band and the assumptions."""
        rows = {} if self.value is None else {"limit": f"{self.value:.5g}"}
        if self.error is not None:
            rows[f"error ({self.error_method})"] = _error_text(self.error, self.components)
        rows |= band_row("in the ensemble", self.error_quantiles or (), self.quantiles)
        if self.floor_applied:
            rows["floor"] = "the counts' component is the change from one more event"
        return rows | band_row("expected", self.expected, self.quantiles) | super().rows()


@dataclass(frozen=True, kw_only=True)
class EndError:
    """The error of one end of an interval. `UpperLimit` describes the fields."""

    error: float
    error_quantiles: tuple[float, ...] | None = None
    components: Mapping[str, float] | None = None
    floor_applied: bool = False
    shifts: Mapping[str, float] | None = None
    counts: Mapping[str, float] | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Interval(Inference):
    """A confidence or credible set, with the errors of its outer ends."""

    cl: float
    status: Status = "ok"
    pieces: tuple[tuple[float, float], ...] = ()
    """The accepted ranges: none if the set is empty, several if it is disconnected."""
    lower: float | None = None
    """The lowest accepted value. None if blind or empty."""
    upper: float | None = None
    """The highest. It is infinite where the status is unbounded."""
    lower_error: float | None = None
    upper_error: float | None = None
    error_method: str | None = None
    lower_mc_error: float | None = None
    upper_mc_error: float | None = None
    lower_details: EndError | None = None
    """The components and the signed shifts behind `lower_error`."""
    upper_details: EndError | None = None

    @classmethod
    def of(
        cls,
        pieces: Sequence[tuple[float, float]],
        errors: Sequence[EndError | None] = (None, None),
        **fields: Any,
    ) -> Self:
        """Return the interval of some ranges, with the errors of its lower and upper end."""
        ranges = tuple((float(lower), float(upper)) for lower, upper in pieces)
        if not ranges:
            return cls(**{"status": "empty", **fields})
        return cls(
            status="ok" if math.isfinite(ranges[-1][1]) else "unbounded",
            pieces=ranges,
            lower=ranges[0][0],
            upper=ranges[-1][1],
            lower_error=errors[0].error if errors[0] else None,
            upper_error=errors[1].error if errors[1] else None,
            lower_details=errors[0],
            upper_details=errors[1],
            **fields,
        )

    def headline(self) -> str:
        """Return the interval as it is quoted."""
        level = f"at {percent(self.cl)} CL"
        if self.lower is None or self.upper is None:
            return f"{'Blind: no observed' if self.status == 'blind' else 'Empty'} interval {level}"
        ends = f"[{rounded(self.lower, self.lower_error)}, {rounded(self.upper, self.upper_error)}]"
        gaps = f"in {len(self.pieces)} pieces" if len(self.pieces) > 1 else None
        return " ".join(filter(None, [ends, self.unit, gaps, level]))

    def rows(self) -> dict[str, str]:
        """Return the ranges, the errors of the ends and the assumptions."""
        ranges = ", ".join(f"[{lower:.5g}, {upper:.5g}]" for lower, upper in self.pieces)
        rows = {"accepted": ranges} if ranges else {}
        for end, details in (("lower", self.lower_details), ("upper", self.upper_details)):
            if details:
                label = f"error of {end} end ({self.error_method})"
                rows[label] = _error_text(details.error, details.components)
        return rows | super().rows()


def _error_text(error: float, components: Mapping[str, float] | None) -> str:
    parts = list((components or {}).items())
    shown = [f"{name} {size:.3g}" for name, size in parts[:_COMPONENTS_SHOWN] if size]
    if rest := [size for _, size in parts[_COMPONENTS_SHOWN:] if size]:
        shown.append(f"{len(rest)} more {math.hypot(*rest):.3g}")
    return ": ".join(filter(None, [f"{error:.3g}", ", ".join(shown)]))


def band_row(label: str, band: tuple[float, ...], levels: tuple[float, ...]) -> dict[str, str]:
    """Return the row for values at five quantiles, if there are any."""
    edges = "-2 to +2 sigma" if levels == BAND else ", ".join(map(percent, levels))
    return {f"{label} ({edges})": ", ".join(f"{edge:.4g}" for edge in band)} if band else {}
