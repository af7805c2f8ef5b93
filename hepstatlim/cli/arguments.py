"""The options that several commands share, and how a result is printed."""

import json
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

if TYPE_CHECKING:
    from hepstatlim.model.results import Result

METHOD = Group("Method", sort_key=2)
SEVERAL = Parameter(consume_multiple=1)

Json = Annotated[bool, Parameter(help="Print the result alone on standard output, as JSON.")]


@Parameter(name="*", group=METHOD)
@dataclass(frozen=True, kw_only=True)
class TestOptions:
    """The options of any test. One that is left out is the model's, or else the default."""

    systematics: str | None = None
    """profile, or hybrid (Cousins-Highland; the default for plain numbers)."""
    calculator: str | None = None
    """auto (default), exact or asymptotic."""
    asimov: str | None = None
    """postfit (default) or prefit: the background behind the expected values."""
    quantiles: Annotated[list[float] | None, SEVERAL] = None
    """Five probabilities for the expected band, in place of -2 to +2 sigma."""
    minimizer: str | None = None
    """newton (default), or minuit to make iminuit do every fit."""
    blind: bool | None = None
    """Hide the data of every channel but the control regions."""
    control: Annotated[list[str] | None, SEVERAL] = None
    """The channels that are fitted while blind."""

    def given(self) -> dict[str, Any]:
        """Return the options that the user typed."""
        return {name: value for name, value in asdict(self).items() if value is not None}


@Parameter(name="*", group=METHOD)
@dataclass(frozen=True, kw_only=True)
class LimitOptions(TestOptions):
    """The options of a limit."""

    cl: float | None = None
    """The confidence level. Default: 0.95."""
    method: str | None = None
    """cls (default) or classical."""
    error: str | None = None
    """linear (default), or none to leave out the error of the limit."""


def show(result: "Result", *, as_json: bool) -> None:
    """Print a result as a table or as strict JSON."""
    print(json.dumps(result.to_dict(), indent=1, allow_nan=False) if as_json else result)
