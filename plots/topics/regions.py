"""A CHOOZ-like search for the disappearance of reactor antineutrinos. Every number is invented."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

import hepstatlim as hsl

BASELINE = 1050.0  # m
ENERGIES = np.linspace(2.8, 8.0, 14)  # MeV
RESOLUTION = 0.12
SPECTRUM = (ENERGIES - 1.8) ** 2 * np.exp(-ENERGIES / 1.15)
UNOSCILLATED = 2700 * SPECTRUM / SPECTRUM.sum()
BACKGROUND = 10.0


def yields(sin2: float, dm2: float) -> np.ndarray:
    """Return the events in each bin, with the oscillation averaged over the resolution."""
    phase = 2 * 1.267 * dm2 * BASELINE / ENERGIES
    return UNOSCILLATED * (
        1 - sin2 * (1 - np.cos(phase) * np.exp(-((RESOLUTION * phase) ** 2) / 2)) / 2
    )


def model() -> hsl.YieldModel:
    """Return one experiment, drawn without oscillation."""
    return hsl.YieldModel(
        np.random.default_rng(4).poisson(UNOSCILLATED + BACKGROUND),
        yields,
        {"sin2": (0, 1), "dm2": (1e-4, 1, "log")},
        background=BACKGROUND,
        normalisation=hsl.Measured(1, 0.027),
    )


def figures() -> Iterator[tuple[str, Axes]]:
    """Yield the exclusion plot with its name."""
    regions = [
        hsl.region(model(), 0.9, precision=0.01),
        hsl.region(model(), 0.9, method="likelihood"),
    ]
    axes = hsl.plot.region(
        regions, labels={"sin2": r"$\sin^2 2\theta$", "dm2": r"$\Delta m^2$ [eV$^2$]"}
    )
    axes.set_title(
        "CHOOZ-like reactor experiment, invented numbers", loc="left", fontsize="medium", pad=14
    )
    axes.text(0.68, 0.45, "Excluded", transform=axes.transAxes, ha="center")
    yield "region_oscillation", axes
