"""Yields from ntuples: which files make each sample, and how they are normalised."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hepstatlim.analysis import schema
from hepstatlim.analysis.document import located
from hepstatlim.analysis.expressions import Definitions, Expression
from hepstatlim.analysis.filling import Selection, Source, Sums, fill
from hepstatlim.analysis.inputs import Inputs, at_mass, mass_text
from hepstatlim.analysis.yields import SIGNAL, RegionYields, Yield
from hepstatlim.model.errors import InputError
from hepstatlim.model.modifiers import Linear
from hepstatlim.model.parameters import Parameter


class Scaled(NamedTuple):
    """Simulated events, and the factor that turns their weights into expected events."""

    key: str
    source: Source
    scale: float


class NtupleAnalysis:
    """An analysis whose yields are filled from events."""

    def __init__(self, document: schema.NtupleDocument, inputs: Inputs) -> None:
        if SIGNAL in document.backgrounds:
            raise InputError(f"backgrounds: {SIGNAL!r} names the signal. Choose another name.")
        self._document = document
        self._inputs = inputs
        self._definitions = Definitions(document.define)
        self._cuts = Expression.each(document.analysis.cuts, "analysis.cuts")
        self._regions = [_selection(name, region) for name, region in document.regions.items()]
        self.masses = document.signal.masses
        self.processes = [SIGNAL, *document.backgrounds]
        with located(SIGNAL):
            self._signals = _signal_layers(document.signal)

    def yields(self, masses: Sequence[float], unit: str) -> list[RegionYields]:
        """Return every region, with the signal at some masses for a cross section of 1 unit."""
        # Find all files and parse all expressions before reading any event.
        parts = {name: self._parts(name) for name in self._document.backgrounds}
        signal_parts = {mass: self._signal(mass, unit) for mass in masses}
        observed = self._observed()
        backgrounds = {name: self._summed(scaled) for name, scaled in parts.items()}
        signals = {mass: self._summed([scaled]) for mass, scaled in signal_parts.items()}
        free = {name: self._free_factor(name, sums) for name, sums in backgrounds.items()}
        return [
            RegionYields(
                region,
                observed[region].values if region in observed else None,
                [Yield(name, *sums[region], free[name]) for name, sums in backgrounds.items()],
                {mass: [Yield(SIGNAL, *sums[region])] for mass, sums in signals.items()},
            )
            for region in self._document.regions
        ]

    def _observed(self) -> dict[str, Sums]:
        blind, tables = self._document.analysis.blind, self._document.regions
        regions = [r._replace(hidden=blind and not tables[r.name].control) for r in self._regions]
        if all(region.hidden for region in regions):
            return {}
        with located("data"):
            if (data := self._document.data) is None:
                raise InputError('Some regions are not blind. Add [data] with files = "...".')
            source = Source(
                tuple(self._inputs.files(data.files)),
                data.tree or self._document.analysis.tree,
                self._cuts + Expression.each(data.cuts, "cuts"),
            )
            return fill(source, regions, self._definitions)

    def _parts(self, name: str) -> list[Scaled]:
        background = self._document.backgrounds[name]
        if background.parts and background.files:
            raise InputError(f"backgrounds.{name}: Give either files or parts.")
        parts = []
        for index, part in enumerate(background.parts or [schema.Part()]):
            key = f"backgrounds.{name}" + (f".parts[{index}]" if background.parts else "")
            with located(key):
                merged = _inherited(self._document.simulation, background, part)
                parts.append(Scaled(key, self._source(merged), self._background_scale(merged)))
        return parts

    def _background_scale(self, part: schema.Part) -> float:
        k_factor = part.k_factor or 1.0
        if part.cross_section and part.generated:
            produced = part.cross_section.to("pb") * self._document.analysis.luminosity.per("pb")
            return k_factor * produced / part.generated
        if part.cross_section or part.generated or not part.weights:
            raise InputError(
                "Give both cross_section and generated (the sum of weights before any cut), "
                "or neither of them and weights that are expected events already."
            )
        return k_factor

    def _signal(self, mass: float, unit: str) -> Scaled:
        key = f"{SIGNAL} at {mass_text(mass)}"
        with located(key):
            part = _at_mass(_inherited(self._document.simulation, *self._signals[mass]), mass)
            if part.generated and not part.cross_section:
                scale = self._document.analysis.luminosity.per(unit) / part.generated
            elif part.cross_section and part.weights and not part.generated:
                scale = 1 / part.cross_section.to(unit)
            else:
                raise InputError(
                    "Give generated, the sum of weights before any cut, and put the predicted "
                    "cross section under [theory]. If the weights are expected events already, "
                    "give instead the cross_section that they assume."
                )
            return Scaled(key, self._source(part), scale)

    def _source(self, part: schema.Part) -> Source:
        if not part.files:
            raise InputError('Name its ntuples with files = "...".')
        return Source(
            tuple(self._inputs.files(part.files)),
            part.tree or self._document.analysis.tree,
            self._cuts + Expression.each(part.cuts, "cuts"),
            Expression.each(part.weights.values(), "weights"),
        )

    def _summed(self, parts: Sequence[Scaled]) -> dict[str, Sums]:
        totals = {r.name: np.zeros((2, len(r.edges) - 1)) for r in self._regions}
        for key, source, scale in parts:
            with located(key):
                for region, sums in fill(source, self._regions, self._definitions).items():
                    totals[region] += [sums.values * scale, sums.variances * scale**2]
        return {region: Sums(*total) for region, total in totals.items()}

    def _free_factor(
        self, name: str, sums: dict[str, Sums]
    ) -> tuple[tuple[Parameter, Linear], ...]:
        if not self._document.backgrounds[name].free:
            return ()
        if not any(region.values.any() for region in sums.values()):
            raise InputError(
                f"backgrounds.{name}: No event passes, so nothing can fix its free normalisation. "
                "Loosen the cuts, or remove free."
            )
        parameter = Parameter(f"{name} normalisation", lower=0.0)
        return ((parameter, Linear(parameter.name)),)


def _selection(name: str, region: schema.NtupleRegion) -> Selection:
    cuts = Expression.each(region.cuts, f"regions.{name}.cuts")
    variable = Expression(region.variable or "0", f"regions.{name}.variable")
    return Selection(name, cuts, variable, region.bins or (0.0, 1.0), region.overflow)


def _inherited(*layers: schema.Simulation) -> schema.Part:
    """Merge tables. Cuts add up, weights add up or replace by name, and other keys replace."""
    merged: dict[str, Any] = {}
    for layer in layers:
        merged |= {k: v for k, v in layer if v and k in schema.Part.model_fields}
    merged["cuts"] = tuple(cut for layer in layers for cut in layer.cuts)
    merged["weights"] = {name: w for layer in layers for name, w in layer.weights.items()}
    return schema.Part.model_construct(**merged)


def _at_mass(part: schema.Part, mass: float) -> schema.Part:
    return part.model_copy(
        update={
            "files": tuple(at_mass(pattern, mass) for pattern in part.files),
            "cuts": tuple(at_mass(cut, mass) for cut in part.cuts),
            "weights": {name: at_mass(factor, mass) for name, factor in part.weights.items()},
        }
    )


def _signal_layers(signal: schema.Signal) -> dict[float, list[schema.Simulated]]:
    """Return for each mass its share of [signal], followed by its overrides."""
    shared = {key: value for key, value in signal if key in schema.Simulated.model_fields}
    per_mass = {key: values for key, values in shared.items() if isinstance(values, list)}
    for key, values in per_mass.items():
        if len(values) != len(signal.masses):
            raise InputError(
                f"{key} has {len(values)} entries for {len(signal.masses)} masses. "
                "Give one per mass, or a single value."
            )
    layers = {
        mass: [
            schema.Simulated.model_construct(**(shared | {k: v[i] for k, v in per_mass.items()}))
        ]
        for i, mass in enumerate(signal.masses)
    }
    for override in signal.override:
        if override.mass not in layers:
            offered = ", ".join(map(mass_text, layers))
            raise InputError(
                f"override: There is no mass {override.mass:g}. Choose from {offered}."
            )
        layers[override.mass].append(override)
    first_with: dict[object, float] = {}
    for mass, tables in layers.items():
        part = _at_mass(_inherited(*tables), mass)
        events = part.files, part.tree, part.cuts, tuple(part.weights.values())
        if part.files and (other := first_with.setdefault(events, mass)) != mass:
            raise InputError(
                f"The masses {other:g} and {mass:g} would have the same events. "
                "Put {mass} in files, cuts or weights."
            )
    return layers
