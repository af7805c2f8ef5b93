"""The limit against mass."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hepstatlim.api.edited_cells import edited_cells
from hepstatlim.api.limits import limits_for
from hepstatlim.api.loading import FilePath
from hepstatlim.api.masses import Point, settled, versions
from hepstatlim.api.places import Placed, from_models, from_patchset, index_of
from hepstatlim.api.preparing import prepared
from hepstatlim.api.sources import Keywords
from hepstatlim.io.tex import literal
from hepstatlim.io.units import PICOBARNS, conversion
from hepstatlim.limit.comparing import Conclude, comparison
from hepstatlim.limit.limit_set import LimitSet
from hepstatlim.limit.theory import TheoryLike
from hepstatlim.limit.units import converted
from hepstatlim.limit.yields import yields_of
from hepstatlim.methods.catalogue import resolved
from hepstatlim.model.binned import Model
from hepstatlim.model.checks import choice
from hepstatlim.model.cost import CostModel
from hepstatlim.model.errors import InputError, StatisticsWarning
from hepstatlim.plot.choices import changes_of
from hepstatlim.plot.text import check_labels
from hepstatlim.report.folder import check_writable

if TYPE_CHECKING:
    from hepstatlim.analysis.work import CacheOption


def scan(
    source: FilePath | Mapping[Any, Any],
    theory: TheoryLike | FilePath | Mapping[Any, Any] | Callable[..., Any] | None = None,
    *,
    patchset: FilePath | dict[str, Any] | None = None,
    where: Mapping[str, float] | None = None,
    cl: float | None = None,
    interpolation: str | None = None,
    unit: str | None = None,
    masses: Sequence[Any] | float | None = None,
    labels: Mapping[str, str] | None = None,
    resume: FilePath | None = None,
    keywords: Keywords = None,
    theory_band: str | None = None,
    theory_error: float | None = None,
    measurement: str | None = None,
    conventions: str | Mapping[str, str] | None = None,
    cache: "CacheOption" = True,
    require: float | Sequence[float] | None = None,
    **options: Any,
) -> Any:
    """Return the upper limit at each mass, and the masses at which it lies below a theory.

    The result is a `Scan` along one mass, and a `Grid` with contours for points that have two.

    Parameters
    ----------
    source
        An analysis file, a datacard with ``$MASS``, a path with ``{mass}`` or with ``{m1}`` and
        ``{m2}``, a mapping from a mass or a pair to a model or its file, or a pyhf workspace.
    theory
        The prediction, in the unit of the result: a `Theory`, a mapping from mass to value, a pair
        (masses, values), one value per mass, a function of mass, a number, or a table's file. The
        default is the analysis file's theory, or 1 for a signal strength without a unit. A
        `CostModel` has none. A grid takes a theory of its first mass, or of both. A table is
        converted from the unit in its heading.
    patchset
        The signals of a background-only workspace. Its labels name the masses.
    where
        A slice through points with more coordinates, as ``{"m3": 60}`` or ``{"m2 - m3": 130}``.
    cl
        The confidence level. The default is the file's, or else 0.95.
    interpolation
        ``"spline"``, ``"pchip"``, ``"log-linear"`` (all of the logarithm) or ``"linear"``. The
        default is the spline, or PCHIP where that adds a crossing that the points do not bracket.
        A grid takes ``"spline"`` or ``"log-linear"``.
    unit
        ``"pb"`` or ``"fb"``. Limits that have a unit are converted, and others are taken to be
        in this one.
    masses
        The masses to scan, if not all that the source has. For a grid, pairs or first masses.
    labels
        Text for the plots, under the keys of an analysis file's ``[plot]`` table, ``luminosity``
        and ``energy``.
    resume
        A folder in which each point is saved as it finishes. A later scan takes from it those
        points whose model, options and versions are the same.
    keywords
        The value of each ``$NAME`` other than ``$MASS`` in the datacards.
    theory_band
        What follows the value in a theory's table: ``"edges"``, ``"errors"`` or ``"percent"``.
    theory_error
        The relative uncertainty of a theory that has no band, as 0.1 for 10%.
    measurement, conventions
        How a patched workspace is read, as for `load`.
    cache
        The folder for an analysis file's filled histograms, False for none, or True for the user's.
    require
        A mass, or a pair, without which the scan is refused before any limit is computed.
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
    if theory_band is not None and not isinstance(theory, str | PathLike):
        raise InputError("theory_band describes a theory's table. Give that file as theory.")
    reading: dict[str, Any] = {"measurement": measurement, "conventions": conventions}
    if patchset is None:
        for name in (name for name, value in reading.items() if value is not None):
            raise InputError(f"{name} needs a patchset. Or open each model with load first.")
        placed = from_models(source, where, masses, options, keywords, cache)
    elif keywords is None:
        placed = from_patchset(source, patchset, where, masses, options, **reading)
    else:
        raise InputError("keywords are for Combine datacards (.txt). Leave them out.")
    checksums, first = placed.checksums, next(iter(placed.models.values()))
    if analysis := placed.analysis:
        unit = unit or analysis.unit
        if theory is None and analysis.theory:
            theory = analysis.theory.scaled(conversion(analysis.unit, unit))
        interpolation = interpolation or analysis.interpolation
        labels = {**analysis.labels, **labels}
    unit = unit or first.unit
    if isinstance(theory, str | PathLike):
        from hepstatlim.api.theory_file import theory_in_file  # loads uproot and pydantic

        theory, checksum = theory_in_file(Path(theory), unit, theory_band)
        checksums |= checksum
    if placed.names and len(placed.axes) == 1:
        labels = {"mass_label": literal(placed.axes[0]), **labels}
    # The parameter of a cost may be a yield or anything else, for which 1 means nothing.
    relative = theory is None and not (unit or analysis) and isinstance(first, Model)
    places = list(placed.models)
    if require is not None:
        index_of(sorted(places), require)
    prediction, conclude = comparison(
        places, placed.axes, theory, theory_error, interpolation, relative=relative
    )
    check_labels(labels, prediction)
    for key in labels.keys() & {"show", "ratio"} if placed.axes[1:] else ():
        raise InputError(f"The label {key} is for a scan along one mass. Leave it out.")

    options |= {} if cl is None else {"cl": cl}
    result = replace(
        _computed(placed, conclude, options, unit, folder),
        names=tuple(name for _, name in sorted(placed.names.items())),
        where=dict(placed.where),
        labels=labels,
        checksums=checksums,
        versions=dict(versions()),
        analysis=analysis,
    )
    for message in result.warnings:
        warnings.warn(message, StatisticsWarning, stacklevel=2)
    return result


def _computed(
    placed: Placed,
    conclude: Conclude,
    options: Mapping[str, Any],
    unit: str | None,
    folder: Path | None,
) -> LimitSet:
    """Return the result with its limits, and the models and events behind them."""
    models, analysis = dict(sorted(placed.models.items())), placed.analysis
    factors = [conversion(model.unit, unit) for model in models.values()]
    points = {at: prepared(model, options, needs_signal=False) for at, model in models.items()}
    edited: dict[Any, Any] = {at: model for at, (model, _) in points.items()}
    points = settled(points, resolved)
    limits = limits_for(points, folder)
    if cells := edited_cells(analysis, points) if analysis else None:
        limits = [cells.resolved(m, edited[m], x) for m, x in zip(edited, limits, strict=True)]
    limits = [converted(x, unit, factor) for x, factor in zip(limits, factors, strict=True)]
    if len(levels := {limit.cl for limit in limits}) > 1:
        raise InputError(f"The models ask for the levels {sorted(levels)}. Choose one with cl=.")
    blind = any(model.blind or chosen.blind for model, chosen in points.values())
    result = replace(
        conclude(limits),
        yields=tuple(
            yields_of(model, blind=blind, signal_scale=1 / factor)
            for model, factor in zip(edited.values(), factors, strict=True)
            if isinstance(model, Model)
        ),
        models=tuple(edited.values()),
        options=_repeating(options, points),
    )
    opaque = any(isinstance(model, CostModel) and model.opaque for model in models.values())
    if opaque or (analysis and analysis.cells and not cells):
        return replace(result, covariance=None)  # it is unknown which events the masses share
    return result


def checked_labels(labels: Mapping[str, str] | None) -> dict[str, str]:
    """Return the text for the plots, and refuse an unknown key or TeX that cannot be drawn."""
    if not isinstance(labels, Mapping | None):
        raise InputError(
            f'labels must map keys to text, as {{"experiment": "CMS"}}, not {labels!r}.'
        )
    texts = changes_of(labels)
    check_labels(texts, None)
    return texts


def _repeating(given: Mapping[str, Any], points: Mapping[Any, Point]) -> dict[str, Any]:
    """Return the options with the choices that served all points, less the passing executor."""
    chosen = next(iter(points.values()))[1]
    common = {"calculator": chosen.calculator, "systematics": chosen.systematics}
    options = {**given, **{name: x for name, x in common.items() if x not in (None, "auto")}}
    return {name: value for name, value in options.items() if name != "executor"}


def _resume_folder(resume: object) -> Path | None:
    if resume is None:
        return None
    if not isinstance(resume, str | PathLike):
        raise InputError(f"resume must be the folder for the finished points, not {resume!r}.")
    check_writable(Path(resume))
    return Path(resume)
