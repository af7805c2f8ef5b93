"""``limits.root``: the limits as graphs, and the covariance and the yields as histograms."""

import math
from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import Any

import hist
import numpy as np
import uproot
from numpy.typing import ArrayLike

from hepstatlim.io.tex import literal
from hepstatlim.limit.grid import Grid
from hepstatlim.limit.result import Scan
from hepstatlim.limit.surfaces import ERROR, EXPECTED, THEORY
from hepstatlim.model.arrays import Floats
from hepstatlim.model.formatting import percent
from hepstatlim.model.options import BAND
from hepstatlim.report.labels import as_root
from hepstatlim.report.limit_tables import place_columns, place_label
from hepstatlim.report.naming import file_names
from hepstatlim.report.root_yields import events_in
from hepstatlim.report.table import Column

Objects = Iterator[tuple[str, Any]]

_DASHED = 2
_MOST_BINS_PER_POINT = 30
_BANDS = {
    "error_band": ERROR,
    "expected_1_sigma_band": EXPECTED[1::2],
    "expected_2_sigma_band": EXPECTED[::4],
    "theory_band": THEORY,
}


class _KeptOpen(BytesIO):
    def close(self) -> None:
        """Outlive uproot's file, which closes its stream."""


def root_content(result: Scan | Grid, at: int) -> bytes:
    """Return the file, with the yields of one point."""
    objects = _of_scan(result) if isinstance(result, Scan) else _of_grid(result)
    with uproot.recreate(stream := _KeptOpen()) as file:
        for key, content in (*objects, *_by_point(result), *_yields(result, at)):
            file[key] = content
        if result.injected:
            file["injected"] = f"The data are the prediction for {result.injected}"
    return stream.getvalue()


def _curves(result: Scan | Grid) -> dict[str, Floats]:
    """Return each limit at every point. It is NaN where there is none."""
    values, errors = np.array([(x.value, x.error) for x in result.limits], float).T
    expected = np.array([x.expected or [math.nan] * len(EXPECTED) for x in result.limits], float).T
    curves = {"observed": values, ERROR[0]: values - errors, ERROR[1]: values + errors}
    return curves | dict(zip(EXPECTED, expected, strict=True))


def _title(result: Scan | Grid, name: str) -> str:
    quantiles = result.limits[0].quantiles
    if name in EXPECTED and quantiles != BAND:
        return f"expected, {percent(quantiles[EXPECTED.index(name)])} quantile"
    return name.replace("_", " ").replace("observed", "injected" if result.injected else "observed")


def _limit_label(result: Scan | Grid) -> str:
    return as_root(Column(f"{percent(result.cl)} CL upper limit", (), result.unit).label)


def _of_scan(scan: Scan) -> Objects:
    labels = as_root(place_columns(scan)[0].label), _limit_label(scan)
    lines = {name: (scan.masses, values) for name, values in _curves(scan).items()}
    curves = {name: np.array(line, float).T for name, line in lines.items()}
    if theory := scan.theory:
        for name, column in zip(
            ("theory", *THEORY), (theory.values, theory.lower, theory.upper), strict=True
        ):
            curves |= {name: np.array([theory.masses, column]).T} if column else {}
    for band, edges in _BANDS.items():
        if all(edge in curves for edge in edges):
            lower, upper = (curves[edge] for edge in edges)
            both = np.isfinite(lower + upper).all(axis=1)
            curves[band] = np.concatenate([lower[both], upper[both][::-1], lower[both][:1]])
    for name, line in curves.items():
        if len(known := line[np.isfinite(line).all(axis=1)]):
            yield name, _graph(known, _title(scan, name), labels)


def _of_grid(grid: Grid) -> Objects:
    labels = [as_root(column.label) for column in place_columns(grid)]
    yield "points", _graph(np.array(grid.coordinates, float), "points", labels)
    for name, lines in grid.contours.items():
        for number, line in enumerate(lines, start=1):
            yield f"contours/{name}_{number}", _graph(line, _title(grid, name), labels)
    masses = np.array(grid.coordinates, float).T
    axes = [_around(own, label) for own, label in zip(masses, labels, strict=True)]
    if math.prod(map(len, axes)) > _MOST_BINS_PER_POINT * len(grid.limits):
        return  # the points are scattered, so nearly every bin would be empty
    for name, values in _curves(grid).items():
        if name not in ERROR and (known := np.isfinite(values)).any():
            errors = [x.error or 0.0 for x in grid.limits] if name == "observed" else 0.0
            plane = _histogram(axes, f"{_limit_label(grid)}, {_title(grid, name)}")
            cells = tuple(axis.index(own[known]) for axis, own in zip(axes, masses, strict=True))
            plane.view().value[cells] = values[known]
            plane.view().variance[cells] = np.broadcast_to(errors, values.shape)[known] ** 2
            yield name, plane


def _by_point(result: Scan | Grid) -> Objects:
    """Yield the limits with their errors, and their covariance, in a named bin for each."""
    points = [i for i, limit in enumerate(result.limits) if limit.value is not None]
    if not points:
        return
    columns = place_columns(result, points)
    names = [
        ", ".join(f"{m:.12g}" for m in at) for at in zip(*(c.cells for c in columns), strict=True)
    ]
    label = as_root(", ".join(column.label for column in columns))
    axes = [hist.axis.StrCategory(names, label=label, overflow=False) for _ in range(2)]
    values, errors = zip(
        *((result.limits[i].value, result.limits[i].error or 0.0) for i in points), strict=True
    )
    yield "limit", _histogram(axes[:1], _limit_label(result), values, np.square(errors))
    if result.covariance is not None:
        matrix = result.covariance[np.ix_(points, points)]
        if np.isfinite(matrix).all():
            yield "covariance", _histogram(axes, "covariance of the limits", matrix)


def _yields(result: Scan | Grid, at: int) -> Objects:
    channels, point = result.yields[at] if result.yields else {}, place_label(result, at)
    for folder, (channel, yields) in zip(file_names(channels), channels.items(), strict=True):
        bins: list[Any] = [hist.axis.Regular(size := len(yields.signal), 0, size, label="Bin")]
        if yields.edges:
            bins = [hist.axis.Variable(yields.edges, label=as_root(yields.variable))]
        samples = list(events_in(result, at, channel))
        keys = file_names(sample.name for sample in samples)
        for key, (name, remark, values, variances) in zip(keys, samples, strict=True):
            if values is not None:
                title = as_root(f"{literal(f'{name} in {channel}')} at {point}{remark}")
                yield f"yields/{folder}/{key}", _histogram(bins, title, values, variances)


def _graph(line: Floats, title: str, labels: Sequence[str]) -> Any:
    unset = -1111  # ROOT's sign that it is to choose the range
    return uproot.as_TGraph(
        {"x": line[:, 0], "y": line[:, 1]},
        title,
        *labels,
        minY=unset,
        maxY=unset,
        lineColor=1,
        lineStyle=_DASHED if title.startswith("expected") else 1,
        lineWidth=2,
        markerStyle=20,
    )


def _histogram(
    axes: Sequence[Any], title: str, values: ArrayLike = 0.0, variances: ArrayLike = 0.0
) -> Any:
    histogram: Any = hist.Hist(*axes, storage=hist.storage.Weight(), name=title)
    histogram.view().value, histogram.view().variance = values, variances
    return histogram


def _around(masses: Floats, label: str) -> Any:
    """Return an axis with one bin about each distinct mass."""
    centres = np.unique(masses)
    steps = np.diff(centres) if len(centres) > 1 else np.maximum(abs(centres), 1.0)
    edges = [
        centres[0] - steps[0] / 2,
        *(centres[1:] + centres[:-1]) / 2,
        centres[-1] + steps[-1] / 2,
    ]
    return hist.axis.Variable(edges, label=label)
