"""Tell apart the wells that the bins rule out.

The tangents of `kernels.minima` leave out how well the bins measure a parameter, so thousands of
bins give ever more wells that are none. From those, one Newton step leads back to the minimum.
"""

from functools import cached_property

import numpy as np

from hepstatlim.fit.kernels.arrays import Curvature, Point, Problem, Tables
from hepstatlim.fit.kernels.deviance import deviance, gradient
from hepstatlim.fit.kernels.minima import find_wells
from hepstatlim.fit.kernels.solver import solve
from hepstatlim.model.arrays import Flags, Floats
from hepstatlim.model.interpolation import LINEAR

_PLENTY = 2000  # descents
_LEAST_MOVE = 0.3  # a shorter one would drown in those of the other parameters


class Wells:
    """The wells beside the fits that one workspace makes."""

    def __init__(self, tables: Tables, point: Point, work: Curvature) -> None:
        self._tables, self._point, self._work = tables, point, work
        self.sifted = work.lasting and work.descents[0] < _PLENTY
        """Whether the model is too large to try them all. Sifting loses a few true wells too."""

    def in_doubt(self, problem: Problem, x: Floats) -> bool:
        """Return whether a minimum has other wells. Mark those that all searches can pass over."""
        tables, point, work = self._tables, self._point, self._work
        deviance(tables, problem, x, point)
        found = find_wells(tables, problem, x, point, work)
        if not (found and self.sifted and work.reusable[0]):
            return found > 0
        owners = work.wells[:found, 0].astype(int)
        moves = work.wells[:found, 1] - x[owners]
        doubt = np.ones(found, bool)
        # All those on one side are tried together, and the few that remain once more.
        for side in (-1.0, 1.0) * 2:
            if (tried := doubt & (side * moves > 0) & self._balanced[owners]).any():
                move = np.zeros(x.size)
                np.maximum.at(move, owners[tried], np.maximum(abs(moves[tried]), _LEAST_MOVE))
                back = side * self._step(problem, x + side * move) > move / 2
                doubt &= ~(tried & back[owners])
        work.measured[np.setdiff1d(owners, owners[doubt])] = True
        deviance(tables, problem, x, point)
        return bool(doubt.any())

    def _step(self, problem: Problem, x: Floats) -> Floats:
        """Return minus Newton's step, with the Hessian of the last fit."""
        step = np.empty(x.size)
        deviance(self._tables, problem, x, self._point)
        gradient(self._tables, x, self._point, step)
        solve(self._tables.block_start, self._work, step)
        return step

    @cached_property
    def _balanced(self) -> Flags:
        """Whether the even part of each parameter's variations is under half the odd part."""
        tables = self._tables
        lopsided = np.zeros(tables.kinked.size, bool)
        for p, _, first, last in tables.shift_runs.tolist():
            even, odd = tables.even[first:last], tables.odd[first:last]
            lopsided[p] |= 4 * even @ even > odd @ odd
        odd, even = abs(tables.factor_table[:, :2]).T
        lopsided[tables.factors[0, (2 * even > odd) & (tables.factors[1] != LINEAR)]] = True
        return ~lopsided
