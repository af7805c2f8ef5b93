"""Expressions as one list of steps, in which whatever they share is computed once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hepstatlim.analysis.expressions import Definitions, Expression
from hepstatlim.analysis.grammar import ENTRY, NAME, NUMBER, Node
from hepstatlim.analysis.lists import ON_LISTS, each_entry
from hepstatlim.analysis.operations import CONDITIONS, ON_NUMBERS, Values
from hepstatlim.io.ntuples import Chunk, Column, Lists, selected
from hepstatlim.model.errors import InputError


class Step(NamedTuple):
    """A number, a branch, or an operation on earlier steps."""

    operation: str
    arguments: tuple[int, ...] = ()
    value: float | str = ""


@dataclass(frozen=True)
class Term:
    """The step that gives an expression's value."""

    step: int
    where: str = field(repr=False)


@dataclass
class Program:
    """Steps in an order in which they can be computed. Its ``repr`` holds all that they do."""

    steps: list[Step] = field(default_factory=list)
    origins: list[str] = field(default_factory=list, repr=False)
    _indices: dict[Step, int] = field(default_factory=dict, repr=False)

    def add(self, step: Step, where: str) -> int:
        """Return the index of a step, which is appended unless it is there."""
        if step not in self._indices:
            self._indices[step] = len(self.steps)
            self.steps.append(step)
            self.origins.append(where)
        return self._indices[step]

    @property
    def branches(self) -> dict[str, str]:
        """The branches in use, each with an expression that needs it."""
        pairs = zip(self.steps, self.origins, strict=True)
        return {str(step.value): where for step, where in pairs if step.operation == NAME}


class Scope:
    """Adds expressions to a program, at one mass and with some names standing for other steps."""

    def __init__(
        self,
        program: Program,
        definitions: Definitions,
        mass: float | None = None,
        replaced: Mapping[str, int] = {},
    ) -> None:
        self._program = program
        self._definitions = definitions.at(mass)
        self._mass = mass
        self._named = dict(replaced)
        self.used: set[str] = set()
        """The names that the expressions so far have needed."""

    def term(self, expression: Expression) -> Term:
        """Add an expression and the definitions behind it."""
        expression = expression.at(self._mass)
        for name, definition in self._definitions.behind([expression]).items():
            if name not in self._named:
                self._named[name] = self._step(definition.tree, definition.where)
        return Term(self._step(expression.tree, expression.where), expression.where)

    def _step(self, node: Node, where: str) -> int:
        operation, steps = node.operation, self._program.steps
        if operation == NAME:
            self.used.add(name := str(node.value))
            if name in self._named:
                return self._named[name]
        arguments = tuple([self._step(argument, where) for argument in node.arguments])
        # An undecided condition is stored as numbers, so only its origin tells it from an index.
        if operation == "[index]" and steps[arguments[1]].operation in CONDITIONS:
            operation = "[condition]"
        if operation == "length$" and steps[arguments[0]].operation != NAME:
            operation = "defined length"
        return self._program.add(Step(operation, arguments, node.value), where)


class Evaluation:
    """The values of a program's steps for some events, in float64 and computed on demand."""

    def __init__(self, program: Program, chunk: Chunk, events: Values | None = None) -> None:
        self._program = program
        self._chunk = chunk
        self._events = events
        self._size = chunk.size if events is None else events.size
        self._known: dict[int, Column] = {}

    def fork(self) -> "Evaluation":
        """Return an evaluation that shares the values so far, and frees its own when it goes."""
        fork = Evaluation(self._program, self._chunk, self._events)
        fork._known = dict(self._known)
        return fork

    def of(self, events: Values) -> "Evaluation":
        """Return an evaluation for some of the chunk's events, given by their indices."""
        return Evaluation(self._program, self._chunk, events)

    def __call__(self, term: Term) -> Values:
        """Return the one value of an expression for each event."""
        values = self.column(term.step)
        if isinstance(values, Lists):
            raise InputError(
                f"{term.where} has a list of values per event, where one is needed. Pick an "
                "entry with [0], or reduce the list with Sum$, Max$, Any or All."
            )
        return values if values.ndim else np.broadcast_to(values, self._size)

    def column(self, wanted: int) -> Column:
        """Return the values of a step, which may be lists or a single number."""
        pending, known = [wanted], self._known
        with np.errstate(all="ignore"):  # the caller counts the NaNs that matter
            while pending:  # no recursion, as definitions may be nested to any depth
                if (index := pending.pop()) in known:
                    continue
                step = self._program.steps[index]
                if missing := [argument for argument in step.arguments if argument not in known]:
                    pending += [index, *missing]
                    continue
                try:
                    known[index] = self._computed(step)
                except InputError as error:
                    raise InputError(f"{self._program.origins[index]}: {error}") from None
        return known[wanted]

    def _computed(self, step: Step) -> Column:
        if step.operation in (NAME, ENTRY):
            start, size, columns = self._chunk
            stored = columns[str(step.value)] if step.value else np.arange(start, start + size)
            chosen = stored if self._events is None else selected(stored, self._events)
            return each_entry(_widened, [chosen])
        if step.operation == NUMBER:
            return np.asarray(step.value)
        arguments = [self._known[argument] for argument in step.arguments]
        if step.operation in ON_LISTS:
            return ON_LISTS[step.operation].apply(*arguments)
        return each_entry(ON_NUMBERS[step.operation].apply, arguments)


def _widened(values: Values) -> Values:
    return values if values.dtype == bool else values.astype(float, copy=False)
