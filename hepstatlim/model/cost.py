"""Any iminuit cost function as a model."""

import copy
import math
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Input
from hepstatlim.model.checks import choice, finite
from hepstatlim.model.cost_terms import Counts, Opaque, Space, Term, guarded
from hepstatlim.model.errors import InputError, nearest
from hepstatlim.model.parameters import Parameter

Limits = Mapping[str, tuple[float | None, float | None]]


class CostModel:
    """A cost function with a parameter of interest, for limits, tests and intervals.

    Parameters
    ----------
    cost
        A cost function of `iminuit.cost`, a sum of them, or any function of named parameters.
    poi
        The name of the parameter of interest. It is 0 or more, unless ``limits`` says otherwise.
    start
        A rough value for every other parameter.
    limits
        ``(lower, upper)`` by name, with None for no end. The cost's annotations count too.
    fixed
        The names of parameters that stay at their start.
    errordef
        1 for a chi-square or -2 ln L, and 0.5 for -ln L. Needed if the cost does not state it.
    unit
        ``"pb"`` or ``"fb"``, if the parameter of interest is a cross section.

    Examples
    --------
    >>> import hepstatlim as hsl
    >>> model = CostModel(lambda mu: (mu - 5) ** 2 / 4, poi="mu", errordef=1)
    >>> hsl.interval(model, method="likelihood")
    [3.0 ± 2.0, 7.0 ± 2.0] at 68.27% CL
    """

    blind = False
    defaults: Mapping[str, Any] = MappingProxyType({})

    def __init__(
        self,
        cost: Callable[..., float],
        *,
        poi: str,
        start: Mapping[str, float] | None = None,
        limits: Limits | None = None,
        fixed: str | Collection[str] = (),
        errordef: float | None = None,
        unit: str | None = None,
    ) -> None:
        if not callable(cost):
            raise InputError(f"cost must be a function of named parameters, not {cost!r:.60}.")
        self.cost, self.poi, self.errordef = cost, poi, _errordef(cost, errordef)
        self.unit = None if unit is None else choice(unit, ("pb", "fb"), "unit")
        held = [fixed] if isinstance(fixed, str) else list(fixed)
        self.parameters = _parameters(cost, poi, start or {}, limits or {}, held)
        self.names = [p.name for p in self.parameters]
        x = np.array([p.start for p in self.parameters])
        _check_start(cost, self.names, x)
        bounds = [(p.start, p.start) if p.fixed else (p.lower, p.upper) for p in self.parameters]
        lower, upper = np.array(bounds).T
        self.space = Space(x, lower, upper, self.names.index(poi))

    def __repr__(self) -> str:
        """Name the cost and its parameters."""
        return (
            f"<CostModel: {type(self.cost).__name__} of {', '.join(self.names)}, poi {self.poi!r}>"
        )

    def value(self, x: Floats) -> float:
        """Return the cost as -2 ln L, or infinity where it is not defined."""
        return guarded(lambda y: self.cost(*y), x) / self.errordef

    @cached_property
    def terms(self) -> list[Term]:
        """The parts of the cost, with those that hold counts first."""
        from hepstatlim.model.cost_reading import read_terms  # iminuit's costs load numba

        terms = read_terms(self.cost, self.errordef, self.names, self.space)
        return sorted(terms, key=lambda term: not isinstance(term, Counts))

    @property
    def opaque(self) -> bool:
        """Whether some part of the cost hides its data."""
        return any(isinstance(term, Opaque) for term in self.terms)

    @property
    def conventions(self) -> Mapping[str, str]:
        """How the cost was read."""
        hidden = {"data": "hidden, so the best fit stands for them"} if self.opaque else {}
        return {"errordef": f"{self.errordef:g}", **hidden}

    @cached_property
    def has_signal(self) -> bool:
        """Whether the parameter of interest changes the cost."""
        start, value = self.space.start, self.value(self.space.start)
        moved = self.space.response(
            lambda x: np.array([self.value(x) - value]), start, self.space.poi
        )
        return moved is not start

    @property
    def signal_shares(self) -> list[float]:
        """The fraction of the signal in each count."""
        counted = (term for term in self.terms if isinstance(term, Counts))
        with np.errstate(all="ignore"):
            parts = [t.binned(np.fmax(t.signal(self.space, self.space.start), 0)) for t in counted]
        signal = np.concatenate([[], *parts])
        return (signal / (signal.sum() or 1.0)).tolist()

    def inputs(self, fitted: Mapping[str, float] = {}) -> dict[str, Input]:
        """Return the counts and measurements that the cost exposes, by name."""
        return {name: given for term in self.terms for name, given in term.inputs(fitted).items()}

    def with_inputs(self, values: Mapping[str, float]) -> Self:
        """Return a copy in which the named inputs have other values."""
        known = self.inputs()
        for name in values.keys() - known.keys():
            raise InputError(f"The model has no input {name!r}. {nearest(name, known)}")
        changed = copy.copy(self)
        changed.terms = [
            term
            if values.keys().isdisjoint(term.names)
            else term.with_values(np.array([values.get(n, known[n].value) for n in term.names]))
            for term in self.terms
        ]
        return changed


def _check_start(cost: Callable[..., float], names: list[str], x: Floats) -> None:
    at = ", ".join(f"{name} = {value:g}" for name, value in zip(names, x, strict=True))
    try:
        with np.errstate(all="ignore"):
            value = float(cost(*x))
    except (ArithmeticError, ValueError) as error:
        raise InputError(f"The cost fails at its start, {at}: {error}") from error
    if not math.isfinite(value):
        raise InputError(f"The cost is not finite at its start, {at}. Give another start.")


def _errordef(cost: Any, given: float | None) -> float:
    own = getattr(cost, "errordef", None)
    if own is None and given is None:
        raise InputError(
            "The cost does not say what it returns. Give errordef=1 for a chi-square or -2 ln L, "
            "or errordef=0.5 for -ln L."
        )
    errordef = finite(own if given is None else given, "errordef")
    if own not in (None, errordef):
        raise InputError(f"The cost states errordef {own}, not {errordef:g}. Leave errordef out.")
    if errordef not in (0.5, 1):
        raise InputError(f"errordef must be 1 or 0.5, not {errordef:g}. Choose a level with cl.")
    return errordef


def _parameters(
    cost: Any, poi: str, start: Mapping[str, float], limits: Limits, fixed: list[str]
) -> tuple[Parameter, ...]:
    from iminuit.util import describe

    if not isinstance(start, Mapping) or not isinstance(limits, Mapping):
        raise InputError('start and limits go by name, as {"b": 10} and {"b": (0, None)}.')
    annotated = describe(cost, annotations=True) or dict.fromkeys(start)
    for what, names in {"poi": [poi], "start": start, "limits": limits, "fixed": fixed}.items():
        for name in (name for name in names if name not in annotated):
            raise InputError(f"{what}: there is no parameter {name!r}. {nearest(name, annotated)}")
    if missing := [name for name in annotated if name not in start and name != poi]:
        raise InputError(f"start needs a rough value for {', '.join(missing)}.")
    if poi in fixed:
        raise InputError(f"The parameter of interest, {poi!r}, cannot be fixed.")
    parameters = []
    for name, annotation in annotated.items():
        stated = limits.get(name, annotation)
        default = (0.0 if name == poi else None, None)
        lower, upper = checked_bounds(default if stated is None else stated, f"limits of {name}")
        value = finite(start.get(name, min(max(0.0, lower), upper)), f"start of {name}")
        if not lower <= value <= upper:
            raise InputError(
                f"{name} starts at {value:g}, outside its limits ({lower:g}, {upper:g}). "
                "Change its start, or give it other limits."
            )
        held = name in fixed or lower == upper
        parameters.append(Parameter(name, value, lower, upper, None, held, stated is not None))
    return tuple(parameters)


def checked_bounds(given: Any, what: str) -> tuple[float, float]:
    """Return a range that a user gave, with infinity in place of None."""
    try:
        low, high = given
        bounds = -math.inf if low is None else float(low), math.inf if high is None else float(high)
    except (TypeError, ValueError):
        bounds = math.nan, math.nan
    if not bounds[0] <= bounds[1]:
        raise InputError(f"{what} must be (lower, upper), with None for no end, not {given!r}.")
    return bounds
