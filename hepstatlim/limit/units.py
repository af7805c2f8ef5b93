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

    def band(edges: tuple[float, ...] | None) -> tuple[float, ...] | None:
        return edges and tuple(factor * edge for edge in edges)

    return replace(
        limit,
        unit=unit,
        value=times(limit.value),
        error=times(limit.error),
        mc_error=times(limit.mc_error),
        components=each(limit.components),
        shifts=each(limit.shifts),
        asymptotic=times(limit.asymptotic),
        expected=band(limit.expected) or (),
        expected_mc_error=band(limit.expected_mc_error),
        error_quantiles=band(limit.error_quantiles),
    )
