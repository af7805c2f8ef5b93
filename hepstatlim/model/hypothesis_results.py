"""The results of tests: of one signal strength, and of the background alone."""

import math
from dataclasses import dataclass

from hepstatlim.model.options import BAND
from hepstatlim.model.results import Inference, band_row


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

    def headline(self) -> str:
        """Return the CLs value."""
        observed = "Blind: no observed CLs" if self.cls is None else f"CLs = {self.cls:.4g}"
        return f"{observed} at mu = {self.mu:g} {self.unit or ''}".strip()

    def rows(self) -> dict[str, str]:
        """Return both tails, the expected band and the assumptions."""
        tails = {} if self.cls is None else {"CLs+b": f"{self.clsb:.4g}", "CLb": f"{self.clb:.4g}"}
        return tails | band_row("expected CLs", self.expected, self.quantiles) | super().rows()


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
        underflows = self.p == 0 and self.z < math.inf
        return f"Z = {self.z:.4g} (p {'< 1e-300' if underflows else f'= {self.p:.3g}'})"

    def rows(self) -> dict[str, str]:
        """Return the expected significance and the assumptions."""
        label = f"expected Z at mu = 1 {self.unit or ''}".strip()
        expected = {} if self.expected is None else {label: f"{self.expected:.4g}"}
        return expected | super().rows()
