"""The ways in which a parameter changes the yields of a sample."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hepstatlim.model.interpolation import LINEAR, NORM_KINDS, factor, norm_coefficients


class Linear(NamedTuple):
    """The factor ``offset + slope * parameter``. By default it is the parameter itself."""

    parameter: str
    offset: float = 0.0
    slope: float = 1.0

    def at(self, values: Sequence[float]) -> NDArray[np.float64]:
        """Return the factor at each value of the parameter."""
        return _factors(LINEAR, np.array([[self.offset, self.slope]]), values)

    def relative_width(self, centre: float, sigma: float) -> float:
        """Return the relative change for one standard deviation of the parameter."""
        value = self.offset + self.slope * centre
        return self.slope * sigma / value if value else 0.0


class Norm(NamedTuple):
    """A factor that is ``down``, 1 and ``up`` where its parameter is -1, 0 and +1."""

    parameter: str
    down: float
    up: float
    interpolation: str = "polynomial"

    def at(self, values: Sequence[float]) -> NDArray[np.float64]:
        """Return the factor at each value of the parameter."""
        table = norm_coefficients([self.down], [self.up])
        return _factors(NORM_KINDS[self.interpolation], table, values)

    def relative_width(self, centre: float, sigma: float) -> float:
        """Return the uncertainty as it was quoted: a log-normal's kappa - 1, or a pair's mean."""
        if self.interpolation == "exponential" and abs(self.up * self.down - 1) < 1e-12:
            return self.up - 1 if self.up > 1 else 1 - self.down
        return (self.up - self.down) / 2


class Shape(NamedTuple):
    """A shift of the template, which is ``down`` and ``up`` where its parameter is -1 and +1."""

    parameter: str
    down: tuple[float, ...]
    up: tuple[float, ...]
    interpolation: str = "smooth"


class PerBin(NamedTuple):
    """One parameter per bin as a factor. A bin with ``None`` has no factor."""

    parameters: tuple[str | None, ...]


Factor = Linear | Norm
Modifier = Linear | Norm | Shape | PerBin


def _factors(kind: int, table: NDArray[np.float64], values: Sequence[float]) -> NDArray[np.float64]:
    return np.array([factor(kind, table, 0, value)[0] for value in values])
