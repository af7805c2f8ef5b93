"""Histograms of hist or boost-histogram, looked up by sample, region, variation and mass.

Categories are found in their axes' own lists. The libraries' indexing takes a number for a
position and a star for a wildcard, and their sums add hidden bins back.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import boost_histogram as bh
import numpy as np

from hepstatlim.io.input_limits import DICT_DEPTH
from hepstatlim.io.root_objects import finite_contents
from hepstatlim.io.root_templates import Template
from hepstatlim.io.uhi_json import UNKNOWN_ERRORS
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError, nearest

ROLES = ("sample", "region", "variation", "mass")

_CATEGORICAL = bh.axis.StrCategory, bh.axis.IntCategory, bh.axis.Boolean


class _Block(NamedTuple):
    """One histogram, with an axis for each role ahead of those of the variables."""

    positions: list[dict[str, int]]
    whole: Template


class HistogramTable:
    """Some histograms. A role that they have no axis or key for has the one name ``""``."""

    def __init__(
        self, source: Any, axes: Mapping[str, str | None], levels: Sequence[str] | None
    ) -> None:
        self.names: dict[str, dict[str, None]] = {role: {} for role in ROLES}
        self._blocks: dict[str, list[_Block]] = defaultdict(list)
        for keys, histogram in _leaves(source, ()):
            try:
                block = _block(histogram, axes, keys, levels)
            except InputError as error:
                raise InputError("".join(f"[{key!r}] " for key in keys) + str(error)) from None
            for role, positions in zip(ROLES, block.positions, strict=True):
                self.names[role] |= dict.fromkeys(positions)
            for sample in block.positions[0]:
                self._blocks[sample].append(block)
        if not any(self.names["sample"]):
            raise InputError(
                "The histograms name no sample. Give a filled one with an axis of samples "
                "(sample_axis=), or a dict from sample to histogram."
            )
        if "" in self.names["region"] and len(self.names["region"]) > 1:
            raise InputError("Some histograms have regions and some have none. Make them alike.")

    def cell(self, sample: str, region: str, variation: str, mass: str) -> Template | None:
        """Return one histogram of the variables, if it is there."""
        for positions, whole in self._blocks[sample]:
            names = sample, region, variation, mass
            place = tuple(p.get(name) for p, name in zip(positions, names, strict=True))
            if None not in place:
                return _picked(whole, place)
        return None

    def filled(self, sample: str, role: str) -> list[str]:
        """Return the names of a role under which a sample has any entry."""
        axis, found = ROLES.index(role), []
        for positions, whole in self._blocks[sample]:
            own = np.moveaxis(whole.values[positions[0][sample]], axis - 1, 0)
            found += [name for name, index in positions[axis].items() if own[index].any()]
        return list(dict.fromkeys(found))


def template_at(source: Any, key: str) -> Template:
    """Return the histogram at a path such as ``ttbar/SR``: keys of dicts, then categories."""
    parts = key.split("/")
    while isinstance(source, Mapping):
        if not parts or parts[0] not in source:
            raise InputError(
                f"There is no histogram {key!r}. {nearest(''.join(parts[:1]), source)}"
            )
        source = source[parts.pop(0)]
    names = [_axis_name(axis) for axis in source.axes if isinstance(axis, _CATEGORICAL)]
    if len(parts) != len(names):
        raise InputError(f"{key!r} must end in one category for each of the axes {names}.")
    # A histogram without categories still needs a name for its sample.
    block = _block(source, dict(zip(ROLES, names, strict=False)), [""] * (not names), None)
    place = []
    for part, positions in zip([*parts, *[""] * len(ROLES)], block.positions, strict=False):
        if part not in positions:
            raise InputError(f"{key!r}: There is no category {part!r}. {nearest(part, positions)}")
        place.append(positions[part])
    found = _picked(block.whole, tuple(place))
    finite_contents(found.values, found.variances, repr(key))
    return found


def _picked(whole: Template, place: Any) -> Template:
    variances = None if whole.variances is None else whole.variances[place]
    return whole._replace(values=whole.values[place], variances=variances)


def _leaves(source: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(source, bh.Histogram):
        yield keys, source
    elif isinstance(source, Mapping) and len(keys) < DICT_DEPTH.most:
        for key, inner in source.items():
            parts = key if isinstance(key, tuple) else (key,)
            yield from _leaves(inner, keys + tuple(map(str, parts)))
    else:
        place = "".join(f"[{key!r}]" for key in keys) or "What was given"
        raise InputError(
            f"{place} is a {type(source).__name__}, not a histogram. Give a hist.Hist, a "
            "boost_histogram.Histogram or a dict of only those; from uproot, call to_hist()."
        )


def _axis_name(axis: Any) -> str:
    stored = vars(axis)
    metadata = stored.get("metadata")
    name = stored.get("name") or (metadata.get("name") if isinstance(metadata, dict) else metadata)
    # A ROOT file renames the axes, and keeps their old names as labels.
    return str(stored.get("label") or name if name in ("xaxis", "yaxis", "zaxis") else name)


def _block(
    histogram: Any,
    axes: Mapping[str, str | None],
    keys: Sequence[str],
    levels: Sequence[str] | None,
) -> _Block:
    names = [_axis_name(axis) for axis in histogram.axes]
    own = {role: names.index(name) for role, name in axes.items() if name in names}
    if len(set(own.values())) < len(own):
        raise InputError("One axis is given two roles. Name each axis once.")
    variables = [i for i in range(histogram.ndim) if i not in own.values()]
    for i, axis in enumerate(histogram.axes):
        if isinstance(axis, _CATEGORICAL) and i in variables:
            raise InputError(
                f"The axis {names[i]!r} has categories but no role. Name it as sample_axis, "
                "region_axis, variation_axis or mass_axis, or pick one of its categories first."
            )
        if not isinstance(axis, _CATEGORICAL) and i not in variables:
            raise InputError(f"The axis {names[i]!r} has bins. Its role needs a category axis.")
    if "sample" not in own and not keys:
        raise InputError(f"There is no axis {axes['sample']!r}. {nearest(axes['sample'], names)}")
    positions = {
        role: {str(name): k for k, name in enumerate(histogram.axes[i])} for role, i in own.items()
    }
    for role, key in zip(_levels(keys, levels, positions), keys, strict=True):
        if role not in own:
            positions[role] = {key: 0}
        elif positions[role].keys() - {key}:
            raise InputError(f"Its key is a {role}, but its axis has others. Choose other levels.")
    values, variances = _contents(histogram)
    for i in own.values():
        if np.moveaxis(values, i, 0)[len(histogram.axes[i]) :].any():
            raise InputError(
                f"The axis {names[i]!r} was filled with a name that it lacks, into a hidden bin. "
                "Add the name to its categories, or give it growth=True."
            )
    flows = [
        (histogram.axes[i].traits.underflow, histogram.axes[i].traits.overflow) for i in variables
    ]
    padding = [(0, 0)] * len(ROLES) + [(1 - below, 1 - above) for below, above in flows]

    def arranged(array: Floats) -> Floats:
        array = array.transpose([own[role] for role in ROLES if role in own] + variables)
        array = np.expand_dims(array, [k for k, role in enumerate(ROLES) if role not in own])
        return np.pad(array, padding) if np.any(padding) else array

    edges = tuple(np.array(histogram.axes[i].edges, float) for i in variables)
    errors = None if variances is None else arranged(variances)
    titles = (vars(histogram.axes[i]).get("label") or names[i] for i in variables)
    whole = Template(arranged(values), errors, edges, ((),) * len(edges), str(next(titles, "")))
    return _Block([positions.get(role, {"": 0}) for role in ROLES], whole)


def _levels(
    keys: Sequence[str], levels: Sequence[str] | None, on_axes: Mapping[str, Mapping[str, int]]
) -> Sequence[str]:
    if levels is None and len(keys) == 1 and on_axes.get("sample", {}).keys() <= set(keys):
        return ["sample"]
    if len(levels or ()) != len(keys):
        raise InputError(
            f"It is {len(keys)} deep in a dict. Say what the keys are, from the outside in, as "
            'levels=("sample", "region"), or pass only the histogram to fit.'
        )
    return levels or ()


def _contents(histogram: Any) -> tuple[Floats, Floats | None]:
    if histogram.kind != "COUNT":
        raise InputError("It is a profile, which holds means. Give a histogram of counts.")
    values, variances = (
        np.asarray(histogram.values(flow=True), float),
        histogram.variances(flow=True),
    )
    if values.ndim != histogram.ndim:
        raise InputError("It has several values in each bin. Use Weight storage.")
    if histogram.storage_type is bh.storage.Weight and (variances < 0).any():
        raise InputError("It has a negative variance. Fill it again.")
    # Without sums of squares the libraries take the contents for them, even if set by hand.
    if histogram.storage_type is not bh.storage.Weight and (
        getattr(histogram, UNKNOWN_ERRORS, False) or (values != abs(np.round(values))).any()
    ):
        return values, None
    return values, None if variances is None else np.asarray(variances, float)
