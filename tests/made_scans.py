"""Scans of made-up limits, whose crossings can be worked out by hand."""

import math
from dataclasses import replace

from hepstatlim.limit.assembly import assemble
from hepstatlim.limit.theory import as_theory
from hepstatlim.model.results import UpperLimit

BAND_FACTORS = (0.5, 0.8, 1.0, 1.25, 2.0)


def made_limit(value, relative_error=0.2, **fields):
    """A limit equal to its expected median. A status in place of the value gives no limit."""
    if isinstance(value, str):
        median = {"unbounded": math.inf}.get(value, 1.0)
        expected = tuple(median * factor for factor in BAND_FACTORS)
        return UpperLimit(
            **{"method": "cls", "cl": 0.95, "expected": expected} | fields, status=value
        )
    error = relative_error * value
    parts = {"counts": 0.8 * error, "lumi": 0.6 * error}
    limit = UpperLimit(
        method="cls",
        cl=0.95,
        value=value,
        error=error,
        error_method="linear",
        components=parts,
        shifts=parts,
        expected=tuple(value * factor for factor in BAND_FACTORS),
    )
    return replace(limit, **fields)


def made_scan(points, theory=1.0, interpolation=None, relative_error=0.2, **fields):
    """The scan of a mapping from mass to a value, a status or a limit."""
    limits = [
        x if isinstance(x, UpperLimit) else made_limit(x, relative_error) for x in points.values()
    ]
    prediction = None if theory is None else as_theory(theory, list(points))
    return replace(assemble(list(points), limits, prediction, interpolation), **fields)
