"""A confidence region in two parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hepstatlim.model.array_checks import finite_array
from hepstatlim.model.arrays import Floats
from hepstatlim.model.axes import Axis
from hepstatlim.model.errors import InputError
from hepstatlim.model.formatting import percent
from hepstatlim.model.results import Inference

Polylines = tuple[Floats, ...]


class Band(NamedTuple):
    """The contours of a region made smaller and larger by one standard deviation."""

    inner: Polylines
    outer: Polylines
    inner_margin: Floats
    outer_margin: Floats
    """Maps like `Region.margin`, whose zeros those contours are."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Region(Inference):
    """The accepted values of two parameters. Each map is indexed as ``[a, b]`` along `grid`."""

    cl: float
    axes: tuple[Axis, Axis]
    """The names, and the ranges that the maps cover."""
    best_fit: Mapping[str, float]
    """The two parameters, then the nuisances."""
    grid: tuple[Floats, Floats]
    rise: Floats
    """The profiled -2 ln L above its minimum."""
    p_values: Floats
    margin: Floats
    """The root of the critical rise less that of the observed one: positive inside the region."""
    contours: Polylines
    """Rows of (a, b). Each is closed, or ends on the edge of the physical range."""
    error_band: Band
    """How far the contours move as the inputs fluctuate."""
    mc_band: Band | None = None
    """How far the finite number of toys leaves them uncertain."""

    def contains(self, a: ArrayLike, b: ArrayLike) -> Any:
        """Return whether a point is accepted, or an array of that for arrays of points."""
        from scipy.interpolate import interpn

        given = [finite_array(v, axis.name) for axis, v in zip(self.axes, (a, b), strict=True)]
        try:
            point = np.broadcast_arrays(*given)
        except ValueError:
            raise InputError("Give as many values of one parameter as of the other.") from None
        lines = tuple(map(Axis.share, self.axes, self.grid))
        shares = np.stack(list(map(Axis.share, self.axes, point)), axis=-1)
        inside = interpn(lines, self.margin, shares).reshape(point[0].shape) >= 0
        for axis, values in zip(self.axes, point, strict=True):
            inside &= (axis.lower <= values) & (values <= axis.upper)
        return inside if inside.ndim else bool(inside)

    @property
    def extent(self) -> dict[str, tuple[float, float]]:
        """The lowest and highest accepted value of each parameter."""
        accepted = np.stack(np.meshgrid(*self.grid, indexing="ij"), axis=-1)[self.margin >= 0]
        best = [self.best_fit[axis.name] for axis in self.axes]
        columns = np.vstack([accepted, best, *self.contours]).T
        pairs = zip(self.axes, columns, strict=True)
        return {axis.name: (float(column.min()), float(column.max())) for axis, column in pairs}

    def headline(self) -> str:
        """Return the result in one line."""
        count = len(self.contours)
        edge = f"{count} contour{'s' * (count > 1)}" if count else "nothing excluded"
        names = " and ".join(axis.name for axis in self.axes)
        return f"Region in {names} at {percent(self.cl)} CL: {edge}"

    def rows(self) -> dict[str, str]:
        """Return the best fit, the extent and the assumptions."""
        rows = {
            name: f"best fit {self.best_fit[name]:.4g}, accepted from {low:.4g} to {high:.4g}"
            for name, (low, high) in self.extent.items()
        }
        return {f"parameter {name}": text for name, text in rows.items()} | super().rows()
