"""The factors that a card's rateParams are, with the signal strength drawn out of formulas."""

from collections.abc import Sequence

from hepstatlim.io import input_limits as limits
from hepstatlim.io.combine.card import Card, Derived
from hepstatlim.io.combine.parameters import POI
from hepstatlim.io.formula_grammar import Program, parse_named
from hepstatlim.model.errors import InputError, nearest
from hepstatlim.model.formulas import ADD, DIVIDE, MULTIPLY, POWER, SUBTRACT, Formula, Step
from hepstatlim.model.modifiers import Linear, Modifier
from hepstatlim.model.samples import Sample

Terms = dict[float, int]
"""A sum of powers of the signal strength: the node of each one's coefficient."""

_NOT_LINEAR = (
    f"its yield is not of the form a + b * {POI}, which every method here rests on. "
    f"Make the factor that the signal is proportional to {POI!r}, or run this card in Combine."
)


class RateFactors:
    """The rateParams of a card at one mass."""

    def __init__(self, card: Card, mass: float | None) -> None:
        self._mass = mass
        self._known = {POI, *card.nuisances, *card.params, *card.definitions}
        self._derived = {n: d for n, d in card.definitions.items() if isinstance(d, Derived)}
        self._factors: dict[str, Linear | Formula] = {}
        self._tally = limits.Tally("With the parts of its formulas, the card")

    def applied(self, sample: Sample, names: Sequence[str]) -> list[Sample]:
        """Return a sample times some rateParams: as two, if they make it a + b * r."""
        if not names:
            return [sample]
        modifiers = [*sample.modifiers, *map(self._factor, names)]
        on_poi = [m for m in modifiers if isinstance(m, Formula) and POI in m.parameters]
        if not on_poi:
            return [sample._replace(modifiers=tuple(modifiers))]
        others = [m for m in modifiers if m not in (*on_poi, Linear(POI))]
        parts = _linear_parts(on_poi, signal=Linear(POI) in modifiers)
        names = [sample.name, f"{sample.name} times {POI}"]
        return [
            sample._replace(name=name, modifiers=(*others, *part))
            for name, part in zip(names, parts, strict=False)
        ]

    def _factor(self, name: str) -> Linear | Formula:
        if name not in self._derived:
            return Linear(name)
        if name not in self._factors:
            program = Program()
            formula = program.formula(parse_named(name, self._derived, program, self._leaf))
            self._tally.add(limits.SHARED_PARAMETERS, len(formula.nodes))
            self._factors[name] = formula
        return self._factors[name]

    def _leaf(self, name: str) -> str | float:
        if name in self._known:
            return name
        if name != "MH":
            raise InputError(f"there is no parameter {name!r}. {nearest(name, self._known)}")
        if self._mass is None:
            raise InputError("it reads the mass MH. Give one with --mass, or load(file, mass=).")
        return self._mass


def _linear_parts(formulas: Sequence[Formula], *, signal: bool) -> list[list[Modifier]]:
    """Return the factors of a and of b * r, where a + b * r is the product of some formulas."""
    program = Program()
    total = {float(signal): program.node(1.0)}
    for formula in formulas:
        total = _product(program, total, _expanded(program, formula))
    if not total.keys() <= {0, 1}:
        raise InputError(_NOT_LINEAR)
    parts: list[list[Modifier]] = []
    for power, node in sorted(total.items()):
        factor = program.formula(node)
        parts.append([Linear(POI)] if power else [])
        if factor.parameters or factor.at({}) != 1:
            parts[-1].append(factor)
    return parts


def _expanded(program: Program, formula: Formula) -> Terms:
    found: list[Terms] = []
    for node in formula.nodes:
        if isinstance(node, Step):
            found.append(_step(program, node.operation, found[node.first], found[node.second]))
        else:
            found.append({1: program.node(1.0)} if node == POI else {0: program.node(node)})
    return found[-1]


def _step(program: Program, operation: int, a: Terms, b: Terms) -> Terms:
    if a.keys() == b.keys() == {0}:
        return {0: program.step(operation, a[0], b[0])}
    if operation in (ADD, SUBTRACT):
        zero = program.node(0.0)
        return a | {p: program.step(operation, a.get(p, zero), node) for p, node in b.items()}
    if operation == MULTIPLY:
        return _product(program, a, b)
    if operation == DIVIDE and len(b) == 1:
        ((below, divisor),) = b.items()
        return {p - below: program.step(DIVIDE, node, divisor) for p, node in a.items()}
    if operation == POWER and len(a) == 1 and b.keys() == {0}:
        ((power, base),) = a.items()
        if not (exponent := program.formula(b[0])).parameters:
            return {power * exponent.at({}): program.step(POWER, base, b[0])}
    raise InputError(_NOT_LINEAR)


def _product(program: Program, a: Terms, b: Terms) -> Terms:
    total: Terms = {}
    for p, first in a.items():
        for q, second in b.items():
            term = program.step(MULTIPLY, first, second)
            total[p + q] = program.step(ADD, total[p + q], term) if p + q in total else term
    return total
