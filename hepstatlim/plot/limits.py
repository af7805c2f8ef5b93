"""The figures of a mass scan. Each draws on given Axes, or on new ones, and returns them."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from hepstatlim.io.tex import literal
from hepstatlim.limit.curves import fine_grid
from hepstatlim.limit.interpolation import Curve
from hepstatlim.limit.labels import Look, look_of
from hepstatlim.limit.result import Scan
from hepstatlim.model.errors import InputError
from hepstatlim.plot.canvas import Canvas, has_room_for_header
from hepstatlim.plot.choices import WITH_ERROR, WITH_EXPECTED, changes_of, parts_of, restyled
from hepstatlim.plot.colours import BLUE, GREY, ORANGE, PURPLE, RED
from hepstatlim.plot.parts import Parts, Pen
from hepstatlim.plot.style import along_mass
from hepstatlim.plot.text import check_labels, legend_title, observed_label, quantity, with_unit

_COMPONENT_LOOKS = ((BLUE, "s", "--"), (ORANGE, "^", "-."), (RED, "v", ":"), (PURPLE, "D", "--"))
_OTHERS_LOOK = (GREY, "x", "-.")


def limit_curve(
    scan: Scan,
    *,
    show: str | Collection[str] | None = None,
    ratio: bool | None = None,
    style: str | None = None,
    labels: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the limit with its error band, the theory and the mass limit (Raja, figure 11).

    A blind scan has no observed limit, so its expected band is drawn.

    Parameters
    ----------
    scan
        The result of `hepstatlim.scan`.
    show
        The parts to draw: any of ``observed``, ``error``, ``expected`` or only its ``median``,
        ``theory`` or only its ``theory_line``, and ``excluded``.
    ratio
        Whether to divide everything by the theory.
    style
        ``CMS``, ``ATLAS``, ``LHCb``, ``ALICE``, ``DUNE``, ``ROOT`` or ``default``, if not that of
        the experiment.
    labels
        Any keys of an analysis file's ``[plot]`` table, in place of the scan's own.
    ax
        The Axes to draw on, in the caller's fonts and sizes.
    """
    scan = _restyled(scan, changes_of(labels, show=show, ratio=ratio, style=style))
    return _limits(scan, look_of(scan.labels).show or WITH_ERROR, ax)


def expected_band(
    scan: Scan,
    *,
    ratio: bool | None = None,
    style: str | None = None,
    labels: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the limit over the green and yellow band of those expected from background alone."""
    scan = _restyled(scan, changes_of(labels, ratio=ratio, style=style))
    return _limits(scan, WITH_EXPECTED, ax)


def error_components(
    scan: Scan,
    *,
    style: str | None = None,
    labels: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the error of the limit and its largest components against mass (Raja, figure 10)."""
    scan = _restyled(scan, changes_of(labels, style=style))
    if not scan.has_errors:
        raise InputError(
            "No limit of this scan has an error to draw. It is blind, was run with error=None, "
            "or has no limit at any mass."
        )
    errors = np.array([limit.error for limit in scan.limits], float)
    names = dict.fromkeys(name for limit in scan.limits for name in limit.components or ())
    parts = {
        name: np.array([(x.components or {}).get(name, 0.0) for x in scan.limits]) + 0 * errors
        for name in names
    }
    shares = {name: np.nansum(part / np.where(errors, errors, 1)) for name, part in parts.items()}
    ranked = sorted(parts, key=lambda name: -shares[name])
    shown, rest = ranked[: len(_COMPONENT_LOOKS)], ranked[len(_COMPONENT_LOOKS) :]
    lines = [(f"Total error ({scan.error_method})", errors, ("k", "o", "-"))]
    lines += [
        (literal(n), parts[n], look) for n, look in zip(shown, _COMPONENT_LOOKS, strict=False)
    ]
    if rest:
        label = literal(rest[0]) if len(rest) == 1 else f"{len(rest)} others"
        lines.append((label, np.linalg.norm([parts[name] for name in rest], axis=0), _OTHERS_LOOK))

    # No overshoot, so that a component that is small between large ones stays below the total.
    kind = "pchip" if scan.interpolation == "spline" else scan.interpolation
    steep = np.nanmax(errors) > 30 * errors[errors > 0].min(initial=np.inf)
    with along_mass(scan.masses, scan.labels, ax, may_enter=True) as axes:
        canvas = Canvas(axes, fine_grid(scan.masses), Look(y_scale="log" if steep else "linear"))
        for label, values, (colour, marker, dashes) in lines:
            curve = Curve(scan.masses, values, kind)(canvas.grid)
            line = canvas.line(curve, scan.masses, linestyle=dashes, color=colour, marker=marker)
            if values is errors:
                canvas.enter(line, label, curve)
            else:
                canvas.enter(line, label)
                canvas.follow(curve)
        title = legend_title(scan) + f"\n{observed_label(scan)}" * bool(scan.injected)
        canvas.finish(title, with_unit("Error of the limit", scan.unit))
    return axes


def _restyled(scan: Scan, changes: Mapping[str, str]) -> Scan:
    if not isinstance(scan, Scan):
        raise InputError(
            "Give the result of a scan along one mass. overlay draws several, and contour a grid."
        )
    check_labels({}, scan.theory)
    return restyled(scan, changes)


def _limits(scan: Scan, wanted: Collection[str], ax: Axes | None) -> Axes:
    look, shown = look_of(scan.labels), parts_of(scan, wanted)
    ratio = look.ratio and scan.theory is not None
    seen, foreseen = (bool(shown & set(x)) for x in (("observed", "error"), ("expected", "median")))
    with along_mass(scan.masses, scan.labels, ax, may_enter=has_room_for_header(look)) as axes:
        canvas = Canvas(axes, fine_grid(scan.masses, scan.theory), look)
        parts = Parts(scan, canvas, Pen(), ratio=ratio)
        if "observed" in shown:
            line, values = parts.observed()
            canvas.enter(line, observed_label(scan), values)
        if "error" in shown:
            band, *edges = parts.error_band(filled="expected" not in shown)
            canvas.enter(band, f"Error of the limit ({scan.error_method})", *edges)
        if foreseen:
            line, values = parts.median()
            canvas.enter(line, "Median expected", values)
        if "expected" in shown:
            parts.expected_bands()
        if (seen or foreseen) and not canvas.entries:
            canvas.enter(Patch(visible=False), "No limit at any mass")
        if shown & {"theory", "theory_line"}:
            canvas.enter(*parts.theory(band="theory" in shown))
        if "excluded" in shown and seen:
            # Beside the expected band alone, errors would be taken for that band's.
            errors = scan.has_errors and ("error" in shown or "expected" not in shown)
            parts.excluded(expected=False, errors=errors, strip=True)
        if "excluded" in shown and foreseen:
            parts.excluded(expected=True, errors=False, strip=not seen)
        canvas.finish(legend_title(scan) * (seen or foreseen), quantity(scan, ratio=ratio))
    return axes
