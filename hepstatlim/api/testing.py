"""Tests of one signal strength, and of the background alone."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from scipy.special import ndtr

from hepstatlim.api.loading import AnySource
from hepstatlim.api.preparing import announced, prepared
from hepstatlim.methods.one_sided import OneSided
from hepstatlim.model.binned import Model
from hepstatlim.model.checks import non_negative
from hepstatlim.model.errors import FitError, InputError
from hepstatlim.model.hypothesis_results import HypothesisTest, Significance
from hepstatlim.model.options import ONE_SIDED, Options

if TYPE_CHECKING:
    from hepstatlim.methods.unbinned import CostMethod


def hypotest(model: AnySource, mu: float = 1.0, **options: Any) -> HypothesisTest:
    """Return CLs for one signal strength, with both tail probabilities and the expected band.

    The options are those of `upper_limit`.
    """
    mu = non_negative(mu, "mu")
    model, method = _tester(model, options, discovery=False)
    chosen = method.options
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
        unit=model.unit,
        conventions=model.conventions,
        **method.assumptions(model),
    )
    return announced(result)


def significance(model: AnySource, **options: Any) -> Significance:
    """Return the one-sided significance of an excess over the background.

    The options are those of `upper_limit`.
    """
    return announced(significance_by(*_tester(model, options, discovery=True)))


def significance_by(model: Any, method: "OneSided | CostMethod") -> Significance:
    """Return the significance of a prepared model, without raising its warnings."""
    with method.running():
        calculator = method.calculator(model)
        z = None if model.blind else calculator.significance()
        try:
            expected = calculator.expected_significance()
        except FitError:  # a signal strength of 1 may be beyond all reason, and Z still sound
            if z is None:
                raise
            expected = None
    assumptions: dict[str, Any] = {"unit": model.unit, "conventions": model.conventions}
    assumptions |= method.assumptions(model, discovery=True)
    p = None if z is None else float(ndtr(-z))
    return Significance(method="p-value", z=z, p=p, expected=expected, **assumptions)


def tester_for(model: Any, options: Options) -> "type[OneSided | CostMethod]":
    """Return the method that tests a kind of model, if the options are those of a test."""
    if options.systematics not in (None, "profile", "hybrid"):
        raise InputError(
            f'A test takes systematics="profile" or "hybrid", not {options.systematics!r}.'
        )
    if isinstance(model, Model):
        return OneSided
    from hepstatlim.methods.unbinned import CostMethod

    return CostMethod


def _tester(
    source: AnySource, given: Mapping[str, Any], *, discovery: bool
) -> "tuple[Any, OneSided | CostMethod]":
    """Return the prepared model with its method."""
    if given.get("method", "cls") not in ONE_SIDED:
        raise InputError("That method gives limits only, and no test. Leave method out.")
    model, options = prepared(source, {"method": "cls", **given})
    kind: Any = tester_for(model, options)
    return model, kind(kind.resolved([model], options, discovery=discovery))
