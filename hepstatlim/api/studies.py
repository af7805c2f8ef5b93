"""Studies of methods: their coverage, and their differences on one experiment."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hepstatlim.api.intervals import interval
from hepstatlim.api.limits import upper_limit
from hepstatlim.api.loading import Source, as_model
from hepstatlim.api.preparing import announced, prepared
from hepstatlim.methods.catalogue import resolved
from hepstatlim.model.checks import non_negative
from hepstatlim.model.errors import FitError, InputError, StatisticsWarning
from hepstatlim.model.options import CHOICES, ONE_SIDED, OWN_OPTIONS, TWO_SIDED, Options
from hepstatlim.model.results import Interval, UpperLimit
from hepstatlim.studies.comparison import differences
from hepstatlim.studies.coverage import coverage_of
from hepstatlim.studies.method_results import Coverage, MethodComparison
from hepstatlim.studies.repeating import repeatable

Choice = str | Callable[..., Any] | Mapping[str, Any]

_INTERVAL_CL = 0.6827
_MOST_TRUTHS = 100_000


def coverage(
    model: Source,
    truths: ArrayLike,
    cl: float | None = None,
    *,
    two_sided: bool | None = None,
    **options: Any,
) -> Coverage:
    """Return how often a method's interval or limit holds the true signal strength.

    Parameters
    ----------
    model
        The experiment to repeat. Its observed counts play no part.
    truths
        The true signal strengths.
    cl
        The level: by default that of `interval` or of `upper_limit`.
    two_sided
        Whether to study intervals or upper limits. A method that gives both gives intervals.
    **options
        Those of `interval` and `upper_limit`, and:

        ensemble
            ``"fixed"`` (default): the nuisances keep their values, and their measurements
            fluctuate. ``"drawn"``: they are drawn from their priors, and the measurements stay.
        toys, precision, seed, workers, executor
            For experiments whose outcomes are too many to sum.

    Examples
    --------
    >>> from hepstatlim import Counting
    >>> coverage(Counting(n=0), [1, 10], cl=0.9, method="classical").probability.round(3)
    array([1.   , 0.933])
    """
    values = [non_negative(mu, "Each of truths") for mu in _listed_truths(truths)]
    for name in options.keys() & {"error", "truth", "blind", "control"}:
        raise InputError(f"{name} plays no part in a coverage study. Leave it out.")
    source = repeatable(as_model(model))
    given = options if cl is None else options | {"cl": cl}
    if _checked_form(two_sided) is None and "method" not in given and "method" in source.defaults:
        two_sided = False  # the study is of the limit that the analysis file sets
    elif two_sided is None:
        two_sided = (
            Options.parse({"method": given.get("method", "central")}).method not in ONE_SIDED
        )
    if two_sided:
        given = {"method": "feldman-cousins", "cl": _INTERVAL_CL, **given}
    source = source.with_counts([0.0] * len(source.bin_names))
    source, chosen = prepared(source, given | {"blind": False})
    chosen = resolved([source], replace(chosen, two_sided=bool(two_sided)))
    return announced(coverage_of(source, values, chosen))


def compare_methods(
    model: Source,
    cl: float | None = None,
    methods: Iterable[Choice] | Mapping[str, Choice] | None = None,
    *,
    two_sided: bool | None = None,
    **options: Any,
) -> MethodComparison:
    """Return the results of several methods on one experiment, and the difference of each pair.

    Parameters
    ----------
    model
        A `Counting`, a model from `load`, or anything that `load` opens.
    cl
        The level: by default that of `upper_limit` or of `interval`.
    methods
        By default, all. Each is a name, a function, a dictionary of options, or a name with its
        systematics or prior, as ``"classical:shift"`` or ``"bayes:jeffreys"``. A mapping labels
        them.
    two_sided
        Whether to compare intervals. By default limits, unless a method gives only intervals.
    **options
        Those of `upper_limit`. Each goes to the methods that it applies to.
    """
    if "method" in options:
        raise InputError("A comparison takes a list of methods, as methods=['cls', 'bayes'].")
    source, _ = prepared(model, options if cl is None else options | {"cl": cl})
    if source.blind:
        raise InputError("The data are blind, so there are no results to compare.")
    chosen = None if methods is None else _labelled(methods)
    if _checked_form(two_sided) is None:
        two_sided = any(own["method"] in TWO_SIDED for own in (chosen or {}).values())
    other_form = ONE_SIDED if two_sided else TWO_SIDED
    chosen = chosen or _labelled(name for name in CHOICES["method"] if name not in other_form)
    if cl is None:
        cl = _INTERVAL_CL if two_sided else Options.parse(source.defaults).cl
    results: dict[str, UpperLimit | Interval] = {}
    refused = {}
    for label, own in chosen.items():
        given = _applicable(options, own["method"]) | own
        try:
            with warnings.catch_warnings(action="ignore", category=StatisticsWarning):
                results[label] = (interval if two_sided else upper_limit)(source, cl, **given)
        except (InputError, FitError) as error:
            refused[label] = str(error)
    if not results:
        reasons = " ".join(f"{label}: {reason}" for label, reason in refused.items())
        raise InputError(f"No method gives a result. {reasons}")
    comparison = MethodComparison(
        cl=cl,
        two_sided=bool(two_sided),
        results=results,
        refused=refused,
        pairs=differences(results),
        unit=source.unit,
        warnings=tuple(f"{label}: {w}" for label, own in results.items() for w in own.warnings),
    )
    return announced(comparison)


def _listed_truths(truths: Any) -> list[Any]:
    values = np.atleast_1d(np.array(truths, dtype=object))
    if values.ndim > 1 or not 0 < values.size <= _MOST_TRUTHS:
        raise InputError(f"truths must be a number, or a flat list of 1 to {_MOST_TRUTHS} numbers.")
    return values.tolist()


def _checked_form(two_sided: Any) -> bool | None:
    if two_sided not in (None, True, False):
        raise InputError(f"two_sided must be true or false, not {two_sided!r}.")
    return two_sided


def _labelled(methods: Any) -> dict[str, dict[str, Any]]:
    """Return the checked options of each method, by label."""
    if isinstance(methods, Mapping):
        entries = [(str(label), choice) for label, choice in methods.items()]
    else:
        single = isinstance(methods, str) or not isinstance(methods, Iterable)
        entries = [("", choice) for choice in ([methods] if single else methods)]
    if not entries:
        raise InputError("methods is empty. Leave it out to compare all.")
    labelled: dict[str, dict[str, Any]] = {}
    for given_label, choice in entries:
        own = _options_of(choice)
        parsed = Options.parse(own)
        variants = [str(getattr(v, "__name__", v)) for k, v in own.items() if k != "method"]
        label = given_label or ":".join([parsed.method_name, *variants])
        if label in labelled:
            label = f"{label} ({len(labelled) + 1})"
        labelled[label] = own | {"method": parsed.method}
    return labelled


def _options_of(choice: Any) -> dict[str, Any]:
    if isinstance(choice, Mapping):
        if "method" not in choice or "cl" in choice:
            raise InputError("A method's own options must hold 'method', and cannot hold 'cl'.")
        return dict(choice)
    if not isinstance(choice, str) or ":" not in choice:
        return {"method": choice}
    name, variant = choice.split(":", 1)
    return {"method": name, "prior" if name.lower() == "bayes" else "systematics": variant}


def _applicable(options: Mapping[str, Any], method: Any) -> dict[str, Any]:
    kept = {name: v for name, v in options.items() if OWN_OPTIONS.get(name, method) == method}
    if method == "bayes":  # it always marginalises
        kept.pop("systematics", None)
    return kept
