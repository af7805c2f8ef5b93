"""Steps on vectors, as loops. Slice assignments would add seconds to the compilation."""

from hepstatlim.fit.kernels.compiling import helper, kernel, lean
from hepstatlim.model.arrays import Floats


@kernel
@lean
def copy_into(source: Floats, target: Floats) -> None:
    """Overwrite the target. The search also calls this from Python."""
    for i in range(source.size):
        target[i] = source[i]


@helper
@lean
def add_into(times: float, source: Floats, target: Floats) -> None:
    """Add a multiple of the source to the target."""
    for i in range(source.size):
        target[i] += times * source[i]


@helper
@lean
def dot(first: Floats, second: Floats) -> float:
    """Return the sum of the products, over the length of the first."""
    total = 0.0
    for i in range(first.size):
        total += first[i] * second[i]
    return total
