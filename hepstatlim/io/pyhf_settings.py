"""The measurement of a workspace that is being written: its modifiers' names and settings."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from hepstatlim.io.conversion import Ledger
from hepstatlim.io.json_entries import Json
from hepstatlim.model.parameters import Parameter

_SIGMAS = 10.0
_FREE_RANGE = 1000.0


def modifier(kind: str, name: str, data: Any = None) -> Json:
    """Return a modifier as the format has it."""
    return {"name": name, "type": kind, "data": data}


def width(p: Parameter) -> float:
    """Return the standard deviation of a parameter's constraint, or 1 without one."""
    if p.constraint is None:
        return 1.0
    return p.constraint.variance**0.5 or 1 / p.constraint.weight  # for no events, that of one


class Settings:
    """Holds the entry of each modifier name."""

    def __init__(self, taken: Iterable[str], ledger: Ledger) -> None:
        self.entries: dict[str, Json] = {}
        self._taken = {"lumi", *taken}
        self._ledger = ledger

    def fresh(self, wanted: str) -> str:
        """Return a name that nothing else has. pyhf cuts names at a slash."""
        name = wanted = wanted.replace("/", "_")
        number = 1
        while name in self._taken:
            name = f"{wanted}_{(number := number + 1)}"
        self._taken.add(name)
        return name

    def enter(self, name: str, parameters: Sequence[Parameter], **more: list[float]) -> None:
        """Set the start and the bounds of each of a modifier's parameters."""
        all_fixed = all(p.fixed for p in parameters)
        bounds = [self._bounds(p, name) for p in parameters]
        entry = {"name": name, "inits": [p.start for p in parameters], "bounds": bounds, **more}
        self.entries[name] = entry | ({"fixed": True} if all_fixed else {})

    def _bounds(self, p: Parameter, name: str) -> list[float]:
        if p.constraint:
            reach = _SIGMAS * width(p) + abs(p.start - p.constraint.centre)
            sentence = f"An open range ends {_SIGMAS:g} standard deviations out"
        else:
            reach = _FREE_RANGE * max(abs(p.start), 1.0)
            sentence = f"An open range ends {_FREE_RANGE:g} times its start (or 1) away"
        if math.isinf(p.upper - p.lower) and not p.fixed:
            self._ledger.note(f"{sentence}, as pyhf needs bounds", name)
        return [
            p.start - reach if math.isinf(p.lower) else p.lower,
            p.start + reach if math.isinf(p.upper) else p.upper,
        ]
