"""Upper limits, each with its error."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from hepstatlim.api.loading import Source
from hepstatlim.api.preparing import announced, prepared
from hepstatlim.methods.catalogue import method_for, resolved
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import FitError, InputError
from hepstatlim.model.options import Options
from hepstatlim.model.results import UpperLimit
from hepstatlim.studies.errors import end_errors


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
    model, chosen = prepared(model, options if cl is None else options | {"cl": cl})
    return announced(_limit(model, resolved([model], chosen)))


def limits_for(models: Mapping[Any, Model], options: Mapping[str, Any]) -> Iterator[UpperLimit]:
    """Yield the limit of each model, all by one calculator. An error names the model's label."""
    ready = [prepared(model, options, needs_signal=False) for model in models.values()]
    common = resolved([model for model, _ in ready if model.has_signal], ready[0][1])
    for label, (model, chosen) in zip(models, ready, strict=True):
        try:
            chosen = replace(chosen, calculator=common.calculator, systematics=common.systematics)
            yield _limit(model, chosen)
        except (InputError, FitError) as error:
            raise type(error)(f"{label}: {error}") from None


def _limit(model: Model, options: Options) -> UpperLimit:
    result = UpperLimit(
        method=options.method_name,
        cl=options.cl,
        status="blind" if model.blind else "unbounded",
        unit=model.unit,
        quantiles=options.quantiles,
        conventions=model.conventions,
    )
    if not model.has_signal:
        return result
    method = method_for(model, options)
    with method.running():
        ends = (0.0, math.inf) if model.blind else method(model, options.cl)
        if ends[1] <= 0:
            result = replace(result, status="empty")
        elif ends[1] < math.inf:
            (_, error), recorded = end_errors(method, model, ends)
            details = vars(error) | recorded if error else {}
            result = replace(result, status="ok", value=ends[1], **details)
        expected = tuple(method.expected(model, options.cl))
        return replace(result, expected=expected, **method.assumptions(model))
