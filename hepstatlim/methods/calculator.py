"""What every calculator offers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol


class Tails(NamedTuple):
    """The logarithms of CLs+b and CLb."""

    signal: float
    background: float


class Calculator(Protocol):
    """The one-sided tests of one model. With ``ratio`` a limit is by CLs, and else by CLs+b.

    A limit is 0 if every signal strength is excluded, and infinite if none is.
    """

    @property
    def assumptions(self) -> Mapping[str, str]:
        """The calculator, the statistic and whatever else the results rest on."""

    @property
    def warnings(self) -> Sequence[str]:
        """The doubts about the results so far."""

    def limit(self, alpha: float, *, ratio: bool) -> float:
        """Return the observed upper limit."""

    def expected_limits(
        self, alpha: float, quantiles: Sequence[float], *, ratio: bool
    ) -> list[float]:
        """Return quantiles of the limit under background only."""

    def derivatives(self, alpha: float, *, ratio: bool) -> Mapping[str, float]:
        """Return the derivative of the limit in each input for which it has one."""

    def expectations(self) -> Mapping[str, float]:
        """Return each input's expectation at the best fit, with a signal strength of 0 or more."""

    def tails(self, mu: float) -> Tails:
        """Return the observed tail probabilities at a signal strength."""

    def expected_cls(self, mu: float, quantiles: Sequence[float]) -> list[float]:
        """Return quantiles of CLs under background only."""

    def significance(self) -> float:
        """Return the observed Z."""

    def expected_significance(self) -> float | None:
        """Return the median Z for a signal strength of 1."""
