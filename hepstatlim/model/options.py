"""The options of a limit or a test, checked in one place for Python, files and commands."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, fields
from functools import partial
from statistics import NormalDist
from typing import Any, Self

from hepstatlim.model.checks import (
    as_list,
    choice,
    finite,
    non_negative,
    positive,
    probability,
    whole,
)
from hepstatlim.model.errors import InputError, nearest

BAND = tuple(NormalDist().cdf(sigma) for sigma in (-2, -1, 0, 1, 2))

ONE_SIDED = ("cls", "classical")
TWO_SIDED = ("central", "probability", "shortest", "root-n")
_OPTIONAL = ("systematics", "statistic", "mu_max", "truth", "toys", "workers", "executor")
_LEVELS = ("level", "alpha", "size", "confidence", "confidence_level", "conf_level")
OWN_OPTIONS = {
    "monotone": "feldman-cousins",
    "bounded": "likelihood",
    **dict.fromkeys(("prior", "mu_max", "shortest"), "bayes"),
}
"""The options that mean something to one method alone."""

CHOICES = {
    "statistic": ("q-tilde", "q", "t-tilde", "t", "q0", "lep", "tevatron"),
    "method": (*ONE_SIDED, "feldman-cousins", "likelihood", "bayes", *TWO_SIDED),
    "systematics": ("profile", "hybrid", "shift", "profile-pdf", "projection"),
    "ensemble": ("fixed", "drawn"),
    "calculator": ("auto", "exact", "asymptotic", "toys"),
    "error": ("linear", "ensemble", "none"),
    "asimov": ("postfit", "prefit"),
    "minimizer": ("newton", "minuit"),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    """How a result is to be computed. `hepstatlim.upper_limit` describes each option."""

    cl: float = 0.95
    method: str | Callable[..., Any] = "cls"
    systematics: str | None = None
    calculator: str = "auto"
    error: str = "linear"
    asimov: str = "postfit"
    quantiles: tuple[float, ...] = BAND
    minimizer: str = "newton"
    blind: bool = False
    control: tuple[str, ...] = ()
    fix: Any = None
    inject: float | None = None
    mask: tuple[str, ...] = ()
    monotone: bool = True
    bounded: bool = True
    prior: str | float | Callable[..., Any] = "flat"
    mu_max: float | None = None
    shortest: bool = False
    ensemble: str = "fixed"
    truth: float | None = None
    toys: int | None = None
    precision: float = 0.02
    seed: int = 0
    statistic: str | None = None
    workers: int | None = field(default=None, compare=False)
    executor: Executor | None = field(default=None, compare=False, repr=False)
    two_sided: bool = False
    """Whether an interval is wanted, and not a limit. The function called sets it."""

    @property
    def method_name(self) -> str:
        """The method as a result records it."""
        return getattr(self.method, "__name__", str(self.method))

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel to another process without the executor, which cannot."""
        kept = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "executor"}
        return partial(Options, **kept), ()

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Check options given by name, and fill in the rest."""
        return cls(**{name: _checked(name, value) for name, value in given.items()})


def _checked(name: str, value: Any) -> Any:
    if value is None and name in _OPTIONAL:
        return None
    if name in ("mass", "patch", "patchset", "measurement", "keywords", "conventions"):
        raise InputError(f"{name} chooses the model. Give load(file, {name}=...) for the file.")
    if name == "masses":
        raise InputError("masses is for a scan. For one model, give load(file, mass=...).")
    if name.lower() in _LEVELS:
        raise InputError(
            f"Unknown option {name!r}. Give the confidence level as cl, "
            "as in cl=0.95 for a test of size 0.05."
        )
    if name in CHOICES:
        return value if name == "method" and callable(value) else choice(value, CHOICES[name], name)
    if name in ("cl", "precision"):
        return probability(value, name)
    if name == "workers":
        return whole(value, name, least=1)
    if name == "executor":
        if not isinstance(value, Executor):
            raise InputError(
                "executor must be a concurrent.futures one; for Dask, client.get_executor()."
            )
        return value
    if name == "quantiles":
        levels = [probability(level, "Each of quantiles") for level in _listed(value)]
        if len(levels) != len(BAND) or levels != sorted(levels):
            raise InputError("quantiles must be five rising probabilities, the median third.")
        return tuple(levels)
    if name in ("blind", "monotone", "bounded", "shortest"):
        if value not in (True, False):
            raise InputError(f"{name} must be true or false, not {value!r}.")
        return bool(value)
    if name == "prior":
        if isinstance(value, str):
            return choice(value, ("flat", "jeffreys"), "prior")
        return value if callable(value) else finite(value, "prior (flat, jeffreys or a power)")
    if name == "mu_max":
        return positive(value, name)
    if name == "truth":
        return non_negative(value, name)
    if name in ("toys", "seed"):
        return whole(0 if value is None else value, name, least=10 * (name == "toys"))
    if name == "inject":
        return None if value is None else finite(value, name)
    if name == "fix":
        if isinstance(value, Mapping):
            return {str(key): finite(at, f"fix: {key}") for key, at in value.items()}
        return None if value is None else tuple(map(str, _listed(value)))
    if name in ("control", "mask"):
        return tuple(map(str, _listed(value)))
    known = (f.name for f in fields(Options) if f.name != "two_sided")
    raise InputError(f"Unknown option {name!r}. {nearest(name, known)}")


def _listed(value: Any) -> Sequence[Any]:
    return [] if value is None else as_list(value)
