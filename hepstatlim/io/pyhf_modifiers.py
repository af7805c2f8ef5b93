"""HistFactory's seven modifiers, and the parameters that they bring into being."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from hepstatlim.io.json_entries import numbers
from hepstatlim.model.errors import InputError, nearest
from hepstatlim.model.modifiers import Linear, Modifier, Norm, PerBin, Shape
from hepstatlim.model.parameters import UNIT_GAUSSIAN, Constraint, Parameter
from hepstatlim.model.sharing import Shared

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
_NAME_AND_TYPE = itemgetter("name", "type")


class Entries(NamedTuple):
    """The modifiers of one sample, as far as they can be read without the other samples."""

    kinds: dict[str, str]
    """The type of each name, in the file's order. A histosys counts as a normsys."""
    interpolated: list[Modifier]
    """Each normsys and histosys that has an effect."""
    factors: list[tuple[int, Any]]
    """The other entries, each with its place among all the modifiers."""
    finished: dict[tuple[Modifier, ...], Shared]
    """All the modifiers, for each way in which workspaces have numbered those factors."""


def read_entries(
    entries: list[Any], nominal: list[float], conventions: Mapping[str, str], where: str
) -> Entries:
    """Read the normsys and histosys of one sample, and set its other modifiers aside."""
    modifiers: list[Modifier] = []
    factors: list[tuple[int, Any]] = []
    names: list[str] = []
    shaped: set[str] = set()
    normed: set[str] = set()
    others: dict[str, str] = {}
    norm, shape, entry = conventions["normsys"], conventions["histosys"], None
    new: Any = tuple.__new__  # twice as fast as a named tuple's own constructor
    try:
        for entry in entries:  # the hot loop of loading: ten thousand entries are usual
            name, kind = entry["name"], entry["type"]
            names.append(name)
            if kind == "histosys":
                shaped.add(name)
                data = entry["data"]
                down, up = data["lo_data"], data["hi_data"]
                if down != nominal or up != nominal:
                    sum(down + up, 0.0)  # raises unless both are lists of numbers
                    modifiers.append(new(Shape, (name, tuple(down), tuple(up), shape, 1.0)))
            elif kind == "normsys":
                normed.add(name)
                data = entry["data"]
                down, up = data["lo"] + 0.0, data["hi"] + 0.0
                if down != 1.0 or up != 1.0:
                    modifiers.append(new(Norm, (name, down, up, norm)))
            elif kind in _DATA:
                _declare(others, name, kind, where)
                factors.append((len(modifiers) + len(factors), entry))
            else:
                raise InputError(f"{where}: unknown modifier type {kind!r}. {nearest(kind, _DATA)}")
    except (KeyError, TypeError, OverflowError):
        raise _malformed(entry, where) from None
    if len(shaped) + len(normed) + len(others) < len(entries):
        name, kind = Counter(map(_NAME_AND_TYPE, entries)).most_common(1)[0][0]
        raise InputError(f"{where} has the {kind} {name!r} twice. Remove or rename one.")
    for name in (name for name in others if name in shaped or name in normed):
        _declare(others, name, "normsys", where)
    return Entries(dict.fromkeys(names, "normsys") | others, modifiers, factors, {})


class ModifierReader:
    """Finishes the modifiers of each sample in turn. Those with equal names share parameters."""

    def __init__(self, conventions: Mapping[str, str]) -> None:
        self.kinds: dict[str, str] = {}
        self.conventions = conventions
        self._sizes: dict[str, int] = {}
        # For each name, the yield and variance that carry it in each (channel, bin).
        self._totals: dict[str, dict[tuple[str, int], list[float]]] = {}

    def read(self, entries: Entries, nominal: Sequence[float], channel: str, where: str) -> Shared:
        """Return the modifiers of one sample, less those without effect."""
        if not entries.kinds.items() <= self.kinds.items():
            for name, kind in entries.kinds.items():
                _declare(self.kinds, name, kind, where)
        factors = tuple(self._factor(e, nominal, channel, where) for _, e in entries.factors)
        if factors not in entries.finished:
            modifiers = entries.interpolated.copy()
            for (place, _), factor in zip(entries.factors, factors, strict=True):
                modifiers.insert(place, factor)
            entries.finished[factors] = Shared(modifiers)
        return entries.finished[factors]

    def parameters(self) -> dict[str, list[Parameter]]:
        """Return the parameters of each modifier name."""
        return {name: self._parameters(name, kind) for name, kind in self.kinds.items()}

    def _factor(self, entry: Any, nominal: Sequence[float], channel: str, where: str) -> Modifier:
        name, kind = _NAME_AND_TYPE(entry)
        if kind in ("normfactor", "lumi"):
            return Linear(name)
        where, size = f"{where}, {kind} {name!r}", len(nominal)
        if kind == "shapefactor":
            if self._sizes.setdefault(name, size) != size:
                raise InputError(f"{where} has {size} bins here and {self._sizes[name]} elsewhere.")
            return _per_bin(name, 0, size)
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
        return _per_bin(name, first, size)

    def _parameters(self, name: str, kind: str) -> list[Parameter]:
        if kind == "normsys":
            return [Parameter(name, 0.0, constraint=UNIT_GAUSSIAN)]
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
            if self.conventions[kind] == "poisson":
                constraint = Constraint.poisson(tau, tau)
            else:
                constraint = Constraint.gaussian(1.0, tau**-0.5)
            parameters.append(
                Parameter(f"{name}[{i}]", lower=0.0, constraint=constraint, fixed=fixed, group=name)
            )
        return parameters


def _per_bin(name: str, first: int, size: int) -> PerBin:
    return PerBin(tuple([f"{name}[{i}]" for i in range(first, first + size)]))


def _declare(kinds: dict[str, str], name: str, kind: str, where: str) -> None:
    if not isinstance(name, str):
        raise _malformed({"name": name, "type": kind}, where)
    if kinds.setdefault(name, kind) != kind:
        raise InputError(
            f"{where}: {name!r} is a {kind} here and a {kinds[name]} elsewhere. Rename one: only "
            "a normsys and a histosys can share a name."
        )


def _malformed(entry: Any, where: str) -> InputError:
    if isinstance(entry, dict) and isinstance(entry.get("name"), str):
        kind = str(entry.get("type"))
        if kind in _DATA:
            return InputError(
                f"{where}: the 'data' of {kind} {entry['name']!r} must be {_DATA[kind]}."
            )
    return InputError(f"{where}: a modifier needs a 'name' and a 'type', not {entry!r:.80}.")
