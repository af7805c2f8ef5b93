"""Templates that are floored or rescaled after their shifts t are summed.

A cell then holds T = f(t) / S, where f is the floor or an exponential, and S is the sample's sum
of f relative to its nominal area, or 1 if it is not rescaled.
"""

import math

from hepstatlim.fit.kernels.arrays import (
    TEMPLATE,
    TEMPLATE_CURVATURE,
    TEMPLATE_PULL,
    TEMPLATE_SLOPE,
)
from hepstatlim.fit.kernels.compiling import helper, lean
from hepstatlim.model.arrays import Floats
from hepstatlim.model.interpolation import FLOORED, LOGARITHMIC, template_floor

# The floor's corner is rounded over this fraction of a cell's largest shift, above the floor.
_ROUNDING = 1e-4


@helper
@lean
def shape_template(
    form: int, first: int, last: int, nominal: Floats, reach: Floats, t: Floats, out: Floats
) -> None:
    """Turn a sample's cells of ``t`` into T, and write f' / S and f'' / S."""
    area = total = 0.0
    for cell in range(first, last):
        area += nominal[cell]
    floor = template_floor(form, area)
    for cell in range(first, last):
        above, width = t[cell] - floor, _ROUNDING * (reach[cell] - abs(nominal[cell]))
        if form == LOGARITHMIC:
            value = slope = curvature = max(nominal[cell], floor) * math.exp(t[cell])
        elif above <= 0.0:
            value, slope, curvature = floor, 0.0, 0.0
        elif above < width:
            part = above / width
            value, slope = floor + above * part * (2.0 - part), part * (4.0 - 3.0 * part)
            curvature = (4.0 - 6.0 * part) / width
        else:
            value, slope, curvature = t[cell], 1.0, 0.0
        t[cell], out[TEMPLATE_SLOPE, cell], out[TEMPLATE_CURVATURE, cell] = value, slope, curvature
        total += value
    inverse = 1.0 if form == FLOORED else area / total
    for cell in range(first, last):
        t[cell] *= inverse
        out[TEMPLATE, cell] = t[cell] / area if form != FLOORED else 0.0
        out[TEMPLATE_SLOPE, cell] *= inverse
        out[TEMPLATE_CURVATURE, cell] *= inverse


@helper
@lean
def pull_template(first: int, last: int, out: Floats) -> None:
    """Turn the deviance's slopes in T into those in f / S, by taking off their mean."""
    mean = 0.0
    for cell in range(first, last):
        mean += out[TEMPLATE_PULL, cell] * out[TEMPLATE, cell]
    for cell in range(first, last):
        out[TEMPLATE_PULL, cell] -= mean
