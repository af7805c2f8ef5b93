"""The differences between methods on the same data (Raja, section VI)."""

import math
from collections.abc import Mapping
from itertools import combinations

from hepstatlim.model.results import EndError, Interval, UpperLimit
from hepstatlim.studies.covariance import difference_error
from hepstatlim.studies.method_results import Difference

End = tuple[float, UpperLimit | EndError | None]


def differences(results: Mapping[str, UpperLimit | Interval]) -> tuple[Difference, ...]:
    """Return the difference of each finite end, for each pair of methods.

    Methods on the same data move together, so eq. 11 makes even a slight difference many times its
    own error. The verdict therefore rests on the error of the ends, as in Raja's conclusion.
    """
    ends = {label: finite_ends(result) for label, result in results.items()}
    return tuple(
        _difference(first, second, end, ends[first][end], ends[second][end])
        for first, second in combinations(results, 2)
        for end in ends[first]
        if end in ends[second]
    )


def finite_ends(result: UpperLimit | Interval) -> dict[str, End]:
    """Return a result's lower and upper end, as far as it has them, each with its error's parts."""
    ends: dict[str, tuple[float | None, UpperLimit | EndError | None]]
    if isinstance(result, UpperLimit):
        ends = {"upper": (result.value, result)}
    else:
        ends = {
            "lower": (result.lower, result.lower_details),
            "upper": (result.upper, result.upper_details),
        }
    return {
        end: (value, details)
        for end, (value, details) in ends.items()
        if value is not None and math.isfinite(value)
    }


def _difference(first: str, second: str, end: str, one: End, other: End) -> Difference:
    change, error, in_errors = one[0] - other[0], None, None
    if one[1] and other[1] and one[1].error is not None and other[1].error is not None:
        error = difference_error(one[1], other[1])
        own = (one[1].error + other[1].error) / 2
        in_errors = change / own if own else change and math.copysign(math.inf, change)
    return Difference(
        first=first,
        second=second,
        end=end,
        difference=change,
        error=error,
        in_errors=in_errors,
        same=None if in_errors is None else abs(in_errors) <= 1,
    )
