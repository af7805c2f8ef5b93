"""A sample's TH1 or TH2, and the stored number of its generated events."""

from typing import Any, NamedTuple

import numpy as np
from uproot.behaviors.TH1 import TH1
from uproot.behaviors.TH2 import TH2

from hepstatlim.io.root_files import Location, class_name, fetch, reading
from hepstatlim.io.root_objects import axis_labels, bin_index, contents, histogram_bins
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError


class Template(NamedTuple):
    """A histogram of one or two axes, with a flow bin at both ends of each."""

    values: Floats
    variances: Floats | None
    """None where the errors are unknown: none are stored, and the contents are no raw counts."""
    edges: tuple[Floats, ...]
    labels: tuple[tuple[str, ...], ...]
    title: str = ""
    """That of the first axis."""


def read_template(directory: Any, path: Location, key: str) -> Template:
    """Read a TH1 or TH2 from an open file."""
    with reading(path):
        stored = fetch(directory, key, path)
        if not isinstance(stored, TH1 | TH2) or stored.kind != "COUNT":
            raise InputError(f"{path}:{key} is a {class_name(stored)}. Name a TH1 or TH2.")
        values, variances = contents(stored, f"{path}:{key}")
        counted = values.min() >= 0 and not (values % 1).any()
        if variances is None and counted and values.sum() == stored.member("fEntries"):
            variances = values
        edges = tuple(np.array(axis.edges(), float) for axis in stored.axes)
        title = str(stored.axes[0].member("fTitle"))
        return Template(values, variances, edges, tuple(map(axis_labels, stored.axes)), title)


def read_bin(directory: Any, path: Location, key: str, wanted: int | str | None) -> float:
    """Read one bin of a TH1, by its label or its number from 1."""
    with reading(path):
        bins = histogram_bins(fetch(directory, key, path), f"{path}:{key}", "a TH1")
    if wanted is None and bins.values.size > 1:
        raise InputError(f"{path}:{key} has {bins.values.size} bins. Pick one with bin =.")
    index = 0 if wanted is None else bin_index(wanted, bins.labels, bins.values.size)
    return float(bins.values[index])


def read_parameter(directory: Any, path: Location, key: str) -> float:
    """Read the number in a TParameter."""
    with reading(path):
        stored = fetch(directory, key, path)
        if not class_name(stored).startswith("TParameter"):
            raise InputError(f"{path}:{key} is a {class_name(stored)}. Name a TParameter.")
        return float(stored.member("fVal"))
