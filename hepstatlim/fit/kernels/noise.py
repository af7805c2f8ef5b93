"""Additive noise: a bin gains x e, where e^2 is the sum of its cells' squared, scaled errors.

Each cell takes the share of e that it has of e^2. Since e is homogeneous in the cells' scales,
the first derivatives in the factors then follow from the cells' yields with no further term.
"""

import math

from hepstatlim.fit.kernels.arrays import Curvature, Indices, Point, Tables
from hepstatlim.fit.kernels.compiling import helper, lean
from hepstatlim.fit.kernels.solver import ZERO
from hepstatlim.model.arrays import Floats

_NO_NOISE = 1e-30


@helper
@lean
def pool_end(noise: Indices, first: int) -> int:
    """Return where the entries of one parameter end."""
    last = first + 1
    while last < len(noise) and noise[last, 0] == noise[first, 0]:
        last += 1
    return last


@helper
@lean
def pool_size(noise: Indices, errors: Floats, scale: Floats, first: int, last: int) -> float:
    """Return e. For a single cell it keeps the sign of the scale, and so has no kink."""
    total = 1e-280
    for k in range(first, last):
        total += (errors[k] * scale[noise[k, 1]]) ** 2
    return math.sqrt(total) * (-1.0 if last == first + 1 and scale[noise[first, 1]] < 0 else 1.0)


@helper
@lean
def add_noise(tables: Tables, x: Floats, point: Point) -> None:
    """Add the noise to the yields of cells and bins."""
    noise, errors, scale, last = tables.noise, tables.noise_error, point.cell_scale, ZERO
    while last < len(noise):
        first, last = last, pool_end(noise, last)
        size, p = pool_size(noise, errors, scale, first, last), noise[first, 0]
        point.values[p] = size
        point.expected[tables.cell_bin[noise[first, 1]]] += x[p] * size
        for k in range(first, last):
            point.cell_yield[noise[k, 1]] += x[p] * (errors[k] * scale[noise[k, 1]]) ** 2 / size


@helper
@lean
def add_noise_curvature(tables: Tables, x: Floats, point: Point, out: Curvature) -> None:
    """Add what the cells' yields leave out of the Hessian, once each sample's u is known.

    With shares w and their mean of u, m, e has the slopes e m, and second derivatives that exceed
    the cells' by e (sum of w u u' - m m').
    """
    noise, bins, shared, last = tables.noise, point.expected.size, out.bending.size, ZERO
    while last < len(noise):
        first, last = last, pool_end(noise, last)
        p, b = noise[first, 0], tables.cell_bin[noise[first, 1]]
        size, row = point.values[p], len(out.left) - bins + b
        pull = point.pull[b] * size
        # With one cell the excess is 0. Where a common factor is 0 it would be a rounding error.
        bend = pull * x[p] if last > first + 1 and abs(size) > _NO_NOISE else 0.0
        mean = out.hessian.cross[p - shared]
        for k in range(first, last):
            share = (tables.noise_error[k] * point.cell_scale[noise[k, 1]] / size) ** 2
            u, v = out.left[bins + noise[k, 2]], out.right[bins + noise[k, 2]]
            for q in range(shared):
                part = share * u[q]
                mean[q] += part
                v[q] += 0.5 * bend * part
                out.bending[q] += bend * part * u[q]
        for q in range(shared):
            if bend != 0.0:
                out.left[row, q], out.right[row, q] = mean[q], -0.5 * bend * mean[q]
                out.bending[q] -= bend * mean[q] * mean[q]
            mean[q] *= pull
