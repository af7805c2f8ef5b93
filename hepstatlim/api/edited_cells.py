"""The cells of an analysis, after the options mask and inject have edited its models."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from hepstatlim.api.masses import Point

if TYPE_CHECKING:
    from hepstatlim.analysis.cells import Cells
    from hepstatlim.analysis.reading import Analysis


def edited_cells(analysis: "Analysis", points: Mapping[float, Point]) -> "Cells | None":
    """Return the cells behind the prepared models, or None if they share no data set.

    That is so where each mass has its own signal injected.
    """
    cells, inject = analysis.cells, next(iter(points.values()))[1].inject
    if cells is None or inject:
        return None
    bins = {}
    for mass, (model, _) in points.items():
        kept = {name: index for index, name in enumerate(model.bin_names)}
        places = [kept.get(name, -1) for name in analysis.models[mass].bin_names]
        bins[mass] = np.array([*places, -1], np.int32)[cells.bins[mass]]  # -1 stays outside
    observed = cells.observed if inject is None else np.maximum(cells.background, 0.0)
    return replace(cells, bins=bins, observed=observed)
