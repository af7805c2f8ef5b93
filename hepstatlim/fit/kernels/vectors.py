"""Steps on vectors, as loops. Slice assignments would add seconds to the compilation."""

from hepstatlim.fit.kernels.arrays import Floats
from hepstatlim.fit.kernels.compiling import helper, kernel


@kernel
def copy_into(source: Floats, target: Floats) -> None:
    """Overwrite the target. The search also calls this from Python."""
    for i in range(source.size):
        target[i] = source[i]


@helper
def add_into(times: float, source: Floats, target: Floats) -> None:
    """Add a multiple of the source to the target."""
    for i in range(source.size):
        target[i] += times * source[i]
