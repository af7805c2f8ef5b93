"""The figures of Raja's "Confidence Limits and their Robustness"."""

from collections.abc import Iterator
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import mplhep
import numpy as np
from matplotlib.axes import Axes

import hepstatlim as hsl
from hepstatlim.analysis.examples import write_example
from hepstatlim.plot.colours import BLUE

SAMPLES, SIZE = 10_000, 10


def distribution(values: list[float], label: str) -> Axes:
    """Draw how a quantity varies from sample to sample."""
    ax = plt.subplots()[1]
    counts, edges = np.histogram(values, 40)
    mplhep.histplot(counts, edges, histtype="fill", color=BLUE, alpha=0.4, ax=ax)
    mplhep.histplot(counts, edges, color=BLUE, linewidth=2, ax=ax)
    ax.set(xlabel=label, ylabel="Samples", ylim=(0, 1.3 * counts.max()))
    ax.set_title(f"{SAMPLES:,} samples of {SIZE} unit-Gaussian values", loc="right", size=23)
    summary = f"Mean {np.mean(values):.3f}\nStandard deviation {np.std(values):.3f}"
    summary = summary.replace("-", "\N{MINUS SIGN}")
    ax.text(0.95, 0.94, summary, transform=ax.transAxes, ha="right", va="top", size=22)
    return ax


def figures() -> Iterator[tuple[str, Axes]]:
    """Yield figures 1 to 4 and 6 to 8, each with its name."""
    samples = np.random.default_rng(1).normal(size=(SAMPLES, SIZE))
    found = [hsl.gaussian_sample(values, 0.9, factor="raja") for values in samples]
    width = r"1.64\,s/\sqrt{n}"
    for name, label, values in (
        ("1_mean", r"Sample mean $\bar{x}$", [x.mean for x in found]),
        ("2_deviation", "Sample standard deviation $s$", [x.mean_error * SIZE**0.5 for x in found]),
        ("3_half_width", f"90% CL half-width, ${width}$", [x.half_width for x in found]),
        ("4_its_error", "Error of the 90% CL half-width", [x.half_width_error for x in found]),
    ):
        yield f"raja_{name}", distribution(values, label)
    example = hsl.gaussian_sample(mean=-0.188, error=0.408, n=SIZE, cl=0.9, factor="raja")
    yield "raja_6_belt", hsl.plot.gaussian_belt(example)
    with TemporaryDirectory() as folder:
        limits = hsl.scan(write_example("d0-top", f"{folder}/1994"), error=None)
        measured = hsl.cross_section(write_example("d0-1995", f"{folder}/1995"))
    yield "raja_7_limit", hsl.plot.limit_curve(limits)
    yield "raja_8_cross_section", hsl.plot.cross_section(measured)
