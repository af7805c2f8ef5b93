"""Fit many toys of a binned model: in the kernels, and through iminuit where those fail."""

import math
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np

from hepstatlim.fit.compiled import BinnedLikelihood
from hepstatlim.fit.kernels.arrays import Floats, Problem, Tables, workspace
from hepstatlim.fit.kernels.compiling import running_kernels
from hepstatlim.fit.kernels.toys import expect_toys, fit_toys
from hepstatlim.fit.scatter import is_wild
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import FitError

_PILOT_TOYS, _SUSPECTS, _PILOT_STARTS, _MOST_TRIED, _MOST_RIVALS = 150, 20, 6, 3, 3
_MATTERS = 0.05  # the mean fall in the deviance for which a rival is worth its fits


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
    rivals: Floats
    """More starts, for the other minima that toys of this model were seen to have."""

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
        rivals = np.zeros((0, starts.shape[1] + 1))
        return cls(
            model, minimizer, *likelihood.for_toys(), likelihood.pois[0], ranges, starts, rivals
        )

    def __call__(self, data: Floats) -> Floats:
        """Return deviance, signal strength and slope by toy and range. A failure is infinite."""
        out = np.full((len(data), len(self.ranges), 3), math.inf)
        with running_kernels():
            if self.minimizer == "newton":
                (point, held), (_, free) = workspace(self.tables), workspace(self.tables)
                problem = deepcopy(self.problem)
                setting = self.ranges, self.starts, self.rivals
                fit_toys(self.tables, problem, point, (held, free), self.poi, data, *setting, out)
            failed = np.argwhere(out[..., 0] == math.inf)
            likelihood = BinnedLikelihood(self.model, self.minimizer) if failed.size else None
            for toy, j in failed:
                assert likelihood
                with suppress(FitError):
                    fit = likelihood.minimize(data[toy], self.starts[j], {self.poi: self.ranges[j]})
                    out[toy, j] = fit.deviance, fit.x[self.poi], fit.gradient[self.poi]
        return out

    def with_rivals(self, likelihood: BinnedLikelihood, data: Floats) -> Self:
        """Learn starts from a few toys, if the model has factors that the kernels' search misses.

        Toys of one model share their other minima, so one toy's is a good start for the rest.
        """
        if not is_wild(self.tables, self.problem.lower < self.problem.upper):
            return self
        pilot = data[:: max(len(data) // _PILOT_TOYS, 1)]
        fitter = self
        for j in sorted({0, len(self.ranges) - 2}):
            single = replace(
                fitter, ranges=self.ranges[[j]], starts=self.starts[[j]], minimizer="newton"
            )
            fitter = replace(fitter, rivals=single._more_rivals(likelihood, pilot))
        return fitter

    def _more_rivals(self, likelihood: BinnedLikelihood, pilot: Floats) -> Floats:
        """Return the rivals, with any new one that lowers the fits of these toys enough."""
        lowest, rivals, tried = self(pilot)[:, 0, 0], self.rivals, 0
        ranges = {self.poi: self.ranges[0]}
        # Fits that describe their toy worst are the likeliest to have missed something.
        for i in np.argsort(-lowest)[:_SUSPECTS]:
            first = likelihood.attempt(pilot[i], self.starts[0], ranges)
            starts = islice(likelihood.other_starts(first), _PILOT_STARTS) if first else ()
            fits = (likelihood.attempt(pilot[i], start, ranges) for start in starts)
            if better := next(
                (fit for fit in fits if fit and fit.deviance < lowest[i] - 0.3), None
            ):
                assert first
                moves = abs(better.x - first.x)
                rival = np.append(np.where(moves > min(0.3, moves.max() / 2), better.x, np.nan), 0)
                found = replace(self, rivals=rival[None])(pilot)[:, 0, 0]
                gains = np.subtract(lowest, found, out=np.zeros(len(pilot)), where=found < lowest)
                if np.minimum(gains, 4.0).mean() > _MATTERS:
                    rival[-1] = 0.8 * lowest[gains > 0.3].min()
                    rivals, lowest = np.vstack([rivals, rival]), np.minimum(lowest, found)
                tried += 1
            if tried == _MOST_TRIED or len(rivals) >= _MOST_RIVALS:
                break
        return rivals


def expected_counts(likelihood: BinnedLikelihood, xs: Floats) -> Floats:
    """Return the yield of every bin, cut at 0, for each row of parameters."""
    tables, problem = likelihood.for_toys()
    out = np.empty((len(xs), problem.counts.size))
    expect_toys(tables, problem, workspace(tables)[0], np.ascontiguousarray(xs), out)
    return out
