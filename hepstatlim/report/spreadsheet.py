"""``limits.csv``, with a row per mass."""

import csv
from io import StringIO

from hepstatlim.limit.result import Scan
from hepstatlim.model.options import BAND

_SIGMAS = ("minus_2_sigma", "minus_1_sigma", "median", "plus_1_sigma", "plus_2_sigma")


def csv_text(scan: Scan) -> str:
    """Return the limits, their errors, the expected band and the theory. Unknowns are empty."""
    quantiles = scan.limits[0].quantiles
    edges = _SIGMAS if quantiles == BAND else [f"quantile_{q:g}" for q in quantiles]
    names = list(dict.fromkeys(name for limit in scan.limits for name in limit.components or ()))
    writer = csv.writer(text := StringIO(), lineterminator="\n")
    writer.writerow(
        ["mass", "status", "value", "error", "mc_error"]
        + [f"expected_{edge}" for edge in edges]
        + ["theory", "unit", "cl", "calculator"]
        + [f"error_from_{name}" for name in names]  # so that no heading starts a formula
    )
    for mass, x, theory in zip(scan.masses, scan.limits, scan.predictions, strict=True):
        writer.writerow(
            [mass, x.status, x.value, x.error, x.mc_error]
            + list(x.expected or [None] * len(edges))
            + [theory, x.unit, x.cl, x.calculator]
            + [None if x.components is None else x.components.get(name, 0.0) for name in names]
        )
    return text.getvalue()
