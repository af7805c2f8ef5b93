"""A binned likelihood times its nuisances' priors, as the sampling kernel needs it."""

from functools import cached_property

import numpy as np

from hepstatlim.fit.compiled import BinnedLikelihood
from hepstatlim.fit.kernels.arrays import Indices, used_parameters, workspace
from hepstatlim.fit.kernels.deviance import deviance
from hepstatlim.fit.kernels.hamiltonian import Space, Target, common_factor
from hepstatlim.fit.kernels.hessian import hessian
from hepstatlim.fit.likelihood import Minimum
from hepstatlim.model.arrays import Flags, Floats
from hepstatlim.model.densities import BINOMIAL, GAUSSIAN, POISSON
from hepstatlim.model.parameters import Parameter

_COMMON = 0.8  # of the signal
_FEW_EVENTS = 5  # a gamma prior with fewer is far closer to a Gaussian in the square root


class PosteriorLikelihood(BinnedLikelihood):
    """Adds coordinates: the nuisances that move some yield, then any signal strength."""

    @cached_property
    def coordinates(self) -> list[int]:
        """The index of each coordinate's parameter."""
        used = used_parameters(self._tables)
        moving = (i for i in np.flatnonzero(self._lower < self._upper) if i not in self.pois)
        found = [int(i) for i in moving if used[i]]
        return found + self.pois * self._model.has_signal

    @cached_property
    def squared(self) -> Flags:
        """Whether each coordinate is the square root of its parameter."""
        constraints = [self.parameters[i].constraint for i in self.coordinates]
        few = [c and c.kind == POISSON and c.centre * c.weight < _FEW_EVENTS for c in constraints]
        return np.array([*map(bool, few)], bool)

    @cached_property
    def log_uniform(self) -> Flags:
        """Whether each coordinate's parameter has the prior 1 / value under its constraint."""
        constraints = [self.parameters[i].constraint for i in self.coordinates]
        return np.array([bool(c and c.log_uniform) for c in constraints], bool)

    @property
    def rescaled(self) -> dict[str, int]:
        """For each input that rescales, the parameter whose slope is the slope in that input."""
        return {self.parameters[index].name: stand_in for index, stand_in in self._rescaled}

    def position(self, target: Target, x: Floats) -> tuple[Floats, Floats]:
        """Return the coordinates of some parameters, and their slopes in them (columns)."""
        u = self._rooted(x)
        slopes = np.diag(np.where(self.squared, 0.5 / np.maximum(u, 0.1), 1.0))
        if target.space.knots.size:
            target.x[:] = x
            common = common_factor(target)
            u[-1] *= common
            slopes[-1] = u[-1] * target.common[self.coordinates]
            slopes[-1, -1] = common
        return u, slopes

    def target(self, data: Floats, knots: Floats, bias: Floats) -> Target:
        """Return the posterior for a log prior of the signal strength, linear between knots."""
        kind = self._tables.constraint_kind
        lower = np.where((kind == POISSON) | (kind == BINOMIAL), self._lower.clip(0), self._lower)
        upper = np.where(kind == BINOMIAL, np.minimum(self._upper, 1), self._upper)
        lower[self.pois], upper[self.pois] = 0.0, np.inf
        space = Space(
            np.array(self.coordinates, np.uint32),
            self.squared,
            self.squared - self.log_uniform * (1.0 + self.squared),
            self._rooted(lower),
            self._rooted(upper),
            *self._signal_layout,
            knots,
            bias,
        )
        point, parts = workspace(self._tables)[0], np.zeros((2, self._bins))
        x = self.starts(None)
        return Target(self._tables, self._problem(data, {}), space, x, point, 0 * x, parts, 0 * x)

    def information(self, at: Minimum) -> Floats:
        """Return the Fisher information of the coordinates' parameters, with their priors'.

        Unlike the Hessian it is positive, and smooth across kinks and the zero-yield wall.
        """
        deviance(self._tables, self._problem(at.data, {}), at.x, self._point)
        hessian(self._tables, at.x, self._point, self._work)
        slopes = self._jacobian()[:, self.coordinates]
        weighted = slopes / np.maximum(at.expected[: self._bins], 1.0)[:, None]
        priors = [
            0.0 if i in self.pois else _precision(self.parameters[i], at.x[i])
            for i in self.coordinates
        ]
        return slopes.T @ weighted + np.diag(priors)

    def data_slopes(self, high: Minimum, low: Minimum) -> Floats:
        """Return the derivative of the difference of two fits' deviances in each datum."""
        return self._data_slopes(high) - self._data_slopes(low)

    def _rooted(self, x: Floats) -> Floats:
        own = x[self.coordinates]
        return np.where(self.squared, np.sqrt(abs(own)), own)

    @cached_property
    def _signal_layout(self) -> tuple[Flags, Flags, Indices, Indices]:
        """The signal's cells, its negative bins, and the factors that nearly all of it has."""
        tables = self._tables
        (parameter, _, of_factor), of_cell = tables.factors, tables.cell_sample
        cells = np.isin(of_cell, of_factor[np.isin(parameter, self.pois)])
        in_cells = np.maximum(tables.nominal, 0) * cells
        in_cells /= in_cells.sum() or 1.0
        in_samples = np.bincount(of_cell, in_cells)
        shares = np.bincount(parameter, in_samples[of_factor], len(self.parameters))
        in_locals = np.repeat(in_cells, np.diff(tables.local_start))
        shares += np.bincount(tables.local_parameter, in_locals, shares.size)
        common = (shares > _COMMON) & (self._lower < self._upper)
        common[self.pois] = False
        factors = common[parameter] & (of_factor == in_samples.argmax())
        per_bin = np.unique(tables.local_parameter[common[tables.local_parameter]])
        negative = self._model.signal_yields < 0
        return cells, negative, np.flatnonzero(factors).astype(np.uint32), per_bin


def _precision(p: Parameter, value: float) -> float:
    span = 12 / (p.upper - p.lower) ** 2
    if p.constraint is None:
        return span + 0.1 / max(value**2, 1.0)
    kind, _, weight, _ = p.constraint
    if kind == GAUSSIAN:
        return span + weight
    return span + 1 / (p.constraint.variance + weight**-2)
