"""Whether two results agree, given their errors and the inputs that they share."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scipy.special import ndtr

from hepstatlim.model.errors import InputError
from hepstatlim.model.gaussian_results import Consistency
from hepstatlim.studies.sharing import matching

_ROUNDING = 1e-9


class Quoted(NamedTuple):
    """A number with its error, and what else is known of it."""

    value: float
    error: float
    shifts: Mapping[str, float] | None = None
    counts: Mapping[str, float] | None = None
    unit: str | None = None
    cl: float | None = None

    def converted(self, unit: str | None, factor: float) -> "Quoted":
        """Return the same in another unit."""
        shifts = self.shifts and {name: factor * shift for name, shift in self.shifts.items()}
        return Quoted(factor * self.value, factor * self.error, shifts, self.counts, unit, self.cl)


def shared_inputs(a: Quoted, b: Quoted, patterns: Sequence[str]) -> list[str]:
    """Return the inputs of both results that some names or patterns pick."""
    if a.shifts is None or b.shifts is None:
        raise InputError(
            "shared needs two results with linear errors, which know their inputs. "
            "For others, give correlation."
        )
    if not (common := a.shifts.keys() & b.shifts.keys()):
        raise InputError("The results have no input of equal name. Leave shared out.")
    names = sorted(matching(patterns, common, "shared"))
    for name in names:
        first, second = ((result.counts or {}).get(name) for result in (a, b))
        if first != second:
            raise InputError(
                f"The {name} is {first} in one result and {second} in the other, so it is not one "
                'input. List those that are, as in shared=["lumi"], or give correlation.'
            )
    return names


def agreement(a: Quoted, b: Quoted, shared: Sequence[str], correlation: float) -> Consistency:
    """Return the difference, with var(a - b) = var(a) + var(b) - 2 cov(a, b)."""
    if not (a.error or b.error):
        raise InputError("Both errors are 0, so there is nothing to judge the difference by.")
    if shared and a.shifts and b.shifts and a.error and b.error:
        correlation = math.fsum(a.shifts[n] / a.error * (b.shifts[n] / b.error) for n in shared)
        correlation = max(min(correlation, 1.0), -1.0)
    unshared = math.sqrt(2 * (1 - correlation)) * math.sqrt(a.error) * math.sqrt(b.error)
    difference, error = a.value - b.value, math.hypot(a.error - b.error, unshared)
    if abs(difference) <= _ROUNDING * max(a.error, b.error):
        z = 0.0
    else:
        z = difference / error if error else math.copysign(math.inf, difference)
    return Consistency(
        values=(a.value, b.value),
        errors=(a.error, b.error),
        unit=a.unit,
        correlation=correlation,
        shared=tuple(shared),
        difference=difference,
        error=error,
        z=z,
        p=2 * float(ndtr(-abs(z))),
    )
