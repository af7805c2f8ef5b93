"""What happens to a bin whose background is empty or negative."""

import numpy as np

from hepstatlim.analysis.yields import RegionYields, Varied, Yield
from hepstatlim.model.arrays import Flags, Floats
from hepstatlim.model.errors import InputError

FLOOR = "floor"


def floored(
    region: RegionYields, negative: str, empty: str, floor: float
) -> tuple[RegionYields, list[int]]:
    """Return the region under the policies for such bins, and the bins that were changed."""
    size = len([*region.signals, *region.backgrounds][0].values)
    total = sum((y.values for y in region.backgrounds), np.zeros(size))
    for refused, problem, cure in (
        ((total < 0) & (negative == "error"), "negative", 'negative_bins = "floor"'),
        ((total == 0) & (empty == "error"), "0", 'empty_bins = "floor" or "keep"'),
    ):
        for index in np.flatnonzero(refused):
            amount = f" ({total[index]:g})" if total[index] else ""
            raise InputError(
                f"Channel {region.name!r}, bin {index}: the expected background is "
                f"{problem}{amount}. Merge the bin with a neighbour, or set {cure} in [analysis]."
            )
    raised = (total < 0) | ((total == 0) & (empty == FLOOR))
    changed, backgrounds, signals = raised.copy(), region.backgrounds, region.signals
    if raised.any():
        simulated = (y.variances for y in backgrounds if y.variances is not None)
        variances = sum(simulated, np.zeros(size))
        backgrounds = [_emptied(y, raised) for y in backgrounds]
        backgrounds.append(Yield("", floor * raised, variances * raised, suffix=f"({FLOOR})"))
    if negative == FLOOR:
        changed |= np.any([y.values < 0 for y in signals], axis=0)
        signals = [_emptied(y, y.values < 0) for y in signals]
    region = region._replace(backgrounds=backgrounds, signals=signals)
    return region, np.flatnonzero(changed).tolist()


def _emptied(y: Yield, bins: Flags) -> Yield:
    def rest(values: Floats) -> Floats:
        return np.where(bins, 0.0, values)

    return y._replace(
        values=rest(y.values),
        variances=None if y.variances is None else rest(y.variances),
        variations={name: Varied(*map(rest, varied)) for name, varied in y.variations.items()},
    )
