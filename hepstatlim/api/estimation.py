"""Fits of a distribution or of points, and the study of an estimator."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from iminuit.cost import LeastSquares
from numpy.typing import ArrayLike

from hepstatlim.api import samples
from hepstatlim.api.estimates import estimates
from hepstatlim.api.preparing import announced
from hepstatlim.api.samples import Constants
from hepstatlim.methods.distribution_costs import METHODS, Distribution, goodness
from hepstatlim.methods.estimation import Estimation, Function
from hepstatlim.model.array_checks import finite_array, positive_array
from hepstatlim.model.checks import choice, finite, whole
from hepstatlim.model.cost import Limits
from hepstatlim.model.errors import InputError
from hepstatlim.model.estimates import Drawn, Estimates, EstimatorStudy
from hepstatlim.studies.estimator import fisher_information, study

_PARTS = (1, 4, 16, 64)  # of each cell of the quadrature, until it is fine enough


def fit_distribution(
    data: Any,
    model: Callable[..., ArrayLike],
    start: Mapping[str, float],
    method: str | None = None,
    *,
    range: tuple[float, float] | None = None,
    bins: int | ArrayLike | None = None,
    extended: bool = False,
    constants: Constants | None = None,
    limits: Limits | None = None,
) -> Estimates:
    """Fit a density to a sample or a histogram.

    Parameters
    ----------
    data
        The values, a `hist.Hist`, or the pair ``(counts, edges)``.
    model
        The density ``f(x, a, b, ...)`` for an array x. It is normalised for you in the range of the
        fit, and must be normalised itself if there is none.
    start
        A rough value for each parameter to fit.
    method
        ``"full"`` likelihood (the default for values), ``"binned"`` likelihood (the default for a
        histogram), or the chi-square of ``"pearson"`` or ``"neyman"``.
    range, bins
        For values: the range to fit, and the number of bins in it or their edges.
    extended
        Whether the model gives events per unit of x, so that their number is fitted too.
    constants
        The model's other arguments: numbers, `Measured` values, ``(value, error)``, or an earlier
        fit. Their errors make the systematic errors.
    limits
        ``(lower, upper)`` by parameter, with None for no end.

    Examples
    --------
    >>> fit_distribution([1, 2, 3, 6], lambda t, tau: np.exp(-t / tau) / tau, {"tau": 2})
    tau = 3.0 ± 1.5
    """
    binned = samples.is_histogram(data)
    way = choice(method or ("binned" if binned else "full"), METHODS, "method")
    if binned and not (range is None and bins is None):
        raise InputError("A histogram has its own bins. Slice it, and leave range and bins out.")
    sample = (
        samples.from_histogram(data, way) if binned else samples.from_events(data, way, bins, range)
    )
    if extended and sample.edges is None:
        raise InputError("extended=True counts the events expected in a range. Give range.")
    nominal, covariance = samples.read_constants(constants)
    function = Function(model, start, nominal, limits or {})

    def distribution(known: Mapping[str, float], parts: int) -> Distribution:
        return Distribution(sample, function.given(known), way, extended=extended, parts=parts)

    doubts, values = distribution(nominal, 1).doubts(len(function.names)), function.start
    for parts in _PARTS:
        fitted = distribution(nominal, parts)
        cost_model = function.model(fitted.cost(function.names), values)
        fit = Estimation(cost_model)
        values = fit.values
        if fitted.agrees_with(distribution(nominal, 2 * parts), fit.best.x):
            break
    else:
        doubts.append("The model's integral is imprecise. Leave any singularity out of the range.")
    if sample.edges is None and function.model(cost_model.cost, values).opaque:
        raise InputError(
            "The model does not integrate to 1. Give range to have it normalised there. "
            "For a discrete or a singular law, use a CostModel."
        )

    def drawn() -> Drawn:
        edges, x, y, below, above = samples.as_points(sample)
        width = np.diff(edges).min()
        return Drawn(
            x, y, below, above, lambda x: width * fitted.intensity(x, *fit.best.x)[1], edges
        )

    result = estimates(
        fit,
        function,
        lambda known: distribution(known, parts).cost(function.names),
        (nominal, covariance),
        doubts,
        method=way,
        goodness=fitted.goodness(fit.best.x.tolist()),
        drawn=drawn,
    )
    return announced(result)


def fit_points(
    x: ArrayLike,
    y: ArrayLike,
    errors: ArrayLike,
    model: Callable[..., ArrayLike],
    start: Mapping[str, float],
    *,
    constants: Constants | None = None,
    limits: Limits | None = None,
) -> Estimates:
    """Fit ``y = model(x, a, b, ...)`` by least squares, for independent Gaussian errors on y.

    The errors are never rescaled by chi-square. `fit_distribution` describes the other arguments.

    Examples
    --------
    >>> fit_points([0, 1, 2], [1.0, 3.0, 5.0], 0.1, lambda x, a, b: a * x + b, {"a": 1, "b": 0})
    a = 2.000 ± 0.071, b = 1.000 ± 0.091
    """
    at, measured = np.atleast_1d(finite_array(x, "x"), finite_array(y, "y"))
    sigmas = positive_array(errors, "errors")
    if measured.ndim > 1 or at.shape != measured.shape or sigmas.shape not in ((), at.shape):
        raise InputError("x, y and errors must be lists of one length. errors may be one number.")
    nominal, covariance = samples.read_constants(constants)
    function = Function(model, start, nominal, limits or {})
    if (ndf := at.size - len(function.names)) < 0:
        raise InputError(f"{at.size} points cannot fix {len(function.names)} parameters.")

    def cost_for(known: Mapping[str, float]) -> Any:
        return LeastSquares(at, measured, sigmas, function.given(known), name=function.names)

    fit, bars = Estimation(function.model(cost_for(nominal), function.start)), sigmas + 0 * at
    result = estimates(
        fit,
        function,
        cost_for,
        (nominal, covariance),
        [],
        method="least squares",
        goodness=goodness(fit.best.deviance, ndf, "chi-square"),
        drawn=lambda: Drawn(
            at, measured, bars, bars, lambda x: function.given(nominal)(x, *fit.best.x)
        ),
    )
    return announced(result)


def estimator_study(
    estimator: Callable[[Any], Any],
    distribution: Callable[..., Any],
    truth: float,
    size: int | None = None,
    *,
    experiments: int = 1000,
    seed: int = 0,
    parameter: str | None = None,
) -> EstimatorStudy:
    """Return an estimator's bias, variance, efficiency and pulls over repeated experiments.

    Parameters
    ----------
    estimator
        Maps one experiment's data to a number, to ``(value, error)`` or to a fit.
    distribution
        With ``size``, maps the parameter to a frozen SciPy distribution, of which an experiment
        draws that many values. Without, ``f(truth, rng)`` gives one experiment's data in any form,
        and there is no bound on the variance.
    truth
        The parameter's true value.
    experiments, seed
        Each experiment has its own random stream, so studies with one seed share their data.
    parameter
        The parameter to take from a fit of several.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> found = estimator_study(np.mean, lambda mean: norm(mean, 2), 0, size=16, experiments=50)
    >>> round(found.bound, 6), round(found.efficiency, 6)
    (0.25, 1.0)
    """
    if not callable(estimator) or not callable(distribution):
        raise InputError("estimator and distribution must both be functions.")
    truth, experiments = finite(truth, "truth"), whole(experiments, "experiments", least=10)
    seed, law, information = whole(seed, "seed"), None, None
    if size is not None:
        size, law = whole(size, "size", least=1), distribution(truth)
        if not hasattr(law, "rvs"):
            raise InputError("With size, distribution must return a frozen SciPy distribution.")
        information = fisher_information(distribution, truth)

    def draw(rng: np.random.Generator) -> Any:
        return distribution(truth, rng) if law is None else law.rvs(size=size, random_state=rng)

    recorded = {"truth": truth, "size": size, "experiments": experiments, "seed": seed}
    return announced(study(estimator, draw, information, parameter, **recorded))
