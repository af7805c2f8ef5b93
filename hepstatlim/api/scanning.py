"""The limit against mass."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hepstatlim.api.limits import limits_for
from hepstatlim.api.loading import FilePath, load
from hepstatlim.api.masses import versions
from hepstatlim.io.units import PICOBARNS
from hepstatlim.limit.assembly import assemble, check_comparable
from hepstatlim.limit.result import LABELS, Scan
from hepstatlim.limit.theory import Theory, TheoryLike, as_theory
from hepstatlim.limit.units import converted
from hepstatlim.limit.yields import yields_of
from hepstatlim.model.binned import Model
from hepstatlim.model.checks import choice, finite
from hepstatlim.model.cost import CostModel
from hepstatlim.model.errors import InputError, StatisticsWarning
from hepstatlim.model.options import Options
from hepstatlim.plot.text import check_labels
from hepstatlim.report.folder import check_writable

if TYPE_CHECKING:
    from hepstatlim.analysis.reading import Analysis


def scan(
    source: FilePath | Mapping[float, Model | CostModel | FilePath],
    theory: TheoryLike | None = None,
    *,
    cl: float | None = None,
    interpolation: str | None = None,
    unit: str | None = None,
    masses: Sequence[float] | None = None,
    labels: Mapping[str, str] | None = None,
    resume: FilePath | None = None,
    **options: Any,
) -> Scan:
    """Return the upper limit at each mass, and the masses at which it lies below a theory.

    Parameters
    ----------
    source
        An analysis file, or a mapping from mass to a model or a model's file.
    theory
        The prediction, in the unit of the result: a `Theory`, a mapping from mass to value, a pair
        (masses, values), one value per mass, a function of mass, or a number. The default is the
        file's theory, or 1 for a signal strength without a unit. A `CostModel` has none.
    cl
        The confidence level. The default is the file's, or else 0.95.
    interpolation
        ``"spline"``, ``"pchip"``, ``"log-linear"`` (all of the logarithm) or ``"linear"``. The
        default is the spline, or PCHIP where that adds a crossing that the points do not bracket.
    unit
        ``"pb"`` or ``"fb"``. Limits that have a unit are converted, and others are taken to be
        in this one.
    masses
        The masses to scan, if not all that the source has.
    labels
        Text for the plots, under the keys of an analysis file's ``[plot]`` table, ``luminosity``
        and ``energy``.
    resume
        A folder in which each point is saved as it finishes. A later scan takes from it those
        points whose model, options and versions are the same.
    **options
        Any option of `upper_limit`.

    Examples
    --------
    >>> import hepstatlim as hsl
    >>> models = {m: hsl.Counting(n=0, sensitivity=s) for m, s in {100: 6.0, 200: 1.5}.items()}
    >>> round(hsl.scan(models).excluded[0].upper.value, 1)  # where the sensitivity is ln 20
    150.1
    """
    folder = _resume_folder(resume)
    unit = None if unit is None else choice(unit, PICOBARNS, "unit")
    labels = checked_labels(labels)
    models, checksums, analysis = opened(source, masses, options)
    if analysis is None:
        unit = unit or next(iter(models.values())).unit
        # The parameter of a cost may be a yield or anything else, for which 1 means nothing.
        relative = not unit and isinstance(next(iter(models.values())), Model)
        own_theory = _unit_strength(models) if relative else None
    else:
        unit = unit or analysis.unit
        own_theory = analysis.theory and analysis.theory.scaled(conversion(analysis.unit, unit))
        interpolation = interpolation or analysis.interpolation
        labels = {**analysis.labels, **labels}
    prediction = own_theory if theory is None else as_theory(theory, list(models))
    models = dict(sorted(models.items()))
    check_comparable(list(models), prediction, interpolation)
    check_labels(labels, prediction)

    options |= {} if cl is None else {"cl": cl}
    factors = [conversion(model.unit, unit) for model in models.values()]
    limits = limits_for(models, options, folder)
    if analysis and analysis.cells:
        pairs = zip(models, limits, strict=True)
        limits = [analysis.cells.resolved(m, analysis.models[m], limit) for m, limit in pairs]
    limits = [converted(x, unit, factor) for x, factor in zip(limits, factors, strict=True)]
    if len(levels := {limit.cl for limit in limits}) > 1:
        raise InputError(f"The models ask for the levels {sorted(levels)}. Choose one with cl=.")
    blind = any(m.blind or {**m.defaults, **options}.get("blind") for m in models.values())
    result = replace(
        assemble(list(models), limits, prediction, interpolation),
        yields=tuple(
            yields_of(model, blind=blind, signal_scale=1 / factor)
            for model, factor in zip(models.values(), factors, strict=True)
            if isinstance(model, Model)
        ),
        labels=labels,
        checksums=checksums,
        versions=dict(versions()),
    )
    if any(isinstance(model, CostModel) and model.opaque for model in models.values()):
        result = replace(result, covariance=None)  # hidden data may be shared or not
    for message in result.warnings:
        warnings.warn(message, StatisticsWarning, stacklevel=2)
    return result


def checked_labels(labels: Mapping[str, str] | None) -> dict[str, str]:
    """Return the text for the plots, and refuse an unknown key."""
    return {choice(key, LABELS, "label"): str(text) for key, text in (labels or {}).items()}


def opened(
    source: FilePath | Mapping[float, Model | CostModel | FilePath],
    masses: Sequence[float] | None,
    options: Mapping[str, Any],
) -> tuple[dict[float, Model | CostModel], dict[str, str], "Analysis | None"]:
    """Return the models by mass, the checksums of their files, and any analysis behind them."""
    if isinstance(source, Mapping):
        return *models_by_mass(source, masses), None
    if not is_analysis_file(source):
        raise InputError(
            f"Cannot scan {source!s:.200}. Give an analysis file (.toml), or in Python a mapping "
            "from mass to model. For one model, use upper_limit or `hepstatlim limit`."
        )
    from hepstatlim.analysis.reading import read_analysis  # loads uproot and pydantic

    given = Options.parse(options)  # a wrong option must not wait for the ntuples
    blind = given.blind and not given.control  # the file knows only its own control regions
    analysis = read_analysis(
        source, masses, workers=given.workers, executor=given.executor, blind=blind
    )
    return dict(analysis.models), dict(analysis.checksums), analysis


def models_by_mass(
    source: Mapping[float, Model | CostModel | FilePath], masses: Sequence[float] | None
) -> tuple[dict[float, Model | CostModel], dict[str, str]]:
    """Return the models by mass, and the checksums of those that are files."""
    for mass in set(() if masses is None else masses) - source.keys():
        raise InputError(f"masses: there is no model at {mass}. Choose from {list(source)}.")
    models: dict[float, Model | CostModel] = {}
    checksums = {}
    for key in source if masses is None else masses:
        mass, given = finite(key, "Each mass"), source[key]
        if isinstance(given, Model | CostModel):
            models[mass] = given
        elif isinstance(given, str | PathLike):
            path = Path(given)
            # Only an analysis file holds several masses to choose from.
            models[mass] = load(path, mass=mass if is_analysis_file(path) else None)
            checksums[str(path)] = sha256(path.read_bytes()).hexdigest()
        else:
            raise InputError(f"At mass {mass:g}, give a model or its file, not {given!r}.")
    if not models:
        raise InputError("There is nothing to scan. Give a model for at least one mass.")
    if len({isinstance(model, CostModel) for model in models.values()}) > 1:
        raise InputError("Only some of the models are CostModels. Scan each kind on its own.")
    if len({model.unit is None for model in models.values()}) > 1:
        raise InputError(
            "Some models limit a cross section and others have no unit, so they do not make "
            "one curve. Scan each kind on its own."
        )
    return models, checksums


def is_analysis_file(source: object) -> bool:
    """Whether a source is the path of an analysis file."""
    return isinstance(source, str | PathLike) and Path(source).suffix.lower() == ".toml"


def conversion(unit: str | None, wanted: str | None) -> float:
    """Return the factor that takes a number to the wanted unit. A number without one is kept."""
    return PICOBARNS[unit] / PICOBARNS[wanted] if unit and wanted else 1.0


def _unit_strength(models: Mapping[float, object]) -> Theory:
    return replace(as_theory(1.0, list(models)), label="Signal strength 1")


def _resume_folder(resume: object) -> Path | None:
    if resume is None:
        return None
    if not isinstance(resume, str | PathLike):
        raise InputError(f"resume must be the folder for the finished points, not {resume!r}.")
    check_writable(Path(resume))
    return Path(resume)
