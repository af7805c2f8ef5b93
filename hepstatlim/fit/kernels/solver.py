"""Cholesky solution of the Newton equations. The local blocks are eliminated bin by bin.

LAPACK's routine would raise where the Hessian is not positive, which in a fit is no exception.
"""

import math
from typing import Any

import numpy as np

from hepstatlim.fit.kernels.arrays import Curvature, Indices
from hepstatlim.fit.kernels.compiling import helper, kernel, lean
from hepstatlim.model.arrays import Flags, Floats

_SMALLEST_PIVOT = 1e-14
ZERO: Any = np.int64(0)  # numba would compile a function again for the literal 0
_LEAST_RIDGE, _MOST_RIDGE = 1e-8, 1e14


@kernel
@lean
def factorise(block_start: Indices, curvature: Curvature, held: Flags, ridge: float) -> float:
    """Factorise the Hessian of the parameters not held, adding a ridge if it is not positive.

    The ridge starts at the size given, in units of the damping, and grows as it must. Returns the
    one used: 0 for none, infinity if none helps.
    """
    used, ridge = 0.0, max(ridge, _LEAST_RIDGE)
    while not _try_ridge(block_start, curvature, held, used):
        used = max(5.0 * used, ridge)
        if used > _MOST_RIDGE:
            return math.inf
    return used


@helper
def _try_ridge(block_start: Indices, curvature: Curvature, held: Flags, ridge: float) -> bool:
    hessian, factor, shared = curvature.hessian, curvature.factor, curvature.bending.size
    for b in range(block_start.size - 1):
        first, last = _block(block_start, b)
        for i in range(first, last):
            for j in range(first, i + 1):
                factor.local[i, j - first] = hessian.local[i, j - first]
            factor.local[i, i - first] += ridge * curvature.damping[shared + i]
        if not cholesky(factor.local, first, last, held[shared:]):
            return False
        for i in range(first, last):
            inverse = factor.local[i, i - first]
            for p in range(shared):
                factor.cross[i, p] = inverse * hessian.cross[i, p]
            for j in range(first, i):
                share = inverse * factor.local[i, j - first]
                for p in range(shared):
                    factor.cross[i, p] -= share * factor.cross[j, p]
    eliminated = np.dot(factor.cross.T, factor.cross)
    for p in range(shared):
        for q in range(p + 1):
            factor.shared[p, q] = hessian.shared[p, q] - eliminated[p, q]
        factor.shared[p, p] += ridge * curvature.damping[p]
    return cholesky(factor.shared, ZERO, shared, held)


@helper
@lean
def _block(block_start: Indices, b: int) -> tuple[int, int]:
    return ZERO + block_start[b], ZERO + block_start[b + 1]


@helper
@lean
def cholesky(matrix: Floats, first: int, last: int, held: Flags) -> bool:
    """Factorise some rows in place. The diagonal keeps the inverse pivots, 0 where held."""
    for i in range(first, last):
        row, size = matrix[i], i - first
        if i < held.size and held[i]:
            row.fill(0.0)
            continue
        for j in range(size):
            above = matrix[first + j]
            total = row[j]
            for k in range(j):
                total -= row[k] * above[k]
            row[j] = total * above[j]
        pivot = row[size]
        for k in range(size):
            pivot -= row[k] * row[k]
        if not pivot > _SMALLEST_PIVOT * abs(row[size]):
            return False
        row[size] = 1.0 / math.sqrt(pivot)
    return True


@kernel
@lean
def solve(block_start: Indices, curvature: Curvature, vector: Floats) -> None:
    """Multiply a vector in place by the inverse of the factorised Hessian."""
    factor, shared = curvature.factor, curvature.bending.size
    local = vector[shared:]
    for b in range(block_start.size - 1):
        first, last = _block(block_start, b)
        forward(factor.local, first, last, local)
    for i in range(local.size):
        for p in range(shared):
            vector[p] -= factor.cross[i, p] * local[i]
    forward(factor.shared, ZERO, shared, vector)
    backward(factor.shared, ZERO, shared, vector)
    for i in range(local.size):
        total = 0.0
        for p in range(shared):
            total += factor.cross[i, p] * vector[p]
        local[i] -= total
    for b in range(block_start.size - 1):
        first, last = _block(block_start, b)
        backward(factor.local, first, last, local)


@helper
@lean
def forward(factor: Floats, first: int, last: int, vector: Floats) -> None:
    """Solve in place with some rows of a factor."""
    part = vector[first:last]
    for i in range(part.size):
        row, total = factor[first + i], part[i]
        for j in range(i):
            total -= row[j] * part[j]
        part[i] = total * row[i]


@helper
@lean
def backward(factor: Floats, first: int, last: int, vector: Floats) -> None:
    """Solve in place with their transpose."""
    part = vector[first:last]
    for i in range(part.size - 1, -1, -1):
        row = factor[first + i]
        solved = part[i] = part[i] * row[i]
        for j in range(i):
            part[j] -= row[j] * solved
