"""The limit against mass."""

import platform
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress

from hepstatlim.api.limits import limits_for
from hepstatlim.api.loading import FilePath, load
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
from hepstatlim.model.results import UpperLimit
from hepstatlim.plot.text import check_labels

_LIBRARIES = ("hepstatlim", "numpy", "scipy", "numba", "iminuit", "uproot")


def scan(
    source: FilePath | Mapping[float, Model | CostModel | FilePath],
    theory: TheoryLike | None = None,
    *,
    cl: float | None = None,
    interpolation: str | None = None,
    unit: str | None = None,
    masses: Sequence[float] | None = None,
    labels: Mapping[str, str] | None = None,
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
    **options
        Any option of `upper_limit`.

    Examples
    --------
    >>> import hepstatlim as hsl
    >>> models = {m: hsl.Counting(n=0, sensitivity=s) for m, s in {100: 6.0, 200: 1.5}.items()}
    >>> round(hsl.scan(models).excluded[0].upper.value, 1)  # where the sensitivity is ln 20
    150.1
    """
    unit = None if unit is None else choice(unit, PICOBARNS, "unit")
    labels = {choice(key, LABELS, "label"): str(text) for key, text in (labels or {}).items()}
    if isinstance(source, Mapping):
        models, checksums = _models(source, masses)
        unit = unit or next(iter(models.values())).unit
        # The parameter of a cost may be a yield or anything else, for which 1 means nothing.
        relative = not unit and isinstance(next(iter(models.values())), Model)
        own_theory = _unit_strength(models) if relative else None
    elif _is_analysis_file(source):
        from hepstatlim.analysis.reading import read_analysis  # loads uproot and pydantic

        analysis = read_analysis(source, masses)
        models, checksums = dict(analysis.models), dict(analysis.checksums)
        unit = unit or analysis.unit
        own_theory = analysis.theory and analysis.theory.scaled(_conversion(analysis.unit, unit))
        interpolation = interpolation or analysis.interpolation
        labels = {**analysis.labels, **labels}
    else:
        raise InputError(
            f"Cannot scan {source!s:.200}. Give an analysis file (.toml), or in Python a mapping "
            "from mass to model. For one model, use upper_limit or `hepstatlim limit`."
        )
    prediction = own_theory if theory is None else as_theory(theory, list(models))
    models = dict(sorted(models.items()))
    check_comparable(list(models), prediction, interpolation)
    check_labels(labels, prediction)

    options |= {} if cl is None else {"cl": cl}
    factors = [_conversion(model.unit, unit) for model in models.values()]
    limits = [
        converted(limit, unit, factor)
        for limit, factor in zip(_limits(models, options), factors, strict=True)
    ]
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
        versions={"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
    )
    if any(isinstance(model, CostModel) and model.opaque for model in models.values()):
        result = replace(result, covariance=None)  # hidden data may be shared or not
    for message in result.warnings:
        warnings.warn(message, StatisticsWarning, stacklevel=2)
    return result


def _models(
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
            models[mass] = load(path, mass=mass if _is_analysis_file(path) else None)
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


def _is_analysis_file(source: object) -> bool:
    return isinstance(source, str | PathLike) and Path(source).suffix.lower() == ".toml"


def _conversion(unit: str | None, wanted: str | None) -> float:
    """Return the factor that takes a number to the wanted unit. A number without one is kept."""
    return PICOBARNS[unit] / PICOBARNS[wanted] if unit and wanted else 1.0


def _unit_strength(models: Mapping[float, object]) -> Theory:
    return replace(as_theory(1.0, list(models)), label="Signal strength 1")


def _limits(models: Mapping[float, Any], options: Mapping[str, Any]) -> Iterator[UpperLimit]:
    """Yield the limits, with a progress bar if a terminal is there to show it."""
    console = Console(stderr=True, force_jupyter=False)
    quiet = not console.is_terminal
    with Progress(console=console, transient=True, redirect_stdout=False, disable=quiet) as bar:
        limits = limits_for({f"mass {mass:g}": model for mass, model in models.items()}, options)
        yield from bar.track(limits, total=len(models), description="Limits")
