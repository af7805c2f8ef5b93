"""Lyons' six ways to treat systematics, side by side."""

from collections.abc import Iterator

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

import hepstatlim as hsl
from hepstatlim.plot.colours import BLUE, GREY, ORANGE, PURPLE, RED

WAYS = {
    "Shift": {"systematics": "shift"},
    "Hybrid": {"systematics": "hybrid"},
    "Profile ordering": {"systematics": "profile"},
    "Profile pdf": {"systematics": "profile-pdf"},
    "Projection": {"systematics": "projection"},
    "Bayes, flat prior": {"method": "bayes"},
}


def growing_uncertainty() -> Axes:
    """Draw both ends of each way's interval against the error on background and sensitivity."""
    errors = np.linspace(0.02, 0.4, 11)
    models = [hsl.Counting(12, hsl.Measured(3, 3 * e), hsl.Measured(1, e)) for e in errors]
    ax = plt.subplots()[1]
    colours = (BLUE, ORANGE, RED, PURPLE, "#2e9e6b", GREY)
    styles = zip(colours, "os^vDP", ["-", "--", "-."] * 2, strict=True)
    for (label, options), (colour, marker, dashes) in zip(WAYS.items(), styles, strict=True):
        found = [hsl.interval(model, 0.9, error=None, **options) for model in models]
        style = {"marker": marker, "linestyle": dashes, "color": colour}
        ax.plot(100 * errors, [each.upper for each in found], label=label, **style)
        ax.plot(100 * errors, [each.lower for each in found], **style)
    ax.set(
        xlabel="Error on background and on sensitivity [%]",
        ylabel="Ends of the 90% interval on the signal",
        xlim=(0, 42),
        ylim=(0, 38),
    )
    title = "12 events on a background of 3"
    ax.legend(title=title, alignment="left", loc="upper left", ncols=2)
    return ax


def figures() -> Iterator[tuple[str, Axes]]:
    """Yield the figures of systematics, each with its name."""
    yield "systematics_ways", growing_uncertainty()
    model, truths = hsl.Counting(0, hsl.Measured.sideband(2, 2)), np.linspace(0, 5, 101)
    studies = {
        label: hsl.coverage(model, truths, 0.9, **{"method": "feldman-cousins", **options})
        for label, options in WAYS.items()
    }
    ax = hsl.plot.coverage(studies)
    ax.set(ylim=(0.82, 1.07), yticks=[0.85, 0.9, 0.95, 1.0])
    ax.get_legend().set_title("90% CL, a background of 1 from a sideband of twice the size")
    yield "systematics_coverage", ax
