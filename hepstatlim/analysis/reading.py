"""From an analysis file to the model at each mass."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

from hepstatlim.analysis.assembly import assemble, normalisations
from hepstatlim.analysis.document import located, read_document
from hepstatlim.analysis.from_objects import ObjectAnalysis
from hepstatlim.analysis.inputs import Inputs, mass_text
from hepstatlim.analysis.prediction import read_theory, theory_unit
from hepstatlim.analysis.schema import NtupleDocument, ObjectDocument
from hepstatlim.analysis.yields import RegionYields
from hepstatlim.io.units import PICOBARNS
from hepstatlim.limit.theory import Theory
from hepstatlim.model.binned import Model
from hepstatlim.model.checks import choice, finite
from hepstatlim.model.errors import InputError
from hepstatlim.model.merging import merged
from hepstatlim.model.options import Options


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """Everything that an analysis file describes."""

    models: dict[float, Model]
    """By rising mass. The signal strength ``mu`` is the cross section in ``unit``."""
    theory: Theory | None
    unit: str
    interpolation: str | None
    labels: dict[str, str]
    """The [plot] table, with the luminosity and the energy."""
    checksums: dict[str, str]
    """Of each input file, by its name relative to the analysis file."""
    sample_labels: dict[str, str] = field(default_factory=dict)
    """The ``label`` of each background that has one."""


class Form(Protocol):
    """One way of stating the yields."""

    @property
    def masses(self) -> Sequence[float]:
        """The signal masses, in the file's order."""

    @property
    def processes(self) -> Sequence[str]:
        """The names of the simulated samples."""

    def yields(self, masses: Sequence[float], unit: str) -> list[RegionYields]:
        """Return every region, with the signal at some masses for a cross section of 1 unit."""


def read_analysis(path: str | PathLike[str], masses: Iterable[float] | None = None) -> Analysis:
    """Read an analysis file and its inputs, for all its masses or for the listed ones."""
    path = Path(path)
    document = read_document(path)
    inputs = Inputs(path)
    with located(path):
        # All that can fail quickly comes before the ntuples are read.
        defaults, unit, interpolation = _limit_table(document)
        form = _form(document, inputs)
        chosen = _chosen(form.masses, masses)
        norms = normalisations(document.systematics, form.processes, document.regions)
        with located("theory"):
            table = document.theory
            theory = read_theory(table, form.masses, unit, inputs) if table else None
        regions = form.yields(chosen, unit)
        models = {}
        for mass in chosen:
            with located(f"mass {mass_text(mass)}"):
                parts = assemble(regions, mass, norms, document.analysis.mc_statistics)
                models[mass] = Model(*parts, unit=unit, defaults=defaults)
                if document.analysis.merge:
                    models[mass] = merged(models[mass])
        _check_signal(models, document)
    general = document.analysis
    labels = {
        "luminosity": str(general.luminosity),
        "energy": general.energy,
        **dict(document.plot),
    }
    backgrounds = document.backgrounds if isinstance(document, NtupleDocument) else {}
    return Analysis(
        models=models,
        theory=theory,
        unit=unit,
        interpolation=interpolation,
        labels={key: text for key, text in labels.items() if text is not None},
        checksums=inputs.checksums(),
        sample_labels={name: b.label for name, b in backgrounds.items() if b.label},
    )


def _form(document: ObjectDocument | NtupleDocument, inputs: Inputs) -> Form:
    if isinstance(document, ObjectDocument):
        return ObjectAnalysis(document, inputs)
    from hepstatlim.analysis.from_ntuples import NtupleAnalysis  # hist and lark are slow to load

    return NtupleAnalysis(document, inputs)


def _check_signal(models: dict[float, Model], document: ObjectDocument | NtupleDocument) -> None:
    """Refuse an analysis with no signal at any mass. One mass without it does not stop a scan."""
    if not models or any(model.has_signal for model in models.values()):
        return
    searched = [name for name, region in document.regions.items() if not region.control]
    where = ", ".join(f"regions.{name}" for name in searched or document.regions)
    cure = "Give an efficiency above 0."
    if isinstance(document, NtupleDocument):
        cure = "Loosen the cuts there, in [signal] or in [analysis], or check the weights."
    masses = ", ".join(map(mass_text, models))
    raise InputError(f"{where}: The selection leaves no signal at mass {masses}. {cure}")


def _limit_table(
    document: ObjectDocument | NtupleDocument,
) -> tuple[dict[str, Any], str, str | None]:
    """Return the options of the limit, its unit, and the interpolation between masses."""
    with located("theory"):
        implied = theory_unit(document.theory) if document.theory else None
    implied = implied or document.analysis.luminosity.unit
    options = dict(document.limit)
    with located("limit"):
        default_unit = "pb" if PICOBARNS[implied] >= 1 else "fb"
        unit = choice(options.pop("unit", default_unit), ("pb", "fb"), "unit")
        interpolation = options.pop("interpolation", None)
        if options.keys() & {"blind", "control"}:
            raise InputError("Set blind under [analysis], and control = true in each such region.")
        Options.parse(options)
    if control := tuple(name for name, region in document.regions.items() if region.control):
        options["control"] = control
    return options, unit, None if interpolation is None else str(interpolation)


def _chosen(known: Sequence[float], wanted: Iterable[float] | None) -> list[float]:
    chosen = sorted(known if wanted is None else {finite(mass, "mass") for mass in wanted})
    for mass in set(chosen).difference(known):
        offered = ", ".join(map(mass_text, sorted(known)))
        raise InputError(f"There is no mass {mass_text(mass)}. Choose from {offered}.")
    return chosen
