"""The limit, its bands and the theory's as heights over a grid. Each is below 0 where excluded."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.interpolate import RBFInterpolator

from hepstatlim.limit.grid_theory import GridTheory
from hepstatlim.limit.mesh import Mesh
from hepstatlim.model.arrays import Floats
from hepstatlim.model.results import UpperLimit
from hepstatlim.parallel import one_blas_thread

EXPECTED = (
    "expected_minus_2_sigma",
    "expected_minus_1_sigma",
    "expected",
    "expected_plus_1_sigma",
    "expected_plus_2_sigma",
)
"""The contours of the five expected limits, from the lowest limit to the highest."""
ERROR = ("observed_minus_error", "observed_plus_error")
THEORY = ("theory_lower", "theory_upper")
_DIVIDING = (*THEORY, *EXPECTED[3:])  # their factors divide the ratio, so 0 can stand for no limit

INTERPOLATIONS = {
    "spline": "thin-plate spline of ln(limit / theory)",
    "log-linear": "flat triangles of ln(limit / theory)",
}
MOST_FOR_SPLINE = 2000
"""Points. Its cost grows as their cube, and flat triangles are smooth enough by then."""


def surfaces(
    mesh: Mesh, limits: Sequence[UpperLimit], theory: GridTheory, interpolation: str
) -> dict[str, Floats]:
    """Return the height at each node of the mesh, for each contour that has any.

    As along one mass, an edge of a band is the central surface times an interpolated factor.
    """
    predicted = np.array(theory.values, float)
    observed, errors = np.array([(x.value, x.error) for x in limits], float).T
    expected = np.array([x.expected or [np.nan] * len(EXPECTED) for x in limits], float).T
    with np.errstate(divide="ignore", invalid="ignore"):
        of_observed = {"observed": np.ones(len(limits))}
        of_observed |= dict(zip(ERROR, (1 - errors / observed, 1 + errors / observed), strict=True))
        for name, edge in zip(THEORY, (theory.lower, theory.upper), strict=True):
            of_observed |= {name: np.array(edge, float) / predicted} if edge else {}
        shares = [*(expected[:3] / expected[2]), *(expected[2] / expected[3:])]
        of_expected = dict(zip(EXPECTED, shares, strict=True))
        families = [(np.log(observed / predicted), of_observed)]
        families += [(np.log(expected[2] / predicted), of_expected)]
    return {
        name: heights
        for log_ratio, factors in families
        for name, heights in _family(mesh, log_ratio, factors, interpolation).items()
        if mesh.complete(heights).size
    }


def _family(
    mesh: Mesh, log_ratio: Floats, factors: Mapping[str, Floats], interpolation: str
) -> dict[str, Floats]:
    def height(name: str, ratio: Floats, factor: Floats) -> Floats:
        """Return the limit less the theory, in units of their geometric mean before the factor."""
        root = np.exp(ratio.clip(-600, 600) / 2)
        return root - factor / root if name in _DIVIDING else factor * root - 1 / root

    flat = mesh.linear(log_ratio := _known(log_ratio))
    smooth = interpolation == "spline" and mesh.complete(flat).size
    curved, family = _spline(mesh, log_ratio, flat) if smooth else flat, {}
    for name, factors_at_points in factors.items():
        factor = mesh.linear(_known(factors_at_points))
        family[name] = heights = height(name, curved, factor)
        if smooth:  # an island or a hole that no point bears out is an artefact
            family[name] = np.where(mesh.pointless(heights), height(name, flat, factor), heights)
    return family


def _spline(mesh: Mesh, values: Floats, flat: Floats) -> Floats:
    """Return a thin-plate spline at the nodes, wherever the flat triangles have a value."""
    known = ~np.isnan(values)
    with one_blas_thread():
        spline = RBFInterpolator(mesh.even[known], values[known])(mesh.linear(mesh.even))
    # It may not leave the range of the points around, as it would beside a cliff.
    lowest, highest = values.copy(), values.copy()
    for extreme, pick in ((lowest, np.fmin), (highest, np.fmax)):
        pick.at(extreme, mesh.coarse, pick.reduce(values[mesh.coarse], axis=1)[:, None])
    curved = spline.clip(mesh.linear(lowest), mesh.linear(highest))
    return np.where(np.isnan(flat) | mesh.at_point, flat, curved)


def _known(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)
