"""One-sided tests of a cost function from toys."""

from functools import partial
from typing import Any

import numpy as np

from hepstatlim.fit.cost_toys import DrawnLikelihood
from hepstatlim.fit.laws import Laws
from hepstatlim.methods.cost_calculator import CostTests
from hepstatlim.methods.cost_counts import as_counts
from hepstatlim.methods.reach import swamping_strength
from hepstatlim.methods.toys.calculator import ToyCalculator
from hepstatlim.methods.toys.experiment import Experiment, Fitter
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.cost import CostModel
from hepstatlim.model.cost_draws import drawable
from hepstatlim.model.densities import GAUSSIAN, POISSON
from hepstatlim.model.options import Options


class CostToys(ToyCalculator):
    """The toys of a `CostModel` that has no `obstacle_to_drawing`, and a signal in some count."""

    experiment: "_Experiment"

    def __init__(self, model: CostModel, options: Options, *, with_band: bool) -> None:
        drawn = drawable(model, CostTests(drawable(model), options).background())
        formulae = CostTests(drawn, options)
        assert formulae.counting
        counting = as_counts(formulae.counting.signal_yields, formulae.counting.background_yields)
        experiment = _Experiment(drawn, counting, options)
        super().__init__(counting, options, with_band=with_band, given=(experiment, formulae))
        self.assumptions |= {"systematics": "profile", "asimov": options.asimov}

    def derivatives(self, alpha: float, *, ratio: bool) -> dict[str, float]:
        """Return the limit's derivatives from the toys."""
        slopes = np.array([*self.data_slopes(alpha, ratio=ratio).values()])
        by_input: dict[str, float] = self.experiment.likelihood.by_input(
            slopes, self.experiment.best()
        )
        return by_input


class _Experiment(Experiment):
    """``counting`` gives the rough sizes that say where to look."""

    likelihood: Any
    compiled = False

    def __init__(self, drawn: CostModel, counting: Model, options: Options) -> None:
        self.model, self.options = counting, options
        self.check_size()
        self.likelihood, self.poi = DrawnLikelihood(drawn, options.minimizer), drawn.space.poi
        bins, weights = self.likelihood.rows.bins, self.likelihood.rows.weights
        self.laws = Laws(np.where(np.arange(weights.size) < bins, POISSON, GAUSSIAN), weights, bins)
        self.from_data = options.asimov == "postfit"

    def fitter(self, ranges: Floats, starts: Floats) -> Fitter:
        return partial(_fit_toys, self.likelihood, swamping_strength(self.model), ranges, starts[0])

    def piloted(self, fitter: Fitter, data: Floats) -> Fitter:
        return fitter


def _fit_toys(
    likelihood: DrawnLikelihood, swamping: float, ranges: Floats, typical: Floats, data: Floats
) -> Floats:
    """Fit toys. One whose efficiency is measured as 0 has no best signal, so it gets a ceiling."""
    fits = likelihood.fit_toys(ranges, typical, data)
    if (failed := np.isinf(fits[..., 0]).any(axis=1)).any():
        ceiling = 10 * max(swamping, ranges[np.isfinite(ranges)].max())
        fits[failed] = likelihood.fit_toys(np.minimum(ranges, ceiling), typical, data[failed])
    return fits
