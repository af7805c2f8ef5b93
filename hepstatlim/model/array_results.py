"""Many limits in arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hepstatlim.model.arrays import Floats
from hepstatlim.model.formatting import percent
from hepstatlim.model.results import Inference


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class CountingLimits(Inference):
    """Upper limits of separate counting experiments, in the shape of their inputs."""

    cl: float
    value: Floats
    """0 where every signal is excluded, and infinite where the sensitivity is 0."""
    error: Floats
    """The linear error, which is 0 or infinite where the limit is."""

    @property
    def status(self) -> NDArray[np.str_]:
        """Each limit's ``ok``, ``empty`` or ``unbounded``."""
        return np.select([self.value == 0, np.isinf(self.value)], ["empty", "unbounded"], "ok")

    def headline(self) -> str:
        """Return the number of limits and their range."""
        size = self.value.size
        span = f" from {self.value.min():.3g} to {self.value.max():.3g}" if size else ""
        return f"{size} limit{'s' * (size != 1)}{span} at {percent(self.cl)} CL"
