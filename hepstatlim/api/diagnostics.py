"""The checks of a binned model and its fit, one by one or all together."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from hepstatlim.api.diagnostic_options import (
    FIT,
    LIMIT,
    TOYS,
    checked_edges,
    checked_numbers,
    one_sided,
    opened,
)
from hepstatlim.api.loading import Source, as_model
from hepstatlim.api.preparing import announced
from hepstatlim.fit.kernels.compiling import running_kernels
from hepstatlim.methods.catalogue import resolved
from hepstatlim.model.checks import choice, non_negative
from hepstatlim.model.curve_results import CLsCurve, LikelihoodScan, Projection
from hepstatlim.model.diagnostic import Diagnostic, NotApplicableError
from hepstatlim.model.errors import FitError, InputError, StatisticsWarning
from hepstatlim.model.parameter_results import Breakdown, Correlations, Impacts, Pulls
from hepstatlim.model.selecting import Names, matching
from hepstatlim.model.statistic_results import GoodnessOfFit, StatisticDistributions
from hepstatlim.model.yield_results import FittedYields
from hepstatlim.studies import goodness, luminosity, nuisances, scans, toy_distributions
from hepstatlim.studies.diagnosis import Diagnosis
from hepstatlim.studies.fitted_yields import fitted_yields
from hepstatlim.studies.impacts import impacts_on_fit, impacts_on_limit

_FACTORS = (1.0, 2.0, 5.0, 10.0)
_ON_LIMIT = 40
_TOYS_ALONE, _TOYS_TOGETHER = 2000, 250
_PRECISION_TOGETHER = 0.04


def yields(
    model: Source, *, edges: Mapping[str, Sequence[float]] | None = None, **options: Any
) -> FittedYields:
    """Return the yields by channel, sample and bin, before and after the fit, with their errors.

    ``edges`` gives the bin edges of channels, by name. The options are those of `fit`, with
    ``blind`` and ``control``; so are those of the other diagnostics of a fit.
    """
    with running_kernels():
        diagnosis = opened(model, options, FIT)
        return announced(fitted_yields(diagnosis, checked_edges(diagnosis.model, edges)))


def pulls(model: Source, **options: Any) -> Pulls:
    """Return how far the fit moves and narrows each nuisance, in widths of its constraint."""
    with running_kernels():
        return announced(nuisances.pulls(opened(model, options, FIT)))


def impacts(model: Source, *, on: str = "fit", **options: Any) -> Impacts:
    """Return how far each nuisance moves the signal strength, when held one sigma off its fit.

    With ``on="limit"`` it is the upper limit that moves, and the options are `upper_limit`'s.
    """
    with running_kernels():
        if choice(on, ("fit", "limit"), "value of on") == "fit":
            return announced(impacts_on_fit(opened(model, options, FIT)))
        return announced(impacts_on_limit(opened(model, options, LIMIT)))


def correlations(model: Source, **options: Any) -> Correlations:
    """Return the correlation matrix of the signal strength and the nuisances."""
    with running_kernels():
        return announced(nuisances.correlations(opened(model, options, FIT)))


def breakdown(
    model: Source, *, groups: Mapping[str, Names] | None = None, **options: Any
) -> Breakdown:
    """Return the signal strength's error as statistical and systematic parts, and by group.

    ``groups`` maps labels to names or patterns of nuisances, in place of the model's own groups.
    """
    with running_kernels():
        diagnosis = opened(model, options, FIT)
        members = nuisances.checked_groups(diagnosis.model, groups)
        return announced(nuisances.breakdown(diagnosis, members))


def likelihood_scan(
    model: Source,
    parameter: str | None = None,
    *,
    values: Iterable[float] | None = None,
    **options: Any,
) -> LikelihoodScan:
    """Return the profiled -2 ln L along a parameter, by default the signal strength.

    It runs three standard deviations each way, unless ``values`` lists the points.
    """
    points = None if values is None else checked_numbers(values, "values")
    with running_kernels():
        return announced(scans.likelihood_scan(opened(model, options, FIT), parameter, points))


def cls_curve(model: Source, *, values: Iterable[float] | None = None, **options: Any) -> CLsCurve:
    """Return CLs against the signal strength, with its expected band.

    It runs from 0 past the limits, unless ``values`` lists the points. The options are those of
    `hypotest`.
    """
    points = None if values is None else checked_numbers(values, "values")
    non_negative(points[0] if points else 0, "Each of values")
    with running_kernels():
        diagnosis = opened(model, options, LIMIT)
        return announced(scans.cls_curve(diagnosis, one_sided(diagnosis), points))


def statistic_distributions(
    model: Source, mu: float | None = None, **options: Any
) -> StatisticDistributions:
    """Return the test statistic in toys with and without a signal, beside the formulae.

    ``mu`` is by default the asymptotic limit. ``statistic`` is ``"q-tilde"`` or ``"q0"``, and
    ``toys`` is 2000 for each hypothesis.
    """
    mu = None if mu is None else checked_numbers([mu], "mu", above=0.0)[0]
    with running_kernels():
        diagnosis = opened(model, options, (*FIT[1:], *TOYS, "statistic", "asimov", "cl"))
        chosen = diagnosis.options.statistic if "statistic" in options else None
        found = toy_distributions.statistic_distributions(diagnosis, chosen, mu, _TOYS_ALONE)
        return announced(found)


def goodness_of_fit(model: Source, **options: Any) -> GoodnessOfFit:
    """Return the p-value of the best fit against the saturated model.

    It comes from the chi-square distribution where that holds and else from 2000 ``toys``, unless
    ``calculator`` says which.
    """
    with running_kernels():
        diagnosis = opened(model, options, (*FIT, *TOYS, "calculator"))
        calculator = diagnosis.options.calculator if "calculator" in options else "auto"
        return announced(goodness.goodness_of_fit(diagnosis, calculator, _TOYS_ALONE))


def projection(
    model: Source,
    factors: float | Iterable[float] = _FACTORS,
    *,
    scaling: str | float | Mapping[str, str | float] = "constant",
    **options: Any,
) -> Projection:
    """Return the expected limit with the luminosity multiplied by each factor.

    ``scaling`` says what becomes of the relative uncertainties: ``"constant"``, ``"sqrt"`` (they
    fall as the statistical ones do), ``"none"``, or a number that multiplies them. It may map
    nuisances, groups or patterns to these. The options are those of `upper_limit`.
    """
    chosen = checked_numbers(factors, "factors", above=0.0)
    with running_kernels():
        diagnosis = opened(model, options, LIMIT)
        rules = luminosity.scaling_of(diagnosis.model, scaling)
        return announced(luminosity.projection(diagnosis, chosen, rules))


def diagnose(
    model: Source,
    *,
    only: Names | None = None,
    edges: Mapping[str, Sequence[float]] | None = None,
    groups: Mapping[str, Names] | None = None,
    factors: float | Iterable[float] = _FACTORS,
    scaling: str | float | Mapping[str, str | float] = "constant",
    **options: Any,
) -> dict[str, Diagnostic]:
    """Return every diagnostic that applies to a model, by name, from one set of fits.

    ``only`` chooses among them. The options are those of `upper_limit`, of `fit` and of the single
    diagnostics. To be quick it throws 250 ``toys`` for the goodness of fit and the distributions,
    takes limits from toys to a ``precision`` of 4%, and finds the impacts on the limit of the 40
    nuisances that lead to first order. Each result keeps its ``warnings``, and none is raised.
    """
    with running_kernels():
        model = as_model(model)
        precision = model.defaults.get("precision", _PRECISION_TOGETHER)
        diagnosis = opened(model, {"precision": precision, **options}, (*FIT, *LIMIT))
        resolved([], diagnosis.options)  # refuses the options of another method
        ready = diagnosis.model
        bins, members = checked_edges(ready, edges), nuisances.checked_groups(ready, groups)
        plan = checked_numbers(factors, "factors", above=0.0), luminosity.scaling_of(ready, scaling)

        def on_limit(d: Diagnosis) -> Impacts:
            one_sided(d)
            return impacts_on_limit(d, _ON_LIMIT)

        def projected(d: Diagnosis) -> Projection:
            one_sided(d)
            found = luminosity.projection(d, *plan)
            if all(band[0] == math.inf for band in found.expected):
                raise NotApplicableError("The model has no limit at any of these luminosities.")
            return found

        every: dict[str, Callable[[Diagnosis], Diagnostic]] = {
            "yields": lambda d: fitted_yields(d, bins),
            "goodness_of_fit": lambda d: goodness.goodness_of_fit(
                goodness.needs_scatter(d), "auto", _TOYS_TOGETHER
            ),
            "pulls": nuisances.pulls,
            "impacts": impacts_on_fit,
            "limit_impacts": on_limit,
            "correlations": nuisances.correlations,
            "breakdown": lambda d: nuisances.breakdown(d, members),
            "likelihood_scan": scans.likelihood_scan,
            "cls_curve": lambda d: scans.cls_curve(d, one_sided(d)),
            "statistic_distributions": lambda d: toy_distributions.statistic_distributions(
                d, "q-tilde", None, _TOYS_TOGETHER
            ),
            "projection": projected,
        }
        names = every if only is None else matching(only, [*every], {}, "only: no diagnostic is")
        results = {}
        for name in (name for name in every if name in names):
            try:
                results[name] = every[name](diagnosis)
            except (InputError, FitError) as error:
                if only is not None or not isinstance(error, NotApplicableError):
                    warnings.warn(f"No {name}: {error}", StatisticsWarning, stacklevel=2)
    return results
