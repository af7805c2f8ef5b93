"""Cuts, weights and named definitions, evaluated on arrays of events in float64."""

from collections.abc import Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Self

import numpy as np

from hepstatlim.analysis.document import located
from hepstatlim.analysis.grammar import Node, parse
from hepstatlim.analysis.operations import Operation, Values
from hepstatlim.model.errors import InputError


class Expression:
    """A formula over the branches of an event.

    >>> Expression("n > 1 ? n^2 : -1")({"n": np.array([1.0, 3.0])}).tolist()
    [-1.0, 9.0]
    """

    def __init__(self, text: str, key: str = "expression") -> None:
        shown = " ".join(text.split())
        self.where = f"{key} {shown if len(shown) <= 80 else shown[:77] + '...'!r}"
        with located(self.where):
            self._tree = parse(text)
        self.names = frozenset(_names(self._tree))

    def __call__(self, columns: Mapping[str, Values]) -> Values:
        """Return the value for each event, or a single one if it is constant."""
        with np.errstate(all="ignore"):  # the caller counts the NaNs that matter
            return _evaluate(self._tree, columns)

    @classmethod
    def each(cls, texts: Iterable[str], key: str) -> tuple[Self, ...]:
        """Parse the expressions listed under one key."""
        return tuple(cls(text, key) for text in texts)


class Definitions:
    """The [define] table. Entries may use each other, in any order."""

    def __init__(self, table: Mapping[str, str]) -> None:
        parsed = {name: Expression(text, f"define.{name}") for name, text in table.items()}
        for name in parsed:
            if not name.isidentifier() or Expression(name, "define").names != {name}:
                raise InputError(f"define: {name!r} cannot be a name. Use letters, digits and _.")
        uses = {name: sorted(n for n in e.names if n in parsed) for name, e in parsed.items()}
        try:
            self._ordered = {name: parsed[name] for name in TopologicalSorter(uses).static_order()}
        except CycleError as error:
            raise InputError(
                f"define: {' uses '.join(error.args[1][::-1][:10])}. A definition cannot use "
                "itself: give it a name that no branch has."
            ) from None

    def resolve(
        self, expressions: Iterable[Expression]
    ) -> tuple[dict[str, str], dict[str, Expression]]:
        """Return the branches that some expressions need, each with a user, and the definitions.

        The definitions come in an order in which they can be evaluated.
        """
        users = {name: e.where for e in expressions for name in sorted(e.names)}
        for name, definition in reversed(self._ordered.items()):
            if name in users:
                users.update(dict.fromkeys(sorted(definition.names), definition.where))
        branches = {name: user for name, user in users.items() if name not in self._ordered}
        return branches, {name: e for name, e in self._ordered.items() if name in users}


def _names(node: Node) -> Iterator[str]:
    if isinstance(node.action, str):
        yield node.action
    for argument in node.arguments:
        yield from _names(argument)


def _evaluate(node: Node, columns: Mapping[str, Values]) -> Values:
    if isinstance(node.action, Operation):
        return node.action.apply(*[_evaluate(argument, columns) for argument in node.arguments])
    return columns[node.action] if isinstance(node.action, str) else np.asarray(node.action)
