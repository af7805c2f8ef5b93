"""The ways in which a parameter changes the yields of a sample."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hepstatlim.model.arrays import Floats
from hepstatlim.model.formulas import Formula
from hepstatlim.model.interpolation import LINEAR, NORM_KINDS, factor, norm_coefficients


class Linear(NamedTuple):
    """The factor ``offset + slope * parameter``. By default it is the parameter itself."""

    parameter: str
    offset: float = 0.0
    slope: float = 1.0

    def at(self, values: Sequence[float]) -> Floats:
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

    def at(self, values: Sequence[float]) -> Floats:
        """Return the factor at each value of the parameter."""
        return _factors(NORM_KINDS[self.interpolation], _table(self.down, self.up), values)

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
    steepness: float = 1.0
    """The interpolation gives way to straight lines where the parameter is +-1 / steepness."""


class PerBin(NamedTuple):
    """One parameter per bin as a factor. A bin with ``None`` has no factor."""

    parameters: tuple[str | None, ...]


class Noise(NamedTuple):
    """One parameter per bin that adds its value times an error, scaled by the sample's factors.

    Where several samples name one parameter, their scaled errors add in quadrature. In a channel
    with noise, a bin without events counts as 0 when its yield is negative.
    """

    parameters: tuple[str | None, ...]
    errors: tuple[float, ...]


class Form(NamedTuple):
    """What becomes of a template once its shifts are summed. It is a sample's first modifier.

    ``"floored"`` keeps each bin above 0, ``"rescaled"`` then restores the nominal area, and
    ``"logarithmic"`` sums the shifts of the template's logarithm before it does that.
    """

    kind: str


Factor = Linear | Norm
Modifier = Linear | Norm | Shape | PerBin | Noise | Formula | Form


def parameters_in(modifier: Modifier) -> tuple[str, ...]:
    """Return the names of the parameters that a modifier reads."""
    if isinstance(modifier, Linear | Norm | Shape):
        return (modifier.parameter,)
    return () if isinstance(modifier, Form) else tuple(filter(None, modifier.parameters))


def renamed(modifier: Modifier, names: Mapping[str, str]) -> Modifier:
    """Return a modifier that reads other parameters."""
    if isinstance(modifier, Linear | Norm | Shape):
        return modifier._replace(parameter=names[modifier.parameter])
    if isinstance(modifier, Formula):
        return Formula(tuple(names[n] if isinstance(n, str) else n for n in modifier.nodes))
    if isinstance(modifier, Form):
        return modifier
    return modifier._replace(parameters=tuple(n and names[n] for n in modifier.parameters))


@lru_cache(maxsize=4096)  # a study asks again for each copy of a model
def _table(down: float, up: float) -> Floats:
    return norm_coefficients([down], [up])


def _factors(kind: int, table: Floats, values: Sequence[float]) -> Floats:
    return np.array([factor(kind, table, 0, value)[0] for value in values])
