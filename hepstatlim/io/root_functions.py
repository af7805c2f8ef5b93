"""Factors that a ROOT model gives as formulas: its functions, and its reshaped OverallSys."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np

from hepstatlim.io.formula_grammar import Definitions, Program, parse_named
from hepstatlim.model.errors import InputError
from hepstatlim.model.formulas import ADD, LARGER, MULTIPLY, POWER, SUBTRACT, Formula
from hepstatlim.model.interpolation import norm_coefficients
from hepstatlim.model.modifiers import Linear, Modifier


def names_in(expression: str) -> list[str]:
    """Return the words of an expression that are not called, and so may be its arguments."""
    words = re.findall(r"(?<![\w.:])[A-Za-z_]\w*\b(?!\s*[(\[:])", expression)
    return [word for word in dict.fromkeys(words) if word != "pi"]


def factors(
    names: Sequence[str], functions: Definitions, poi: str, start: Callable[[str], float]
) -> list[Modifier]:
    """Return the product of some parameters and functions, with the signal strength set apart.

    ``start`` gives the starting value of each parameter that they read.
    """
    plain: list[Modifier] = [Linear(name) for name in names if name not in functions]
    if not (derived := [name for name in names if name in functions]):
        return plain
    product = _product(derived, functions)
    values = {name: start(name) for name in product.parameters}
    if poi not in values:
        return [*plain, product]
    at_one = Formula(tuple(1.0 if node == poi else node for node in product.nodes))
    for step, mu in enumerate((0.37, 2.9, 41.0)):
        moved = {name: value + 0.01 * step for name, value in values.items()}
        if poi in names or not math.isclose(product.at(moved | {poi: mu}), mu * at_one.at(moved)):
            raise InputError(
                f"Through {' * '.join(derived)}, the yield is not proportional to the signal "
                f"strength {poi!r}. Make the factor on the signal the parameter of interest."
            )
    is_one = not at_one.parameters and at_one.at({}) == 1
    return [*plain, Linear(poi), *([] if is_one else [at_one])]


def _product(names: Sequence[str], functions: Definitions) -> Formula:
    program = Program()
    result = program.node(1.0)
    for name in names:
        result = program.step(MULTIPLY, result, parse_named(name, functions, program))
    return program.formula(result)


def reshaped_norm(parameter: str, down: float, up: float, kind: str, relative: float) -> Formula:
    """Return an OverallSys factor at alpha = (beta - 1) / relative.

    For a Gamma term beta is the parameter, and for a LogNormal one (1 + relative) to its power.
    """
    p = Program()
    beta, one, zero = p.node(parameter), p.node(1.0), p.node(0.0)
    if kind == "LogNormal":
        beta = p.step(POWER, p.node(1 + relative), beta)
    a = p.step(MULTIPLY, p.step(SUBTRACT, beta, one), p.node(1 / relative))
    # The polynomial is held at its ends, from where the two exponentials go on.
    above, below = (p.step(LARGER, p.step(SUBTRACT, x, one), zero) for x in (a, p.negative(a)))
    inside = p.step(ADD, p.step(SUBTRACT, a, above), below)
    coefficients = np.append(1.0, norm_coefficients([down], [up])[0, 2:]).tolist()
    value = p.node(coefficients.pop())
    for coefficient in reversed(coefficients):
        value = p.step(ADD, p.step(MULTIPLY, value, inside), p.node(coefficient))
    for base, power in ((up, above), (down, below)):
        value = p.step(MULTIPLY, value, p.step(POWER, p.node(base), power))
    return p.formula(value)
