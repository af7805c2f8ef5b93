"""The predicted cross section against mass."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Theory:
    """A prediction at rising masses, in the unit of the limits that it is compared with."""

    masses: tuple[float, ...]
    values: tuple[float, ...]
    lower: tuple[float, ...] | None = None
    """The lower edge of the theory's own band, as a cross section."""
    upper: tuple[float, ...] | None = None
    label: str = "Theory"
    interpolation: str | None = None
    """How to interpolate between masses, if not as the limit is."""
