"""From a stored histogram to the bins of a region: merged, and without the flow bins."""

from collections.abc import Sequence

import numpy as np

from hepstatlim.analysis.efficiency import SAME_MASS
from hepstatlim.analysis.sample_schema import Region
from hepstatlim.io.axis_titles import Axis, as_label, axis_of
from hepstatlim.io.root_templates import Template
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError


class Binning:
    """Holds all the histograms of a region to one binning."""

    def __init__(self) -> None:
        self._axes: dict[str, Template] = {}
        self._titles: dict[str, str] = {}

    def binned(self, template: Template, name: str, region: Region, where: str) -> Floats:
        """Return the values and variances in the region's bins, row by row for a TH2."""
        values, variances, axes, *_ = template
        both = np.array([values, np.zeros_like(values) if variances is None else variances])
        if region.bins:
            if len(axes) != 1:
                raise InputError(f"{where} is no TH1, so it takes neither bins nor smooth.")
            both = _rebinned(both, axes[0], region.bins, where)
            template = template._replace(edges=(np.array(region.bins),), labels=((),))
        self._check_axes(template, name, where)
        self._titles[name] = self._titles.get(name) or as_label(template.title)
        for axis in range(1, both.ndim):
            both = without_flow(both, axis, region.overflow, where)
        return both.reshape(2, -1)

    def axis(self, name: str) -> Axis:
        """Return the axis of a region's bins, unless they have labels or two axes."""
        axes = self._axes.get(name)
        if not axes or len(axes.edges) != 1 or any(axes.labels):
            return Axis()
        return axis_of(axes.edges[0], self._titles[name])

    def _check_axes(self, template: Template, name: str, where: str) -> None:
        first = self._axes.setdefault(name, template)
        labelled = any(first.labels) and any(template.labels)
        if (
            len(first.edges) != len(template.edges)
            or not all(map(same_axis, first.edges, template.edges))
            or (labelled and first.labels != template.labels)
        ):
            raise InputError(
                f"The bin edges or labels of {where} differ from those of the other histograms "
                f"of {name!r}. Give them one binning, or list edges that all have under bins."
            )
        if any(template.labels):
            self._axes[name] = template


def same_axis(first: Floats, second: Floats) -> bool:
    """Whether two rows of edges or masses agree as well as float32 can."""
    if first.shape != second.shape:
        return False
    return bool(np.allclose(first, second, rtol=SAME_MASS, atol=1e-12 * np.abs(second).max()))


def _rebinned(both: Floats, edges: Floats, wanted: Sequence[float], where: str) -> Floats:
    """Merge bins, and move those outside the wanted edges into the flow bins."""
    found = np.searchsorted((edges[1:] + edges[:-1]) / 2, wanted)
    tolerance = 1e-4 * np.diff(edges).min()
    for edge, closest in zip(wanted, edges[found], strict=True):
        if abs(edge - closest) > tolerance:
            raise InputError(f"{where} has no bin edge at {edge:g}. The nearest is {closest:.10g}.")
    return np.add.reduceat(both, [0, *(found + 1)], axis=1)


def without_flow(both: Floats, axis: int, overflow: str, where: object) -> Floats:
    """Return values and variances (rows) with the flow bins of one axis folded in or dropped."""
    both = np.moveaxis(both, axis, 1)
    if overflow == "fold":
        both = np.add.reduceat(both, [0, *range(2, both.shape[1] - 1)], axis=1)
    elif overflow == "error" and both[0, [0, -1]].any():
        raise InputError(
            f"{where} has {both[0, 0].sum():g} below its bins and {both[0, -1].sum():g} above. "
            'Set overflow = "fold" in the region to add them to the end bins, or "drop".'
        )
    else:
        both = both[:, 1:-1]
    return np.moveaxis(both, 1, axis)
