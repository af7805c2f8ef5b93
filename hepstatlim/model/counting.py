"""The counting experiment: a binned model with one bin per channel."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.checks import non_negative
from hepstatlim.model.errors import InputError
from hepstatlim.model.measured import Counted, Measured
from hepstatlim.model.modifiers import Linear, Modifier
from hepstatlim.model.parameters import Parameter
from hepstatlim.model.samples import Channel, Sample
from hepstatlim.model.selecting import Names

Quantity = float | Measured
PerChannel = Quantity | Sequence[Quantity] | ArrayLike

_MU, _TIMES_MU = Parameter("mu", lower=0.0), Linear("mu")


class Counting(Model):
    """A counting experiment, n ~ Poisson(mu * sensitivity + background).

    Each argument is a number, or one per channel. Backgrounds and sensitivities may be `Measured`;
    those with the same name move together, and all others are independent.

    >>> Counting(n=[2, 1], background=[0.5, 1.0]).merged()
    Counting(n=3, background=1.5, sensitivity=2.0)
    """

    _given: dict[str, list[Quantity]]

    def __init__(self, n: ArrayLike, background: PerChannel = 0, sensitivity: PerChannel = 1):
        counts, backgrounds, sensitivities = _per_channel(n, background, sensitivity)
        given = {"sensitivity": sensitivities, "background": backgrounds}
        object.__setattr__(self, "_given", given)
        parameters = {"mu": _MU}
        channels = []
        for index, count in enumerate(counts):
            suffix = f" {index}" if len(counts) > 1 else ""
            _, per_mu, factors = _sample("sensitivity", sensitivities[index], suffix, parameters)
            signal = Sample("signal", per_mu, (_TIMES_MU, *factors))
            expected = _sample("background", backgrounds[index], suffix, parameters)
            channels.append(Channel(f"channel{suffix}", (signal, expected), (count,)))
        super().__init__(tuple(channels), tuple(parameters.values()))

    def __post_init__(self) -> None:
        """Spare one channel of plain numbers the checks that it passes by construction."""
        if len(self.parameters) == len(self.channels) == 1:
            ((_, (signal, background), observed, *_),) = self.channels
            if signal.nominal[0] and max(*signal.nominal, *background.nominal, *observed) < 1e100:  # type: ignore[misc]
                return
        super().__post_init__()

    def __repr__(self) -> str:
        """Show the call that makes this model."""
        n = None if self.blind else self.n
        return f"Counting(n={n}, background={self.background}, sensitivity={self.sensitivity})"

    @property
    def n(self) -> Any:
        """The observed count, or a tuple of one per channel."""
        return _single([int(n) if n.is_integer() else n for n in self.counts.tolist()])

    @property
    def sensitivity(self) -> Any:
        """The signal expected for mu = 1, or a tuple of one per channel."""
        return _single(self._quantities("sensitivity"))

    @property
    def background(self) -> Any:
        """The expected background, or a tuple of one per channel."""
        return _single(self._quantities("background"))

    def merged(self) -> "Counting":
        """Sum the channels. Errors add linearly within a name, and in quadrature otherwise."""
        backgrounds, sensitivities = map(self._quantities, ("background", "sensitivity"))
        background, sensitivity = _summed(backgrounds), _summed(sensitivities)
        shared = _names(backgrounds) & _names(sensitivities)
        if lost := shared - (_names([background]) & _names([sensitivity])):
            raise InputError(
                f"{min(lost)!r} moves both a background and a sensitivity, and one sum of each "
                "cannot keep that correlation. Use the channels unmerged."
            )
        return Counting(self.counts.sum(), background, sensitivity)

    def with_parameters(self, parameters: Iterable[Parameter]) -> Self:
        """Return a copy in which the parameters have other bounds or constraints."""
        return self._changed(parameters=tuple(parameters))

    def masked(self, channels: Names) -> Self:
        """Return a copy without some channels."""
        masked = super().masked(channels)
        kept = [channel in masked.channels for channel in self.channels]
        given = {role: list(compress(column, kept)) for role, column in self._given.items()}
        return masked._changed(_given=given)

    def _nominal_yields(self, *, signal: bool) -> Floats:
        """Take a sensitivity that counted no event at half an event, so that it has a scale."""
        samples = [channel.samples[not signal] for channel in self.channels]
        if len(self.parameters) == 1:
            return np.array([sample.nominal[0] for sample in samples])
        yields = super()._nominal_yields(signal=signal)
        for index, given in enumerate(self._given["sensitivity"] if signal else ()):
            if isinstance(given, Counted) and not yields[index]:
                yields[index] = 0.5 * given.times / given.size
        return yields

    def _quantities(self, role: str) -> list[Quantity]:
        """Read the numbers off the model, since `with_inputs` may have moved them."""
        by_name = {p.name: p for p in self.parameters}
        quantities: list[Quantity] = []
        for channel, given in zip(self.channels, self._given[role], strict=True):
            sample = channel.samples[role == "background"]
            factor = sample.modifiers[-1] if sample.modifiers else None
            p = by_name.get(getattr(factor, "parameter", ""))
            if not (isinstance(given, Measured) and p and p.constraint):
                quantities.append(given)
                continue
            value, raised = (
                sample.yields({p.name: p.nominal + pull * p.constraint.variance**0.5})[0]
                for pull in (0, 1)
            )
            error = float(f"{raised - value:.13g}")  # undo the rounding of the subtraction
            quantities.append(replace(given, value=value, error=error))
        return quantities


def _per_channel(*arguments: PerChannel) -> list[list[Any]]:
    columns = []
    for role, argument in zip(("n", "background", "sensitivity"), arguments, strict=True):
        single = isinstance(argument, int | float | Measured)
        values = [argument] if single else np.atleast_1d(np.array(argument, dtype=object)).tolist()
        uncertain = role != "n"
        columns.append(
            [v if uncertain and isinstance(v, Measured) else non_negative(v, role) for v in values]
        )
    size = len(columns[0])
    if any(len(column) not in (1, size) for column in columns):
        lengths = ", ".join(str(len(column)) for column in columns)
        raise InputError(
            f"n, background and sensitivity have {lengths} entries. Give one count per channel, "
            "and for the others either one per channel or a single value."
        )
    return [column if len(column) == size else column * size for column in columns]


def _sample(role: str, given: Quantity, suffix: str, parameters: dict[str, Parameter]) -> Sample:
    """Return the sample for a quantity, and enter its parameter in ``parameters``."""
    if not isinstance(given, Measured) or not given.uncertain:
        return Sample(role, (given.value if isinstance(given, Measured) else given,))
    name = given.name or role + suffix
    new, factor = given.constrained(name, rescales=role == "sensitivity" and given.value > 0)
    old = parameters.setdefault(name, new)
    alike = old.constraint and new.constraint and np.allclose(old.constraint, new.constraint)
    if not alike:
        raise InputError(
            f"The values named {name!r} cannot move together. Give them one distribution "
            "(and for gamma one relative error), or different names other than 'mu'."
        )
    parameters[name] = old._replace(
        lower=max(old.lower, new.lower),
        rescales=old.rescales or new.rescales,
        error_on_error=max(old.error_on_error, new.error_on_error),
    )
    modifiers: tuple[Modifier, ...] = (factor,)
    return Sample(role, (given.nominal,), modifiers)


def _summed(quantities: list[Quantity]) -> Quantity:
    total = math.fsum(q.value if isinstance(q, Measured) else q for q in quantities)
    measured = [q for q in quantities if isinstance(q, Measured) and q.uncertain]
    if not measured:
        return total
    if len(kinds := sorted({q.distribution for q in measured})) > 1:
        raise InputError(f"Cannot merge {' and '.join(kinds)} errors. Give them one distribution.")
    if counted := [q for q in measured if isinstance(q, Counted)]:
        return _summed_counts(counted, total)
    errors: dict[str | int, float] = defaultdict(float)
    on_errors: dict[str | int, float] = defaultdict(float)
    for index, q in enumerate(measured):
        errors[q.name or index] += q.error
        on_errors[q.name or index] += q.error * q.error_on_error
    error = math.hypot(*errors.values())
    on_error = math.hypot(*(errors[key] * on_errors[key] for key in errors)) / error**2
    name = measured[0].name if len(errors) == 1 else None
    return Measured(total, error, kinds[0], error_on_error=on_error, name=name)


def _summed_counts(counted: list[Counted], total: float) -> Counted:
    """Return the one count that is equivalent to several, where there is one."""
    first, names = counted[0], [q.name or index for index, q in enumerate(counted)]
    if math.isclose(math.fsum(q.value for q in counted), total):
        if len(set(names)) == 1:
            error, times = sum(q.error for q in counted), sum(q.times for q in counted)
            return replace(first, value=total, error=error, times=times)
        same_tau = len({q.size / q.times for q in counted}) == 1
        if first.distribution == "sideband" and same_tau and len(set(names)) == len(names):
            error = math.hypot(*(q.error for q in counted))
            return replace(first, value=total, error=error, name=None)
    raise InputError(
        f"The sum of these {first.distribution} counts is no single count. Only those of one name, "
        "or sidebands of one tau, can be merged. Use the channels unmerged."
    )


def _names(quantities: list[Quantity]) -> set[str]:
    return {q.name for q in quantities if isinstance(q, Measured) and q.name and q.uncertain}


def _single(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else tuple(values)
