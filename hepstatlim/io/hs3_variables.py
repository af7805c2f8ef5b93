"""The parameters of an HS3 document: their values, ranges and constraint terms."""

import math
from typing import Any

from hepstatlim.io.json_entries import Json, entry, lookup, named
from hepstatlim.io.root_conventions import auxiliary_scale
from hepstatlim.model.checks import finite
from hepstatlim.model.errors import InputError
from hepstatlim.model.parameters import Constraint, Parameter


class Variables:
    """Collects the parameters that the samples use. The document overrides their defaults."""

    def __init__(self, document: Json, analysis: Json) -> None:
        self.parameters: dict[str, Parameter] = {}
        self.distributions = named(document, "distributions", "The document")
        self.functions = named(document, "functions", "The document")
        points = named(document, "parameter_points", "The document")
        self._values: dict[str, Json] = {}
        for name in ("default_values", entry(analysis, "init", str, "The analysis", default="")):
            self._values |= named(points.get(name, {}), "parameters", f"Point {name!r}")
        domains = named(document, "domains", "The document")
        own = entry(analysis, "domains", list, "The analysis", default=[])
        self._ranges: dict[str, Json] = {}
        for name in ["default_domain", *map(str, own), str(analysis.get("domain"))]:
            self._ranges |= named(domains.get(name, {}), "axes", f"Domain {name!r}")

    def declare(self, default: Parameter, term: Any = None) -> str:
        """Enter a parameter, with the constraint term of some name in place of its default."""
        name = default.name
        if name in self.functions:
            raise InputError(f"{name!r} is a function, which can only be a sample's plain factor.")
        if name not in self.parameters:
            p, point = default, self._values.get(name, {})
            if name in self._ranges:
                lower, upper = self.range(name)
                stated = not p.group  # ROOT derives the range of a bin's factor
                p = p._replace(lower=lower, upper=upper, stated_bounds=stated)
            fixed = point.get("const", False)
            if fixed not in (True, False):
                raise InputError(f"Parameter {name!r}: 'const' must be true or false.")
            start = self._number(name, min(max(p.start, p.lower), p.upper))
            if p.constraint and f"nom_{name}" in self._values:
                centre = self._number(f"nom_{name}") / auxiliary_scale(p.constraint)
                p = p._replace(constraint=p.constraint._replace(centre=centre))
            self.parameters[name] = p._replace(start=start, fixed=p.fixed or bool(fixed))
        if term is not None:
            self.constrain(str(term), name)
        return name

    def range(self, name: str) -> tuple[float, float]:
        """Return a parameter's range, which is open where the document states none."""
        axis = self._ranges.get(name, {})
        lower, upper = (
            finite(axis[key], f"The {key} of {name!r}") if key in axis else sign * math.inf
            for key, sign in (("min", -1), ("max", 1))
        )
        return lower, upper

    def is_stated(self, name: str) -> bool:
        """Whether the document gives a value or a range to a name."""
        return name in self._values or name in self._ranges

    def constrain(self, term: str, name: str | None = None) -> None:
        """Give a Gaussian term to the parameter that it constrains."""
        density = lookup(self.distributions, term, "distribution")
        ends = [density.get("x"), density.get("mean")]
        # Of its two ends, the parameter is the one that a sample uses.
        found = [end for end in ends if isinstance(end, str) and end in self.parameters]
        if density.get("type") not in ("gaussian_dist", "normal_dist") or len(found) != 1:
            raise InputError(
                f"The constraint {term!r} is a {density.get('type')!r:.40}. Only a gaussian_dist "
                "of one parameter about a constant can be read."
            )
        if name not in (None, found[0]):
            raise InputError(f"The constraint {term!r} is on {found[0]!r}, not on {name!r}.")
        ends.remove(found[0])
        if not (sigma := self._number(density.get("sigma"))) > 0:
            raise InputError(f"The constraint {term!r} needs a 'sigma' above 0.")
        constraint = Constraint.gaussian(self._number(ends[0]), sigma)
        self.parameters[found[0]] = self.parameters[found[0]]._replace(constraint=constraint)

    def _number(self, given: Any, default: float | None = None) -> float:
        """Return a number, or the value of a named one."""
        if not isinstance(given, str):
            return finite(given, "A constraint's mean or sigma")
        return finite(self._values.get(given, {}).get("value", default), f"The value of {given!r}")
