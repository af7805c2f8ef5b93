"""Neyman's belts."""

from collections.abc import Iterator

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from scipy import stats

import hepstatlim as hsl
from hepstatlim.plot.colours import BLUE, RED


def poisson_belt(ordering: str) -> Axes:
    """Draw the belt for a signal on a background of 3."""
    belt = hsl.neyman(lambda mu: stats.poisson(mu + 3), 0.9, ordering=ordering, bounds=(0, None))
    axes = hsl.plot.belt(belt, 7, span=(0, 15))
    axes.set(xlabel="Count $n$ (background 3)", ylabel=r"Signal mean $\mu$", xlim=(-0.5, 27.5))
    axes.set_xticks(range(0, 26, 5))
    return axes


def gaussian_belt() -> Axes:
    """Draw Feldman and Cousins' belt for a Gaussian mean that cannot be negative."""
    axes = hsl.plot.belt(hsl.neyman(stats.norm, 0.9, bounds=(0, None)), 1.5, span=(0, 6))
    axes.set(xlabel="Measured $x$", ylabel=r"Mean $\mu$", xlim=(-3, 5))
    return axes


def raja_belt() -> Axes:
    """Draw Raja's figure 5, for the mean of his ten values."""
    belt = hsl.neyman(lambda mu: stats.norm(mu, 0.408), 0.9, ordering="central")
    axes = hsl.plot.belt(belt, -0.188, span=(-1.4, 1.4))
    axes.set(xlabel=r"Sample mean $\bar{x}$", ylabel=r"True mean $\mu$", xlim=(-2, 2))
    return axes


def box_belt(distance: float | None) -> Axes:
    """Draw the belt for two draws from Dorigo's box, given their distance if there is one."""
    if distance is None:
        belt = hsl.neyman(lambda mu: stats.triang(0.5, mu - 0.5), 0.683, ordering="central")
    else:
        belt = hsl.neyman(
            lambda mu, d: stats.uniform(mu - (1 - d) / 2, 1 - d),
            0.683,
            ordering="central",
            statistic=lambda x: x.mean(axis=1),
            ancillary=lambda x: np.ptp(x, axis=1),
        )
    observed = 0.0 if distance is None else [-distance / 2, distance / 2]
    axes = hsl.plot.belt(belt, observed, span=(-0.7, 0.7))
    axes.set(xlabel="Mean of the two draws", ylabel=r"Centre of the box $\mu$", xlim=(-0.7, 0.7))
    note = "Any distance" if distance is None else f"Given $|x_1 - x_2|$ = {distance}"
    axes.get_legend().set(title=note, loc="lower right", alignment="left")
    return axes


def two_measurements() -> Axes:
    """Draw Lyons' intervals against the distance between two unit-Gaussian measurements."""
    axes = plt.subplots()[1]
    distances = np.r_[np.linspace(0, 2, 21), 2.05, 2.09, 2.12, 2.135, 2.14, 2.5, 3.3]
    looks = {"probability": (RED, "-"), "likelihood-ratio": (BLUE, "--")}
    for ordering, (colour, line) in looks.items():
        belt = hsl.neyman(lambda mu: [stats.norm(mu)] * 2, ordering=ordering)
        found = [(d, belt.interval([-d / 2, d / 2], error=None).pieces) for d in distances]
        d, lower, upper = np.array([(d, *pieces[0]) for d, pieces in found if pieces]).T
        label = f"{ordering.replace('-', ' ').capitalize()} ordering"
        outline = np.r_[d, d[::-1]], np.r_[lower, upper[::-1]]
        axes.fill(*outline, facecolor=(colour, 0.2), edgecolor=colour, ls=line, lw=2.2, label=label)
    axes.text(2.66, 0, "Empty in 13% of\nexperiments", color=RED, ha="center", va="center", size=21)
    axes.set(xlabel="Distance $|x_1 - x_2|$", ylabel=r"68.27% interval on $\mu - \bar{x}$")
    axes.set(xlim=(0, 3.2), ylim=(-1.3, 1.7))
    axes.legend(loc="upper right")
    return axes


def figures() -> Iterator[tuple[str, Axes]]:
    """Yield the figures of belts, each with its name."""
    yield "belt_feldman_cousins", poisson_belt("likelihood-ratio")
    yield "belt_central", poisson_belt("central")
    yield "belt_bounded_gaussian", gaussian_belt()
    yield "belt_raja", raja_belt()
    yield "belt_box", box_belt(None)
    yield "belt_box_close", box_belt(0.1)
    yield "belt_box_apart", box_belt(0.9)
    yield "belt_two_measurements", two_measurements()
