"""How tables inherit from each other, and what that gives for the signal at each mass."""

from typing import Any

from hepstatlim.analysis import sample_schema as schema
from hepstatlim.analysis.expressions import Definitions, Expression
from hepstatlim.analysis.inputs import MASS, at_mass, mass_text
from hepstatlim.model.errors import InputError


def inherited(*layers: schema.Events) -> schema.Part:
    """Merge tables. Cuts add up, weights add up or replace by name, and other keys replace."""
    merged: dict[str, Any] = {}
    for layer in layers:
        merged |= {k: v for k, v in layer if v not in (None, ()) and k in schema.Part.model_fields}
    merged["cuts"] = tuple(cut for layer in layers for cut in layer.cuts)
    merged["weights"] = {k: w for layer in layers for k, w in getattr(layer, "weights", {}).items()}
    return schema.Part.model_construct(**merged)


def signal_parts(document: schema.SampleDocument, *, binned: bool) -> dict[float, schema.Part]:
    """Return for each mass its share of [signal], with its overrides."""
    signal = document.signal
    shared = {key: value for key, value in signal if key in schema.Simulated.model_fields}
    per_mass = {key: values for key, values in shared.items() if isinstance(values, list)}
    for key, values in per_mass.items():
        if len(values) != len(signal.masses):
            raise InputError(
                f"{key} has {len(values)} entries for {len(signal.masses)} masses. "
                "Give one per mass, or a single value."
            )
    for override in signal.override:
        if override.mass not in signal.masses:
            offered = ", ".join(map(mass_text, signal.masses))
            raise InputError(
                f"override: There is no mass {override.mass:g}. Choose from {offered}."
            )
    shared_names = [document.analysis.histogram, *(r.histogram for r in document.regions.values())]
    definitions = Definitions(document.define)
    parts: dict[float, schema.Part] = {}
    first_with: dict[object, float] = {}
    for index, mass in enumerate(signal.masses):
        own = shared | {key: values[index] for key, values in per_mass.items()}
        overrides = [override for override in signal.override if override.mass == mass]
        part = inherited(document.simulation, schema.Simulated.model_construct(**own), *overrides)
        parts[mass] = part = _at_mass(part, mass)
        events = part.files, part.tree, part.histogram, part.cuts, tuple(part.weights.values())
        if binned:
            may_differ = not part.histogram and any(MASS in (name or "") for name in shared_names)
        else:
            own_formulas = Expression.each(part.cuts, "cuts")
            own_formulas += Expression.each(part.weights.values(), "weights")
            may_differ = definitions.on_mass(*own_formulas)
        if part.files and not may_differ and (other := first_with.setdefault(events, mass)) != mass:
            raise InputError(
                f"The masses {other:g} and {mass:g} would have the same events. "
                "Put {mass} in files, histogram, cuts or weights."
            )
    return parts


def _at_mass(part: schema.Part, mass: float) -> schema.Part:
    generated = part.generated
    if isinstance(generated, schema.Stored):
        texts = {key: at_mass(text, mass) for key, text in generated if isinstance(text, str)}
        generated = generated.model_copy(update=texts)
    return part.model_copy(
        update={
            "files": tuple(at_mass(pattern, mass) for pattern in part.files),
            "tree": part.tree and at_mass(part.tree, mass),
            "histogram": part.histogram and at_mass(part.histogram, mass),
            "cuts": tuple(at_mass(cut, mass) for cut in part.cuts),
            "weights": {name: at_mass(factor, mass) for name, factor in part.weights.items()},
            "generated": generated,
        }
    )
