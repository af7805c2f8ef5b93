"""A best fit, and a value with its propagated error."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hepstatlim.model.arrays import Floats
from hepstatlim.model.formatting import rounded
from hepstatlim.model.results import Result


@dataclass(frozen=True, kw_only=True, repr=False)
class Fit(Result):
    """The maximum-likelihood fit of a model."""

    poi: float | None
    """The best-fit signal strength. None for a model without signal."""
    poi_name: str
    unit: str | None = None
    values: Mapping[str, float]
    errors: Mapping[str, float]
    """The parabolic (HESSE) error of each parameter: 0 if fixed, inf if nothing measures it."""
    minos: Mapping[str, tuple[float, float]]
    """The signed moves down and up at which the profiled -2 ln L has risen by 1."""
    twice_nll: float
    """-2 ln L at the minimum, with all constants."""
    warnings: tuple[str, ...] = ()
    make_minuit: Callable[[], Any] = field(compare=False)

    @cached_property
    def minuit(self) -> Any:
        """The `iminuit.Minuit` at the minimum, after MIGRAD, HESSE and MINOS."""
        return self.make_minuit()

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the `Minuit`, which holds compiled code and is made again on demand."""
        return {name: value for name, value in vars(self).items() if name != "minuit"}

    def headline(self) -> str:
        """Return the signal strength with its errors."""
        if self.poi is None:
            return f"Fit without signal: -2 ln L = {self.twice_nll:.3f}"
        return f"{self.poi_name} = {self._quoted(self.poi_name)} {self.unit or ''}".strip()

    def rows(self) -> dict[str, str]:
        """Return every parameter with its errors."""
        return {"-2 ln L": f"{self.twice_nll:.3f}"} | {n: self._quoted(n) for n in self.values}

    def _quoted(self, name: str) -> str:
        if name in self.minos:
            down, up = self.minos[name]
            return rounded(self.values[name], up, -down)
        unmeasured = " ± inf" * (self.errors[name] == np.inf)
        return rounded(self.values[name], self.errors[name]) + unmeasured


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Propagated(Result):
    """A function's value with its linear error. For a scalar function, numbers replace vectors."""

    value: Any
    error: Any
    covariance: Floats
    """The matrix T' V T between the outputs."""
    components: Any
    """The error from each input alone: by name if the inputs were named, else inputs first."""
    transfer: Floats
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
