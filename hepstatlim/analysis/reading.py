"""From an analysis file to the model at each mass."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from hepstatlim.analysis.assembly import Rules, Treatment, assemble, normalisations
from hepstatlim.analysis.document import read_document
from hepstatlim.analysis.from_objects import ObjectAnalysis
from hepstatlim.analysis.inputs import Inputs, mass_text
from hepstatlim.analysis.prediction import read_theory, theory_unit
from hepstatlim.analysis.sample_schema import SampleDocument
from hepstatlim.analysis.schema import ObjectDocument
from hepstatlim.analysis.trials import Trials
from hepstatlim.analysis.work import CacheOption, Work
from hepstatlim.analysis.yields import CutFlow, Yields
from hepstatlim.io.locating import located
from hepstatlim.io.units import PICOBARNS
from hepstatlim.limit.theory import Theory
from hepstatlim.model.binned import Model
from hepstatlim.model.checks import as_list, choice, finite, whole
from hepstatlim.model.errors import InputError
from hepstatlim.model.merging import merged
from hepstatlim.model.options import Options

if TYPE_CHECKING:
    from hepstatlim.analysis.cells import Cells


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
    hepdata: dict[str, str] = field(default_factory=dict)
    """The [hepdata] table."""
    cells: "Cells | None" = None
    """Where the selection depends on the mass, and there are several masses."""
    cut_flows: Mapping[str, CutFlow] = field(default_factory=dict)
    """Of ntuples, by region."""
    exposures: dict[str, float] = field(default_factory=dict)
    """By region, the events that are produced for a cross section of one unit."""
    trials: Mapping[float, Trials] = field(default_factory=dict)
    """By mass, the simulated events of a signal that comes from ntuples or histograms."""
    notes: tuple[str, ...] = ()
    """What was smoothed, pruned or floored, and which histograms have no MC statistics."""


class Form(Protocol):
    """One way of stating the yields."""

    @property
    def masses(self) -> Sequence[float]:
        """The signal masses, in the file's order."""

    @property
    def processes(self) -> Sequence[str]:
        """The names of the simulated samples."""

    def yields(self, masses: Sequence[float], unit: str) -> Yields:
        """Return every region at some masses, with the signal for a cross section of 1 unit."""


def read_analysis(
    path: str | PathLike[str],
    masses: Iterable[float] | None = None,
    *,
    workers: int | None = None,
    executor: Executor | None = None,
    cache: CacheOption = True,
    blind: bool = False,
) -> Analysis:
    """Read an analysis file and its inputs, for all its masses or for the listed ones.

    Ntuples are spread over ``workers`` or an ``executor``. ``cache`` is a folder, False for none,
    or True for the user's cache folder. ``blind`` hides the data even if the file does not.
    """
    return Reading(path, masses, Work(workers, executor, cache), blind=blind).analysis()


class Reading:
    """An analysis file, with all checked that can be before its samples are read."""

    def __init__(
        self, path: str | PathLike[str], masses: Iterable[float] | None, work: Work, *, blind: bool
    ) -> None:
        if work.workers is not None:
            whole(work.workers, "workers", least=1)
        self.path = Path(path)
        document = read_document(self.path)
        if blind:
            general = document.analysis.model_copy(update={"blind": True})
            document = document.model_copy(update={"analysis": general})
        self.document = document
        self.inputs = Inputs(self.path)
        with located(self.path):
            self._defaults, self.unit, self.interpolation = _limit_table(document, self.inputs)
            self.form = form = _form(document, self.inputs, work)
            self.masses = _chosen(form.masses, masses)
            self._norms = normalisations(document.systematics, form.processes, document.regions)
            with located("theory"):
                table = document.theory
                self.theory = (
                    read_theory(table, form.masses, self.unit, self.inputs) if table else None
                )
        general = document.analysis
        labels = {"luminosity": str(general.luminosity), "energy": general.energy}
        self.labels = _stated({**labels, **dict(document.plot)})
        backgrounds = document.backgrounds if isinstance(document, SampleDocument) else {}
        self.sample_labels = _stated({name: b.label for name, b in backgrounds.items()})
        self.axis_labels = _stated({name: r.x_label for name, r in document.regions.items()})

    def analysis(self) -> Analysis:
        """Read the samples, and make the models."""
        document, rules = self.document, _rules(self.document)
        with located(self.path):
            read = self.form.yields(self.masses, self.unit) if self.masses else Yields({})
            models, notes = {}, list(read.notes)
            for mass, regions in read.regions.items():
                with located(f"mass {mass_text(mass)}"):
                    model, more = assemble(
                        regions, mass, self._norms, rules, unit=self.unit, defaults=self._defaults
                    )
                    models[mass] = merged(model) if document.analysis.merge else model
                    notes += more
            _check_signal(models, document)
        luminosity = document.analysis.luminosity
        return Analysis(
            models=models,
            theory=self.theory,
            unit=self.unit,
            interpolation=self.interpolation,
            labels=self.labels,
            checksums=self.inputs.checksums(),
            sample_labels=self.sample_labels,
            hepdata=_stated(dict(document.hepdata)),
            cells=read.cells,
            cut_flows=read.cut_flows,
            trials=read.trials,
            exposures={
                name: (getattr(region, "luminosity", None) or luminosity).per(self.unit)
                for name, region in document.regions.items()
            },
            notes=tuple(dict.fromkeys(notes)),
        )


def _stated(texts: Mapping[str, str | None]) -> dict[str, str]:
    return {key: text for key, text in texts.items() if text is not None}


def _form(document: ObjectDocument | SampleDocument, inputs: Inputs, work: Work) -> Form:
    if isinstance(document, ObjectDocument):
        return ObjectAnalysis(document, inputs)
    from hepstatlim.analysis.from_samples import SampleAnalysis  # lark is slow to load

    return SampleAnalysis(document, inputs, work)


def _rules(document: ObjectDocument | SampleDocument) -> Rules:
    rules = Rules(**{key: value for key, value in document.analysis if key in Rules._fields})
    if isinstance(document, ObjectDocument):
        return rules
    treatments = {
        name: Treatment(entry.shape_only, entry.smooth, entry.error_on_error)
        for name, entry in document.systematics.items()
    }
    return rules._replace(treatments=treatments)


def _check_signal(models: dict[float, Model], document: ObjectDocument | SampleDocument) -> None:
    """Refuse an analysis with no signal at any mass. One mass without it does not stop a scan."""
    if not models or any(model.has_signal for model in models.values()):
        return
    searched = [name for name, region in document.regions.items() if not region.control]
    where = ", ".join(f"regions.{name}" for name in searched or document.regions)
    cure = "Give an efficiency above 0."
    if isinstance(document, SampleDocument):
        cure = "Loosen the cuts there, in [signal] or in [analysis], or check the weights."
    masses = ", ".join(map(mass_text, models))
    raise InputError(f"{where}: The selection leaves no signal at mass {masses}. {cure}")


def _limit_table(
    document: ObjectDocument | SampleDocument, inputs: Inputs
) -> tuple[dict[str, Any], str, str | None]:
    """Return the options of the limit, its unit, and the interpolation between masses."""
    with located("theory"):
        implied = theory_unit(document.theory, inputs) if document.theory else None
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
    chosen = sorted(known if wanted is None else {finite(mass, "mass") for mass in as_list(wanted)})
    for mass in set(chosen).difference(known):
        offered = ", ".join(map(mass_text, sorted(known)))
        raise InputError(f"There is no mass {mass_text(mass)}. Choose from {offered}.")
    return chosen
