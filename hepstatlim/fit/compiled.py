"""The likelihood of a binned model: its fits, and how they follow the model's inputs."""

from functools import cached_property
from typing import cast

import numpy as np

from hepstatlim.fit.binned_fits import BinnedFits
from hepstatlim.fit.flatten import rescaling_parameter
from hepstatlim.fit.kernels.arrays import SLOPE, VALUE, Problem
from hepstatlim.fit.kernels.deviance import deviance
from hepstatlim.fit.kernels.hessian import hessian
from hepstatlim.fit.kernels.solver import factorise, solve
from hepstatlim.fit.laws import Laws
from hepstatlim.fit.likelihood import Minimum
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import width_input
from hepstatlim.model.densities import BINOMIAL, POISSON

# On the zero-yield wall the slope in a count diverges as a logarithm, which no real step of the
# count would see. It is taken at a hundredth of an event there.
_ON_WALL, _OFF_WALL = 1e-7, 1e-2


class BinnedLikelihood(BinnedFits):
    """A `Likelihood` whose data are the counts, then the centre of each parameter's constraint."""

    @cached_property
    def input_names(self) -> list[str]:
        """The counts, then each parameter's measurement, then each parameter's width."""
        names = [p.name for p in self.parameters]
        return [*self._model.count_inputs, *names, *map(width_input, names)]

    def input_slopes(self, high: Minimum, low: Minimum) -> Floats:
        """Return the partial derivatives, which at a minimum are the whole ones."""
        return self._as_inputs(self._data_slopes(high) - self._data_slopes(low), high, low)

    def asimov_slopes(self, high: Minimum, low: Minimum, source: Minimum | None) -> Floats:
        """Follow the Asimov set back to the inputs, with one solve of the source's Hessian."""
        in_means = self._data_slopes(high) - self._data_slopes(low)
        in_data, in_x, in_widths = self._follow(in_means, source or low, fitted=source is not None)
        return self._as_inputs(in_data, high, low, in_x, in_widths)

    def prediction_slopes(self, in_means: Floats, source: Minimum) -> Floats:
        """Turn slopes in what a fit predicts into slopes in the data that it was fitted to."""
        return self._follow(in_means, source, fitted=True)[0]

    def _follow(self, in_means: Floats, source: Minimum, *, fitted: bool) -> tuple[Floats, ...]:
        """Return the slopes in the source's data, in its held parameters and in the widths."""
        bins, kind = self._bins, self._tables.constraint_kind
        self._differentiate(source)
        wide, local = self._work.left[:bins], self._work.local_slope
        in_x = np.append(in_means[:bins] @ wide, in_means[self._local_bins] * local)
        in_x += in_means[bins:]
        if not fitted:
            in_centres = in_x * (self._lower < self._upper)
            return np.concatenate([np.zeros(bins), in_centres]), in_x, np.zeros(in_x.size)
        problem = cast("Problem", source.state)
        held = (source.x <= problem.lower) | (source.x >= problem.upper)
        factorise(self._tables.block_start, self._work, held, 0.0)
        self._work.reusable[0] = False
        adjoint = in_x.copy()
        solve(self._tables.block_start, self._work, adjoint)
        # Moving a datum moves the source's gradient by -2 weight / variance times d mean / d x.
        x = np.clip(source.x, _ON_WALL, np.where(kind == BINOMIAL, 1 - _ON_WALL, np.inf))
        variance = np.select([kind == POISSON, kind == BINOMIAL], [x, x * (1 - x)], 1.0)
        in_wide, in_local = np.split(adjoint, [wide.shape[1]])
        moved = wide @ in_wide + np.bincount(self._local_bins, local * in_local, bins)
        in_counts = 2 * moved / _off_wall(source.expected[:bins])
        in_centres = 2 * self._weights(source) * adjoint / variance
        in_widths = 2 * self._point.constraint[SLOPE] * adjoint
        blocks = self._work.hessian
        for _, p in self._rescaled:
            row = np.append(blocks.shared[p, :p], blocks.shared[p:, p])
            in_x[p] -= row @ in_wide + blocks.cross[:, p] @ in_local
        return np.concatenate([in_counts, in_centres]), in_x, in_widths

    def _as_inputs(
        self,
        in_data: Floats,
        high: Minimum,
        low: Minimum,
        in_x: Floats | float = 0.0,
        in_widths: Floats | float = 0.0,
    ) -> Floats:
        """Add the direct effects of widths and of rescaling, and order as `input_names`."""
        for sign, at in ((-2.0, high), (2.0, low)):
            deviance(self._tables, cast("Problem", at.state), at.x, self._point)
            in_widths = in_widths + sign * self._point.constraint[VALUE]
        rescaling = high.gradient - low.gradient + in_x
        for parameter, stand_in in self._rescaled:
            in_data[self._bins + parameter] = rescaling[stand_in]
        return np.concatenate([in_data, in_widths])

    @cached_property
    def _rescaled(self) -> list[tuple[int, int]]:
        names = (p.name for p in self._model.nuisances if p.rescales)
        return [(self._index[name], self._index[rescaling_parameter(name)]) for name in names]

    def _data_slopes(self, at: Minimum) -> Floats:
        """Return the deviance's slope in each datum, less terms that no parameter enters."""
        laws = Laws(self._tables.constraint_kind.astype(int), self._tables.constraint_weight, 0)
        natural = laws.natural(at.x, _ON_WALL)
        natural -= at.data[self._bins :] * (self._tables.constraint_skew != 0)
        in_counts = np.log(_off_wall(at.expected[: self._bins]))
        return -2 * np.concatenate([in_counts, self._weights(at) * natural])

    def _weights(self, at: Minimum) -> Floats:
        """Return each constraint's weight on the side of its centre where a fit lies."""
        side = np.sign(at.x - at.data[self._bins :])
        return self._tables.constraint_weight / (1 + side * self._tables.constraint_skew) ** 2

    def _differentiate(self, at: Minimum) -> None:
        """Fill the workspace at a fit, with any wall that it leans on made rigid."""
        deviance(self._tables, cast("Problem", at.state), at.x, self._point)
        leaning = (at.expected[: self._bins] < _ON_WALL) & (self._point.pull < 2 - 1e-6)
        self._point.weight[leaning] *= 1e3
        hessian(self._tables, at.x, self._point, self._work)


def _off_wall(expected: Floats) -> Floats:
    return np.where(expected < _ON_WALL, _OFF_WALL, expected)
