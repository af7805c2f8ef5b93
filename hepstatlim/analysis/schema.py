"""The tables and keys of an analysis file, but for its samples. See docs/analysis-file.md."""

from typing import Annotated, Any, Self

from pydantic import Field, PlainValidator, model_validator

from hepstatlim.analysis import fields as f
from hepstatlim.analysis.fields import Table
from hepstatlim.io import units
from hepstatlim.io.input_limits import LISTED_NUMBERS
from hepstatlim.io.theory_table import BANDS
from hepstatlim.limit.labels import as_label, look_of
from hepstatlim.model.errors import InputError
from hepstatlim.model.measured import DISTRIBUTIONS

Distribution = Annotated[str, f.one_of(*DISTRIBUTIONS)]
Choice = Annotated[str, PlainValidator(as_label)]
Amounts = Annotated[tuple[float, ...], f.each(f.amount)]


class General(Table):
    """[analysis]."""

    luminosity: f.Luminosity
    energy: f.Energy | None = None
    blind: bool = True
    merge: bool = False
    mc_statistics: Annotated[str, f.one_of("true", "false", "backgrounds")] = "true"
    negative_bins: Annotated[str, f.one_of("error", "floor")] = "error"
    empty_bins: Annotated[str, f.one_of("keep", "error", "floor")] = "keep"
    floor: f.Positive = 1e-3


class Systematic(Table):
    """An entry of [systematics]."""

    norm: f.NormSize | None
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
    columns: Annotated[tuple[int | str, ...], f.each(f.number_or_name)] = ()
    interpolation: f.Name | None = None


class Labels(Table):
    """[plot]."""

    experiment: f.Text | None = None
    status: f.Text | None = None
    mass_label: f.Text | None = None
    mass_unit: f.Text | None = None
    y_label: f.Text | None = None
    ratio_label: f.Text | None = None
    theory_label: f.Text | None = None
    style: Choice | None = None
    show: Choice | None = None
    ratio: Choice | None = None
    x_scale: Choice | None = None
    y_scale: Choice | None = None
    x_range: Choice | None = None
    y_range: Choice | None = None
    svg: Choice | None = None

    @model_validator(mode="after")
    def _choices_mean_something(self) -> Self:
        look_of(self.model_dump(exclude_none=True))
        return self


class Record(Table):
    """[hepdata]."""

    reaction: f.Text | None = None
    location: f.Text | None = None
    description: f.Text | None = None


class Region(Table):
    """What a [regions.NAME] table has in both forms."""

    control: bool = False
    overflow: f.Overflow = "error"
    x_label: f.Text | None = None


class Document(Table):
    """What both forms have."""

    theory: Prediction | None = None
    limit: dict[str, Any] = Field(default_factory=dict)
    plot: Labels = Field(default_factory=Labels)
    hepdata: Record = Field(default_factory=Record)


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
        LISTED_NUMBERS.check(len(self.value))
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
    bin: f.Bin | None = None
    luminosity: f.Luminosity | None = None


class ObjectSignal(Table):
    """[signal]."""

    masses: f.Masses = ()
    efficiency_error: bool = True


class ObjectDocument(Document):
    """A whole file."""

    analysis: General
    systematics: dict[f.Name, Systematic] = Field(default_factory=dict)
    signal: ObjectSignal = Field(default_factory=ObjectSignal)
    regions: dict[f.Name, ObjectRegion] = Field(min_length=1)
