"""What a result has to draw, and the labels that a caller changes for one figure."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from hepstatlim.limit.labels import CHOICES, LABELS, LIMIT_PARTS, Look, as_label, look_of
from hepstatlim.limit.p_values import PValues
from hepstatlim.limit.result import Scan
from hepstatlim.model.checks import choice
from hepstatlim.model.errors import InputError
from hepstatlim.plot.text import check_labels

Labelled = TypeVar("Labelled", bound=Any)
Kind = TypeVar("Kind")

WITH_ERROR = frozenset({"observed", "error", "theory", "excluded"})
WITH_EXPECTED = frozenset({"observed", "expected", "theory", "excluded"})
_OF_P_VALUES = ("style", "svg", "x_range", "x_scale")
_OF_GRIDS = (*_OF_P_VALUES, "y_range", "y_scale")


def by_label(given: Any, kind: type[Kind], alone: str = "") -> dict[str, Kind]:
    """Return the results that a mapping holds, or a single one under the label ``alone``."""
    results = given if isinstance(given, Mapping) else {alone: given}
    if not results or not all(isinstance(result, kind) for result in results.values()):
        raise InputError(
            f"Expected {kind.__name__} or a mapping from label to such, not {given!r:.60}."
        )
    return {str(label): result for label, result in results.items()}


def changes_of(labels: Mapping[str, Any] | None, **options: Any) -> dict[str, str]:
    """Return the labels and options that were given, as a result stores them."""
    given = {**(labels or {}), **{key: x for key, x in options.items() if x is not None}}
    return {choice(key, LABELS, "label"): as_label(x) for key, x in given.items() if x is not None}


def relabelled(result: Labelled, changes: Mapping[str, str]) -> Labelled:
    """Return a result with other labels."""
    labels = {**result.labels, **changes}
    check_labels(labels, None)
    return replace(result, labels=labels)


def restyled(result: Labelled, changes: Mapping[str, str]) -> Labelled:
    """Return a result with other labels, and refuse a request that it cannot meet."""
    result = relabelled(result, changes)
    if isinstance(result, Scan):
        check_drawable([result], changes)
        return result
    kind, usable, axes = (
        ("p-values", _OF_P_VALUES, [result.masses])
        if isinstance(result, PValues)
        else ("a grid", _OF_GRIDS, result.places.values())
    )
    for key in (key for key in changes if key in CHOICES and key not in usable):
        raise InputError(f"{key} is for a scan along one mass, not {kind}. Leave it out.")
    for axis, masses in zip("xy", axes, strict=False):
        _check_view(look_of(changes), axis, masses)
    return result


def check_drawable(scans: Sequence[Scan], changes: Mapping[str, str]) -> None:
    """Refuse a request that these scans cannot meet.

    Labels stored in a scan are not held to this, since they were written before its result.
    """
    look = look_of(changes)
    lacks = [_lacking(scan) for scan in scans]
    for part in sorted(look.show or ()):
        if all(part in lacking for lacking in lacks):
            raise InputError(f"Cannot show {part}: {lacks[0][part]}. Leave it out of show.")
    if look.ratio and any(scan.theory is None for scan in scans):
        raise InputError("ratio needs a theory to divide by, and a scan has none. Leave it out.")
    _check_view(look, "x", [mass for scan in scans for mass in scan.masses])


def _check_view(look: Look, axis: str, masses: Sequence[float]) -> None:
    """Refuse a scale or a range of the x or y axis that cannot show some masses."""
    scale, view = getattr(look, f"{axis}_scale"), getattr(look, f"{axis}_range")
    first, last = min(masses), max(masses)
    if scale == "log" and not view and first <= 0:
        raise InputError(
            f"{axis}_scale log cannot show the mass {first:g}. Start {axis}_range above 0."
        )
    if view and (view[1] < first or last < view[0]):
        raise InputError(f"{axis}_range holds none of the masses, which are {first:g} to {last:g}.")


def parts_of(scan: Scan, wanted: Collection[str]) -> set[str]:
    """Return those of the wanted parts that a scan has. Another limit stands in for a lost one."""
    parts = set(wanted) - _lacking(scan).keys()
    if parts.isdisjoint(LIMIT_PARTS) and not set(wanted).isdisjoint(LIMIT_PARTS):
        parts |= {"expected" if scan.excluded is None else "observed"} - _lacking(scan).keys()
    return parts


def _lacking(scan: Scan) -> dict[str, str]:
    """Return the parts that a scan cannot show, each with the cause."""
    causes = {}
    if not scan.has_errors:
        causes["error"] = "no limit of the scan has an error"
    if scan.excluded is None:
        causes |= dict.fromkeys(("observed", "error"), "the scan is blind")
    if not any(limit.expected for limit in scan.limits):
        causes |= dict.fromkeys(("expected", "median"), "the scan has no expected limits")
    if scan.theory is None:
        causes |= dict.fromkeys(("theory", "theory_line", "excluded"), "the scan has no theory")
    return causes
