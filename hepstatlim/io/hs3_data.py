"""The data sets of an HS3 document."""

import math
from typing import Any

import numpy as np

from hepstatlim.io import input_limits as limits
from hepstatlim.io.json_entries import entry, numbers
from hepstatlim.model.arrays import Floats
from hepstatlim.model.checks import finite, whole
from hepstatlim.model.errors import InputError


def bin_counts(axes: list[Any], data: dict[str, Any], where: str) -> Floats:
    """Return a data set in the bins of some axes. ROOT writes a TH2's data as weighted points."""
    listed = [entry(axis, "edges", list, f"{where}: an axis", default=[]) for axis in axes]
    shape = [
        whole(len(edges) - 1 if edges else axis.get("nbins"), f"{where}: 'nbins'", 1)
        for axis, edges in zip(axes, listed, strict=True)
    ]
    if not axes:
        raise InputError(f"{where} needs at least one axis.")
    limits.BINS.check(size := math.prod(shape), where)
    name = f"Data set {data['name']!r}"
    if data.get("type") != "unbinned":
        counts = numbers(data.get("contents"), name)
        if len(counts) != size:
            raise InputError(f"{where} has {size} bins, and its data {len(counts)}.")
        return np.reshape(counts, shape)
    order = [
        entry(axis, "name", str, f"{name}: an axis") for axis in entry(data, "axes", list, name)
    ]
    points = [numbers(point, f"{name}: each entry") for point in entry(data, "entries", list, name)]
    weights = numbers(data.get("weights", [1] * len(points)), f"{name}, 'weights'")
    same_axes = order == [axis.get("name") for axis in axes]
    if not same_axes or len(weights) != len(points) or any(len(p) != len(axes) for p in points):
        raise InputError(f"{name} needs the axes of its channel, and a weight for each entry.")
    bins = [
        numbers(edges, f"{where}, 'edges'") if edges else _regular(axis, count, where)
        for axis, edges, count in zip(axes, listed, shape, strict=True)
    ]
    if not all((np.diff(edges) > 0).all() for edges in bins):
        raise InputError(f"{where}: the edges of each axis must rise.")
    return np.histogramdd(np.reshape(points, (-1, len(axes))), bins, weights=weights)[0]


def _regular(axis: dict[str, Any], count: int, where: str) -> tuple[float, ...]:
    low, high = (finite(axis.get(key), f"{where}: an axis's {key!r}") for key in ("min", "max"))
    return tuple(np.linspace(low, high, count + 1))
