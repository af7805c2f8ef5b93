"""The p-value against mass."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

import hepstatlim as hsl


def figures() -> Iterator[tuple[str, Axes]]:
    """Yield a hunt for a bump on a falling spectrum, in invented data."""
    centres = np.arange(102.0, 200.0, 4.0)
    background = 2000 * np.exp(-(centres - 100) / 45)

    def bump(mass: float) -> np.ndarray:
        return 40 * np.exp(-(((centres - mass) / 3.5) ** 2) / 2)

    counts = np.random.default_rng(4).poisson(background + 2.2 * bump(146))
    models = {m: hsl.Counting(counts, background, bump(m)) for m in range(110, 191, 2)}
    labels = {"status": "Invented data", "mass_label": "$m_X$"}
    yield "p_values", hsl.plot.p_values(hsl.p_values(models, labels=labels))
