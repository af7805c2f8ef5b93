"""A cheap stand-in for the Hessian of a model with fewer bins than parameters.

It is D + J' W J, with D diagonal: the Gauss-Newton matrix, and the diagonal of the rest.
With B = W^1/2 J D^-1/2, Woodbury's identity inverts it through 1 + B B', which has a row per bin.
"""

import math

from hepstatlim.fit.kernels.arrays import CURVATURE, Curvature, Indices, Point, Tables
from hepstatlim.fit.kernels.compiling import helper, lean
from hepstatlim.fit.kernels.slopes import set_damping, yield_slopes
from hepstatlim.fit.kernels.solver import ZERO, backward, cholesky, forward
from hepstatlim.fit.kernels.vectors import add_into, dot
from hepstatlim.model.arrays import Flags, Floats

# The least element of D, in units of the damping, with a constraint and without.
_CONSTRAINED, _FREE = 0.5, 1e-4


@helper
@lean
def factorise_in_bins(
    tables: Tables, x: Floats, point: Point, work: Curvature, held: Flags
) -> bool:
    """Factorise it, given the gradient's pulls. B takes the place of the slopes."""
    yield_slopes(tables, x, point, work)
    set_damping(tables, x, point, work)
    shared, spread, matrix = work.bending.size, work.spread, work.in_bins
    for p in range(x.size):
        own = point.constraint[CURVATURE, p]
        least = (_CONSTRAINED if own > 0.0 else _FREE) * work.damping[p]
        own += work.bending[p] if p < shared else 0.0
        spread[p] = 0.0 if held[p] else 1.0 / math.sqrt(max(own, least))
    for b in range(len(matrix)):
        root, row = math.sqrt(point.weight[b]), work.left[b]
        for p in range(shared):
            row[p] *= root * spread[p]
        for other in range(b + 1):
            matrix[b, other] = dot(row, work.left[other])
        matrix[b, b] += 1.0
        for local in range(tables.block_start[b], tables.block_start[b + 1]):
            work.local_slope[local] *= root * spread[shared + local]
            matrix[b, b] += work.local_slope[local] * work.local_slope[local]
    return cholesky(matrix, ZERO, len(matrix), held[:0])


@helper
@lean
def solve_in_bins(block_start: Indices, work: Curvature, vector: Floats) -> None:
    """Multiply a vector in place by the inverse."""
    shared, bins, moved = work.bending.size, len(work.in_bins), work.scratch[0]
    for p in range(vector.size):
        vector[p] *= work.spread[p]
    for b in range(bins):
        moved[b] = dot(work.left[b], vector)
        for local in range(block_start[b], block_start[b + 1]):
            moved[b] += work.local_slope[local] * vector[shared + local]
    forward(work.in_bins, ZERO, bins, moved)
    backward(work.in_bins, ZERO, bins, moved)
    for b in range(bins):
        add_into(-moved[b], work.left[b], vector)
        for local in range(block_start[b], block_start[b + 1]):
            vector[shared + local] -= work.local_slope[local] * moved[b]
    for p in range(vector.size):
        vector[p] *= work.spread[p]
