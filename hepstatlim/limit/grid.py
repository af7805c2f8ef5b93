"""The result of a scan in a plane of two masses, and how it shows itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hepstatlim.limit.grid_theory import GridTheory, Pair
from hepstatlim.limit.limit_set import LimitSet
from hepstatlim.limit.mesh import logarithmic_axes
from hepstatlim.limit.surfaces import INTERPOLATIONS
from hepstatlim.limit.table import backgrounds_row
from hepstatlim.model.arrays import Floats
from hepstatlim.model.formatting import percent


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Grid(LimitSet):
    """Upper limits in a plane of two masses, and the contours of what they exclude."""

    axes: tuple[str, str]
    """The names of the two masses."""
    coordinates: tuple[Pair, ...]
    """The two masses of each point, in rising order."""
    theory: GridTheory | None
    contours: Mapping[str, tuple[Floats, ...]]
    """Lines of shape (n, 2) on which a limit equals the theory: "observed", and the others that
    `surfaces` names. The excluded side is on the left. One that is unknown or blind is absent."""
    interpolation: str

    @property
    def masses(self) -> tuple[Pair, ...]:
        """The coordinates, under the name that a scan has for its points."""
        return self.coordinates

    @property
    def mass_scales(self) -> tuple[str, ...]:
        """Whether the limits are interpolated in the "linear" or the "log" value of each mass."""
        return tuple("log" if log else "linear" for log in logarithmic_axes(self.coordinates))

    @property
    def places(self) -> Mapping[str, Sequence[float]]:
        """The value of each mass at every point, by the mass's name."""
        return dict(zip(self.axes, zip(*self.coordinates, strict=True), strict=True))

    @property
    def predictions(self) -> list[float | None]:
        """The theory at each point, or None where it has no value."""
        return list(self.theory.values) if self.theory else [None] * len(self.limits)

    @property
    def excluded(self) -> tuple[Pair, ...] | None:
        """The points whose limit lies below the theory. None while blind."""
        return None if self.blind else self._below([x.value for x in self.limits])

    @property
    def expected_excluded(self) -> tuple[Pair, ...]:
        """The points whose median expected limit lies below the theory."""
        return self._below([x.expected[2] if x.expected else None for x in self.limits])

    def headline(self) -> str:
        """Return how many points are excluded."""
        level = f"at {percent(self.cl)} CL"
        if self.theory is None:
            return self._if_injected(f"Upper limits {level}, with no theory to compare them with")
        found = self.expected_excluded if self.excluded is None else self.excluded
        text = f"{len(found)} of {len(self.limits)} points excluded {level}"
        return f"Blind. Expected: {text}" if self.blind else self._if_injected(text)

    def rows(self) -> dict[str, str]:
        """Return how far the contours reach, and the assumptions."""
        rows = {}
        if self.theory and not self.blind and any(limit.expected for limit in self.limits):
            rows["expected"] = f"{len(self.expected_excluded)} points excluded"
        for name in ("observed", "expected"):
            if lines := self.contours.get(name):
                rows[f"{name} contour"] = self._extent(lines)
        rows |= backgrounds_row(self.yields)
        scales = zip(self.axes, self.mass_scales, strict=True)
        logarithms = "".join(f", in ln {name}" for name, scale in scales if scale == "log")
        rows["interpolation"] = INTERPOLATIONS[self.interpolation] + logarithms
        return rows | self._assumptions()

    def to_dict(self) -> dict[str, Any]:
        """Return what ``limits.json`` holds."""
        conclusions = {
            "axes": self.axes,
            "excluded": self.excluded,
            "expected_excluded": self.expected_excluded,
            "contours": self.contours,
            "interpolation": self.interpolation,
            "mass_scales": self.mass_scales,
        }
        return self._document(conclusions, [{}] * len(self.limits), self.theory)

    def _below(self, limits: Sequence[float | None]) -> tuple[Pair, ...]:
        points = zip(self.coordinates, limits, self.predictions, strict=True)
        return tuple(at for at, limit, theory in points if limit and theory and limit < theory)

    def _extent(self, lines: Sequence[Floats]) -> str:
        spans = (
            f"{name} {values.min():.4g} to {values.max():.4g} {self.mass_unit}".strip()
            for name, values in zip(self.axes, np.concatenate(lines).T, strict=True)
        )
        cut = sum(bool((line[0] != line[-1]).any()) for line in lines)
        count = f"{len(lines)} lines" if lines[1:] else "1 line"
        ends = f", {cut} of them" * (cut < len(lines)) + " ending at the grid's edge" if cut else ""
        return f"spans {', '.join(spans)} ({count}{ends})"
