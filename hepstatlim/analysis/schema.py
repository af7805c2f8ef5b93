"""The tables and keys of an analysis file, in its two forms. See docs/analysis-file.md."""

from typing import Annotated, Any, Self

from pydantic import Field, PlainValidator, model_validator

from hepstatlim.analysis import fields as f
from hepstatlim.analysis.fields import Table
from hepstatlim.io import units
from hepstatlim.io.theory_table import BANDS
from hepstatlim.model.checks import choice
from hepstatlim.model.errors import InputError
from hepstatlim.model.measured import DISTRIBUTIONS

MAX_LISTED = 1_000

Distribution = Annotated[str, f.one_of(*DISTRIBUTIONS)]
Amounts = Annotated[tuple[float, ...], f.each(f.amount)]


def _mc_statistics(value: Any) -> str:
    return choice(value, ("true", "false", "backgrounds"), "value")


def _number_or_name(value: Any) -> int | str:
    return value if type(value) is int else f.text(value)


class General(Table):
    """[analysis]."""

    luminosity: f.Luminosity
    energy: f.Energy | None = None
    blind: bool = True
    merge: bool = False
    mc_statistics: Annotated[str, PlainValidator(_mc_statistics)] = "true"


class Systematic(Table):
    """An entry of [systematics]."""

    norm: f.NormSize
    samples: f.Names = ("*",)
    regions: f.Names = ("*",)
    distribution: Distribution = "lognormal"
    error_on_error: f.Fraction = 0.0

    @model_validator(mode="after")
    def _pair_has_no_distribution(self) -> Self:
        if isinstance(self.norm, f.Variation) and "distribution" in self.model_fields_set:
            raise InputError("A pair has no distribution. Remove it, or give one percentage.")
        return self


class Prediction(Table):
    """[theory]."""

    label: f.Text = "Theory"
    cross_section: Annotated[tuple[Any, ...], f.each(lambda value: value)] = ()
    masses: f.Masses = ()
    file: f.Name | None = None
    unit: Annotated[str, f.one_of(*units.PICOBARNS)] | None = None
    band: Annotated[str, f.one_of(*BANDS)] | None = None
    columns: Annotated[tuple[int | str, ...], f.each(_number_or_name)] = ()
    interpolation: f.Name | None = None


class Labels(Table):
    """[plot]."""

    experiment: f.Text | None = None
    status: f.Text | None = None
    mass_label: f.Text | None = None
    mass_unit: f.Text | None = None
    y_label: f.Text | None = None


class Region(Table):
    """What a [regions.NAME] table has in both forms."""

    control: bool = False
    overflow: f.Overflow = "error"


class Document(Table):
    """What both forms have."""

    systematics: dict[f.Name, Systematic] = Field(default_factory=dict)
    theory: Prediction | None = None
    limit: dict[str, Any] = Field(default_factory=dict)
    plot: Labels = Field(default_factory=Labels)


# The form for counts and efficiencies that are numbers or ROOT objects.


class Estimate(Table):
    """Numbers, perhaps with errors."""

    value: Amounts
    error: Annotated[tuple[Any, ...], f.each(lambda value: value)] = (0.0,)
    distribution: Distribution = "lognormal"

    @property
    def errors(self) -> list[float]:
        """The absolute error of each value. A percentage is relative to its value."""
        if len(self.error) not in (1, len(self.value)):
            raise InputError("Give one error, or one for each value.")
        if len(self.value) > MAX_LISTED:
            raise InputError(f"There are over {MAX_LISTED:,} numbers. Store them as a ROOT object.")
        given = self.error * len(self.value) if len(self.error) == 1 else self.error
        return [
            f.amount(error) * (value if "%" in str(error) else 1)
            for value, error in zip(self.value, given, strict=True)
        ]


def _numbers_or_object(value: Any) -> Estimate | str:
    if isinstance(value, str) and (":" in value or ".root" in value):
        return f.text(value).strip()
    if isinstance(value, str) and any(sign in value for sign in ("±", "+-", "+/-")):
        raise InputError("Write a number with its error as { value = 3.8, error = 0.6 }.")
    return Estimate.model_validate(value if isinstance(value, dict) else {"value": value})


Source = Annotated[Estimate | str, PlainValidator(_numbers_or_object)]


class ObjectRegion(Region):
    """[regions.NAME]."""

    observed: Source | None = None
    background: Source | None = None
    efficiency: Source | None = None
    efficiency_error: bool | None = None
    bin: Annotated[int | str, PlainValidator(_number_or_name)] | None = None
    luminosity: f.Luminosity | None = None


class ObjectSignal(Table):
    """[signal]."""

    masses: f.Masses = ()
    efficiency_error: bool = True


class ObjectDocument(Document):
    """A whole file."""

    analysis: General
    signal: ObjectSignal = Field(default_factory=ObjectSignal)
    regions: dict[f.Name, ObjectRegion] = Field(min_length=1)


# The form for ntuples.


class NtupleGeneral(General):
    """[analysis]."""

    tree: f.Name | None = None
    cuts: f.Cuts = ()


class Events(Table):
    """The keys that say which events to take."""

    tree: f.Name | None = None
    cuts: f.Cuts = ()


class Data(Events):
    """[data]."""

    files: f.Names


class Simulation(Events):
    """[simulation], which signal and backgrounds inherit."""

    weights: f.Weights = Field(default_factory=dict)
    generated: f.Positive | None = None


class Simulated(Simulation):
    """Files of simulated events."""

    files: f.Names = ()
    cross_section: f.CrossSection | None = None


class Part(Simulated):
    """Files of a background that share one normalisation."""

    k_factor: f.Positive | None = None


class Background(Part):
    """[backgrounds.NAME]."""

    parts: tuple[Part, ...] = ()
    free: bool = False
    label: f.Text | None = None


class Override(Simulated):
    """What differs for one signal mass."""

    mass: f.Number


class Signal(Events):
    """[signal]."""

    masses: f.Masses
    files: f.Names = ()
    weights: f.Weights = Field(default_factory=dict)
    generated: Annotated[Any, f.one_or_list(f.positive)] = None
    cross_section: Annotated[Any, f.one_or_list(units.cross_section)] = None
    override: tuple[Override, ...] = ()


class NtupleRegion(Region):
    """[regions.NAME]."""

    cuts: f.Cuts = ()
    variable: f.Formula | None = None
    bins: f.Edges = ()

    @model_validator(mode="after")
    def _template_is_whole(self) -> Self:
        if (self.variable is None) == bool(self.bins):
            raise InputError("Give both variable and bins for a template, or neither to count.")
        return self


class NtupleDocument(Document):
    """A whole file."""

    analysis: NtupleGeneral
    define: dict[f.Name, f.Formula] = Field(default_factory=dict)
    simulation: Simulation = Field(default_factory=Simulation)
    data: Data | None = None
    signal: Signal
    backgrounds: dict[f.Name, Background] = Field(default_factory=dict)
    regions: dict[f.Name, NtupleRegion] = Field(min_length=1)
