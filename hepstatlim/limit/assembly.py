"""From a limit at each mass to the result of the scan."""

from collections.abc import Iterator, Sequence
from typing import Any

from hepstatlim.limit.crossing import Comparison
from hepstatlim.limit.curves import LimitCurves
from hepstatlim.limit.interpolation import DEFAULT, checked_interpolation
from hepstatlim.limit.result import Scan
from hepstatlim.limit.theory import Theory
from hepstatlim.model.errors import InputError, listing
from hepstatlim.model.results import UpperLimit
from hepstatlim.studies.covariance import covariance


def check_comparable(
    masses: Sequence[float], theory: Theory | None, interpolation: str | None
) -> None:
    """Refuse what `assemble` could not use, so that it is known before any limit is computed."""
    checked_interpolation(interpolation)
    if theory is None:
        return
    checked_interpolation(theory.interpolation, "interpolation of the theory")
    if theory.masses[-1] < masses[0] or masses[-1] < theory.masses[0]:
        raise InputError(
            f"The theory covers masses {_span(theory.masses)} and the scan {_span(masses)}, so "
            "they cannot be compared. Give both in one unit, or extend the theory."
        )


def assemble(
    masses: Sequence[float],
    limits: Sequence[UpperLimit],
    theory: Theory | None = None,
    interpolation: str | None = None,
) -> Scan:
    """Interpolate limits at rising masses, and cross them with a theory."""
    check_comparable(masses, theory, interpolation)
    asked = checked_interpolation(interpolation)

    def compared(default: str) -> tuple[str, Theory | None, Comparison | None]:
        kind = default if asked == DEFAULT else asked
        if theory is None:
            return kind, None, None
        resolved = theory.settled(masses, default, kind)
        return kind, resolved, Comparison(masses, LimitCurves(masses, limits, kind), resolved)

    kind, resolved, comparison = compared("spline")
    reason = None
    if asked == DEFAULT and any(x.mc_error or any(x.expected_mc_error or ()) for x in limits):
        reason = "a spline would magnify the noise of the toys"
    elif asked == DEFAULT and comparison and comparison.has_unbracketed_crossing():
        reason = "the spline has a crossing that the points do not bracket"
    if reason:
        kind, resolved, comparison = compared("pchip")

    blind = any(limit.status == "blind" for limit in limits)
    return Scan(
        masses=tuple(masses),
        limits=tuple(limits),
        covariance=None if blind else covariance(limits),
        excluded=None if blind else comparison.observed() if comparison else (),
        expected_excluded=comparison.expected() if comparison else (),
        theory=resolved,
        interpolation=kind,
        interpolation_reason=reason,
        warnings=tuple(_warnings(masses, limits, theory)),
    )


def spoken(places: Sequence[Any], most: int = 12) -> str:
    """Name masses, or pairs of them, in a message.

    >>> spoken([(100.0, 0.5), (200.0, 0.0), (300.0, 0.0)], most=2)
    '(100, 0.5), (200, 0) and 1 more'
    """
    names = (f"({spoken(at)})" if isinstance(at, tuple) else f"{at:g}" for at in places[:most])
    return listing(names, len(places))


def distinct_warnings(masses: Sequence[Any], by_mass: Sequence[Sequence[str]]) -> Iterator[str]:
    """Yield each distinct warning once, with its masses unless it holds for all."""
    affected: dict[str, list[Any]] = {}
    for mass, messages in zip(masses, by_mass, strict=True):
        for message in dict.fromkeys(messages):
            affected.setdefault(message, []).append(mass)
    for message, at in affected.items():
        yield message if len(at) == len(masses) else f"At mass {spoken(at)}: {message}"


def point_warnings(masses: Sequence[Any], limits: Sequence[UpperLimit]) -> Iterator[str]:
    """Yield the warnings of the limits, and one for the points that have none."""
    gaps = {
        kind: [f"The limit is {kind}, so the curve has a gap."] for kind in ("empty", "unbounded")
    }
    return distinct_warnings(masses, [[*x.warnings, *gaps.get(x.status, ())] for x in limits])


def _warnings(
    masses: Sequence[float], limits: Sequence[UpperLimit], theory: Theory | None
) -> Iterator[str]:
    yield from point_warnings(masses, limits)
    if theory and (masses[0] < theory.masses[0] or theory.masses[-1] < masses[-1]):
        yield (
            f"The theory covers masses {_span(theory.masses)} of a scan over {_span(masses)}. "
            "It is not extrapolated, so nothing is excluded outside it."
        )


def _span(masses: Sequence[float]) -> str:
    return f"{masses[0]:g} to {masses[-1]:g}"
