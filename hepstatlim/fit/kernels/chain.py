"""Formulas, and the chain rule that takes derivatives back through them.

Each number and each step of a formula has a stand-in among the parameters, which no fit moves.
The other kernels differentiate in the stand-ins too. Those derivatives are then handed to the
operands, last step first (Gower and Mello, Optim. Methods Softw. 27 (2012) 233).
"""

from hepstatlim.fit.kernels.arrays import Indices
from hepstatlim.fit.kernels.compiling import helper, lean
from hepstatlim.model.arrays import Floats
from hepstatlim.model.formulas import operation


@helper
@lean
def evaluate_steps(steps: Indices, values: Floats) -> None:
    """Give each step's stand-in its value."""
    for i in range(len(steps)):
        values[steps[i, 3]] = operation(steps[i, 0], values[steps[i, 1]], values[steps[i, 2]])[0]


@helper
@lean
def fold_slopes(steps: Indices, values: Floats, slopes: Floats) -> None:
    """Add the slope in each stand-in to the slopes in its operands."""
    for i in range(len(steps) - 1, -1, -1):
        a, b, slope = steps[i, 1], steps[i, 2], slopes[steps[i, 3]]
        if slope != 0.0:
            terms = operation(steps[i, 0], values[a], values[b])
            slopes[a] += terms[1] * slope
            slopes[b] += terms[2] * slope


@helper
@lean
def fold_curvatures(steps: Indices, values: Floats, slopes: Floats, matrix: Floats) -> None:
    """Do the same for the lower triangle of a Hessian, given the folded gradient."""
    size = len(matrix)
    for p in range(size):
        for q in range(p):
            matrix[q, p] = matrix[p, q]
    for i in range(len(steps) - 1, -1, -1):
        a, b, own = steps[i, 1], steps[i, 2], steps[i, 3]
        _, in_a, in_b, in_aa, in_ab, in_bb = operation(steps[i, 0], values[a], values[b])
        for p in range(size):
            matrix[a, p] += in_a * matrix[own, p]
            matrix[b, p] += in_b * matrix[own, p]
        for p in range(size):
            matrix[p, a] += in_a * matrix[p, own]
            matrix[p, b] += in_b * matrix[p, own]
        matrix[a, a] += slopes[own] * in_aa
        matrix[a, b] += slopes[own] * in_ab
        matrix[b, a] += slopes[own] * in_ab
        matrix[b, b] += slopes[own] * in_bb
