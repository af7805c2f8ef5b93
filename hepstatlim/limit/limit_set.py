"""What the limits along one mass and those in a plane of two have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from hepstatlim.limit.table import (
    Columns,
    MassTable,
    assumption_rows,
    event_columns,
    limit_columns,
)
from hepstatlim.limit.yields import Yields
from hepstatlim.model.arrays import Floats
from hepstatlim.model.results import UpperLimit, plain

FORMAT = 1

_KEPT_AS_THEY_ARE = ("where", "labels", "warnings", "versions", "checksums")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class LimitSet(MassTable):
    """An upper limit at each of several points."""

    limits: tuple[UpperLimit, ...]
    covariance: Floats | None
    """Between the limits. None while blind, or if their shared inputs cannot be identified."""
    yields: tuple[Mapping[str, Yields], ...] = ()
    """For each point, the events by channel."""
    names: tuple[str, ...] = ()
    """The patch behind each point, if they come from a patch set."""
    where: Mapping[str, float] = field(default_factory=dict)
    """The further coordinates, or differences of two, that all points have in common."""
    labels: Mapping[str, str] = field(default_factory=dict)
    checksums: Mapping[str, str] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    models: tuple[Any, ...] = field(default=(), compare=False)
    """The model behind each limit, edited and blinded. Empty for a result read from a file."""
    options: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """With these, `upper_limit` repeats the limit of any of the models, in that model's unit."""
    analysis: Any = field(default=None, compare=False)
    """The `Analysis` that the models come from, if any. Like them, it is not stored."""

    @property
    def cl(self) -> float:
        """The confidence level."""
        return self.limits[0].cl

    @property
    def unit(self) -> str | None:
        """The unit of the limits and the theory. None for a signal strength."""
        return self.limits[0].unit

    @property
    def blind(self) -> bool:
        """Whether the observed limits are hidden."""
        return any(limit.status == "blind" for limit in self.limits)

    @property
    def injected(self) -> str:
        """The signal whose prediction stands in for the data, if any."""
        return max(x.conventions.get("injected", "") for x in self.limits)

    @property
    def has_errors(self) -> bool:
        """Whether any limit has an error."""
        return any(limit.error is not None for limit in self.limits)

    @property
    def error_method(self) -> str:
        """Which error the limits carry."""
        return ", ".join(dict.fromkeys(filter(None, (x.error_method for x in self.limits))))

    @property
    def places(self) -> Mapping[str, Sequence[float]]:
        """The value of each mass at every point, by the mass's name."""
        raise NotImplementedError

    @property
    def predictions(self) -> list[float | None]:
        """The theory at each point, or None where it has no value."""
        raise NotImplementedError

    def columns(self) -> Columns:
        """Return the table with a row per point."""
        unit, theory = f" [{self.mass_unit}]" if self.mass_unit else "", self.predictions
        compared = any(value is not None and abs(value - 1) > 1e-12 for value in theory)
        return (
            {name + unit: [f"{mass:g}" for mass in masses] for name, masses in self.places.items()}
            | event_columns(self.yields)
            | limit_columns(self.limits, theory if compared else None)
        )

    def _assumptions(self) -> dict[str, str]:
        held = ", ".join(f"{name} = {value:g}" for name, value in self.where.items())
        rows = ({"where": held} if held else {}) | assumption_rows(self.limits)
        if self.has_errors:
            rows["error"] = self.error_method
        if any(limit.floor_applied for limit in self.limits):
            rows["floor"] = "some errors from the counts are the change from one more event"
        return rows

    def _document(
        self, conclusions: Mapping[str, Any], of_points: Sequence[Mapping[str, Any]], theory: Any
    ) -> dict[str, Any]:
        """Return what ``limits.json`` holds. ``of_points`` is what each point starts with."""
        places = zip(*self.places.values(), strict=True)
        points = [
            {**own, "coordinates": dict(zip(self.places, place, strict=True)), **limit.to_dict()}
            for own, place, limit in zip(of_points, places, self.limits, strict=True)
        ]
        for point, name in zip(points, self.names, strict=False):
            point["name"] = name
        for point, by_channel in zip(points, self.yields, strict=False):
            point["yields"] = {name: plain(yields) for name, yields in by_channel.items()}
        head = {"format": FORMAT, "cl": self.cl, "unit": self.unit, **conclusions}
        head |= {key: getattr(self, key) for key in _KEPT_AS_THEY_ARE}
        tail = {"covariance": self.covariance, "theory": theory and asdict(theory)}
        return {**plain(head), "points": points, **plain(tail)}
