"""The report on a scan or a grid: a page, a HEPData submission, tables, figures and a ROOT file."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from hepstatlim.api.places import index_of
from hepstatlim.limit.grid import Grid
from hepstatlim.limit.result import Scan
from hepstatlim.model.binned import Model
from hepstatlim.model.diagnostic import Diagnostic
from hepstatlim.model.errors import FitError, InputError, StatisticsWarning, nearest
from hepstatlim.plot.contours import grid_files
from hepstatlim.plot.diagnostics import figures
from hepstatlim.plot.files import figure_files, rendered
from hepstatlim.plot.text import point_label
from hepstatlim.report.document import json_text
from hepstatlim.report.files import report_files
from hepstatlim.report.folder import check_writable, write_files
from hepstatlim.report.limit_tables import place_label
from hepstatlim.report.naming import file_names
from hepstatlim.report.outline import Outline
from hepstatlim.report.page import Figure

Place = float | Sequence[float] | str


def save_report(
    result: Scan | Grid, folder: str | PathLike[str], *, at: Place | None = None
) -> list[Path]:
    """Write the report on a scan or a grid, and return the paths, with ``report.html`` last.

    Parameters
    ----------
    result
        What `scan` returned. One read from a file has no models, so it gets no diagnostics.
    folder
        The output folder. An earlier report in it is replaced.
    at
        The point for the diagnostics: a mass, a pair of masses, or a patch's name. By default it
        is the one whose expected limit is nearest to the theory.
    """
    if not isinstance(result, Scan | Grid):
        raise InputError(f"A report is on the result of scan, not on a {type(result).__name__}.")
    point, reason = _near_the_edge(result) if at is None else (_found(result, at), "as was asked")
    check_writable(Path(folder))
    diagnostics, missing = _diagnosed(result, point)
    outline = Outline(
        result=result,
        at=point,
        reason=reason,
        figures=_main_figures(result),
        diagnostics=diagnostics,
        missing=missing,
    )
    pictures, files = _diagnostic_figures(diagnostics, result, point)
    files |= report_files(replace(outline, diagnostic_figures=pictures))
    return write_files(Path(folder), files, owner="report", made_from=json_text(result).encode())


def _near_the_edge(result: Scan | Grid) -> tuple[int, str]:
    """Return the point that is nearest to being just excluded, and say so."""
    expected = [x.expected[2] if x.expected else None for x in result.limits]
    observed = [x.value for x in result.limits]
    for kind, limits in (("expected", expected), ("observed", observed)):
        distances = {
            point: abs(math.log(limit) - math.log(theory))
            for point, (limit, theory) in enumerate(zip(limits, result.predictions, strict=True))
            if limit and theory and math.isfinite(limit)
        }
        if distances:
            point = min(distances, key=distances.__getitem__)
            return point, f"the point at which the {kind} limit is nearest to the theory"
    everywhere = range(len(result.limits))
    limited = [i for i in everywhere if math.isfinite(observed[i] or expected[i] or math.inf)]
    points = limited or everywhere
    return points[len(points) // 2], "a point in the middle of the scan"


def _found(result: Scan | Grid, at: object) -> int:
    if isinstance(at, str) and result.names:
        if at not in result.names:
            raise InputError(f"at: there is no patch {at!r}. {nearest(at, result.names)}")
        return result.names.index(at)
    return index_of(list(zip(*result.places.values(), strict=True)), at)


def _diagnosed(result: Scan | Grid, point: int) -> tuple[dict[str, Diagnostic], list[str]]:
    """Return the diagnostics, and why any is absent. A failed one does not cost the report."""
    if not result.models:
        return {}, ["A result that was read from a file has no models, so it has no diagnostics."]
    if not isinstance(model := result.models[point], Model):
        return {}, ["There are diagnostics for binned models only."]
    from hepstatlim.api.diagnostics import diagnose  # loads numba

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", StatisticsWarning)
        try:
            found = diagnose(model, **result.options)
        except (InputError, FitError) as error:
            return {}, [f"There are no diagnostics. {error}"]
    return found, [str(w.message) for w in caught if w.category is StatisticsWarning]


def _main_figures(result: Scan | Grid) -> list[Figure]:
    drawn = figure_files(result, ["png"]) if isinstance(result, Scan) else grid_files(result)
    # The two figures of the limit stand side by side. While blind they are the same picture.
    names = sorted(drawn, key=lambda name: name.startswith("error_components"))
    pictures: dict[bytes, str] = {}
    for name in names:
        if name.endswith(".png") and (png := drawn[name]):
            pictures.setdefault(png, name.removesuffix(".png"))
    return [Figure(name, png) for png, name in pictures.items()]


def _diagnostic_figures(
    diagnostics: Mapping[str, Diagnostic], result: Scan | Grid, point: int
) -> tuple[dict[str, list[Figure]], dict[str, bytes]]:
    """Return the figures of each diagnostic for the page, and all of them as PDF files."""
    shown: dict[str, list[Figure]] = {name: [] for name in diagnostics}
    pdfs, samples = [], result.analysis.sample_labels if result.analysis else None
    place = place_label(result, point)
    if isinstance(result, Scan):
        place = point_label(result.labels, result.masses[point])
    for diagnostic, found in diagnostics.items():
        for name, ax in figures(
            {diagnostic: replace(found, point=place)}, result.labels, samples=samples
        ):
            pdf, png = rendered(ax, name, ("pdf", "png")).values()
            shown[diagnostic].append(Figure(name, png))
            pdfs.append((name, pdf))
    stems = file_names(name for name, _ in pdfs)
    return shown, {f"figures/{stem}.pdf": pdf for stem, (_, pdf) in zip(stems, pdfs, strict=True)}
