"""Limits, tests and significances."""

import math
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from scipy.special import ndtr

from hepstatlim.api.loading import Source, as_model
from hepstatlim.methods.calculator import Calculator
from hepstatlim.methods.one_sided import OneSided
from hepstatlim.methods.selection import choose_calculator, too_few_events
from hepstatlim.model.binned import Model
from hepstatlim.model.checks import non_negative
from hepstatlim.model.errors import FitError, InputError, StatisticsWarning
from hepstatlim.model.options import Options
from hepstatlim.model.results import Fit, HypothesisTest, Inference, Significance, UpperLimit
from hepstatlim.studies.linear_error import Method, linear_error

Warned = TypeVar("Warned", bound=Inference | Fit)


def upper_limit(model: Source, cl: float | None = None, **options: Any) -> UpperLimit:
    """Return the upper limit on the signal strength, with its error and its expected band.

    Parameters
    ----------
    model
        A `Counting`, a model from `load`, or anything that `load` opens.
    cl
        The confidence level: 0.95, unless the model's analysis file gives another.
    **options
        method
            ``"cls"`` (default), ``"classical"``, or a function ``f(model, cl)`` giving a limit.
        systematics
            ``"profile"``, or ``"hybrid"`` (Cousins-Highland), which is the default for `Counting`.
        calculator
            ``"auto"`` (default), ``"exact"`` or ``"asymptotic"``.
        error
            ``"linear"`` (default) or None.
        asimov
            ``"postfit"`` (default) or ``"prefit"``.
        quantiles
            The five probabilities of the expected band. By default, -2 to +2 sigma.
        blind, control
            Hide the data of all channels but the control regions named.
        minimizer
            ``"newton"`` (default), or ``"minuit"`` to have MIGRAD do every fit.

    Examples
    --------
    >>> from hepstatlim import Counting, Measured
    >>> a2 = Measured(0.2798, 0.0336, "gaussian", error_on_error=0.5)
    >>> upper_limit(Counting(n=3, sensitivity=a2), method="classical")
    < 29 ± 10 at 95% CL
    """
    model, chosen = _prepared(model, options if cl is None else options | {"cl": cl})
    return announced(_limit(model, _with_calculator([model], chosen)))


def limits_for(models: Mapping[Any, Model], options: Mapping[str, Any]) -> Iterator[UpperLimit]:
    """Yield the limit of each model, all by one calculator. An error names the model's label."""
    prepared = [_prepared(model, options, needs_signal=False) for model in models.values()]
    with_signal = [model for model, _ in prepared if model.signal_yields.any()]
    calculator = _with_calculator(with_signal, prepared[0][1]).calculator
    for label, (model, chosen) in zip(models, prepared, strict=True):
        try:
            yield _limit(model, replace(chosen, calculator=calculator))
        except (InputError, FitError) as error:
            raise type(error)(f"{label}: {error}") from None


def hypotest(model: Source, mu: float = 1.0, **options: Any) -> HypothesisTest:
    """Return CLs for one signal strength, with both tail probabilities and the expected band.

    The options are those of `upper_limit`.
    """
    mu = non_negative(mu, "mu")
    model, chosen = _prepared(model, options, test=True)
    method = OneSided(chosen := _with_calculator([model], chosen))
    with method.running():
        calculator = method.calculator(model)
        observed: list[float | None] = [None] * 3
        if not model.blind:
            signal, background = calculator.tails(mu)
            observed = [
                math.exp(min(log, 0.0)) for log in (signal - background, signal, background)
            ]
        expected = calculator.expected_cls(mu, chosen.quantiles)
    result = HypothesisTest(
        mu=mu,
        cls=observed[0],
        clsb=observed[1],
        clb=observed[2],
        expected=tuple(expected),
        quantiles=chosen.quantiles,
        method="cls",
        **_assumptions(model, chosen, calculator),
    )
    return announced(result)


def significance(model: Source, **options: Any) -> Significance:
    """Return the one-sided significance of an excess over the background.

    The options are those of `upper_limit`.
    """
    model, chosen = _prepared(model, options, test=True)
    method = OneSided(chosen := _with_calculator([model], chosen, discovery=True))
    with method.running():
        calculator = method.calculator(model)
        z = None if model.blind else calculator.significance()
        expected = calculator.expected_significance()
    assumptions = _assumptions(model, chosen, calculator, discovery=True)
    if chosen.calculator == "asymptotic":
        assumptions["statistic"] = "q0"
    p = None if z is None else float(ndtr(-z))
    return announced(Significance(method="p-value", z=z, p=p, expected=expected, **assumptions))


def announced(result: Warned) -> Warned:
    """Raise a result's warnings at the caller of the public function."""
    for message in result.warnings:
        warnings.warn(message, StatisticsWarning, stacklevel=3)
    return result


def _prepared(
    source: Source, given: Mapping[str, Any], *, needs_signal: bool = True, test: bool = False
) -> tuple[Model, Options]:
    model = as_model(source)
    options = Options.parse({**model.defaults, **given})
    if test and callable(options.method):
        raise InputError("A function as method gives limits only. Leave method out for a test.")
    if given.get("control") and not options.blind:
        raise InputError("control names the channels that stay visible, so it needs blind=True.")
    if needs_signal and not model.signal_yields.any():
        raise InputError(
            f"The model expects no signal: {model.poi!r} multiplies no sample, or only zeros. "
            "Add the signal; a background-only workspace gets it from a patch."
        )
    if options.blind and (not model.blind or given.get("control")):
        model = model.blinded(options.control)
    return model, options


def _with_calculator(models: list[Model], options: Options, *, discovery: bool = False) -> Options:
    if callable(options.method):
        return options
    return replace(options, calculator=choose_calculator(models, options, discovery=discovery))


def _limit(model: Model, options: Options) -> UpperLimit:
    name = getattr(options.method, "__name__", str(options.method))
    result = UpperLimit(method=name, cl=options.cl, unit=model.unit, quantiles=options.quantiles)
    if not model.signal_yields.any():
        return replace(result, status="blind" if model.blind else "unbounded")
    if callable(options.method):
        return _observed(_checked(options.method), model, options, result)
    method = OneSided(options)
    with method.running():
        result = _observed(method, model, options, result)
        result = replace(result, expected=tuple(method.expected(model, options.cl)))
    return replace(result, **_assumptions(model, options, method.calculator(model)))


def _observed(method: Method, model: Model, options: Options, result: UpperLimit) -> UpperLimit:
    if model.blind:
        return replace(result, status="blind")
    value = method(model, options.cl)
    if not 0 < value < math.inf:
        return replace(result, status="unbounded" if value > 0 else "empty")
    if options.error == "none":
        return replace(result, value=value)
    error = linear_error(method, model, options.cl, value)
    return replace(result, value=value, error_method=options.error, **error._asdict())


def _checked(function: Any) -> Method:
    """Wrap a user's method, which may return a limit, an interval or a result."""

    def method(model: Model, cl: float) -> float:
        found = function(model, cl)
        limit = found[-1] if isinstance(found, tuple | list) else found
        if isinstance(limit, UpperLimit):
            limit = {"ok": limit.value, "empty": 0.0, "unbounded": math.inf}.get(limit.status)
        if not hasattr(limit, "__float__") or math.isnan(limit):
            raise InputError(f"The method returned {found!r} for {model!r}, which is no limit.")
        return float(limit)

    if hasattr(function, "derivatives"):
        method.derivatives = function.derivatives  # type: ignore[attr-defined]
    return method


def _assumptions(
    model: Model, options: Options, calculator: Calculator, *, discovery: bool = False
) -> dict[str, Any]:
    doubts = list(calculator.warnings)
    if options.calculator == "asymptotic" and (
        few := too_few_events(model, options, discovery=discovery)
    ):
        doubts.insert(0, f"{few.split(' (')[0]}: the result may be too strong.")
    return {**calculator.assumptions, "conventions": model.conventions, "warnings": tuple(doubts)}
