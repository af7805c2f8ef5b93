"""HistFactory's seven modifiers, and the parameters that they bring into being."""

import math
from collections.abc import Mapping
from typing import Any

from hepstatlim.io.json_entries import numbers
from hepstatlim.model.errors import InputError, nearest
from hepstatlim.model.modifiers import Linear, Modifier, Norm, PerBin, Shape
from hepstatlim.model.parameters import Constraint, Parameter

# What the format leaves unsaid. The first of each is pyhf's choice.
CONVENTIONS = {
    "normsys": ("polynomial", "exponential"),
    "histosys": ("smooth", "linear", "quadratic"),
    "staterror": ("gaussian", "poisson"),
    "shapesys": ("poisson", "gaussian"),
}

_DATA = {
    "normfactor": "null",
    "lumi": "null",
    "shapefactor": "null",
    "normsys": "the numbers 'lo' and 'hi'",
    "histosys": "the lists 'lo_data' and 'hi_data'",
    "shapesys": "a list of errors",
    "staterror": "a list of errors",
}
_UNIT_GAUSSIAN = Constraint.gaussian(0.0, 1.0)


class ModifierReader:
    """Reads the modifiers of each sample in turn. Those with equal names share parameters."""

    def __init__(self, conventions: Mapping[str, str]) -> None:
        self.kinds: dict[str, str] = {}
        self._conventions = conventions
        self._sizes: dict[str, int] = {}
        # For each name, the yield and variance that carry it in each (channel, bin).
        self._totals: dict[str, dict[tuple[str, int], list[float]]] = {}

    def read(
        self, entries: list[Any], nominal: list[float], channel: str, where: str
    ) -> tuple[Modifier, ...]:
        """Return the modifiers of one sample, less those without effect."""
        modifiers: list[Modifier] = []
        kinds, entry = self.kinds, None
        norm, shape = self._conventions["normsys"], self._conventions["histosys"]
        try:
            for entry in entries:  # the hot loop of loading: ten thousand entries are usual
                name, kind = entry["name"], entry["type"]
                if kind == "histosys":
                    down, up = entry["data"]["lo_data"], entry["data"]["hi_data"]
                    if down != nominal or up != nominal:
                        sum(down + up, 0.0)  # raises unless both are lists of numbers
                        modifiers.append(Shape(name, tuple(down), tuple(up), shape))
                    kind = "normsys"
                elif kind == "normsys":
                    down, up = entry["data"]["lo"] + 0.0, entry["data"]["hi"] + 0.0
                    if down != 1 or up != 1:
                        modifiers.append(Norm(name, down, up, norm))
                if kinds.get(name) != kind:
                    self._declare(name, kind, where)
                if kind != "normsys":
                    modifiers.append(self._factor(name, kind, entry, nominal, channel, where))
        except (KeyError, TypeError, OverflowError):
            raise _malformed(entry, where) from None
        if len({(entry["name"], entry["type"]) for entry in entries}) < len(entries):
            pairs = [(entry["name"], entry["type"]) for entry in entries]
            name, kind = next(pair for pair in pairs if pairs.count(pair) > 1)
            raise InputError(f"{where} has the {kind} {name!r} twice. Remove or rename one.")
        return tuple(modifiers)

    def parameters(self) -> dict[str, list[Parameter]]:
        """Return the parameters of each modifier name."""
        return {name: self._parameters(name, kind) for name, kind in self.kinds.items()}

    def _declare(self, name: str, kind: str, where: str) -> None:
        if kind not in _DATA:
            raise InputError(f"{where}: unknown modifier type {kind!r}. {nearest(kind, _DATA)}")
        if not isinstance(name, str):
            raise TypeError
        if self.kinds.setdefault(name, kind) != kind:
            raise InputError(
                f"{where}: {name!r} is a {kind} here and a {self.kinds[name]} elsewhere. Rename "
                "one: only a normsys and a histosys can share a name."
            )

    def _factor(
        self, name: str, kind: str, entry: Any, nominal: list[float], channel: str, where: str
    ) -> Modifier:
        if kind in ("normfactor", "lumi"):
            return Linear(name)
        where, size = f"{where}, {kind} {name!r}", len(nominal)
        if kind == "shapefactor":
            if self._sizes.setdefault(name, size) != size:
                raise InputError(f"{where} has {size} bins here and {self._sizes[name]} elsewhere.")
            return PerBin(tuple(f"{name}[{i}]" for i in range(size)))
        errors = numbers(entry.get("data"), where)
        if len(errors) != size or not all(0 <= error < math.inf for error in errors):
            raise InputError(f"{where} needs {size} errors of 0 or more, not {list(errors)!r:.60}.")
        if kind == "shapesys" and name in self._totals:
            raise InputError(f"{where} is also on another sample. Give each shapesys its own name.")
        totals = self._totals.setdefault(name, {})
        first = self._sizes.setdefault(f"{name}\0{channel}", len(totals))
        for i, (value, error) in enumerate(zip(nominal, errors, strict=True)):
            total = totals.setdefault((channel, i), [0.0, 0.0])
            total[0] += value
            total[1] += error * error
        return PerBin(tuple(f"{name}[{first + i}]" for i in range(size)))

    def _parameters(self, name: str, kind: str) -> list[Parameter]:
        if kind == "normsys":
            return [Parameter(name, 0.0, constraint=_UNIT_GAUSSIAN)]
        if kind == "normfactor":
            return [Parameter(name, lower=0.0)]
        if kind == "lumi":  # the measurement must replace this constraint
            return [Parameter(name, lower=0.0, constraint=Constraint.gaussian(1.0, 1.0))]
        if kind == "shapefactor":
            return [Parameter(f"{name}[{i}]", lower=0.0) for i in range(self._sizes[name])]
        parameters = []
        for i, (total, variance) in enumerate(self._totals[name].values()):
            # Without a yield or an error the factor is fixed, under pyhf's stand-in constraint.
            tau = total * total / variance if variance else 0.0
            if fixed := not 0 < tau < math.inf:
                tau = 1.0
            if self._conventions[kind] == "poisson":
                constraint = Constraint.poisson(tau, tau)
            else:
                constraint = Constraint.gaussian(1.0, tau**-0.5)
            parameters.append(
                Parameter(f"{name}[{i}]", lower=0.0, constraint=constraint, fixed=fixed, group=name)
            )
        return parameters


def _malformed(entry: Any, where: str) -> InputError:
    if isinstance(entry, dict) and isinstance(entry.get("name"), str):
        kind = str(entry.get("type"))
        if kind in _DATA:
            return InputError(
                f"{where}: the 'data' of {kind} {entry['name']!r} must be {_DATA[kind]}."
            )
    return InputError(f"{where}: a modifier needs a 'name' and a 'type', not {entry!r:.80}.")
