"""The limits of several scans in one figure."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from hepstatlim.io.units import conversion
from hepstatlim.limit.curves import fine_grid
from hepstatlim.limit.labels import look_of
from hepstatlim.limit.result import Scan
from hepstatlim.model.errors import InputError
from hepstatlim.model.formatting import percent
from hepstatlim.plot.canvas import Canvas, has_room_for_header
from hepstatlim.plot.choices import changes_of, check_drawable, parts_of, relabelled
from hepstatlim.plot.colours import THEORY_RED
from hepstatlim.plot.parts import Parts, Pen
from hepstatlim.plot.style import along_mass
from hepstatlim.plot.text import (
    check_labels,
    legend_title,
    mass_limit_label,
    observed_label,
    quantity,
    user_label,
)

# After Okabe and Ito's palette for colour-blind readers. The red is the theory's.
_COLOURS = ("#000000", "#0072b2", "#d18400", "#009e73", "#cc79a7", "#56b4e9", "#6b4c12", "#808080")
_HATCHES = ("//", "\\\\", "||", "--", "..", "xx", "++", "o")
PENS = tuple(map(Pen, _COLOURS, "os^vDPX*", _HATCHES, _COLOURS))
_USUAL = frozenset({"observed", "median", "theory", "excluded"})


def overlay(
    scans: Mapping[str, Scan],
    *,
    show: str | Collection[str] | None = None,
    ratio: bool | None = None,
    style: str | None = None,
    labels: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the limits of several scans, given by name, in the unit of the first.

    The options are those of `limit_curve`. Only the first scan has its expected bands filled. The
    figure has the labels on which the scans agree, and each distinct theory once.
    """
    changes = changes_of(labels, show=show, ratio=ratio, style=style)
    scans = _with_common_labels(scans, changes)
    first, *_ = scans.values()
    look = look_of(first.labels)
    ratio = look.ratio and all(scan.theory for scan in scans.values())
    _check_comparable(scans, ratio=ratio)
    wanted = look.show or _USUAL
    masses = np.unique(np.concatenate([scan.masses for scan in scans.values()])).tolist()
    grid = np.unique(np.concatenate([fine_grid(s.masses, s.theory) for s in scans.values()]))
    one_level = len({scan.cl for scan in scans.values()}) == 1
    with along_mass(masses, first.labels, ax, may_enter=has_room_for_header(look)) as axes:
        canvas = Canvas(axes, grid, look)
        drawn: dict[str, Parts] = {}
        kinds: dict[str, Any] = {}
        for (name, scan), pen in zip(scans.items(), PENS, strict=False):
            factor = conversion(scan.unit, first.unit)
            label = user_label(str(name)) + ("" if one_level else f" ({percent(scan.cl)} CL)")
            label += f", {observed_label(scan)}" * bool(scan.injected)
            drawn[label] = parts = Parts(scan, canvas, pen, ratio=ratio, factor=factor)
            kinds |= _draw_limits(parts, canvas, label, wanted)
        if len(kinds) > 1 or "Observed" not in kinds:
            canvas.entries += [(handle, kind) for kind, handle in kinds.items()]
        expecting = [label for label, parts in drawn.items() if parts.has_limit(expected=True)]
        if "expected" in wanted and expecting:
            drawn[expecting[0]].expected_bands(f", {expecting[0]}")
        if wanted & {"theory", "theory_line"}:
            _draw_theories(drawn, canvas, band="theory" in wanted, ratio=ratio)
        title = legend_title(first) + "s" if one_level else "Upper limits"
        canvas.finish(title, quantity(first, ratio=ratio))
    return axes


def _with_common_labels(scans: Any, changes: Mapping[str, str]) -> dict[str, Scan]:
    named = isinstance(scans, Mapping) and all(isinstance(x, Scan) for x in scans.values())
    if not (named and scans):
        raise InputError('Give scans along one mass by name, as {"Run 1": scan, "Run 2": other}.')
    if len(scans) > len(PENS):
        raise InputError(f"{len(scans)} scans cannot be told apart. Overlay at most {len(PENS)}.")
    for name, scan in scans.items():
        check_labels({"The name": str(name)}, scan.theory)
    check_drawable(list(scans.values()), changes)
    first, *others = scans.values()
    common = {k: x for k, x in first.labels.items() if all(s.labels.get(k) == x for s in others)}
    own = ("mass_unit", "theory_label")
    return {
        name: relabelled(
            replace(scan, labels=common | {k: scan.labels[k] for k in own if k in scan.labels}),
            changes,
        )
        for name, scan in scans.items()
    }


def _check_comparable(scans: Mapping[str, Scan], *, ratio: bool) -> None:
    if len(units := {scan.mass_unit for scan in scans.values()}) > 1:
        raise InputError(f"The scans' masses are in {sorted(units)}. Scan them in one unit.")
    if not ratio and len({scan.unit is None for scan in scans.values()}) > 1:
        bare = next(name for name, scan in scans.items() if scan.unit is None)
        raise InputError(
            f"The limits of {bare} have no unit, and others are cross sections. Draw their ratio "
            "to the theory, or give every scan a unit."
        )


def _draw_limits(
    parts: Parts, canvas: Canvas, name: str, wanted: Collection[str]
) -> dict[str, Any]:
    """Draw and list one scan, and return a grey handle for each kind of curve that it has."""
    scan, shown = parts.scan, parts_of(parts.scan, wanted)
    seen = bool(shown & {"observed", "error"})
    handles, curves, kinds = [], [], dict[str, Any]()
    if "observed" in shown:
        line, values = parts.observed()
        handles, curves = [line], [values]
        kinds["Observed"] = Line2D([], [], color="0.4", linestyle="-")
    if "error" in shown:
        band, *edges = parts.error_band(filled=False)
        handles, curves = [band, *handles], curves + edges
        hatched = Patch(facecolor="none", edgecolor="0.4", hatch="//", linewidth=1)
        kinds[f"Error of the limit ({scan.error_method})"] = hatched
    if shown & {"expected", "median"}:
        line, values = parts.median(marked=True)
        handles, curves = handles or [line], [*curves, values]
        kinds["Median expected"] = Line2D([], [], color="0.4", linestyle="--")
    ranges = scan.excluded if seen else scan.expected_excluded
    if "excluded" in shown and ranges is not None and parts.has_limit(expected=not seen):
        limit = mass_limit_label(scan, ranges, errors="error" in shown)
        name += ": " + "expected " * (not seen) + limit
    if handles:
        canvas.enter(tuple(handles), name, *curves)
    return kinds


def _draw_theories(drawn: Mapping[str, Parts], canvas: Canvas, *, band: bool, ratio: bool) -> None:
    """Draw each distinct theory once: in red if there is one, else in the colour of its scan."""
    groups: list[dict[str, Parts]] = []
    for name, parts in ((name, parts) for name, parts in drawn.items() if parts.scan.theory):
        # In a ratio all theories are 1, and only their bands tell them apart.
        same = (g for g in groups if _agree([*g.values(), parts], band=band and ratio))
        if group := next(same, None):
            group[name] = parts
        else:
            groups.append({name: parts})
    for i, group in enumerate(groups):
        first, *_ = group.values()
        colour = first.pen.colour if groups[1:] else THEORY_RED
        covered, entries = np.zeros(canvas.grid.size, bool), []
        for parts in group.values():
            if ((known := np.isfinite(parts.prediction()[1])) & ~covered).any():
                hidden = _inner(covered)
                entries.append(parts.theory(band=band, colour=colour, dots=i + 1, hidden=hidden))
                covered |= known
        labels = {parts.theory_label for parts in group.values()}
        label = labels.pop() if len(labels) == 1 else "Theory"
        for handle, _ in entries[:1]:
            canvas.enter(handle, ", ".join([label, *(group if groups[1:] else ())]))


def _agree(scans: list[Parts], *, band: bool) -> bool:
    heights = np.array([parts.prediction() for parts in scans])[:, slice(None) if band else 1]
    return not (np.fmax.reduce(heights) > 1.01 * np.fmin.reduce(heights)).any()


def _inner(mask: Any) -> Any:
    """Return a mask without the two ends of each stretch, at which the next curve joins on."""
    padded = np.pad(mask, 1)
    return mask & padded[:-2] & padded[2:]
