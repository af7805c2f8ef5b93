"""What to compute from the events of one component. A plan's ``repr`` keys the cache."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hepstatlim.analysis import sample_schema as schema
from hepstatlim.analysis.expressions import Definitions, Expression
from hepstatlim.analysis.grammar import NUMBER
from hepstatlim.analysis.program import Program, Scope, Step, Term
from hepstatlim.analysis.samples import Component, Variant
from hepstatlim.analysis.yields import DATA
from hepstatlim.io.locating import located
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError, nearest


@dataclass(frozen=True)
class Binning:
    """A region's bins, which begin at ``first`` among those of all regions."""

    name: str = field(repr=False)
    first: int
    edges: tuple[float, ...]
    overflow: str
    hidden: bool
    """Its events are only checked against other regions, and never counted."""

    @cached_property
    def inner_edges(self) -> Floats:
        """The edges between two bins."""
        return np.array(self.edges[1:-1])

    @property
    def bins(self) -> slice:
        """Its place among the bins of all regions."""
        return slice(self.first, self.first + len(self.edges) - 1)


class Selection(NamedTuple):
    """A region at one mass."""

    region: int
    cuts: tuple[Term, ...]
    passed: tuple[Term, ...]
    """The events left at the start, after the sample's own cuts, and after each other cut."""
    variable: Term | None


class View(NamedTuple):
    """One set of branches, and the weights with which its selected events are filled."""

    selections: Mapping[int, tuple[Selection, ...]]
    """By the row of the mass."""
    weights: Mapping[int, tuple[Term, ...]]
    """By the row of the variant, which is 0 for the nominal one."""


class Plan(NamedTuple):
    """The first view is the nominal one."""

    program: Program
    regions: tuple[Binning, ...]
    views: tuple[View, ...]
    filled: tuple[int, ...]
    """The masses whose bins are needed. The others only divide the events into cells."""
    generated: schema.Stored | None


class Planner:
    """Makes the plans of an analysis."""

    def __init__(self, document: schema.SampleDocument) -> None:
        self._document = document
        self._definitions = Definitions(document.define)
        self._cuts = Expression.each(document.analysis.cuts, "analysis.cuts")
        self._regions = {}
        self._used: dict[str, set[str]] = {}
        for name, region in document.regions.items():
            if (region.variable is None) == bool(region.bins):
                raise InputError(
                    f"regions.{name}: Give both variable and bins for a template, "
                    "or neither to count."
                )
            variable = Expression.each(filter(None, [region.variable]), f"regions.{name}.variable")
            self._regions[name] = Expression.each(region.cuts, f"regions.{name}.cuts"), variable
        self.windowed = [
            name
            for name, (cuts, variable) in self._regions.items()
            if self._definitions.on_mass(*self._cuts, *cuts, *variable)
        ]
        """The regions whose selection depends on the mass."""

    def binnings(self, *, blind: bool = False) -> tuple[Binning, ...]:
        """Return the bins of every region. One that only counts has a single bin."""
        binnings: list[Binning] = []
        for name, region in self._document.regions.items():
            first, edges = binnings[-1].bins.stop if binnings else 0, region.bins or (0.0, 1.0)
            hidden = blind and not region.control
            binnings.append(Binning(name, first, edges, region.overflow, hidden))
        return tuple(binnings)

    def plan(self, component: Component, masses: Sequence[float | None]) -> Plan:
        """Return a plan with one row for each of some masses."""
        with located(component.key):
            program, rows = Program(), dict(enumerate(masses))
            own = {
                r: m for r, m in rows.items() if None in (m, component.mass) or m == component.mass
            }
            variants = dict(enumerate([Variant(("", ""), {}), *component.variants]))
            plain = {row: variant for row, variant in variants.items() if not variant.branches}
            views = [self._view(program, component, rows, plain)]
            views += [
                self._view(program, component, own, {row: variant})
                for row, variant in variants.items()
                if variant.branches
            ]
        blind = component.process == DATA and self._document.analysis.blind
        generated = component.part.generated
        stored = generated if isinstance(generated, schema.Stored) else None
        return Plan(program, self.binnings(blind=blind), tuple(views), tuple(own), stored)

    def check_replacements(self) -> None:
        """Refuse a systematic that replaces a branch which no plan so far has used."""
        for name, used in self._used.items():
            for branch in (self._document.systematics[name].branches or {}).keys() - used:
                raise InputError(
                    f"systematics.{name}: No cut, variable or weight uses {branch!r}, so "
                    f"replacing it changes nothing. {nearest(branch, used)}"
                )

    def _view(
        self,
        program: Program,
        component: Component,
        masses: Mapping[int, float | None],
        variants: Mapping[int, Variant],
    ) -> View:
        (systematic, _), _, branches = next(iter(variants.values()))
        nominal = Scope(program, self._definitions, component.mass)
        replaced = {
            name: self._fixed(nominal, component, text, f"systematics.{systematic}").step
            for name, text in branches.items()
        }
        scopes = [own := Scope(program, self._definitions, component.mass, replaced)]
        cuts = [self._fixed(own, component, text, "cuts") for text in component.part.cuts]
        weights = {}
        for row, variant in variants.items():
            keys = dict.fromkeys(variant.weights, f"systematics.{variant.side[0]}")
            weights[row] = tuple(
                self._fixed(own, component, text, keys.get(name, "weights"))
                for name, text in {**component.part.weights, **variant.weights}.items()
            )
        selections = {}
        for row, mass in masses.items():
            scopes.append(Scope(program, self._definitions, mass, replaced))
            selections[row] = tuple(
                self._selection(program, scopes[-1], name, cuts) for name in component.regions
            )
        if branches:
            self._used.setdefault(systematic, set()).update(*(scope.used for scope in scopes))
        return View(selections, weights)

    def _fixed(self, scope: Scope, component: Component, text: str, key: str) -> Term:
        """Add one of a sample's own expressions, which only the signal may tie to the mass."""
        expression = Expression(text, key)
        if component.mass is None and self._definitions.on_mass(expression):
            raise InputError(
                f"{expression.where} depends on {{mass}}, but this sample is the same at every "
                "mass. Put a cut on the mass in a region or under [analysis]."
            )
        return scope.term(expression)

    def _selection(self, program: Program, scope: Scope, name: str, own: list[Term]) -> Selection:
        expressions, variable = self._regions[name]
        cuts = [*own, *map(scope.term, (*self._cuts, *expressions))]
        passed = [Term(program.add(Step("!", (program.add(Step(NUMBER, (), 0.0), ""),)), ""), "")]
        for cut in cuts:
            step = program.add(Step("&&", (passed[-1].step, cut.step)), cut.where)
            passed.append(Term(step, cut.where))
        index = list(self._regions).index(name)
        binned = scope.term(variable[0]) if variable else None
        return Selection(index, tuple(cuts), (passed[0], *passed[len(own) :]), binned)
