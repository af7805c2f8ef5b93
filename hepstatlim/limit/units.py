"""A limit in another unit."""

from collections.abc import Mapping
from dataclasses import replace

from hepstatlim.model.results import UpperLimit


def converted(limit: UpperLimit, unit: str | None, factor: float) -> UpperLimit:
    """Return a limit with every cross section in it multiplied, and its unit replaced."""

    def times(number: float | None) -> float | None:
        return None if number is None else factor * number

    def each(numbers: Mapping[str, float] | None) -> dict[str, float] | None:
        return None if numbers is None else {name: factor * x for name, x in numbers.items()}

    return replace(
        limit,
        unit=unit,
        value=times(limit.value),
        error=times(limit.error),
        mc_error=times(limit.mc_error),
        components=each(limit.components),
        shifts=each(limit.shifts),
        expected=tuple(factor * edge for edge in limit.expected),
    )
