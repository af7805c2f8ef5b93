"""A parameter of interest with its range, as one side of a plane."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hepstatlim.model.arrays import Floats
from hepstatlim.model.checks import choice, finite
from hepstatlim.model.errors import InputError

Spans = Mapping[str, Sequence[Any]]


class Axis(NamedTuple):
    """A named range. A share runs from 0 to 1 along it, evenly on the axis's scale."""

    name: str
    lower: float
    upper: float
    log: bool = False

    def value(self, shares: ArrayLike) -> Floats:
        """Return the parameter at each share."""
        share = np.asarray(shares, dtype=float)
        if self.log:
            values = self.lower ** (1 - share) * self.upper**share
        else:
            values = self.lower * (1 - share) + self.upper * share
        return np.clip(values, self.lower, self.upper)

    def share(self, values: ArrayLike) -> Floats:
        """Undo `value`. A value outside the range counts as the nearer end."""
        scale = np.log if self.log else np.asarray
        low, high = scale([self.lower, self.upper])
        return np.clip((scale(np.clip(values, self.lower, self.upper)) - low) / (high - low), 0, 1)


def checked_axis(name: str, span: Any) -> Axis:
    """Return the axis for ``(lower, upper)`` or ``(lower, upper, "log")``."""
    if not isinstance(span, tuple | list | np.ndarray) or len(span) not in (2, 3):
        raise InputError(
            f'The range of {name!r} must be (lower, upper) or (lower, upper, "log"), '
            f"not {span!r:.40}."
        )
    lower, upper = (finite(end, f"Each end of the range of {name!r}") for end in span[:2])
    log = len(span) == 3 and choice(span[2], ("linear", "log"), "scale") == "log"
    if lower >= upper:
        raise InputError(f"The range of {name!r} must rise, not run from {lower:g} to {upper:g}.")
    if log and lower <= 0:
        raise InputError(f"The logarithmic range of {name!r} must start above 0, not at {lower:g}.")
    return Axis(name, lower, upper, log)


def two_names(parameters: Any) -> tuple[str, str]:
    """Return the names in a pair of them, or the keys of a mapping."""
    names = list(parameters) if isinstance(parameters, Mapping | tuple | list) else []
    if len(names) != 2 or not all(isinstance(n, str) for n in names) or names[0] == names[1]:
        raise InputError(f"parameters must name two different parameters, not {parameters!r:.60}.")
    return names[0], names[1]
