"""Coverage, widths and comparisons of methods (Prosper, lecture 2; Lyons; Raja, section VI)."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

import hepstatlim as hsl

PROSPER = {
    "Central": "central",
    "Feldman-Cousins": "feldman-cousins",
    "Mode-centred": "probability",
    r"$N \pm \sqrt{N}$": "root-n",
    "Bayesian, flat prior": "bayes",
}
LYONS = {
    "Hybrid": {"systematics": "hybrid"},
    "Shift": {"systematics": "shift"},
    "Profile ordering": {"systematics": "profile"},
    "Profile pdf": {"systematics": "profile-pdf"},
    "Projection": {"systematics": "projection"},
    "Bayesian": {"method": "bayes", "shortest": True},
}


def figures() -> Iterator[tuple[str, Axes]]:
    """Yield the figures of studies, each with its name."""
    truths = np.linspace(0.005, 15, 1500)
    studies = {
        label: hsl.coverage(hsl.Counting(0), truths, method=method)
        for label, method in PROSPER.items()
    }
    labels = list(studies)
    for name, shown in (("frequentist", labels[:4]), ("bayesian", labels[3:])):
        axes = hsl.plot.coverage({label: studies[label] for label in shown})
        axes.set_xlabel("True Poisson mean")
        yield f"coverage_{name}", axes
    axes = hsl.plot.widths(studies)
    axes.set_xlabel("True Poisson mean")
    yield "interval_widths", axes

    search = hsl.Counting(n=5, background=hsl.Measured.sideband(3, tau=1))
    for ensemble in ("fixed", "drawn"):
        axes = hsl.plot.coverage(
            {
                label: hsl.coverage(search, np.linspace(0, 12, 121), 0.9, ensemble=ensemble, **own)
                for label, own in LYONS.items()
            }
        )
        axes.set_title(f"Background of 3 from an equal sideband, {ensemble}", size=21, loc="right")
        yield f"coverage_systematics_{ensemble}", axes

    search = hsl.Counting(n=5, background=hsl.Measured(3, 0.6), sensitivity=hsl.Measured(1, 0.1))
    methods = {
        "CLs": "cls",
        "Classical": "classical",
        "Feldman-Cousins": "feldman-cousins",
        "Likelihood": "likelihood",
        "Bayes, flat": "bayes",
        "Bayes, Jeffreys": "bayes:jeffreys",
    }
    yield "method_comparison", hsl.plot.comparison(hsl.compare_methods(search, methods=methods))
