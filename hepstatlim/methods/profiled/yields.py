"""The expected count of one bin, with its derivatives, at many values of two nuisances at once."""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyder, polyfit, polyval

from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.interpolation import SHAPE_KINDS, even_part, norm_coefficients
from hepstatlim.model.modifiers import Linear, Norm, Shape
from hepstatlim.model.samples import Sample

Curve = tuple[Any, Any, Any]
"""A value, a slope and a curvature, each a number or an array."""


class Expansion(NamedTuple):
    """The expected count, and its derivatives in the two nuisances."""

    mean: Any
    slopes: list[Any]
    curvatures: list[Any]
    cross: Any


class _Term(NamedTuple):
    """A constant times functions of single nuisances, by index."""

    signal: bool
    constant: float
    parts: dict[int, list[Callable[[Floats], Curve]]]


class Yields:
    """The samples of a model with one bin and at most two nuisances."""

    def __init__(self, model: Model) -> None:
        self._index = {p.name: i for i, p in enumerate(model.nuisances)}
        self._held = {p.name: p.nominal for p in model.parameters if p.name not in self._index}
        self._held[model.poi] = 1.0
        self.bent = [False, False]
        """Whether a yield may turn back or have a kink where each nuisance is 0."""
        self.rates = [0.0, 0.0]
        """How fast the slope in each nuisance changes, relative to itself."""
        self.shifted = False
        """Whether a nuisance shifts a yield, and so may take it below 0."""
        self._directions: list[set[float]] = [set(), set()]
        self._terms = [
            term
            for sample in model.channels[0].samples
            for term in self._terms_of(sample.in_bin(0), model.is_signal(sample))
        ]
        self.multiplied = any(sum(map(len, term.parts.values())) > 1 for term in self._terms)
        """Whether two variations of one yield multiply, which may give several minima."""

    def expanded(self, mu: Any, x: list[Floats], background: float = 1.0) -> Expansion:
        """Return mu times the signal plus a multiple of the background."""
        mean: Any = 0.0
        cross: Any = 0.0
        slopes: list[Any] = [0.0, 0.0]
        curvatures: list[Any] = [0.0, 0.0]
        for signal, constant, parts in self._terms:
            scale = constant * (mu if signal else background)
            curves = {i: _product(functions, x[i]) for i, functions in parts.items()}
            mean = mean + scale * math.prod(curve[0] for curve in curves.values())
            for i, (_, slope, curvature) in curves.items():
                others = scale * curves[1 - i][0] if len(curves) == 2 else scale
                slopes[i] = slopes[i] + others * slope
                curvatures[i] = curvatures[i] + others * curvature
            if len(curves) == 2:
                cross = cross + scale * curves[0][1] * curves[1][1]
        return Expansion(mean, slopes, curvatures, cross)

    def _terms_of(self, sample: Sample, signal: bool) -> Iterator[_Term]:
        """Yield the nominal term of a sample, then one for each shift."""
        factors: dict[int, list[Callable[[Floats], Curve]]] = {}
        scale = 1.0
        for m in sample.modifiers:
            if not isinstance(m, Linear | Norm):
                continue
            if (i := self._index.get(m.parameter)) is None:
                scale *= float(m.at([self._held[m.parameter]])[0])
            elif isinstance(m, Linear):
                factors.setdefault(i, []).append(partial(_linear, m))
            else:
                row = norm_coefficients([m.down], [m.up])[0]
                smooth = m.interpolation == "polynomial"
                factors.setdefault(i, []).append(partial(_norm, row, smooth))
                self._note(i, row[0], row[1], abs(row[0]) + abs(row[1]), smooth)
        nominal = sample.nominal[0]
        for m in sample.modifiers:
            if not isinstance(m, Shape):
                continue
            if (i := self._index.get(m.parameter)) is None:
                nominal += float(sample.shifts(m, [self._held[m.parameter]])[0, 0])
                continue
            odd, even = (m.up[0] - m.down[0]) / 2, (m.up[0] + m.down[0]) / 2 - sample.nominal[0]
            shift = partial(_shift, odd, even, SHAPE_KINDS[m.interpolation])
            yield _Term(signal, scale, {**factors, i: [*factors.get(i, []), shift]})
            self._note(i, odd, even, 1e-3, m.interpolation != "linear")
            self.shifted = True
        yield _Term(signal, scale * nominal, factors)

    def _note(self, i: int, odd: float, even: float, rate: float, smooth: bool) -> None:
        self.bent[i] |= bool(abs(even) > (0.25 if smooth else 1e-12) * abs(odd))
        self.rates[i] = max(self.rates[i], rate)
        self._directions[i].add(np.sign(odd))
        self.bent[i] |= {-1, 1} <= self._directions[i]  # one yield's rise overtakes another's fall


def _product(functions: list[Callable[[Floats], Curve]], x: Floats) -> Curve:
    value, slope, curvature = functions[0](x)
    for function in functions[1:]:
        other, other_slope, other_curvature = function(x)
        curvature = curvature * other + 2 * slope * other_slope + value * other_curvature
        value, slope = value * other, slope * other + value * other_slope
    return value, slope, curvature


def _linear(factor: Linear, x: Floats) -> Curve:
    return factor.offset + factor.slope * x, factor.slope, 0.0


def _norm(row: Floats, smooth: bool, x: Floats) -> Curve:
    rate = row[0] + row[1] * np.sign(x) if row[1] else row[0]
    value = np.exp(np.minimum(rate * x, 100))  # its fourth power is still a number
    outside = value, value * rate, value * rate**2
    return _joined(_polynomial((1.0, *row[2:])), x, outside) if smooth else outside


def _shift(odd: float, even: float, kind: int, x: Floats) -> Curve:
    if not even:
        return odd * x, odd, 0.0
    edge, size = even_part(kind, 1.0)[1], abs(x)
    value, slope, curvature = _joined(_even(kind), size, (1 + edge * (size - 1), edge, 0.0))
    return odd * x + even * value, odd + even * slope * np.sign(x), even * curvature


def _joined(inside: Floats, x: Floats, outside: Curve) -> Curve:
    """Return a polynomial between -1 and 1, and another curve beyond."""
    near = abs(x) < 1
    value, slope, curvature = (
        np.where(near, *pair) for pair in zip(polyval(x, inside), outside, strict=True)
    )
    return value, slope, curvature


@cache
def _polynomial(coefficients: tuple[float, ...]) -> Floats:
    """Return the coefficients of a polynomial and of two derivatives, as columns."""
    return np.column_stack([np.pad(polyder(coefficients, k), (0, k)) for k in range(3)])


@cache
def _even(kind: int) -> Floats:
    """Return `even_part` between 0 and 1, where it is a polynomial of degree 6 at most."""
    at = np.linspace(0.1, 1.0, 7)
    return _polynomial(tuple(polyfit(at, [even_part(kind, a)[0] for a in at], 6).round(9)))
