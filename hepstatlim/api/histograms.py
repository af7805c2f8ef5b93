"""Models from histograms, as coffea makes them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from hepstatlim.analysis.assembly import Rules, assemble, normalisations
from hepstatlim.analysis.document import first_problem
from hepstatlim.analysis.sample_schema import General, Region
from hepstatlim.analysis.schema import Systematic
from hepstatlim.analysis.yields import SIGNAL, RegionYields, Yield
from hepstatlim.api.formats import refuse_pickle
from hepstatlim.api.hist_names import Datasets, Patterns, found, listed, paired
from hepstatlim.api.hist_yields import HistYields
from hepstatlim.io.hist_table import ROLES, HistogramTable
from hepstatlim.io.uhi_json import read_uhi
from hepstatlim.io.units import PICOBARNS
from hepstatlim.model.checks import choice, finite
from hepstatlim.model.errors import InputError, nearest
from hepstatlim.model.modifiers import Linear
from hepstatlim.model.parameters import Parameter

Table = TypeVar("Table", bound=BaseModel)

_ONLY_REGION = "SR"


def from_hist(
    histograms: Any,
    *,
    data: Patterns | None,
    signal: Patterns | Mapping[float, Patterns],
    backgrounds: Patterns | Mapping[str, Patterns] = (),
    sample_axis: str = "dataset",
    region_axis: str = "region",
    variation_axis: str = "systematic",
    mass_axis: str | None = None,
    levels: Sequence[str] | None = None,
    nominal: str = "nominal",
    regions: Patterns = "*",
    control: Patterns = (),
    variations: Mapping[str, Any] = {},
    ignore: Patterns = (),
    systematics: Mapping[str, Any] = {},
    free: Patterns = (),
    scale: Mapping[str, float] = {},
    may_be_empty: Patterns = (),
    bins: Sequence[float] | Mapping[str, Sequence[float]] = (),
    overflow: str = "error",
    mc_statistics: bool | str = True,
    negative_bins: str = "error",
    empty_bins: str = "keep",
    unit: str | None = None,
) -> Any:
    """Return the model of some histograms, or a mapping from mass to model for `scan`.

    Parameters
    ----------
    histograms
        A ``hist.Hist`` or boost-histogram, a dict of them, or a UHI JSON file of either.
    data, signal, backgrounds
        Names or shell-style patterns of samples. ``data=None`` is blind. A signal with ``{mass}``
        in it, or a mapping from mass, gives a model for each mass. ``backgrounds`` maps each
        process to its samples; in a list, each sample is a process.
    sample_axis, region_axis, variation_axis, mass_axis
        The names of the category axes. All but the first may be absent. Other axes are fitted.
    levels
        What the keys of nested dicts are, from the outside in: ``"sample"`` (the default),
        ``"region"``, ``"variation"`` or ``"mass"``.
    nominal
        The name of the unvaried histogram on the variation axis.
    regions, control
        The regions to fit, which must share no event, and those that stay visible when blind.
    variations, ignore
        Names that end in up and down pair up. ``variations`` maps other systematics to (up, down),
        of which one may be ``"mirror"`` or ``"nominal"``, and ``ignore`` leaves names out.
    systematics
        Normalisations by name: ``"4%"``, or a table of an analysis file as a dict.
    free
        The backgrounds whose normalisation floats.
    scale
        A factor for each sample or pattern, such as luminosity x cross section / sum of weights.
    may_be_empty
        The samples that may be absent, because none of their events passed.
    bins, overflow, mc_statistics, negative_bins, empty_bins
        As in an analysis file. ``bins`` may map regions to their edges.
    unit
        ``"pb"`` or ``"fb"``, if the signal is that for a cross section of 1 in this unit.
    """
    mappings = {"variations": variations, "systematics": systematics, "scale": scale}
    for option, value in mappings.items():
        if not isinstance(value, Mapping):
            raise InputError(f"{option} must be a dict, not {value!r:.60}.")
    if isinstance(histograms, str | PathLike):
        refuse_pickle(Path(histograms))
        histograms = read_uhi(Path(histograms))
    if levels is not None:
        levels = [choice(level, ROLES, "level") for level in listed(levels, "levels")]
    axes = dict(zip(ROLES, (sample_axis, region_axis, variation_axis, mass_axis), strict=True))
    table = HistogramTable(histograms, axes, levels)
    names = table.names
    if mass_axis is not None and not any(names["mass"]):
        raise InputError(f"There is no axis {mass_axis!r}. Leave mass_axis out.")

    datasets = Datasets(names["sample"], may_be_empty)
    observed = None if data is None else datasets.take(data, "data")
    signals = datasets.signals(signal)
    processes = _processes(backgrounds, datasets)
    simulated = [name for own in (*signals.values(), *processes.values()) for name in own]
    labels = {region or _ONLY_REGION: region for region in names["region"]}
    labels = {label: labels[label] for label in found(regions, labels, "regions", "region")}
    tables = _region_tables(labels, bins, overflow)
    pairs = paired(_varied(names["variation"], nominal, ignore), variations)
    sums = HistYields(table, tables, nominal, pairs, _scales(scale, datasets, observed or []))
    points = _points(signals, table, sums)

    policies = {"negative_bins": negative_bins, "empty_bins": empty_bins}
    general = _checked(General, "", luminosity="1 /pb", mc_statistics=mc_statistics, **policies)
    rules = Rules(general.mc_statistics, general.negative_bins, general.empty_bins)
    entries = {name: _systematic(name, given, pairs) for name, given in systematics.items()}
    norms = normalisations(entries, [SIGNAL, *processes], labels)
    floating = found(free, processes, "free", "background")
    visible = tuple(found(control, labels, "control", "region"))
    fields = {
        "unit": None if unit is None else choice(unit, PICOBARNS, "unit"),
        "defaults": {"control": visible} if visible else {},
    }

    def background(process: str, region: str, category: str) -> Yield:
        errors = rules.mc_statistics != "false"
        own = sums.expected(process, processes[process], region, category, errors=errors)
        factor = Parameter(f"{process} normalisation", lower=0.0)
        return own._replace(factors=((factor, Linear(factor.name)),) * (process in floating))

    models, common = {}, dict[tuple[str, str], RegionYields]()
    for mass, (own, category) in points.items():
        made = []
        for label, region in labels.items():
            if (label, category) not in common:
                sums.size(region, simulated)
                counts = None if observed is None else sums.counts(observed, region, category)
                yields = [background(process, region, category) for process in processes]
                axis = sums.binning.axis(region)
                common[label, category] = RegionYields(label, counts, yields, [], *axis)
            errors = rules.mc_statistics == "true"
            expected = sums.expected(SIGNAL, own, region, category, errors=errors)
            made.append(common[label, category]._replace(signals=[expected]))
        try:
            models[mass] = model = assemble(made, mass, norms, rules, **fields)[0]
        except InputError as error:
            raise InputError(str(error).replace(" in [analysis]", "")) from None
        if datasets.unused:
            left = {"samples left out": f"{', '.join(datasets.unused):.200}"}
            models[mass] = replace(model, conventions={**model.conventions, **left})
    return models.get(None, models)


def _processes(backgrounds: Any, datasets: Datasets) -> dict[str, list[str]]:
    if not isinstance(backgrounds, Mapping):
        return {name: [name] for name in datasets.take(backgrounds, "backgrounds")}
    if SIGNAL in backgrounds:
        raise InputError(f"backgrounds: {SIGNAL!r} is the signal's name. Choose another.")
    return {str(k): datasets.take(own, f"background {k!r}") for k, own in backgrounds.items()}


def _varied(names: Mapping[str, None], nominal: str, ignore: Patterns) -> list[str]:
    if nominal not in names and "" not in names:
        raise InputError(f"nominal: There is no variation {nominal!r}. {nearest(nominal, names)}")
    left_out = {nominal, "", *found(ignore, names, "ignore", "variation")}
    return [name for name in names if name not in left_out]


def _scales(scale: Mapping[str, float], datasets: Datasets, data: list[str]) -> dict[str, float]:
    scales: dict[str, float] = {}
    for pattern, factor in scale.items():
        names = datasets.matching(pattern, "scale")
        if names and set(names) <= set(data):
            raise InputError(f"scale: {pattern!r} is data, which must stay raw counts. Remove it.")
        for name in names:
            scales[name] = scales.get(name, 1.0) * finite(factor, f"scale: that of {pattern!r}")
    return scales


def _region_tables(labels: Mapping[str, str], bins: Any, overflow: str) -> dict[str, Region]:
    edges = bins if isinstance(bins, Mapping) else dict.fromkeys(labels, bins)
    for label in edges.keys() - labels.keys():
        raise InputError(f"bins: There is no region {label!r}. {nearest(label, labels)}")
    own = {k: {"bins": np.ravel(v).tolist()} if np.size(v) else {} for k, v in edges.items()}
    return {
        region: _checked(Region, "", overflow=overflow, **own.get(label, {}))
        for label, region in labels.items()
    }


def _points(
    signals: Mapping[float | None, list[str]], table: HistogramTable, sums: HistYields
) -> dict[float | None, tuple[list[str], str]]:
    """Return the signal's datasets at each mass, with its category on the mass axis."""
    if not any(table.names["mass"]):
        return {mass: (own, "") for mass, own in signals.items()}
    if None not in signals or "" in table.names["mass"]:
        raise InputError("With a mass axis, all histograms need it, and signal takes no masses.")
    sums.signal_masses = {name for own in signals[None] for name in table.filled(own, "mass")}
    try:
        return {
            float(name): (signals[None], name) for name in sorted(sums.signal_masses, key=float)
        }
    except ValueError:
        raise InputError("The signal's categories on the mass axis must be numbers.") from None


def _systematic(name: str, given: Any, pairs: Mapping[str, Any]) -> Systematic:
    if name in pairs:
        raise InputError(f"systematics: {name!r} is a variation already. Choose another name.")
    keys = dict(given) if isinstance(given, Mapping) else {"norm": given}
    keys = {str(key): list(v) if isinstance(v, tuple) else v for key, v in keys.items()}
    return _checked(Systematic, f"systematics.{name}.", **keys)


def _checked(table: type[Table], place: str, /, **keys: Any) -> Table:
    try:
        return table.model_validate(keys)
    except ValidationError as error:
        raise InputError(place + first_problem(error)) from None
