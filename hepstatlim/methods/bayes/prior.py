"""The prior of the signal strength."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import InputError
from hepstatlim.model.options import Options

_PROBES = 2500


@dataclass(frozen=True)
class Prior:
    """A density on 0 < mu <= ``top``, not normalised: (mu + offset)^power, or a function."""

    name: str
    top: float = math.inf
    power: float = 0.0
    offset: float = 0.0
    function: Callable[[float], Any] | None = None

    @classmethod
    def of(cls, model: Model, options: Options) -> Self:
        """Return the prior that the options name, for one model."""
        given, top = options.prior, options.mu_max or math.inf
        span = f" up to {top:g}" if options.mu_max else ""
        if callable(given):
            return cls(f"function {getattr(given, '__name__', 'given')}{span}", top, function=given)
        if given == "jeffreys":
            used = model.signal_yields > 0
            signal = model.signal_yields[used].sum() or 1.0
            return cls(f"jeffreys{span}", top, -0.5, model.background_yields[used].sum() / signal)
        power = 0.0 if given == "flat" else float(given)
        return cls(f"mu^{power:g}{span}" if power else f"flat{span}", top, power)

    def log(self, mu: Floats) -> Floats:
        """Return the logarithm of the density, at positive values within the range."""
        if self.function is None:
            return self.power * np.log(mu + self.offset)
        with np.errstate(divide="ignore", over="ignore"):
            return np.log([self._called(at) for at in mu.ravel().tolist()]).reshape(mu.shape)

    def ceiling(self, start: float, end: float) -> Callable[[float, float], float]:
        """Return a bound on ln mu's log posterior from a point to ``end``, given ln L there.

        Away from the peak mu L(mu) never rises again to the right, nor L(mu) to the left.
        """
        sign, ahead = math.copysign(1.0, end - start), np.linspace(start, end, _PROBES)[:-1]
        logs = self.log(np.exp(ahead)) + ahead * (sign < 0)
        highest = np.maximum.accumulate(logs[::-1])[::-1]

        def bound(at: float, log_likelihood: float) -> float:
            passed = max(int(np.searchsorted(sign * ahead, sign * at)) - 1, 0)
            return log_likelihood + at * (sign > 0) + float(highest[passed])

        return bound

    def _called(self, mu: float) -> float:
        assert self.function
        try:
            value = float(self.function(mu))
        except (TypeError, ValueError, ArithmeticError) as error:
            raise InputError(
                f"The prior must take a signal strength and return its density, but at {mu:g} it "
                f"failed: {error}. Define it for every positive value, or state mu_max."
            ) from error
        if not 0 <= value < math.inf:
            raise InputError(
                f"The prior is {value:g} at a signal strength of {mu:g}. It must be a density, "
                "finite and 0 or more, and not a logarithm."
            )
        return value
