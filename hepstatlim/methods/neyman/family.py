"""From a user's function of the parameter to the law of what is observed."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from hepstatlim.methods.neyman.joint import Joint, independent_points
from hepstatlim.methods.neyman.laws import Known, Law, Sampled
from hepstatlim.methods.neyman.orderings import NEVER
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError

Statistic = Callable[[Floats], Any]

_PLAIN, _CONDITIONAL, _SAMPLER = 1, 2, 3  # the number of arguments
_KEPT = 64  # one toy in so many has an ancillary statistic near enough to the observed
_FORMS = (
    "distribution must be a function: f(mu) giving a SciPy distribution or a list of them, "
    "f(mu, a) giving one for the value a of the ancillary statistic, or a sampler f(mu, rng, size)."
)


@dataclass(frozen=True)
class Family:
    """The user's description of an experiment."""

    distribution: Callable[..., Any]
    statistic: Statistic | None
    ancillary: Statistic | None
    toys: int | None
    seed: int

    def __post_init__(self) -> None:
        """Refuse a function of no known form."""
        if self._form == _CONDITIONAL and not self.ancillary:
            raise InputError("A distribution f(mu, a) needs ancillary=, the function that gives a.")

    @cached_property
    def _form(self) -> int:
        if not callable(self.distribution):
            raise InputError(_FORMS)
        arguments = inspect.signature(self.distribution).parameters.values()
        needed = sum(a.default is a.empty and a.kind <= a.POSITIONAL_OR_KEYWORD for a in arguments)
        if needed > _SAMPLER:
            raise InputError(_FORMS)
        return max(needed, _PLAIN)

    def reduced(self, observed: Floats) -> tuple[Floats, float | None]:
        """Return what the belt is built over, and the value of the ancillary statistic."""
        row = observed.reshape(1, -1)
        given = float(_applied(self.ancillary, row, "ancillary")[0]) if self.ancillary else None
        x = _applied(self.statistic, row, "statistic") if self.statistic else observed
        return x.reshape(()) if x.size == 1 else x, given

    def law(self, mu: float, given: float | None, *, rough: bool = False) -> Law:
        """Return the law at a parameter value. A rough one rests on fewer toys."""
        if self._form == _SAMPLER:
            return self._from_points(partial(self._sample, mu), None, given, rough)
        made = self.distribution(*(mu, given)[: self._form])
        if _is_scalar(made) and (self._form == _CONDITIONAL or not self._reduces):
            return Known(made)
        if not _is_scalar(made) and hasattr(made, "logpdf") and hasattr(made, "rvs"):
            return self._from_points(
                lambda toys: made.rvs(size=toys, random_state=np.random.default_rng(self.seed)),
                lambda x: np.fmax(np.atleast_1d(made.logpdf(x)), NEVER),
                given,
                rough,
            )
        listed = made if isinstance(made, list | tuple) else [made]
        if not (listed and all(map(_is_scalar, listed))):
            raise InputError(f"{_FORMS} This one gave {made!r:.60}.")
        laws = [Known(each) for each in listed]
        if len(laws) == 1 and not self._reduces:
            return laws[0]
        return self._from_points(
            lambda toys: independent_points(laws, toys, self.seed),
            lambda x: np.sum(
                [law.log_density(c) for law, c in zip(laws, x.T, strict=True)], axis=0
            ),
            given,
            rough,
        )

    @property
    def _reduces(self) -> bool:
        return bool(self.statistic or self.ancillary)

    def _from_points(
        self,
        draw: Callable[[int], Floats],
        log_density: Callable[[Floats], Floats] | None,
        given: float | None,
        rough: bool,
    ) -> Law:
        selects = self.ancillary if self._form != _CONDITIONAL else None
        toys = self.toys or (2**15 if log_density and not self._reduces else 2**18)
        toys = min(toys, 2**15 if selects else 2**11) if rough else toys

        def points() -> Floats:
            drawn = draw(toys).reshape(toys, -1)
            if selects is None or given is None:
                return drawn
            distance = abs(_applied(selects, drawn, "ancillary") - given)
            exact = (distance == 0).sum() > 1  # a discrete statistic is matched exactly
            return drawn[distance <= (0 if exact else np.quantile(distance, 1 / _KEPT))]

        if self.statistic:
            return Sampled(_applied(self.statistic, points(), "statistic"))
        if log_density:
            return Joint(points, log_density, toys // _KEPT if selects else toys)
        drawn = points()
        return Sampled(drawn[:, 0]) if drawn.shape[1] == 1 else Joint(drawn.view, None, len(drawn))

    def _sample(self, mu: float, toys: int) -> Floats:
        # The same random numbers at every mu keep the belt's edges smooth.
        drawn = np.asarray(self.distribution(mu, np.random.default_rng(self.seed), toys), float)
        if drawn.shape[:1] != (toys,) or drawn.ndim > 2:
            raise InputError(
                f"The sampler must give `size` numbers or rows, not the shape {drawn.shape}."
            )
        return drawn


def _is_scalar(made: Any) -> bool:
    return hasattr(made, "ppf") or hasattr(made, "icdf")


def _applied(function: Statistic, rows: Floats, name: str) -> Floats:
    values = np.asarray(function(rows), float)
    if values.size != len(rows):
        raise InputError(
            f"{name} gets an array with a row for each experiment, and must give one number for "
            "each row, as x.mean(axis=1) does."
        )
    return values.ravel()
