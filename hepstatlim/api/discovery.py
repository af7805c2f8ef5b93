"""The p-value of the background against mass, with the look-elsewhere effect."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from hepstatlim.api.edited_cells import edited_cells
from hepstatlim.api.loading import FilePath
from hepstatlim.api.masses import Point, at_each_mass, settled
from hepstatlim.api.preparing import announced, prepared
from hepstatlim.api.scanning import checked_labels
from hepstatlim.api.sources import ByMass, Keywords, opened
from hepstatlim.api.testing import significance_by, tester_for
from hepstatlim.limit.assembly import distinct_warnings
from hepstatlim.limit.p_values import PValues
from hepstatlim.model.binned import Model
from hepstatlim.model.cost import CostModel
from hepstatlim.model.errors import InputError
from hepstatlim.model.hypothesis_results import Significance
from hepstatlim.model.options import Options

if TYPE_CHECKING:
    from hepstatlim.analysis.cells import Cells
    from hepstatlim.analysis.work import CacheOption
    from hepstatlim.studies.shared_data import Split


def p_values(
    source: FilePath | ByMass,
    *,
    masses: Sequence[float] | None = None,
    look_elsewhere: bool = True,
    labels: Mapping[str, str] | None = None,
    keywords: Keywords = None,
    cache: "CacheOption" = True,
    **options: Any,
) -> PValues:
    """Return the local p-value at each mass, and the global one of the largest excess.

    The global p-value comes from background-only toys, each of which is fitted at every mass.
    Counts and auxiliary measurements of one name are the same at all masses.

    Parameters
    ----------
    source, masses, labels, keywords, cache
        As for `scan`.
    look_elsewhere
        False gives the local p-values alone.
    **options
        Those of `significance`. ``precision`` is relative on the global p-value, by default 0.05.

    Examples
    --------
    >>> import hepstatlim as hsl
    >>> windows = {100: [1, 0], 200: [0, 1]}
    >>> models = {m: hsl.Counting([9, 4], [5, 5], signal) for m, signal in windows.items()}
    >>> result = hsl.p_values(models)
    >>> result.mass, round(result.local_p, 3), round(result.trial_factor)
    (100.0, 0.068, 2)
    """
    if "method" in options:
        raise InputError("A p-value has no method. Leave method out.")
    labels = checked_labels(labels)
    models, _, analysis = opened(source, masses, options, keywords, cache)
    labels = {**(analysis.labels if analysis else {}), **labels}
    points = {
        mass: prepared(model, {**options, "method": "cls"}, needs_signal=False)
        for mass, model in sorted(models.items())
    }
    _check(points)
    first, chosen = next(iter(points.values()))
    shared = look_elsewhere and len(points) > 1
    ready: dict[float, Any] = {mass: model for mass, (model, _) in points.items()}
    cells = edited_cells(analysis, points) if analysis else None
    split = _split(cells, ready) if cells else None
    if shared and chosen.inject:
        raise InputError(
            "inject gives each mass its own data, which have no global p-value. "
            "Give look_elsewhere=False (--no-look-elsewhere)."
        )
    if shared and not isinstance(first, Model):
        raise InputError(
            "A cost function does not say how to repeat its experiment, so it has no global "
            "p-value. Bin the data, or give look_elsewhere=False."
        )
    if shared and split is None:
        from hepstatlim.studies.shared_data import check_counts_agree  # loads numba

        check_counts_agree(ready)

    points = settled(points, partial(tester_for(first, chosen).resolved, discovery=True))
    found = dict(at_each_mass(_local, points, "Local p-values"))
    local = [found[mass] for mass in points]
    mass, peak = max(zip(points, local, strict=True), key=lambda pair: pair[1].z or 0.0)
    assert peak.p is not None
    assert peak.z is not None
    result = PValues(
        masses=tuple(points),
        local=tuple(local),
        mass=mass,
        local_p=peak.p,
        local_z=peak.z,
        labels=labels,
        warnings=tuple(distinct_warnings(list(points), [x.warnings for x in local])),
    )
    if shared:
        from hepstatlim.studies.look_elsewhere import PRECISION, global_p

        precision = {**first.defaults, **options}.get("precision", PRECISION)
        details = global_p(ready, local, replace(chosen, precision=precision), split)._asdict()
        details["warnings"] += result.warnings
        details["global_p"], details["global_z"] = details.pop("p"), details.pop("z")
        result = replace(result, seed=chosen.seed, **details)
    elif look_elsewhere:
        result = replace(result, global_p=peak.p, global_z=max(peak.z, 0.0), trial_factor=1.0)
    return announced(result)


def _check(points: Mapping[float, Point]) -> None:
    for mass, (model, options) in points.items():
        if model.blind:
            raise InputError(
                "A blind search has no observed p-value. To unblind an analysis file, set "
                "blind = false under [analysis]."
            )
        if not model.has_signal:
            raise InputError(f"Mass {mass:g} has no signal. Name the others in masses.")
        tester_for(model, options)


def _split(cells: "Cells", models: Mapping[float, Model]) -> "Split":
    from hepstatlim.analysis.assembly import mc_name
    from hepstatlim.studies.shared_data import Split

    names = {
        mass: [mc_name("background", name) for name in model.bin_names]
        for mass, model in models.items()
    }
    return Split(cells.bins, cells.background, cells.variances, names)


def _local(model: Model | CostModel, options: Options) -> Significance:
    return significance_by(model, tester_for(model, options)(options))
