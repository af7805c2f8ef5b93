"""A factor that is a formula of several parameters, as a list of elementary steps.

`operation` is scalar and plain: the model calls it as it is, and numba compiles it.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, LARGER, EXP, LOG, SINE, ARCTANGENT, ERF = range(11)


class Step(NamedTuple):
    """An operation on the values of two earlier nodes. A function of one reads the first."""

    operation: int
    first: int
    second: int


Node = str | float | Step


class Formula(NamedTuple):
    """A factor with the value of the last node. A node is a parameter, a number or a step."""

    nodes: tuple[Node, ...]

    @property
    def parameters(self) -> tuple[str, ...]:
        """The parameters that it reads."""
        return tuple(node for node in self.nodes if isinstance(node, str))

    def at(self, values: Mapping[str, float]) -> float:
        """Return the factor, or NaN where it is not defined."""
        found: list[float] = []
        for node in self.nodes:
            if not isinstance(node, Step):
                found.append(float(values[node] if isinstance(node, str) else node))
                continue
            try:
                found.append(operation(node.operation, found[node.first], found[node.second])[0])
            except (ArithmeticError, ValueError):
                return math.nan
        return found[-1]


def operation(kind: int, a: float, b: float) -> tuple[float, float, float, float, float, float]:
    """Return the value, the slopes in a and b, and the second derivatives aa, ab and bb."""
    if kind == ADD:
        return a + b, 1.0, 1.0, 0.0, 0.0, 0.0
    if kind == SUBTRACT:
        return a - b, 1.0, -1.0, 0.0, 0.0, 0.0
    if kind == MULTIPLY:
        return a * b, b, a, 0.0, 1.0, 0.0
    if kind == DIVIDE:
        inverse = 1.0 / b
        value = a * inverse
        return value, inverse, -value * inverse, 0.0, -inverse / b, 2.0 * value * inverse / b
    if kind == POWER:
        base = a if a != 0.0 or b < 0.0 else 1e-30  # a root has no slope at 0
        value, logarithm = math.pow(base, b), math.log(abs(base))
        slope, in_b = b * value / base, value * logarithm
        mixed = value / base + slope * logarithm
        return value, slope, in_b, (b - 1.0) * slope / base, mixed, in_b * logarithm
    if kind == LARGER:
        return (a, 1.0, 0.0, 0.0, 0.0, 0.0) if a >= b else (b, 0.0, 1.0, 0.0, 0.0, 0.0)
    if kind == EXP:
        value = slope = curvature = math.exp(a)
    elif kind == LOG:
        value, slope, curvature = math.log(a), 1.0 / a, -1.0 / (a * a)
    elif kind == SINE:
        value, slope, curvature = math.sin(a), math.cos(a), -math.sin(a)
    elif kind == ARCTANGENT:
        value, slope = math.atan(a), 1.0 / (1.0 + a * a)
        curvature = -2.0 * a * slope * slope
    else:
        value, slope = math.erf(a), 2.0 / math.sqrt(math.pi) * math.exp(-a * a)
        curvature = -2.0 * a * slope
    return value, slope, 0.0, curvature, 0.0, 0.0
