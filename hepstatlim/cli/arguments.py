"""The options that several commands share, and how a result is printed."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from hepstatlim.cli.pairs import numbers_of

if TYPE_CHECKING:
    from hepstatlim.model.results import Result

METHOD = Group("Method", sort_key=2)
SEVERAL = Parameter(consume_multiple=1)
_TOYS = Parameter(group=Group("Toys", sort_key=3))

File = Annotated[Path | None, Parameter(help="A workspace, a datacard or an analysis file.")]
Json = Annotated[bool, Parameter(help="Print the result alone on standard output, as JSON.")]


@Parameter(name="*", group=METHOD)
@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """What is fitted, and by what. An option that is left out is the model's, or the default."""

    fix: Annotated[list[str] | None, SEVERAL] = None
    """Parameters, groups or patterns to hold at their nominal values, or each as NAME=VALUE."""
    inject: Annotated[float | None, Parameter(allow_leading_hyphen=True)] = None
    """Replace the data by the prediction for this signal strength."""
    mask: Annotated[list[str] | None, SEVERAL] = None
    """Channels to leave out."""
    minimizer: str | None = None
    """newton (default), or minuit to make iminuit do every fit."""

    def given(self) -> dict[str, Any]:
        """Return the options that the user typed."""
        typed = {name: value for name, value in asdict(self).items() if value is not None}
        if "prior" in typed:
            with suppress(ValueError):  # a power, if it is no name
                typed["prior"] = float(typed["prior"])
        if any("=" in word for word in self.fix or ()):
            typed["fix"] = numbers_of("--fix", self.fix)
        return typed


@dataclass(frozen=True, kw_only=True)
class _Calculation(FitOptions):
    """How a result is computed."""

    systematics: str | None = None
    """profile, or hybrid (Cousins-Highland; the default for plain numbers). For limits and
    intervals also shift, profile-pdf or projection."""
    calculator: str | None = None
    """auto (default), exact, asymptotic or toys."""
    statistic: str | None = None
    """q-tilde, q, t-tilde, t, q0, lep or tevatron. Default: the one that suits the result."""
    asimov: str | None = None
    """postfit (default) or prefit: the background behind the expected values."""
    toys: Annotated[int | None, _TOYS] = None
    """The number of toys, where there is no sum. Default: as many as the precision needs."""
    precision: Annotated[float | None, _TOYS] = None
    """The relative noise at which toys stop. Default: 0.02."""
    seed: Annotated[int | None, _TOYS] = None
    """The seed of the toys. Default: 0."""
    workers: Annotated[int | None, _TOYS] = None
    """The number of cores to use. Default: all."""


@dataclass(frozen=True, kw_only=True)
class _OnData(_Calculation):
    """The options of a result that rests on the observed data."""

    blind: bool | None = None
    """Hide the data of every channel but the control regions."""
    control: Annotated[list[str] | None, SEVERAL] = None
    """The channels that are fitted while blind."""


@dataclass(frozen=True, kw_only=True)
class _OfMethods(_Calculation):
    """The options of any method that gives a limit or an interval."""

    cl: float | None = None
    """The confidence level. Default: 0.95 for limits, 0.6827 for intervals."""
    prior: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """For bayes: flat (default), jeffreys, or a power such as 0.5."""
    mu_max: float | None = None
    """For bayes: where the prior ends. Default: nowhere."""
    monotone: Annotated[bool | None, Parameter(negative="--no-monotone")] = None
    """For feldman-cousins: keep the upper end from rising with the background (default), or not."""
    bounded: Annotated[bool | None, Parameter(negative="--no-bounded")] = None
    """For likelihood: keep the best fit at a signal of 0 or more (default), or not."""
    ensemble: str | None = None
    """How experiments are repeated: with the nuisances fixed (default), or drawn."""


@dataclass(frozen=True, kw_only=True)
class _WithError(_OfMethods):
    """The options of a result's error."""

    error: str | None = None
    """linear (default), ensemble, or none to leave out the error."""
    truth: float | None = None
    """For the ensemble's error: the true signal strength. Default: the best fit."""
    quantiles: Annotated[list[float] | None, SEVERAL] = None
    """Five probabilities for the expected band or the ensemble, in place of -2 to +2 sigma."""


@dataclass(frozen=True, kw_only=True)
class _OfIntervals(_OfMethods):
    """The options that only intervals have."""

    shortest: bool | None = None
    """For bayes: the shortest interval in place of the central one."""


@dataclass(frozen=True, kw_only=True)
class TestOptions(_OnData):
    """The options of a test."""

    quantiles: Annotated[list[float] | None, SEVERAL] = None
    """Five probabilities for the expected band, in place of -2 to +2 sigma."""


@dataclass(frozen=True, kw_only=True)
class DiagnosticOptions(TestOptions):
    """The options of the diagnostics."""

    cl: float | None = None
    """The confidence level of the limits. Default: 0.95."""
    method: str | None = None
    """cls (default) or classical."""


@dataclass(frozen=True, kw_only=True)
class LimitOptions(_OnData, _WithError):
    """The options of a limit."""

    method: str | None = None
    """cls (default), classical, feldman-cousins, likelihood or bayes."""


@dataclass(frozen=True, kw_only=True)
class IntervalOptions(_OnData, _WithError, _OfIntervals):
    """The options of an interval."""

    method: str | None = None
    """feldman-cousins (default), central, probability, shortest, root-n, likelihood or bayes."""


@dataclass(frozen=True, kw_only=True)
class CoverageOptions(_OfIntervals):
    """The options of a coverage study."""

    method: str | None = None
    """Any method of limit or interval. Default: feldman-cousins."""


@dataclass(frozen=True, kw_only=True)
class ComparisonOptions(_WithError, _OfIntervals):
    """The options of a comparison."""


@dataclass(frozen=True, kw_only=True)
class Labels:
    """The header and the style of figures."""

    experiment: str | None = None
    """Any name. CMS, ATLAS, LHCb and ALICE bring their styles."""
    status: str | None = None
    """Such as Preliminary. An empty text removes a label."""
    luminosity: str | None = None
    """Such as '139 /fb'."""
    energy: str | None = None
    """Such as '13 TeV'."""
    style: str | None = None
    """CMS, ATLAS, LHCb, ALICE, DUNE, ROOT or default. Default: that of the experiment."""
    svg: Annotated[bool | None, Parameter(negative="--no-svg")] = None
    """Write SVG beside PDF and PNG."""


def show(result: "Result", *, as_json: bool) -> None:
    """Print a result as a table or as strict JSON."""
    print(json.dumps(result.to_dict(), indent=1, allow_nan=False) if as_json else result)
