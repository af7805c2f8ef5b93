"""``limits.csv``, with a row per point."""

import csv
from io import StringIO

from hepstatlim.limit.limit_set import LimitSet
from hepstatlim.model.options import BAND
from hepstatlim.report.table import inert

_SIGMAS = ("minus_2_sigma", "minus_1_sigma", "median", "plus_1_sigma", "plus_2_sigma")
_OF_TOYS = ("asymptotic", "toys", "failed", "seed")


def csv_text(scan: LimitSet) -> str:
    """Return the limits, their errors, the expected band and the theory. Unknowns are empty."""
    quantiles = scan.limits[0].quantiles
    edges = _SIGMAS if quantiles == BAND else [f"quantile_{q:g}" for q in quantiles]
    names = list(dict.fromkeys(name for limit in scan.limits for name in limit.components or ()))
    # Only a scan with Monte Carlo noise has these columns.
    noisy = any(x.seed is not None or x.toys is not None for x in scan.limits)
    of_toys = [*_OF_TOYS, *(f"mc_error_of_expected_{edge}" for edge in edges)] if noisy else []
    writer = csv.writer(text := StringIO(), lineterminator="\n")
    writer.writerow(
        [*map(inert, scan.places), "status", "value", "error", "mc_error"]
        + [f"expected_{edge}" for edge in edges]
        + ["theory", "unit", "cl", "calculator"]
        + ["injected"] * bool(scan.injected)
        + of_toys
        + [f"error_from_{name}" for name in names]  # so that no heading starts a formula
    )
    places = zip(*scan.places.values(), strict=True)
    for place, x, theory in zip(places, scan.limits, scan.predictions, strict=True):
        writer.writerow(
            [*place, x.status, x.value, x.error, x.mc_error]
            + list(x.expected or [None] * len(edges))
            + [theory, x.unit, x.cl, x.calculator]
            + [scan.injected] * bool(scan.injected)
            + [
                *(getattr(x, name) for name in _OF_TOYS),
                *(x.expected_mc_error or [None] * len(edges)),
            ]
            * noisy
            + [None if x.components is None else x.components.get(name, 0.0) for name in names]
        )
    return text.getvalue()
