"""Open the models of a scan, whether its points have one mass or several."""

from collections.abc import Mapping, Sequence
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hepstatlim.api.formats import check_workspace_size
from hepstatlim.api.loading import naming, parsed
from hepstatlim.api.sources import Keywords, expanded, listed_masses, opened
from hepstatlim.io.checksums import checksums_of_reading
from hepstatlim.io.input_limits import within_limits
from hepstatlim.io.locating import located
from hepstatlim.io.pyhf_json import Known, read_workspace
from hepstatlim.io.text_files import file_status
from hepstatlim.limit.assembly import spoken
from hepstatlim.limit.slicing import Place, sliced
from hepstatlim.model.checks import finite
from hepstatlim.model.collecting import collection_paused
from hepstatlim.model.errors import InputError
from hepstatlim.model.options import Options

if TYPE_CHECKING:
    from hepstatlim.analysis.reading import Analysis
    from hepstatlim.analysis.work import CacheOption

Where = Mapping[str, float] | None

_JSON = (".json", ".gz")
_SAME_MASS = 1e-6  # relative, since a file may hold its masses in single precision
_OFFERED = 5


class Placed(NamedTuple):
    """The models of a scan, by one mass or by a pair."""

    models: dict[Any, Any]
    checksums: dict[str, str]
    analysis: "Analysis | None" = None
    axes: tuple[str, ...] = ()
    """The names of the masses, where the points came with names or with several coordinates."""
    where: Mapping[str, float] = {}
    names: Mapping[Any, str] = {}


def index_of(points: Sequence[Any], at: object) -> int:
    """Return which of a scan's masses, or pairs of masses, is the wanted one."""
    places = np.array(points, float).reshape(len(points), -1)
    masses = list(at) if isinstance(at, tuple | list | np.ndarray) else [at]
    if len(masses) != places.shape[1] or not all(isinstance(mass, Real) for mass in masses):
        wanted = "one mass" if places.shape[1] == 1 else "a pair of masses"
        raise InputError(f"at must be {wanted} of the scan, not {at!r}.")
    order = np.argsort(np.abs(places - np.array(masses, float)).sum(axis=1), kind="stable")
    if not np.allclose(places[order[0]], np.array(masses, float), rtol=_SAME_MASS, atol=0):
        offered = "; ".join(", ".join(f"{m:g}" for m in places[i]) for i in order[:_OFFERED])
        raise InputError(f"at: the scan has no point {at!r}. The nearest are {offered}.")
    return int(order[0])


def from_models(
    source: Any,
    where: Where,
    masses: Sequence[Any] | float | None,
    options: Mapping[str, Any],
    keywords: Keywords,
    cache: "CacheOption",
) -> Placed:
    """Open a file or a mapping. The coordinates of a mapping by tuples are named m1, m2, ..."""
    source, masses = expanded(source), listed_masses(masses, options)
    if not (isinstance(source, Mapping) and any(isinstance(key, tuple) for key in source)):
        if where is not None:
            raise InputError("where slices points that have several coordinates. Leave it out.")
        return Placed(*opened(source, masses, options, keywords, cache))
    if len({len(key) if isinstance(key, tuple) else 0 for key in source}) > 1 or () in source:
        raise InputError("Give every model the same number of masses, as {(m1, m2): model}.")
    by_place = {tuple(finite(x, "Each mass") for x in key): source[key] for key in source}
    labels = [f"m{i + 1}" for i in range(len(next(iter(source))))]
    axes, chosen, held = _chosen(labels, list(by_place), where, masses)
    given: Any = {at: by_place[at] for at in chosen.values()}
    models, checksums, _ = opened(given, None, options, keywords, cache, several_masses=True)
    return Placed({key: models[at] for key, at in chosen.items()}, checksums, None, axes, held)


@collection_paused()
def from_patchset(
    source: Any,
    patchset: Any,
    where: Where,
    masses: Sequence[Any] | float | None,
    options: Mapping[str, Any],
    **reading: Any,
) -> Placed:
    """Apply each patch to a workspace, whose samples are read once for all."""
    from hepstatlim.io.pyhf_patches import patched, placed_patches

    masses = listed_masses(masses, options)
    Options.parse(options)  # a wrong option must not wait for the files
    is_json = not isinstance(source, str | PathLike) or Path(source).suffix.lower() in _JSON
    with checksums_of_reading() as checksums:
        workspace, content = parsed(source) if is_json else None, parsed(patchset)
    if not is_json:
        file_status(Path(source))
    if not (isinstance(workspace, dict) and "channels" in workspace):
        raise InputError(
            "A patch set needs its background-only pyhf workspace as the source, as in "
            "scan BkgOnly.json --patchset patchset.json."
        )
    with naming(patchset):
        labels, patches = placed_patches(content)
        axes, chosen, held = _chosen(labels, list(patches), where, masses)
    known: Known = {}
    models, names = {}, {key: patches[at].name for key, at in chosen.items()}
    for key, at in chosen.items():
        with located(f"With the patch {names[key]!r}"):
            whole = patched(workspace, patches[at].operations)
            check_workspace_size(whole)
            models[key] = within_limits(read_workspace(whole, known=known, **reading))
    return Placed(models, checksums, None, axes, held, names)


def _chosen(
    labels: Sequence[str], places: Sequence[Place], where: Where, masses: Sequence[Any] | None
) -> tuple[tuple[str, ...], dict[Any, Place], dict[str, float]]:
    """Return the axes, each place by its mass or its pair of masses, and what holds at them all."""
    free, kept, held = sliced(labels, places, where)
    by_axes = {tuple(at[i] for i in free): at for at in kept}
    if masses is not None:
        wanted = [tuple(m) if hasattr(m, "__iter__") else (m,) for m in masses]
        for start in set(wanted) - {key[:size] for key in by_axes for size in (1, 2)}:
            firsts = sorted({key[0] for key in by_axes})
            raise InputError(
                f"masses: there is no model at {', '.join(map(str, start))}. "
                f"{labels[free[0]]} takes the values {spoken(firsts, most=60)}."
            )
        by_axes = {key: at for key, at in by_axes.items() if key in wanted or key[:1] in wanted}
    if not by_axes:
        raise InputError("There is nothing to scan. Name at least one of the masses.")
    chosen = {key if key[1:] else key[0]: at for key, at in by_axes.items()}
    return tuple(labels[i] for i in free), chosen, held
