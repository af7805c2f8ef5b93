"""The expected band of any limit on one bin, from the quantiles of its count."""

from collections.abc import Callable, Sequence

from hepstatlim.methods.averaged import Averaged
from hepstatlim.methods.bins import Bin
from hepstatlim.model.binned import Model


def count_band(
    model: Model, quantiles: Sequence[float], limit: Callable[[Model], float]
) -> list[float]:
    """Return the limit at quantiles of the count under background only.

    The count is averaged over the uncertainties, and so stands for the spread of all the data.
    """
    (counted,) = Bin.all_of(model)
    counts = list(map(Averaged(counted, 0.0, None).quantile, quantiles))
    limits = {count: limit(model.with_counts([count])) for count in set(counts)}
    return [limits[count] for count in counts]
