"""Time an asymptotic limit with its expected band, from parsed JSON, beside NextStat and pyhf."""

import argparse
import json
import warnings
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import nextstat
import numpy as np
import pyhf
from scipy.optimize import brentq
from timing import duration, print_table, timed, use_one_core
from workspaces import workspace

import hepstatlim as hsl


def by_hepstatlim(spec: Any) -> list[float]:
    """Return the observed and five expected limits. The error is computed too."""
    limit = hsl.upper_limit(hsl.load(spec), calculator="asymptotic")
    return [limit.value, *limit.expected]


def by_nextstat(text: str) -> list[float]:
    """Return the same from NextStat, which takes its workspace as text."""
    observed, expected = nextstat.upper_limit(nextstat.from_pyhf(text), method="root", rtol=1e-4)
    return [observed, *expected]


def by_pyhf(spec: Any) -> list[float]:
    """Return the same from pyhf on JAX. The six searches share every test already made."""
    parsed = pyhf.Workspace(spec, validate=False)
    model = parsed.model(validate=False)
    data, bounds = parsed.data(model), model.config.suggested_bounds()
    bounds[model.config.poi_index] = (0.0, 10.0)
    tested: dict[float, Any] = {}

    @cache
    def margins(mu: float) -> Any:
        test = pyhf.infer.hypotest(mu, data, model, par_bounds=bounds, return_expected_set=True)
        tested[mu] = np.log(np.maximum([test[0], *test[1]], 1e-300) / 0.05)
        return tested[mu]

    margins(0.5), margins(8.0)
    limits = []
    for curve in range(6):
        low = max(mu for mu in tested if tested[mu][curve] > 0)
        high = min(mu for mu in tested if tested[mu][curve] < 0)
        limits.append(brentq(lambda mu, curve=curve: margins(mu)[curve], low, high, rtol=1e-4))
    return limits


def rows(root: Path) -> Iterator[list[str]]:
    """Yield a row per workspace and program."""
    for name in ("sbottom A", "1Lbb"):
        spec = workspace(root, name)
        by_hepstatlim(spec)  # loads the kernels, as the imports above load the peers
        ours, our_time = timed(partial(by_hepstatlim, spec))
        yield [name, "hepstatlim", duration(our_time), "", f"{ours[0]:.5g}", ""]
        peers = {
            f"NextStat {nextstat.__version__}": partial(by_nextstat, json.dumps(spec)),
            f"pyhf {pyhf.__version__}, JAX": partial(by_pyhf, spec),
        }
        for peer, work in peers.items():
            theirs, seconds = timed(work)
            apart = np.abs(np.divide(theirs, ours) - 1).max()
            ratio = f"{seconds / our_time:.0f}"
            yield [name, peer, duration(seconds), ratio, f"{theirs[0]:.5g}", f"{apart:.0e}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspaces", type=Path, help="the folder of published likelihoods")
    root = parser.parse_args().workspaces
    use_one_core()
    nextstat.set_threads(1)
    pyhf.set_backend("jax", precision="64b")
    warnings.simplefilter("ignore", hsl.StatisticsWarning)
    header = ["Workspace", "Program", "Time", "Ratio", "Limit", "Largest difference"]
    print_table(header, rows(root))
