"""Limit curves."""

from collections.abc import Iterator
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.axes import Axes

import hepstatlim as hsl
from hepstatlim.analysis.examples import write_example


def invented_search(*, blind: bool):
    """Scan a made-up resonance search with one counting window per mass and an excess in one."""
    masses = np.arange(200, 1300, 100)
    observed = [131, 71, 40, 33, 50, 15, 6, 5, 5, 4, 3]
    backgrounds = 120 * np.exp(-(masses - 200) / 230) + 1
    per_fb = 3 * (1 - np.exp(-masses / 500))
    models = {
        mass: hsl.Counting(n, hsl.Measured(b, 0.08 * b), hsl.Measured(s, 0.05 * s))
        for mass, n, b, s in zip(masses, observed, backgrounds, per_fb, strict=True)
    }
    fb = 110 * np.exp(-(masses - 200) / 270) * (masses / 200) ** -0.75
    theory = hsl.Theory(masses=masses, values=fb, lower=0.88 * fb, upper=1.14 * fb)
    labels = {"status": "Invented data", "mass_label": "$m_X$"}
    return hsl.scan(models, theory, unit="fb", labels=labels, blind=blind)


def figures() -> Iterator[tuple[str, Axes]]:
    """Yield the figures of mass scans, each with its name."""
    with TemporaryDirectory() as folder:
        d0 = hsl.scan(write_example("d0-top", folder))
    search = invented_search(blind=False)
    yield "d0_limit_curve", hsl.plot.limit_curve(d0)
    yield "d0_error_components", hsl.plot.error_components(d0)
    yield "search_limit_curve", hsl.plot.limit_curve(search)
    yield "search_expected_band", hsl.plot.expected_band(search)
    yield "search_blind", hsl.plot.limit_curve(invented_search(blind=True))
