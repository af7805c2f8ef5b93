"""From iminuit's cost functions to terms. What is not recognised is opaque."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from iminuit import cost as costs
from iminuit.util import describe

from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Input
from hepstatlim.model.cost_events import Events, Intensity, grid_for
from hepstatlim.model.cost_terms import (
    Counts,
    Gaussians,
    Opaque,
    PearsonCounts,
    Space,
    Term,
    guarded,
    pearson_chi2,
)

Arguments = Callable[[Floats], list[float]]


@dataclass(frozen=True, eq=False)
class Pearson:
    """The cost of Pearson's chi-square, which iminuit lacks."""

    counts: Floats
    means: Callable[..., Floats]
    fixed_total: bool

    def __call__(self, *values: float) -> float:
        """Return chi-square."""
        return pearson_chi2(self.counts, self.means(*values))


def read_terms(cost: Any, errordef: float, names: Sequence[str], space: Space) -> list[Term]:
    """Return a term for each part of a sum of costs."""
    parts = list(cost) if type(cost) is costs.CostSum else [cost]
    terms = []
    for number, part in enumerate(parts, start=1):
        own = names if part is cost else describe(part) if part.npar else []
        if own:
            label = "cost" if number == 1 else f"cost{number}"
            indices = np.array([names.index(name) for name in own])
            with np.errstate(all="ignore"):
                terms.append(
                    _term(part, getattr(part, "errordef", errordef), label, indices, space)
                )
    if len({name for term in terms for name in term.names}) < sum(len(t.names) for t in terms):
        for number, term in enumerate(terms, start=1):  # a parameter has two constraints
            term.names = [f"{name} ({number})" for name in term.names]
    return terms


def _term(cost: Any, errordef: float, label: str, indices: Any, space: Space) -> Term:
    def arguments(x: Floats) -> list[float]:
        return list(x[indices])

    # A subclass may compute anything, so only iminuit's own types are read.
    reader = _READERS.get(type(cost))
    if term := reader and reader(cost, label, arguments, space):
        return term

    def deviance(x: Floats) -> float:
        return guarded(lambda y: cost(*arguments(y)), x) / errordef

    events = _events(cost).shape[-1] if reader is _unbinned else None
    return Opaque(label, deviance, space, events)


def _binned(cost: Any, label: str, arguments: Arguments, space: Space) -> Term | None:
    used = ... if cost.mask is None else cost.mask.copy()

    def means(x: Floats) -> Floats:
        return np.ravel(cost.prediction(arguments(x))[used]).astype(float)

    counts, fixed_total = np.ravel(cost.n[used]).astype(float), type(cost) is costs.BinnedNLL
    if counts.size != means(space.start).size:  # weighted
        return None
    if fixed_total:
        probes = [space.response(means, space.start, i) for i in range(space.start.size)]
        if not all(math.isclose(means(x).sum(), counts.sum(), rel_tol=1e-12) for x in probes):
            return None
    term = Counts(label, counts, means, fixed_total=fixed_total)
    if type(cost) is costs.ExtendedBinnedNLL and (cut := _cut_off(cost, arguments(space.start))):

        def signed(x: Floats) -> Floats:
            found = means(x)
            return found if found.all() else found - np.ravel(cut(arguments(x))[used])

        term.signed_means = signed
    return term


def _cut_off(cost: Any, start: list[float]) -> Callable[[list[float]], Floats] | None:
    """Return how far below 0 each bin would be. iminuit cuts the steps of a CDF there."""

    def times(sign: float) -> Any:
        return costs.ExtendedBinnedNLL(
            cost.n,
            cost.xe,
            lambda edges, *values: sign * cost.scaled_cdf(edges, *values),
            name=names,
        ).prediction

    names = [f"x{i}" for i in range(len(start))]
    # With `use_pdf` the function is no CDF and may refuse the edges, and nothing is cut.
    with np.errstate(all="ignore"), suppress(ValueError):
        if np.array_equal(times(1.0)(start), cost.prediction(start)):
            return times(-1.0)
    return None


def _pearson(cost: Any, label: str, arguments: Arguments, space: Space) -> Term | None:
    return PearsonCounts(
        label, cost.counts, lambda x: cost.means(*arguments(x)), fixed_total=cost.fixed_total
    )


def _unbinned(cost: Any, label: str, arguments: Arguments, space: Space) -> Term | None:
    if cost.data.ndim > 1:
        return None
    events = _events(cost)
    intensity = _intensity(cost, events.size, arguments)
    grid = grid_for(events, intensity, space)
    fixed_total = type(cost) is costs.UnbinnedNLL
    return grid and Events(label, events, intensity, grid, space, fixed_total=fixed_total)


def _events(cost: Any) -> Floats:
    return np.array(cost.data[..., slice(None) if cost.mask is None else cost.mask], float)


def _intensity(cost: Any, size: int, arguments: Arguments) -> Intensity:
    def conditional(points: Floats, x: Floats) -> tuple[float, Floats]:
        return size, size * np.asarray(cost.pdf(points, *arguments(x)))

    def extended(points: Floats, x: Floats) -> tuple[float, Floats]:
        # iminuit has no public way to the total.
        total, density = cost._model(points, *arguments(x))
        return total, np.exp(density) if cost._log else np.asarray(density)

    return conditional if type(cost) is costs.UnbinnedNLL else extended


def _points(cost: Any, label: str, arguments: Arguments, space: Space) -> Term | None:
    if cost.loss != "linear":
        return None
    used = ... if cost.mask is None else cost.mask.copy()
    pairs = zip(cost.y[used].tolist(), cost.yerror[used].tolist(), strict=True)
    inputs = {f"point {label}[{i}]": Input(y, e * e, "points") for i, (y, e) in enumerate(pairs)}
    return Gaussians(inputs, lambda x: np.ravel(cost.prediction(arguments(x)))[used])


def _constraint(cost: Any, label: str, arguments: Arguments, space: Space) -> Term | None:
    names, matrix = describe(cost), cost.covariance
    if len(names) != len(cost.value):
        return None
    matrix = np.diag(matrix) if matrix.ndim == 1 else matrix
    # Each input is what a measurement adds to those before it, so that the inputs are independent.
    factor = np.linalg.cholesky(matrix)
    errors = np.diag(factor)
    unmix = np.linalg.inv(factor / errors)
    values = zip(names, (unmix @ cost.value).tolist(), errors.tolist(), strict=True)
    inputs = {name: Input(value, error**2, name) for name, value, error in values}
    return Gaussians(inputs, lambda x: unmix @ arguments(x))


_READERS = {
    costs.BinnedNLL: _binned,
    costs.ExtendedBinnedNLL: _binned,
    costs.UnbinnedNLL: _unbinned,
    costs.ExtendedUnbinnedNLL: _unbinned,
    Pearson: _pearson,
    costs.LeastSquares: _points,
    costs.NormalConstraint: _constraint,
}
