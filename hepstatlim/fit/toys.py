"""Fit many toys of a binned model: in the kernels, and through iminuit where those fail."""

import math
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hepstatlim.fit.compiled import BinnedLikelihood
from hepstatlim.fit.kernels.arrays import Problem, Tables, workspace
from hepstatlim.fit.kernels.compiling import running_kernels
from hepstatlim.fit.kernels.toys import Rivals, expect_toys, fit_toys
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import FitError


class Rival(NamedTuple):
    """A start for another minimum: one row of `Rivals`."""

    start: Floats
    range: int
    leader: int
    above: float = 0.0


@dataclass(frozen=True)
class ToyFitter:
    """Fits rows of data, each for several ranges of the signal strength. It can be pickled."""

    model: Model
    minimizer: str
    tables: Tables
    problem: Problem
    poi: int
    ranges: Floats
    starts: Floats
    """A row of parameters for each range."""
    rivals: Sequence[Rival] = ()

    @classmethod
    def of(
        cls,
        model: Model,
        likelihood: BinnedLikelihood,
        minimizer: str,
        ranges: Floats,
        starts: Floats,
    ) -> Self:
        """Return a fitter without rivals."""
        return cls(model, minimizer, *likelihood.for_toys(), likelihood.pois[0], ranges, starts)

    def __call__(self, data: Floats) -> Floats:
        """Return deviance, signal strength and slope by toy and range. A failure is infinite."""
        data = np.ascontiguousarray(data, float)  # another layout would be compiled anew
        out = np.full((len(data), len(self.ranges), 3), math.inf)
        with running_kernels():
            if self.minimizer == "newton":
                (point, held), (_, free) = workspace(self.tables), workspace(self.tables)
                problem = deepcopy(self.problem)
                setting = self.ranges, self.starts, self._rival_table()
                fit_toys(self.tables, problem, point, (held, free), self.poi, data, *setting, out)
            failed = np.argwhere(out[..., 0] == math.inf)
            likelihood = BinnedLikelihood(self.model, self.minimizer) if failed.size else None
            # On a toy that defeats Newton's steps, a search of every well can take minutes.
            wells = self.minimizer != "newton"
            for toy, j in failed:
                assert likelihood
                with suppress(FitError):
                    start, ranges = self.starts[j], {self.poi: self.ranges[j]}
                    fit = likelihood.minimize(data[toy], start, ranges, other_wells=wells)
                    out[toy, j] = fit.deviance, fit.x[self.poi], fit.gradient[self.poi]
        return out

    def _rival_table(self) -> Rivals:
        start, places, leader, above = zip(*self.rivals, strict=True) if self.rivals else [()] * 4
        rows = np.array(start, float).reshape(-1, self.starts.shape[1])
        return Rivals(rows, np.array(places, int), np.array(leader, int), np.array(above, float))


def expected_counts(likelihood: BinnedLikelihood, xs: Floats) -> Floats:
    """Return the yield of every bin, cut at 0, for each row of parameters."""
    tables, problem = likelihood.for_toys()
    out = np.empty((len(xs), problem.counts.size))
    expect_toys(tables, problem, workspace(tables)[0], np.ascontiguousarray(xs), out)
    return out
