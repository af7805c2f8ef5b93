"""All that a limit, an interval and their linear errors need of a model."""

from collections.abc import Mapping
from typing import Any, Protocol, Self

from hepstatlim.model.binned import Input


class AnyModel(Protocol):
    """What `Model` and `CostModel` share."""

    @property
    def unit(self) -> str | None:
        """The unit of the parameter of interest, where that is a cross section."""

    @property
    def defaults(self) -> Mapping[str, Any]:
        """Options that apply unless the caller gives others."""

    @property
    def conventions(self) -> Mapping[str, str]:
        """How the model's source was read."""

    @property
    def blind(self) -> bool:
        """Whether some data are hidden."""

    @property
    def has_signal(self) -> bool:
        """Whether the parameter of interest changes anything."""

    @property
    def signal_shares(self) -> list[float]:
        """The fraction of the signal in each input that is a count."""

    def inputs(self, fitted: Mapping[str, float] = ...) -> dict[str, Input]:
        """Return the measured numbers by name, the counts first."""

    def with_inputs(self, values: Mapping[str, float]) -> Self:
        """Return a copy in which the named inputs have other values."""
