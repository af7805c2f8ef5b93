"""Histograms, graphs and efficiencies from ROOT files, as plain arrays."""

from typing import Any, NamedTuple

import numpy as np
from uproot.behaviors.TH1 import TH1

from hepstatlim.io.root_files import Location, class_name, fetch, open_root, reading
from hepstatlim.model.arrays import Flags, Floats
from hepstatlim.model.errors import InputError, nearest

# The members that hold each kind of graph's errors in y, down and up.
_GRAPH_ERRORS = {
    "TGraph": (),
    "TGraphErrors": ("fEY", "fEY"),
    "TGraphAsymmErrors": ("fEYlow", "fEYhigh"),
}


class Bins(NamedTuple):
    """The contents of a histogram, or of a graph with one point per bin."""

    values: Floats
    variances: Floats | None = None
    """None where the object stores no errors. ROOT's guess, the content, is wrong once scaled."""
    edges: Floats | None = None
    labels: tuple[str, ...] = ()
    flow: tuple[float, float] = (0.0, 0.0)
    """The contents below and above the axis."""
    flow_variances: tuple[float, float] = (0.0, 0.0)
    title: str = ""
    """That of the axis."""


class Curve(NamedTuple):
    """A quantity at rising masses, with its errors down and up (0 where none is stored)."""

    masses: Floats
    values: Floats
    down: Floats
    up: Floats
    trials: Floats | None = None
    """The denominators, where the values are binomial fractions."""


def read_bins(path: Location, key: str) -> Bins:
    """Read event counts from a one-dimensional histogram or a graph."""
    with open_root(path) as directory, reading(path):
        stored = fetch(directory, key, path)
        if class_name(stored) not in _GRAPH_ERRORS:
            return histogram_bins(stored, f"{path}:{key}", "a TH1 of event counts")
        graph = _ordered(_graph(stored), f"{path}:{key}")
        errors = (graph.down + graph.up) / 2
        return Bins(graph.values, errors**2 if errors.any() else None)


def read_curve(path: Location, key: str) -> Curve:
    """Read a graph's points, or the filled bins of a TH1 or TEfficiency at their centres."""
    where = f"{path}:{key}"
    with open_root(path) as directory, reading(path):
        stored = fetch(directory, key, path)
        if class_name(stored) in _GRAPH_ERRORS:
            return _ordered(_graph(stored), where)
        if class_name(stored) == "TEfficiency":
            return _ordered(_efficiency(stored, where), where)
        bins = histogram_bins(stored, where, "a TGraph, TEfficiency or TH1 against mass")
    filled = bins.values != 0
    errors = np.zeros(filled.sum()) if bins.variances is None else np.sqrt(bins.variances[filled])
    return _ordered(Curve(_masses(bins, filled, where), bins.values[filled], errors, errors), where)


def histogram_bins(stored: Any, where: str, wanted: str) -> Bins:
    """Return the contents of a TH1. ``wanted`` says what to name in place of anything else."""
    if not isinstance(stored, TH1) or stored.kind != "COUNT":
        raise InputError(f"{where} is a {class_name(stored)}. Name {wanted}.")
    values, squares = contents(stored, where)
    axis = stored.axis()
    return Bins(
        values[1:-1],
        None if squares is None else squares[1:-1],
        np.array(axis.edges(), float),
        axis_labels(axis),
        (values[0], values[-1]),
        (0.0, 0.0) if squares is None else (squares[0], squares[-1]),
        str(axis.member("fTitle")),
    )


def contents(stored: Any, where: str) -> tuple[Floats, Floats | None]:
    """Return the `stored_contents` of a histogram, which must be finite."""
    return finite_contents(*stored_contents(stored), where)


def stored_contents(stored: Any) -> tuple[Floats, Floats | None]:
    """Return a histogram's values with the flow bins, and its variances if it stores them."""
    values = np.array(stored.values(flow=True), float)
    if values.shape != tuple(len(axis) + 2 for axis in stored.axes):
        raise ValueError("a histogram does not have the bins of its axes")
    squares = np.array(stored.member("fSumw2"), float)
    return values, squares.reshape(values.shape, order="F") if squares.size else None


def finite_contents(
    values: Floats, squares: Floats | None, where: str
) -> tuple[Floats, Floats | None]:
    """Return a histogram's values and variances, and refuse any that are not finite."""
    if not (np.isfinite(values).all() and (squares is None or np.isfinite(squares).all())):
        raise InputError(f"{where} holds a NaN or an infinity. Check the weights that filled it.")
    return values, squares


def bin_index(wanted: int | str, labels: tuple[str, ...], size: int) -> int:
    """Return the index of the bin with some label, or with some number as ROOT counts."""
    if isinstance(wanted, str):
        if wanted not in labels:
            raise InputError(f"No bin is labelled {wanted!r}. {nearest(wanted, labels)}")
        return labels.index(wanted)
    if not 1 <= wanted <= size:
        raise InputError(f"There is no bin {wanted}. Pick one from 1 to {size}, as ROOT counts.")
    return wanted - 1


def axis_labels(axis: Any) -> tuple[str, ...]:
    """Return a label per bin. Only some bins may have one, and ROOT keeps its bin number in it."""
    stored = axis.member("fLabels") or ()
    by_bin = {label.member("@fUniqueID") or i: str(label) for i, label in enumerate(stored, 1)}
    return tuple(by_bin.get(i + 1, "") for i in range(len(axis))) if by_bin else ()


def _masses(bins: Bins, filled: Flags, where: str) -> Floats:
    if any(bins.flow):
        raise InputError(f"{where} has entries outside its axis, at no known mass. Widen the axis.")
    if not bins.labels and bins.edges is not None:
        return ((bins.edges[:-1] + bins.edges[1:]) / 2)[filled]
    try:
        return np.array(bins.labels)[filled].astype(float)
    except ValueError:
        raise InputError(
            f"{where} has bin labels that are not masses. Label each bin with a number alone."
        ) from None


def _graph(stored: Any) -> Curve:
    x, y = (np.array(stored.member(name), float) for name in ("fX", "fY"))
    errors = [np.array(stored.member(name), float) for name in _GRAPH_ERRORS[class_name(stored)]]
    down, up = np.abs(errors) if errors else np.zeros((2, x.size))
    return Curve(x, y, down, up)


def _efficiency(stored: Any, where: str) -> Curve:
    passed, total = (
        histogram_bins(
            stored.member(name), f"The histogram in {where}", "a TEfficiency in mass alone"
        )
        for name in ("fPassedHistogram", "fTotalHistogram")
    )
    filled = total.values > 0
    masses, trials = _masses(total, filled, where), total.values[filled]
    down, up = (np.array(errors, float)[filled] for errors in stored.errors())
    # The plain ratio, since a Bayesian estimate would count its prior as events.
    ratio = passed.values[filled] / trials
    return Curve(masses, ratio, down, up, None if stored.uses_weights else trials)


def _ordered(curve: Curve, where: str) -> Curve:
    if not curve.masses.size:
        raise InputError(f"{where} has no point or filled bin. Name an object that has.")
    if not np.isfinite(curve[:4]).all():
        raise InputError(f"{where} holds a NaN or an infinity. Correct or remove that point.")
    # Rounded, so that a bin centre of 0.30000000000000004 is the mass 0.3.
    rounded = [float(f"{mass:.12g}") for mass in curve.masses]
    masses, order, repeats = np.unique(rounded, return_index=True, return_counts=True)
    if repeats.max() > 1:
        raise InputError(f"{where} has two points at {masses[repeats.argmax()]:g}. Keep one.")
    trials = None if curve.trials is None else curve.trials[order]
    return Curve(masses, curve.values[order], curve.down[order], curve.up[order], trials)
