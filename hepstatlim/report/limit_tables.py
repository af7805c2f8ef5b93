"""The tables of a scan's or a grid's limits."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from hepstatlim.io.tex import literal
from hepstatlim.limit.grid import Grid
from hepstatlim.limit.limit_set import LimitSet
from hepstatlim.limit.ranges import MassLimit
from hepstatlim.limit.result import Scan
from hepstatlim.limit.surfaces import ERROR, EXPECTED, THEORY
from hepstatlim.model.formatting import percent
from hepstatlim.model.options import BAND
from hepstatlim.report.labels import closed
from hepstatlim.report.table import AtLeast, Cell, Column, Table, key_text

_LARGEST_MATRIX = 14
_SIGMAS = (r"$-2\sigma$", r"$-1\sigma$", "median", r"$+1\sigma$", r"$+2\sigma$")


def place_columns(result: LimitSet, points: Sequence[int] | None = None) -> list[Column]:
    """Return the masses of some points, or of all, with a column for each mass."""
    own = closed(result.labels.get("mass_label", "Mass"))
    return [
        Column(
            own if isinstance(result, Scan) else literal(name),
            masses if points is None else [masses[i] for i in points],
            result.mass_unit,
        )
        for name, masses in result.places.items()
    ]


def place_label(result: LimitSet, point: int) -> str:
    """Return the label that names one point, as in ``Mass = 90 GeV``."""
    return ", ".join(
        f"{column.heading} = {key_text(column.cells[0])} {closed(result.mass_unit)}".strip()
        for column in place_columns(result, [point])
    )


def limited_quantity(result: LimitSet) -> str:
    """Return the name of what the limits are on."""
    if result.unit:
        return "the signal cross section"
    return "the signal strength" if result.yields else "the parameter of interest"


def expected_headings(result: LimitSet) -> list[str]:
    """Return the names of the five expected limits."""
    quantiles = result.limits[0].quantiles
    edges = _SIGMAS if quantiles == BAND else [f"{percent(q)} quantile" for q in quantiles]
    return [f"Expected {edge}" for edge in edges]


def limits_table(result: LimitSet, *, with_theory: bool = True) -> Table:
    """Return the observed limit with its error, the expected band and the theory at each point."""
    limits, unit = result.limits, result.unit
    observed: list[Cell] = [x.status if x.value is None else (x.value, x.error) for x in limits]
    columns = [Column("Observed", observed, unit, f"error of the limit ({result.error_method})")]
    columns = [] if result.blind else columns
    for i, heading in enumerate(expected_headings(result)):
        columns.append(
            Column(heading, [x.expected[i] if x.expected else None for x in limits], unit)
        )
    noise = [x.expected_mc_error[2] if x.expected_mc_error else None for x in limits]
    columns.append(Column("MC noise of observed", [x.value and x.mc_error for x in limits], unit))
    columns.append(Column("MC noise of median", noise, unit))
    if with_theory and any(x is not None and not math.isclose(x, 1) for x in result.predictions):
        columns.append(Column("Theory", result.predictions, unit))
    caption = f"Upper limits at {percent(result.cl)} CL on {limited_quantity(result)}."
    if result.blind:
        caption += " The analysis is blind, so there is no observed limit."
    if result.has_errors:
        caption += " An observed limit's error says how far it moves as its inputs fluctuate."
    if any(x.expected for x in limits):
        caption += " The expected limits are quantiles of the limit without a signal."
    statuses = {x.status for x in limits}
    if "empty" in statuses or any(0 in x.expected for x in limits):
        caption += " A limit is empty, or 0, where every signal is excluded."
    if "unbounded" in statuses or any(math.inf in x.expected for x in limits):
        caption += " A limit is unbounded where no signal is excluded."
    filled = [column for column in columns if any(cell is not None for cell in column.cells)]
    return Table("limits", "Upper limits", caption, place_columns(result), filled)


def mass_limits_table(scan: Scan) -> Table:
    """Return the ends of the excluded ranges, and where the bands move them."""
    _, low, _, high, _ = scan.limits[0].quantiles
    bands = {"theory": "the theory's band", "expected": f"the {high - low:.0%} band"}
    rows: list[tuple[str, str, Cell, str]] = []
    for kind, ranges in (("Observed", scan.excluded or ()), ("Expected", scan.expected_excluded)):
        for number, found in enumerate(ranges, start=1):
            name = f"{kind}, range {number}" if len(ranges) > 1 else kind
            ends = zip(("lower", "upper"), (found.lower, found.upper), found.span, strict=True)
            for side, end, reached in ends:
                if end is None or not end.crossing:
                    outermost = reached in (scan.masses[0], scan.masses[-1])
                    edge = "the scan" if outermost else "a gap" if end else "the theory"
                    rows.append(
                        (name, f"{side} end, at the edge of {edge}", reached, f"{reached:g}")
                    )
                    continue
                source = "error" if kind == "Observed" else "expected"
                errors = source == "error" and scan.has_errors
                rows.append((name, f"{side} end", *_quoted(end, source, errors=errors)))
                rows += [(name, f"{side} end, {at}", m, text) for at, m, text in _moved(end, bands)]
    names, ends_named, masses, texts = zip(*rows, strict=True) if rows else ((), (), (), ())
    shown = ["$" + re.sub(r"e([-+])0*(\d+)", r" \\times 10^{\1\2}", text) + "$" for text in texts]
    return Table(
        "mass_limits",
        "Excluded masses",
        f"The ranges of mass that are excluded at {percent(scan.cl)} CL."
        + " The errors reach to where the edges of the limit's error band cross the theory."
        * bool(scan.has_errors and scan.excluded)
        + " Where an edge does not cross, the error is more than the distance given."
        * any(">" in text for text in texts),
        [Column("Exclusion", names), Column("End", ends_named)],
        [
            place_columns(scan)[0]._replace(
                cells=masses, shown=shown, error_label="error of the limit"
            )
        ],
    )


def components_table(result: LimitSet, most: int | None = None) -> Table:
    """Return the parts of each limit's error, with all but the ``most`` largest summed."""
    shares: dict[str, float] = {}
    for x in result.limits:
        for name, size in (x.components or {}).items():
            shares[name] = shares.get(name, 0.0) + (size / x.error if x.error else 0.0) ** 2
    names = sorted(filter(shares.__getitem__, shares), key=lambda name: -shares[name])
    groups = [(literal(name), [name]) for name in names]
    if most is not None and len(groups) > most + 1:
        groups[most:] = [(f"{len(names) - most} others", names[most:])]
    points = [i for i, x in enumerate(result.limits) if x.components]
    parts = [result.limits[i].components or {} for i in points]
    sizes: list[tuple[str, Sequence[Cell]]] = [
        ("Total error", [result.limits[i].error for i in points])
    ]
    sizes += [
        (heading, [math.hypot(*(at.get(name, 0.0) for name in own)) for at in parts])
        for heading, own in groups
    ]
    columns = [Column(heading, cells, result.unit) for heading, cells in sizes]
    caption = "The error of each observed limit by its source. The parts add in quadrature."
    keys = place_columns(result, points)
    return Table("error_components", "Errors of the limits", caption, keys, columns)


def covariance_table(result: LimitSet) -> Table:
    """Return the covariance of each pair of observed limits that has one."""
    matrix = np.empty((0, 0)) if result.covariance is None else result.covariance
    known = np.nonzero(np.isfinite(matrix))
    masses = place_columns(result)
    places: Sequence[Cell] = masses[0].cells
    if len(masses) > 1:
        places = [
            f"({key_text(a)}, {key_text(b)})" for a, b in zip(*result.places.values(), strict=True)
        ]
    name = ", ".join(column.heading for column in masses)
    keys = [
        Column(
            f"{name} of the {which} limit", [places[i] for i in points.tolist()], result.mass_unit
        )
        for which, points in zip(("first", "second"), known, strict=True)
    ]
    values = Column("Covariance", matrix[known].tolist(), result.unit and f"{result.unit}$^2$")
    caption = "The covariance between the observed limits, from the inputs that they share."
    return Table("covariance", "Covariance of the limits", caption, keys, [values])


def correlation_table(result: LimitSet) -> Table:
    """Return the correlations between the limits as a matrix, if they are few enough to read."""
    points = [i for i, limit in enumerate(result.limits) if limit.error]
    keys, columns = place_columns(result, points), []
    if result.covariance is not None and 1 < len(points) <= _LARGEST_MATRIX:
        matrix = result.covariance[np.ix_(points, points)]
        matrix = matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
        for i, cells in enumerate(matrix.tolist()):
            heading = ", ".join(str(key_text(key.cells[i])) for key in keys)
            columns.append(Column(heading, cells, even=True))
    caption = "The correlation between the observed limits, from the inputs that they share."
    return Table("correlation", "Correlation of the limits", caption, keys, columns)


def theory_table(result: Scan | Grid) -> Table:
    """Return the theory as it was given, with its band."""
    theory, keys = result.theory, place_columns(result)
    edges = {
        "Theory": "values",
        "Lower edge of its band": "lower",
        "Upper edge of its band": "upper",
    }
    columns = [
        Column(heading, cells, result.unit)
        for heading, name in edges.items()
        if (cells := getattr(theory, name, None))
    ]
    if isinstance(result, Scan) and result.theory:
        keys = [keys[0]._replace(cells=result.theory.masses)]
    if theory is None or (set(theory.values) == {1.0} and len(columns) == 1):
        columns = []
    label = result.labels.get("theory_label", theory.label if theory else "")
    caption = f"The prediction that the limits are compared with: {closed(label)}."
    return Table("theory", "Theory", caption, keys, columns)


def contour_tables(grid: Grid) -> Iterable[Table]:
    """Yield each line of each contour as a table of its vertices."""
    titles = dict(
        zip(
            ("observed", *ERROR, *THEORY, *EXPECTED),
            (
                "Observed",
                "Observed minus its error",
                "Observed plus its error",
                "Observed for the theory's lower edge",
                "Observed for the theory's upper edge",
                *expected_headings(grid),
            ),
            strict=True,
        )
    )
    across, up = place_columns(grid)
    for name, title in titles.items():
        lines = grid.contours.get(name, ())
        for number, line in enumerate(lines, start=1):
            several = len(lines) > 1
            yield Table(
                f"contour_{name}" + f"_{number}" * several,
                f"Contour: {title}" + f", line {number}" * several,
                f"The border of the region excluded at {percent(grid.cl)} CL. Followed in the "
                "order of the rows, it has the excluded side on its left.",
                [across._replace(cells=line[:, 0].tolist())],
                [up._replace(cells=line[:, 1].tolist())],
            )


def _quoted(end: MassLimit, source: str, *, errors: bool) -> tuple[Cell, str]:
    """Return a mass limit's cell, and its TeX with the digits of the headline."""
    value, up, down = (text.replace(">", "{>}") for text in end.quoted(source, exponent=True))
    if not errors:
        return end.value, value
    moves = (AtLeast(move) if bound else move for move, bound in end.moves(source))
    return (end.value, *moves), f"{{{value}}}^{{{up}}}_{{{down}}}"


def _moved(end: MassLimit, bands: dict[str, str]) -> Iterator[tuple[str, float, str]]:
    for source, band in bands.items():
        for word, sign, direction in (("lowest", -1, "down"), ("highest", 1, "up")):
            move = getattr(end, name := f"{source}_{direction}")
            if distance := move or end.at_least.get(name):
                mass = end.value + sign * distance
                where = "" if move else f": no crossing {direction} to"
                text = replace(end, value=mass).quoted(source, exponent=True)[0]
                yield f"{word} within {band}{where}", mass, text
