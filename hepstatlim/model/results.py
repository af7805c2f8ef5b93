"""What the public functions return. Each result is frozen and records its assumptions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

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
        stored = (f.name for f in fields(self) if f.compare)  # type: ignore[arg-type]
        return {name: plain(getattr(self, name)) for name in stored}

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
    calculator: str | None = None
    systematics: str | None = None
    statistic: str | None = None
    asimov: str | None = None
    conventions: Mapping[str, str] = field(default_factory=dict)
    mc_error: float | None = None
    """The noise from a finite number of toys. None where no toy was thrown."""
    warnings: tuple[str, ...] = ()

    def rows(self) -> dict[str, str]:
        """Return the assumptions, by label."""
        names = ("method", "calculator", "systematics", "statistic", "asimov")
        rows = {name: getattr(self, name) for name in names if getattr(self, name)}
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
    unit: str | None = None
    error: float | None = None
    """How far this limit moves as its inputs fluctuate."""
    error_method: str | None = None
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
        if self.error is not None and self.components is not None:
            parts = list(self.components.items())
            shown = [f"{name} {size:.3g}" for name, size in parts[:_COMPONENTS_SHOWN]]
            if rest := [size for _, size in parts[_COMPONENTS_SHOWN:]]:
                shown.append(f"{len(rest)} others {math.hypot(*rest):.3g}")
            rows[f"error ({self.error_method})"] = f"{self.error:.3g}: {', '.join(shown)}"
        if self.floor_applied:
            rows["floor"] = "the counts' component is the change from one more event"
        return rows | _band_row("expected", self.expected, self.quantiles) | super().rows()


@dataclass(frozen=True, kw_only=True, repr=False)
class HypothesisTest(Inference):
    """The test of one signal strength. The observed values are None while blind."""

    mu: float
    cls: float | None
    clsb: float | None
    """The probability of data at least as background-like as these, if the signal is there."""
    clb: float | None
    """The same probability under background only."""
    expected: tuple[float, ...]
    """CLs under background only at each of `quantiles`, smallest first."""
    quantiles: tuple[float, ...] = BAND
    failed: int = 0
    """The number of toy fits that failed."""

    def headline(self) -> str:
        """Return the CLs value."""
        observed = "Blind: no observed CLs" if self.cls is None else f"CLs = {self.cls:.4g}"
        return f"{observed} at mu = {self.mu:g}"

    def rows(self) -> dict[str, str]:
        """Return both tails, the expected band and the assumptions."""
        tails = {} if self.cls is None else {"CLs+b": f"{self.clsb:.4g}", "CLb": f"{self.clb:.4g}"}
        return tails | _band_row("expected CLs", self.expected, self.quantiles) | super().rows()


@dataclass(frozen=True, kw_only=True, repr=False)
class Significance(Inference):
    """The one-sided significance of an excess. The observed values are None while blind."""

    z: float | None
    p: float | None
    expected: float | None = None
    """The median Z if the signal strength is 1."""

    def headline(self) -> str:
        """Return Z and p."""
        if self.z is None:
            return "Blind: no observed significance"
        return f"Z = {self.z:.4g} (p = {self.p:.3g})"

    def rows(self) -> dict[str, str]:
        """Return the expected significance and the assumptions."""
        expected = {} if self.expected is None else {"expected Z at mu = 1": f"{self.expected:.4g}"}
        return expected | super().rows()


@dataclass(frozen=True, kw_only=True, repr=False)
class Fit(Result):
    """The maximum-likelihood fit of a model."""

    poi: float | None
    """The best-fit signal strength. None for a model without signal."""
    poi_name: str
    values: Mapping[str, float]
    errors: Mapping[str, float]
    """The parabolic (HESSE) error of each parameter: 0 if fixed, inf if nothing measures it."""
    minos: Mapping[str, tuple[float, float]]
    """The signed moves down and up at which the profiled -2 ln L has risen by 1."""
    twice_nll: float
    """-2 ln L at the minimum, with all constants."""
    warnings: tuple[str, ...] = ()
    minuit: Any = field(compare=False)
    """The `iminuit.Minuit` at the minimum."""

    def headline(self) -> str:
        """Return the signal strength with its errors."""
        if self.poi is None:
            return f"Fit without signal: -2 ln L = {self.twice_nll:.3f}"
        return f"{self.poi_name} = {self._quoted(self.poi_name)}"

    def rows(self) -> dict[str, str]:
        """Return every parameter with its errors."""
        return {"-2 ln L": f"{self.twice_nll:.3f}"} | {n: self._quoted(n) for n in self.values}

    def _quoted(self, name: str) -> str:
        if name in self.minos:
            down, up = self.minos[name]
            return rounded(self.values[name], up, -down)
        return rounded(self.values[name], self.errors[name])


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Propagated(Result):
    """A function's value with its linear error. For a scalar function, numbers replace vectors."""

    value: Any
    error: Any
    covariance: NDArray[np.float64]
    """The matrix T' V T between the outputs."""
    components: Any
    """The error from each input alone: by name if the inputs were named, else inputs first."""
    transfer: NDArray[np.float64]
    """The matrix T of derivatives, with a row per input and a column per output."""

    def headline(self) -> str:
        """Return each output with its error."""
        pairs = zip(np.ravel(self.value), np.ravel(self.error), strict=True)
        return ", ".join(rounded(value, error) for value, error in pairs)

    def rows(self) -> dict[str, str]:
        """Return the error from each input."""
        named = isinstance(self.components, Mapping)
        parts = self.components.items() if named else enumerate(self.components)
        return {f"input {k}": ", ".join(f"{e:.3g}" for e in np.ravel(v)) for k, v in parts}


def _band_row(label: str, band: tuple[float, ...], levels: tuple[float, ...]) -> dict[str, str]:
    edges = "-2 to +2 sigma" if levels == BAND else ", ".join(map(percent, levels))
    return {f"{label} ({edges})": ", ".join(f"{edge:.4g}" for edge in band)} if band else {}
