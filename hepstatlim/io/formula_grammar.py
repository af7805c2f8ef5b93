"""Read a formula of a datacard or a workspace, written as ROOT takes it, into elementary steps."""

import math
import re
from collections.abc import Callable, Mapping, Sequence

from hepstatlim.io import input_limits as limits
from hepstatlim.io.locating import located
from hepstatlim.model import formulas
from hepstatlim.model.errors import InputError, nearest
from hepstatlim.model.formulas import ADD, DIVIDE, LARGER, MULTIPLY, POWER, SUBTRACT, Node, Step

Definitions = Mapping[str, tuple[str, Sequence[str]]]
"""The expression and the arguments of each named formula."""

_TOKEN = re.compile(
    r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|@\d+|x\[\d+\]|[A-Za-z_]\w*(?:::\w+)?|\*\*|\S", re.ASCII
)


class Program:
    """The nodes of a formula and of those that it refers to. Each method returns a node's index."""

    def __init__(self) -> None:
        self._index: dict[Node, int] = {}

    def node(self, node: Node) -> int:
        """Add a node, unless it is there already."""
        limits.FORMULA_NODES.check(len(self._index) + 1, "it")
        return self._index.setdefault(node, len(self._index))

    def step(self, operation: int, first: int, second: int | None = None) -> int:
        """Add an operation."""
        return self.node(Step(operation, first, first if second is None else second))

    def negative(self, a: int) -> int:
        """Add a change of sign."""
        return self.step(SUBTRACT, self.node(0.0), a)

    def formula(self, result: int) -> formulas.Formula:
        """Return the formula whose value is that of a node, without the nodes that it ignores."""
        nodes, needed = list(self._index), {result}
        for index in range(result, -1, -1):
            if index in needed and isinstance(node := nodes[index], Step):
                needed |= {node.first, node.second}
        place = {index: new for new, index in enumerate(sorted(needed))}
        return formulas.Formula(
            tuple(
                Step(n.operation, place[n.first], place[n.second]) if isinstance(n, Step) else n
                for n in map(nodes.__getitem__, place)
            )
        )


def _cosine(p: Program, a: int) -> int:
    return p.step(formulas.SINE, p.step(ADD, a, p.node(math.pi / 2)))


def _hyperbolic_tangent(p: Program, a: int) -> int:
    below = p.step(ADD, p.step(formulas.EXP, p.step(ADD, a, a)), p.node(1.0))
    return p.step(SUBTRACT, p.node(1.0), p.step(DIVIDE, p.node(2.0), below))


_OF_ONE: dict[str, Callable[[Program, int], int]] = {
    "sqrt": lambda p, a: p.step(POWER, a, p.node(0.5)),
    "sq": lambda p, a: p.step(MULTIPLY, a, a),
    "exp": lambda p, a: p.step(formulas.EXP, a),
    "log": lambda p, a: p.step(formulas.LOG, a),
    "log10": lambda p, a: p.step(DIVIDE, p.step(formulas.LOG, a), p.node(math.log(10))),
    "abs": lambda p, a: p.step(LARGER, a, p.negative(a)),
    "sin": lambda p, a: p.step(formulas.SINE, a),
    "cos": _cosine,
    "tan": lambda p, a: p.step(DIVIDE, p.step(formulas.SINE, a), _cosine(p, a)),
    "atan": lambda p, a: p.step(formulas.ARCTANGENT, a),
    "tanh": _hyperbolic_tangent,
    "erf": lambda p, a: p.step(formulas.ERF, a),
}
_OF_TWO: dict[str, Callable[[Program, int, int], int]] = {
    "pow": lambda p, a, b: p.step(POWER, a, b),
    "max": lambda p, a, b: p.step(LARGER, a, b),
    "min": lambda p, a, b: p.negative(p.step(LARGER, p.negative(a), p.negative(b))),
}
_SYNONYMS = {"power": "pow", "fabs": "abs"}


def parse_formula(text: str, names: Sequence[str], nodes: Sequence[int], program: Program) -> int:
    """Add a formula to a program, given the names and the nodes of its arguments."""
    arguments = dict(zip(names, nodes, strict=True))
    for i, node in enumerate(nodes):
        arguments[f"@{i}"] = arguments[f"x[{i}]"] = node
    parser = _Parser(_TOKEN.findall(text.strip("\"'")), arguments, program)
    result = parser.sum()
    parser.expect("")
    return result


def parse_named(
    name: str, definitions: Definitions, program: Program, leaf: Callable[[str], Node] = str
) -> int:
    """Add a named formula and those that it reads. ``leaf`` gives the node of any other name."""
    done: dict[str, int] = {}

    def add(name: str, users: tuple[str, ...]) -> int:
        if name not in definitions:
            return program.node(leaf(name))
        if name in users:
            raise InputError(f"{name!r} refers to itself. Give its argument another name.")
        limits.FORMULA_CHAIN.check(len(users), "it")
        if name not in done:
            text, arguments = definitions[name]
            nodes = [add(argument, (*users, name)) for argument in arguments]
            with located(f"{text:.80}"):
                if not arguments and "x[" in text:
                    raise InputError(
                        "ROOT's export has lost a parameter's name. "
                        "Put the name in place of x[...], or load the XML."
                    )
                done[name] = parse_formula(text, arguments, nodes, program)
        return done[name]

    with located(f"Formula {name!r}"):
        return add(name, ())


class _Parser:
    """Recursive descent, with a method per level of precedence."""

    def __init__(self, tokens: list[str], arguments: dict[str, int], program: Program) -> None:
        self._tokens, self._arguments, self._program = [*tokens, ""], arguments, program
        self._at = self._depth = 0

    def sum(self) -> int:
        total = self._product()
        while sign := self._take("+", "-"):
            total = self._program.step(ADD if sign == "+" else SUBTRACT, total, self._product())
        return total

    def expect(self, token: str) -> None:
        if self._tokens[self._at] != token:
            raise self._unexpected(repr(token) if token else "+, -, *, / or ^")
        self._at += 1

    def _product(self) -> int:
        start, product = self._at, self._signed()
        while operator := self._take("*", "/"):
            factor = self._signed()
            if operator == "/" and re.fullmatch(r"[-+*/()\d]+", self._text(start)):
                raise InputError(
                    f"{self._text(start):.40} divides whole numbers, which C++ would round down. "
                    "Give one of them a decimal point."
                )
            product = self._program.step(MULTIPLY if operator == "*" else DIVIDE, product, factor)
        return product

    def _signed(self, *, exponent: bool = False) -> int:
        self._depth += 1
        limits.FORMULA_DEPTH.check(self._depth, "it")
        if sign := self._take("+", "-"):
            value = self._signed(exponent=exponent)
            value = self._program.negative(value) if sign == "-" else value
        else:
            value = self._atom()
            if self._take("^", "**"):
                if exponent:
                    raise InputError("a power of a power is ambiguous. Add parentheses.")
                value = self._program.step(POWER, value, self._signed(exponent=True))
        self._depth -= 1
        return value

    def _atom(self) -> int:
        token = self._tokens[self._at]
        if self._take("("):
            value = self.sum()
            self.expect(")")
            return value
        if not re.match(r"\w|[.@]\d", token, re.ASCII):
            raise self._unexpected("a number, an argument or a function")
        self._at += 1
        if token[0] in "0123456789.":
            return self._program.node(float(token))
        if self._take("("):
            return self._call(token.rpartition("::")[2].lower())
        if token in self._arguments:
            return self._arguments[token]
        if token == "pi":
            return self._program.node(math.pi)
        raise InputError(f"{token!r:.40} is none of its arguments. They count from @0.")

    def _call(self, name: str) -> int:
        name = _SYNONYMS.get(name, name)
        if name == "pi":
            value = self._program.node(math.pi)
        elif name in _OF_ONE:
            value = _OF_ONE[name](self._program, self.sum())
        elif name in _OF_TWO:
            first = self.sum()
            self.expect(",")
            value = _OF_TWO[name](self._program, first, self.sum())
        else:
            raise InputError(f"{name!r:.40} is no function. {nearest(name, [*_OF_ONE, *_OF_TWO])}")
        self.expect(")")
        return value

    def _take(self, *tokens: str) -> str:
        token = self._tokens[self._at]
        self._at += token in tokens
        return token if token in tokens else ""

    def _text(self, start: int) -> str:
        return "".join(self._tokens[start : self._at])

    def _unexpected(self, wanted: str) -> InputError:
        token = self._tokens[self._at]
        if token and token in "<>=!?&|":
            return InputError("a fit cannot follow a comparison. Use min, max or abs.")
        found = f"{token!r:.40}" if token else "the end"
        return InputError(f"{found} stands where {wanted} should.")
