import math

import numpy as np
import pytest
from iminuit import Minuit, cost
from scipy.special import ndtr, ndtri

import hepstatlim as hsl

SIGNAL, BACKGROUND = np.array([5.0, 30, 12]), np.array([400.0, 300, 200])
EVENTS = np.random.default_rng(1).exponential(4, 3000)
EVENTS = EVENTS[EVENTS < 10]


def binned_pair(counts):
    def cumulative(_, mu, k):
        return np.append(0, np.cumsum(mu * SIGNAL + k * BACKGROUND))

    total = cost.ExtendedBinnedNLL(counts, np.arange(4), cumulative)
    total += cost.NormalConstraint("k", 1.0, 0.05)
    background = [hsl.Measured(b, 0.05 * b, "gaussian", name="k") for b in BACKGROUND]
    return hsl.CostModel(total, poi="mu", start={"k": 1}), hsl.Counting(counts, background, SIGNAL)


def bump(mass=5.0, events=EVENTS, unit=1.0, width=0.3, **options):
    def density(x, s, b, tau):
        peak = np.exp(-(((x - mass) / width) ** 2) / 2) / (width * math.sqrt(2 * math.pi))
        return s * unit + b, s * unit * peak + b * np.exp(-x / tau) / tau / -np.expm1(-10 / tau)

    options = {"start": {"b": 1000, "tau": 2}} | options
    return hsl.CostModel(cost.ExtendedUnbinnedNLL(events, density), poi="s", **options)


def finely_binned_bump():
    def cumulative(x, s, b, tau):
        return s * ndtr((x - 5) / 0.3) + b * np.expm1(-x / tau) / np.expm1(-10 / tau)

    binned = cost.ExtendedBinnedNLL(*np.histogram(EVENTS, 4000, (0, 10)), cumulative)
    return hsl.CostModel(binned, poi="s", start={"b": 1000, "tau": 2})


@pytest.mark.parametrize("counts", [[410, 335, 205], [420, 260, 190]])
@pytest.mark.parametrize("method", ["cls", "classical"])
def test_a_binned_cost_gives_the_limit_and_error_of_the_equal_model(counts, method):
    options = {"method": method, "calculator": "asymptotic", "cl": 0.999}
    found, wanted = (hsl.upper_limit(model, **options) for model in binned_pair(counts))
    assert found.value == pytest.approx(wanted.value, rel=1e-5)
    assert found.expected == pytest.approx(wanted.expected, rel=1e-4)
    assert found.components == pytest.approx(wanted.components, rel=1e-4)


def test_a_binned_cost_gives_the_tests_and_fit_of_the_equal_model():
    wrapped, model = binned_pair([410, 345, 205])
    options = {"calculator": "asymptotic"}
    assert hsl.hypotest(wrapped, 2).cls == pytest.approx(hsl.hypotest(model, 2, **options).cls)
    found, wanted = hsl.significance(wrapped), hsl.significance(model, **options)
    assert (found.z, found.expected) == pytest.approx((wanted.z, wanted.expected), rel=1e-5)
    found, wanted = hsl.fit(wrapped), hsl.fit(model)
    assert found.poi == pytest.approx(wanted.poi, rel=1e-5)
    assert found.errors["mu"] == pytest.approx(wanted.errors["mu"], rel=1e-4)
    assert found.minos["mu"] == pytest.approx(wanted.minos["mu"], rel=1e-4)
    assert found.minuit.valid


def test_an_unbinned_limit_is_that_of_very_fine_bins():
    found, wanted = hsl.upper_limit(bump()), hsl.upper_limit(finely_binned_bump())
    assert not bump().opaque
    assert (found.value, found.error) == pytest.approx((wanted.value, wanted.error), rel=2e-3)
    assert found.expected == pytest.approx(wanted.expected, rel=2e-3)


def test_the_slopes_are_those_of_moving_an_input():
    model, _ = binned_pair([410, 335, 205])
    limit = hsl.upper_limit(model)
    up, down = (hsl.upper_limit(model.with_inputs({"k": k})).value for k in (1.005, 0.995))
    assert limit.shifts["k"] == pytest.approx(5 * (up - down), rel=2e-3)


@pytest.mark.parametrize("unit", [1e-30, 1e12])
def test_units_and_loose_limits_do_not_matter(unit):
    found = hsl.upper_limit(bump(unit=unit, limits={"s": (0, 1 / unit)}))
    wanted = hsl.upper_limit(bump())
    assert found.value * unit == pytest.approx(wanted.value, rel=1e-4)
    assert found.error * unit == pytest.approx(wanted.error, rel=1e-3)


def test_the_grid_finds_a_signal_beyond_the_last_event():
    events = EVENTS[EVENTS < 2]

    def density(x, s):
        peak = np.where((x > 8) & (x < 9), 6 * (x - 8) * (9 - x), 0.0)
        return s + events.size, s * peak + np.where(x < 0, 0, events.size * 4 * np.exp(-4 * x))

    model = hsl.CostModel(cost.ExtendedUnbinnedNLL(events, density), poi="s")
    assert hsl.hypotest(model, 3.0, toys=50).cls == pytest.approx(math.exp(-3), rel=0.02)
    with pytest.warns(hsl.StatisticsWarning, match="Too few events"):
        limit = hsl.upper_limit(model, calculator="asymptotic")
    assert limit.expected[2] == pytest.approx(ndtri(0.975) ** 2 / 2, rel=1e-2)  # as q = 2 s
    assert limit.floor_applied


def test_an_interval_is_that_of_minos():
    model = bump(events=np.append(EVENTS, np.linspace(4.7, 5.3, 90)))
    minuit = Minuit(model.cost, s=50, b=2500, tau=4)
    minuit.tol = 1e-4
    ends = minuit.migrad().minos("s", cl=0.9).merrors["s"]
    found = hsl.interval(model, 0.9, method="likelihood")
    wanted = minuit.values["s"] + np.array([ends.lower, ends.upper])
    assert (found.lower, found.upper) == pytest.approx(wanted, rel=1e-3)
    assert found.lower_error < minuit.errors["s"] < found.upper_error < 1.1 * minuit.errors["s"]
    limit = hsl.upper_limit(model, 0.95, method="likelihood")
    assert limit.value == pytest.approx(found.upper, rel=1e-5)


@pytest.mark.parametrize("errordef", [1, 0.5])
def test_an_opaque_gaussian_is_exact(errordef):
    def hidden(mu, b):
        return errordef * (((mu + b - 12) / 3) ** 2 + ((b - 10) / 4) ** 2)

    model = hsl.CostModel(hidden, poi="mu", start={"b": 1}, errordef=errordef)
    limit = hsl.upper_limit(model)
    assert limit.value == pytest.approx(2 + 5 * ndtri(1 - 0.05 * ndtr(0.4)), rel=1e-5)
    assert limit.expected[2] == pytest.approx(5 * ndtri(0.975), rel=1e-4)
    slope = hsl.propagate(lambda x: x[0] + 5 * ndtri(1 - 0.05 * ndtr(x[0] / 5)), [2.0], [25.0])
    assert limit.error == pytest.approx(slope.error, rel=1e-3)
    assert hsl.significance(model).z == pytest.approx(0.4, rel=1e-5)
    assert "hidden" in str(limit)
    assert hsl.scan({1: model, 2: model}).covariance is None


def test_correlated_constraints_and_least_squares():
    total = cost.LeastSquares([0.0], [12.0], [3.0], lambda x, mu, a, b: x + mu + a + b)
    total += cost.NormalConstraint(["a", "b"], [4, 6], [[4, 1.5], [1.5, 9]])
    model = hsl.CostModel(total, poi="mu", start={"a": 0, "b": 0}, limits={"mu": (None, None)})
    found = hsl.interval(model, 2 * ndtr(1) - 1, method="likelihood")
    assert (found.lower, found.upper) == pytest.approx((-3, 7), rel=1e-5)
    assert (found.lower_error, found.upper_error) == pytest.approx((5, 5), rel=1e-5)


def test_a_fraction_has_the_limit_of_its_yield():
    density = bump().cost.scaled_pdf
    fraction = cost.UnbinnedNLL(EVENTS, lambda x, f, tau: density(x, f, 1 - f, tau))
    found = hsl.upper_limit(
        hsl.CostModel(fraction, poi="f", start={"tau": 3}, limits={"f": (0, 1)})
    )
    wanted = hsl.upper_limit(bump())
    assert found.value * EVENTS.size == pytest.approx(wanted.value, rel=3e-3)
    assert found.error * EVENTS.size == pytest.approx(wanted.error, rel=1e-2)


def test_events_without_a_background_are_infinitely_significant():
    counted = cost.ExtendedBinnedNLL([40], [0, 1], lambda x, s: s * x)
    with pytest.warns(hsl.StatisticsWarning, match="Too few events"):
        found = hsl.significance(hsl.CostModel(counted, poi="s"), calculator="asymptotic")
    assert found.z == math.inf


def test_a_scan_correlates_neighbouring_masses():
    scan = hsl.scan({mass: bump(mass) for mass in (3.0, 3.05, 6.0)})
    errors = np.array([limit.error for limit in scan.limits])
    correlation = scan.covariance / np.outer(errors, errors)
    assert correlation[0, 1] == pytest.approx(math.exp(-(0.05**2) / (4 * 0.3**2)), abs=0.01)
    assert abs(correlation[0, 2]) < 0.3
    assert "3.05" in str(scan)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "errordef=0.5"),
        ({"errordef": 4}, "1 or 0.5"),
        ({"errordef": 1, "poi": "nu"}, "no parameter 'nu'"),
        ({"errordef": 1, "start": {}}, "rough value for b"),
        ({"errordef": 1, "start": {"b": -1}}, "fails at its start"),
        ({"errordef": 1, "start": {"b": 1, "mu": -1}}, "outside its limits"),
        ({"errordef": 1, "fixed": "mu"}, "cannot be fixed"),
    ],
)
def test_a_wrong_model_is_refused(options, message):
    with pytest.raises(hsl.InputError, match=message):
        hsl.CostModel(lambda mu, b: mu - math.log(b), **{"poi": "mu", "start": {"b": 1}} | options)


def test_an_errordef_against_the_costs_own_is_refused():
    with pytest.raises(hsl.InputError, match="states errordef"):
        bump(errordef=0.5)


@pytest.mark.parametrize(
    "options",
    [{"method": "bayes"}, {"systematics": "hybrid"}, {"calculator": "exact"}, {"blind": True}],
)
def test_what_needs_more_than_a_likelihood_is_refused_by_name(options):
    with pytest.raises(hsl.InputError, match=next(iter(options))):
        hsl.upper_limit(bump(), **options)


@pytest.mark.parametrize("n", [0, 50, 500])
def test_an_opaque_cost_far_from_background_has_no_band(n):
    model = hsl.CostModel(lambda s: s - n * np.log(s + 100), poi="s", errordef=0.5)
    with pytest.warns(hsl.StatisticsWarning, match="expected band"):
        limit = hsl.upper_limit(model)
    assert limit.expected == ()
    assert limit.value == pytest.approx(hsl.upper_limit(hsl.Counting(n, 100)).value, rel=0.02)
    assert (limit.error is None) == (n == 0)


def test_a_binned_cost_gives_the_likelihood_interval_of_the_equal_model():
    pair = binned_pair([410, 355, 205])
    found, wanted = (hsl.interval(model, method="likelihood") for model in pair)
    for field in ("lower", "upper", "lower_error", "upper_error"):
        assert getattr(found, field) == pytest.approx(getattr(wanted, field), rel=1e-4)
    found, wanted = (hsl.upper_limit(model, method="likelihood") for model in pair)
    assert (found.value, found.error) == pytest.approx((wanted.value, wanted.error), rel=1e-4)
