"""The error of a limit: published values, closed forms, and differences of the limit itself."""

import math

import numpy as np
import pytest
from made_workspaces import ASYMPTOTIC, FEW_EVENTS, histosys, random_workspace, simple, two_bins
from scipy import stats
from scipy.special import pdtr

import hepstatlim as hsl
from hepstatlim import Counting, Measured
from hepstatlim.model.modifiers import Linear, Norm
from hepstatlim.model.parameters import Constraint, Parameter
from hepstatlim.model.samples import Channel, Sample

pytestmark = pytest.mark.filterwarnings(FEW_EVENTS)


def assert_shifts_match_differences(model, names=None, **options):
    limit, fitted = hsl.upper_limit(model, **options), hsl.fit(model, minos=False).values
    means = np.concatenate([sum(s.yields(fitted) for s in c.samples) for c in model.channels])
    inputs = model.inputs({**fitted, **dict(zip(model.count_inputs, means, strict=True))})
    assert not limit.floor_applied
    assert limit.shifts.keys() == inputs.keys()
    wanted = {}
    for name in names or inputs:
        value, step = inputs[name].value, 0.01 * inputs[name].variance ** 0.5
        low, high = (
            hsl.upper_limit(model.with_inputs({name: at}), error=None, **options).value
            for at in (value - step, value + step)
        )
        wanted[name] = (high - low) / 0.02
    found = {name: limit.shifts[name] for name in wanted}
    assert found == pytest.approx(wanted, rel=2e-3, abs=1e-4 * limit.error)
    assert limit.error == pytest.approx(math.hypot(*limit.shifts.values()))
    assert limit.error == pytest.approx(math.hypot(*limit.components.values()))


def efficiency_model():
    samples = (
        Sample("signal", (20.0, 12.0), (Linear("mu"), Linear("eff"), Norm("lumi", 0.9, 1.15))),
        Sample("background", (40.0, 70.0), (Linear("side"), Norm("lumi", 0.95, 1.04))),
        Sample("leak", (8.0, 3.0), (Linear("eff"),)),
    )
    parameters = (
        Parameter("mu", lower=0.0),
        Parameter("eff", 0.6, 0.0, 1.0, Constraint.binomial(24, 40), error_on_error=0.2),
        Parameter("side", 1.0, 0.0, constraint=Constraint.poisson(90, 80), error_on_error=0.3),
        Parameter("lumi", 0.0, constraint=Constraint.gaussian(0, 1), rescales=True),
    )
    return hsl.Model((Channel("sr", samples, (55.0, 72.0)),), parameters)


def measured(n, distribution):
    return Counting(
        n,
        Measured(30, 4, distribution, error_on_error=0.3),
        Measured(5, 0.75, distribution, error_on_error=0.5),
    )


MODELS = {
    "shapesys": lambda: hsl.load(two_bins()),
    "excess": lambda: hsl.load(two_bins((70, 66))),
    "binomial and Poisson": efficiency_model,
    "lognormal": lambda: measured(36, "lognormal"),
    "gaussian": lambda: measured(26, "gaussian"),
    "gamma": lambda: measured(41, "gamma"),
    "shared name": lambda: Counting(
        [33, 20],
        [Measured(30, 3, name="lumi"), Measured(18, 4, "gamma")],
        [Measured(s, 0.1 * s, name="lumi", error_on_error=0.4) for s in (5, 3)],
    ),
}


@pytest.mark.parametrize("asimov", ["postfit", "prefit"])
@pytest.mark.parametrize("method", ["cls", "classical"])
@pytest.mark.parametrize("model", MODELS)
def test_the_analytic_error_matches_differences(model, method, asimov):
    assert_shifts_match_differences(MODELS[model](), method=method, asimov=asimov, **ASYMPTOTIC)


@pytest.mark.parametrize("asimov", ["postfit", "prefit"])
def test_the_analytic_error_with_all_seven_modifiers(asimov):
    assert_shifts_match_differences(hsl.load(random_workspace(1)), asimov=asimov, **ASYMPTOTIC)


def test_the_analytic_error_with_a_bin_on_the_zero_yield_wall():
    spec = simple([0, 25], [0.2, 6], [0.3, 30], histosys("a", [-0.5, 26], [1.1, 34]))
    assert_shifts_match_differences(hsl.load(spec), ["a", "count in sr[1]"], **ASYMPTOTIC)


@pytest.mark.parametrize("method", ["cls", "classical"])
@pytest.mark.parametrize("model", ["lognormal", "gaussian", "gamma"])
def test_the_error_of_an_exact_limit_matches_differences(model, method):
    assert_shifts_match_differences(MODELS[model](), method=method)


def test_the_two_bin_example():
    limit = hsl.upper_limit(two_bins(), **ASYMPTOTIC)
    assert limit.value == pytest.approx(1.0116, abs=5e-5)
    assert limit.error == pytest.approx(0.344, abs=5e-4)
    assert limit.components == pytest.approx({"counts": 0.306, "stat": 0.158}, abs=5e-4)


def test_the_d0_top_search():
    limit = hsl.upper_limit(
        Counting(3, 0, Measured(1, 0.12, "gaussian", error_on_error=0.5)), method="classical"
    )
    assert limit.value == pytest.approx(8.034, abs=5e-4)
    assert list(limit.components) == ["counts", "sensitivity", "error on sensitivity"]
    fractions = [part / limit.value for part in (limit.error, *limit.components.values())]
    assert fractions == pytest.approx([0.347, 0.324, 0.120, 0.037], abs=5e-4)


def cls_limit(n, b):
    return stats.gamma.isf(0.05 * pdtr(n, b), n + 1) - b


def test_after_a_deficit_the_count_has_the_variance_of_the_background():
    assert hsl.upper_limit(Counting(2, 10)).error == pytest.approx(1.0, abs=0.05)


@pytest.mark.parametrize("b", [0, 0.01, 0.3])
def test_without_events_the_error_is_the_change_from_one_more(b):
    limit = hsl.upper_limit(Counting(0, b))
    assert limit.floor_applied
    assert limit.error == pytest.approx(cls_limit(1, b) - cls_limit(0, b))
    assert "one more event" in str(limit)


def test_the_floor_holds_for_several_channels():
    limit = hsl.upper_limit(Counting([0, 0], [0.01, 0.03], [1, 3]))
    assert limit.floor_applied
    assert limit.error == pytest.approx((cls_limit(1, 0.04) - cls_limit(0, 0.04)) / 4, rel=1e-4)


def test_the_floor_holds_for_the_formulae():
    def limit(n):
        return hsl.upper_limit(Counting(n, [0.01, 0.1], [1, 3]), **ASYMPTOTIC)

    assert limit([0, 0]).floor_applied
    assert limit([0, 0]).error == pytest.approx(limit([0.25, 0.75]).value - limit([0, 0]).value)


def test_a_sensitivity_shared_by_all_channels_moves_the_limit_by_its_relative_error():
    model = Counting([2, 1], [1.5, 0.4], [Measured(s, 0.1 * s, name="lumi") for s in (1, 0.7)])
    limit = hsl.upper_limit(model)
    assert limit.shifts["lumi"] / limit.value == pytest.approx(-0.1, rel=0.02)


def gaussian_limit(model, cl):
    b, s = model.background, model.sensitivity
    return (model.n - b.value + stats.norm.ppf(cl) * math.sqrt(100 + b.error**2)) / s.value


@pytest.mark.parametrize("wrapped", [lambda limit: limit, lambda limit: (0, limit)])
def test_a_users_function_gets_an_error(wrapped):
    model = Counting(110, Measured(100, 6, "gaussian", error_on_error=0.5), Measured(2, 0.2))
    limit = hsl.upper_limit(model, 0.9, method=lambda m, cl: wrapped(gaussian_limit(m, cl)))
    z = stats.norm.ppf(0.9)
    value = (10 + z * 136**0.5) / 2
    assert limit.value == pytest.approx(value)
    assert limit.shifts == pytest.approx(
        {
            "count in channel": 110**0.5 / 2,
            "background": -3,
            "sensitivity": -0.1 * value,
            "error on background": 0.5 * z * 36 / 136**0.5 / 2,
        },
        rel=1e-5,
    )


def test_a_users_function_is_differenced_in_whole_events():
    def classical(model, cl):
        assert isinstance(model.n, int)
        return stats.gamma.ppf(cl, model.n + 1)

    limits = stats.gamma.ppf(0.95, np.arange(1, 6))
    assert hsl.upper_limit(Counting(3), method=classical).error == pytest.approx(
        (limits[4] - limits[2]) / 2 * 3**0.5
    )
    assert hsl.upper_limit(Counting(0), method=classical).error == pytest.approx(
        limits[1] - limits[0]
    )


def test_a_users_own_derivatives_are_used():
    def method(model, cl):
        return 10.0

    method.derivatives = lambda model, cl: {"count in channel": 2.0}
    assert hsl.upper_limit(Counting(9), method=method).error == pytest.approx(6)


@pytest.mark.parametrize("returned", [None, math.nan, "3", (), np.array([1.0, 2.0, 3.0])], ids=repr)
def test_a_function_that_returns_no_limit_is_refused(returned):
    with pytest.raises(hsl.InputError, match="no limit"):
        hsl.upper_limit(Counting(3), method=lambda model, cl: returned)


def test_a_users_interval_may_be_an_array():
    assert hsl.upper_limit(Counting(3), method=lambda m, cl: np.array([0, m.n + 2.0])).value == 5


def test_a_measurement_may_be_named_counts():
    plain, named = (hsl.upper_limit(Counting(3, Measured(2, 1, name=n))) for n in ("b", "counts"))
    assert named.error == pytest.approx(plain.error)
