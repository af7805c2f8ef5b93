"""A number with an uncertainty, and the constrained factor that stands for it in a model."""

import math
from dataclasses import KW_ONLY, dataclass

from hepstatlim.model.checks import choice, non_negative
from hepstatlim.model.errors import InputError
from hepstatlim.model.modifiers import Factor, Linear, Norm
from hepstatlim.model.parameters import Constraint, Parameter

DISTRIBUTIONS = ("lognormal", "gaussian", "gamma")


@dataclass(frozen=True, slots=True)
class Measured:
    """A background or a sensitivity with its uncertainty.

    Parameters
    ----------
    value, error
        The estimate and its absolute standard error.
    distribution
        ``"lognormal"``: the value is the median, and kappa = 1 + error / value.
        ``"gaussian"``: cut at 0.
        ``"gamma"``: a sideband count of (value / error)^2 events.
    error_on_error
        The relative uncertainty of ``error``. It enters the error of a limit, not the limit.
    name
        Values with the same name move together.
    """

    value: float
    error: float
    distribution: str = "lognormal"
    _: KW_ONLY
    error_on_error: float = 0.0
    name: str | None = None

    def __post_init__(self) -> None:
        """Check the numbers, and store them as floats."""
        for field in ("value", "error", "error_on_error"):
            object.__setattr__(self, field, non_negative(getattr(self, field), f"Measured {field}"))
        distribution = choice(self.distribution, DISTRIBUTIONS, "distribution")
        object.__setattr__(self, "distribution", distribution)
        if self.value == 0 < self.error and distribution != "gaussian":
            raise InputError(
                f"A {distribution} uncertainty is relative, so it cannot describe "
                f'0 ± {self.error:g}. Use distribution="gaussian" (0+-0.3:gaussian in a command).'
            )

    def constrained(self, name: str, *, rescales: bool) -> tuple[Parameter, Factor]:
        """Return a parameter and its factor, which is 1 at the nominal value. Needs error > 0.

        For a value of 0, which no factor can move, the factor is the quantity itself.
        """
        width = self.error / self.value if self.value else self.error
        parameter = Parameter(
            name,
            start=0.0,
            constraint=Constraint.gaussian(0.0, 1.0),
            rescales=rescales,
            error_on_error=self.error_on_error,
        )
        if self.distribution == "gaussian":
            lower = -self.value / self.error
            return parameter._replace(lower=lower), Linear(name, float(self.value > 0), width)
        if self.distribution == "gamma":
            sideband = Constraint.poisson(width**-2, width**-2, log_uniform=True)
            return parameter._replace(start=1.0, lower=0.0, constraint=sideband), Linear(name)
        # The constraint's width is ln(kappa), which grows more slowly than the error does.
        on_width = self.error_on_error * width / ((1 + width) * math.log1p(width))
        factor = Norm(name, 1 / (1 + width), 1 + width, "exponential")
        return parameter._replace(error_on_error=on_width), factor
