"""Work on a sample's modifiers that is done once, however many models hold that sample."""

from collections.abc import Callable, Sequence
from functools import wraps
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hepstatlim.model.arrays import Floats
from hepstatlim.model.modifiers import Modifier, Norm, Shape

Outcome = TypeVar("Outcome")
Modifiers = Sequence[Modifier]


class Shared(tuple[Modifier, ...]):
    """A tuple of modifiers that remembers what `once` has computed from it."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel without that memory."""
        return Shared, (tuple(self),)


def once(function: Callable[[Modifiers], Outcome]) -> Callable[[Modifiers], Outcome]:
    """Keep a function's result with `Shared` modifiers. The caller must not change it."""
    key = f"{function.__module__}.{function.__qualname__}"

    @wraps(function)
    def remembering(modifiers: Modifiers) -> Outcome:
        memory = vars(modifiers) if type(modifiers) is Shared else {}
        if key not in memory:
            memory[key] = function(modifiers)
        return memory[key]

    return remembering


class Kinds(NamedTuple):
    """The modifiers of a sample by kind, each in their order."""

    norms: list[Norm]
    shapes: list[Shape]
    others: tuple[Modifier, ...]
    pulled: frozenset[str]
    """The parameters of the norms and shapes, which leave the yields as they are while at 0."""


@once
def by_kind(modifiers: Modifiers) -> Kinds:
    """Set the norms and shapes, of which a sample may have hundreds, apart from the rest."""
    norms: list[Norm] = []
    shapes: list[Shape] = []
    others: list[Modifier] = []
    for m in modifiers:
        if type(m) is Norm:
            norms.append(m)
        elif type(m) is Shape:
            shapes.append(m)
        else:
            others.append(m)
    return Kinds(norms, shapes, tuple(others), frozenset([m.parameter for m in norms + shapes]))


@once
def shape_sides(modifiers: Modifiers) -> tuple[Floats, Floats]:
    """Return the down and the up templates of a sample's shapes, each joined end to end."""
    shapes = by_kind(modifiers).shapes
    sides = [m.down for m in shapes], [m.up for m in shapes]
    down, up = (np.fromiter(chain.from_iterable(side), float) for side in sides)
    return down, up
