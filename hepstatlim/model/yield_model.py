"""Counts whose expectations are a user's function of two parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hepstatlim.model.array_checks import finite_array, positive_array
from hepstatlim.model.arrays import Floats
from hepstatlim.model.axes import Axis, Spans, checked_axis, two_names
from hepstatlim.model.checks import non_negative
from hepstatlim.model.counting import Counting, PerChannel
from hepstatlim.model.errors import InputError
from hepstatlim.model.measured import Measured

_MOST_NUISANCES = 64
_PROBES = np.array([0.31, 0.77, 0.52, 0.13, 0.94])


@dataclass(frozen=True, init=False, repr=False, eq=False)
class YieldModel:
    """Counts n ~ Poisson(normalisation * yields(a, b) + background), for `region`.

    Parameters
    ----------
    n
        The count in each bin.
    yields
        A function of the two parameters, in their order, that returns a yield for each bin. If it
        also takes two columns of shape (N, 1) and returns (N, bins), it is called that way.
    parameters
        Two names, each with its physical range: ``(lower, upper)`` or ``(lower, upper, "log")``.
    background
        A number or a `Measured`, or one per bin. Those of one name move together.
    normalisation
        The same, but a single `Measured` is one factor for all bins.
    errors
        Standard deviations, which make ``n`` Gaussian measurements in place of counts.

    >>> YieldModel([7, 2], lambda a, b: [a + b, b], {"a": (0, 20), "b": (0.1, 10, "log")})
    <YieldModel: 2 Poisson bins, parameters 'a' and 'b', 0 nuisances>
    """

    n: Floats
    errors: Floats | None
    yields: Callable[..., Any]
    axes: tuple[Axis, Axis]
    factors: Counting
    """The normalisations as its sensitivities, the backgrounds, and their constraints."""
    vectorised: bool

    def __init__(
        self,
        n: ArrayLike,
        yields: Callable[..., Any],
        parameters: Spans,
        *,
        background: PerChannel = 0,
        normalisation: PerChannel = 1,
        errors: ArrayLike | None = None,
    ) -> None:
        counted = errors is None
        data = np.atleast_1d(
            positive_array(n, "n", or_zero=True) if counted else finite_array(n, "n")
        )
        if data.ndim > 1 or not data.size:
            raise InputError(f"n must list one number per bin, not have the shape {data.shape}.")
        if not callable(yields):
            raise InputError(f"yields must be a function of two parameters, not {yields!r:.40}.")
        if not isinstance(parameters, Mapping):
            raise InputError('parameters must give two ranges, as {"a": (0, 1), "b": (0, 5)}.')
        if not counted:
            errors = positive_array(_per_bin(errors, "errors", data.size), "errors")
        data.setflags(write=False)
        vars(self).update(
            n=data,
            errors=errors,
            yields=yields,
            axes=tuple(checked_axis(name, parameters[name]) for name in two_names(parameters)),
            factors=_factors(background, normalisation, data.size),
            vectorised=False,
        )
        vars(self)["vectorised"] = self._takes_columns()

    def __repr__(self) -> str:
        """Give the model's size."""
        return (
            f"<YieldModel: {self.n.size} {'Poisson' if self.errors is None else 'Gaussian'} bins, "
            f"parameters {self.axes[0].name!r} and {self.axes[1].name!r}, "
            f"{len(self.factors.nuisances)} nuisances>"
        )

    def at(self, shares: Floats) -> Floats:
        """Return the function's yields, a row for each pair of shares of the two ranges."""
        a, b = (axis.value(column) for axis, column in zip(self.axes, shares.T, strict=True))
        values = self._by_columns(a, b) if self.vectorised else self._by_points(a, b)
        if not np.isfinite(values).all():
            where = self.describe(shares[np.isfinite(values).all(axis=1).argmin()])
            raise InputError(f"yields is not finite at {where}. Correct it, or narrow the ranges.")
        return values

    def describe(self, shares: Floats) -> str:
        """Name a point for a message."""
        pairs = zip(self.axes, shares, strict=True)
        return ", ".join(f"{axis.name} = {axis.value(share):.6g}" for axis, share in pairs)

    def _by_points(self, a: Floats, b: Floats) -> Floats:
        rows = list(map(self.yields, a.tolist(), b.tolist()))
        try:
            return np.array(rows, dtype=float).reshape(a.size, self.n.size)
        except (TypeError, ValueError):
            raise InputError(
                f"yields must return {self.n.size} numbers, one for each of n, not {rows[0]!r:.60}."
            ) from None

    def _by_columns(self, a: Floats, b: Floats) -> Floats:
        values = self.yields(a[:, None], b[:, None])
        if isinstance(values, list | tuple):
            values = np.hstack([np.broadcast_to(column, (a.size, 1)) for column in values])
        return np.asarray(values, dtype=float).reshape(a.size, self.n.size)

    def _takes_columns(self) -> bool:
        """Whether a call with columns gives what single calls do."""
        shares = np.column_stack([_PROBES, np.roll(_PROBES, 2)])
        singly = self.at(shares)
        try:
            together = self._by_columns(*map(Axis.value, self.axes, shares.T))
        except Exception:  # noqa: BLE001  (a function of numbers may fail on arrays in any way)
            return False
        return bool((abs(together - singly) <= 1e-9 * abs(singly).max(axis=0)).all())


def _per_bin(given: Any, what: str, bins: int) -> list[Any]:
    values = np.atleast_1d(np.array(given, dtype=object)).tolist()
    if len(values) not in (1, bins):
        raise InputError(f"{what} has {len(values)} entries. Give one, or {bins} as n has.")
    return values * (bins // len(values))


def _factors(background: PerChannel, normalisation: PerChannel, bins: int) -> Counting:
    scales = _per_bin(normalisation, "normalisation", bins)
    shared = np.size(np.array(normalisation, dtype=object)) == 1
    for index, scale in enumerate(scales):
        if not isinstance(scale, Measured):
            non_negative(scale, "normalisation")
        elif scale.name is None:
            scales[index] = replace(scale, name="normalisation" + f" {index}" * (not shared))
    factors = Counting([0] * bins, _per_bin(background, "background", bins), scales)
    if len(factors.nuisances) > _MOST_NUISANCES:
        raise InputError(
            f"A YieldModel takes {_MOST_NUISANCES} nuisances, not {len(factors.nuisances)}. "
            "Give those that move together one name, or merge bins."
        )
    return factors
