"""Toys must reproduce what can be summed exactly, within their own errors."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq

import hepstatlim as hsl
from hepstatlim import Counting, Measured

TOYS = {"calculator": "toys", "workers": 1}


def summed_cls(n, b):
    return brentq(lambda s: stats.poisson.cdf(n, s + b) / stats.poisson.cdf(n, b) - 0.05, 0, 1e3)


def agrees(found, noise, wanted):
    return abs(found - wanted) <= 4 * noise + 3e-4 * abs(wanted)


@pytest.mark.parametrize(
    ("n", "b"), [(0, 0.01), (0, 3), (1, 0), (3, 3), (2, 10), (8, 3), (400, 20)]
)
def test_limit_band_and_error_of_one_count(n, b):
    limit, exact = hsl.upper_limit(Counting(n, b), **TOYS), hsl.upper_limit(Counting(n, b))
    assert agrees(limit.value, limit.mc_error, summed_cls(n, b))
    assert limit.mc_error <= 0.02 * limit.value
    assert limit.error == pytest.approx(exact.error, rel=0.15)
    counts = stats.poisson.ppf(limit.quantiles, b) if b else np.zeros(5)
    for edge, noise, count in zip(limit.expected, limit.expected_mc_error, counts, strict=True):
        assert agrees(edge, noise, summed_cls(count, b))


@pytest.mark.parametrize("statistic", ["q-tilde", "q", "lep", "tevatron"])
def test_every_one_sided_statistic_orders_one_count_alike(statistic):
    limit = hsl.upper_limit(Counting(4, 5), statistic=statistic, **TOYS)
    assert limit.statistic == statistic
    assert agrees(limit.value, limit.mc_error, summed_cls(4, 5))


def test_a_deep_deficit_is_reached():
    model = Counting(0, 2000, 5)
    assert hsl.hypotest(model, 1, **TOYS).cls == pytest.approx(math.exp(-5), rel=1e-3)
    assert hsl.upper_limit(model, **TOYS).value == pytest.approx(math.log(20) / 5, rel=1e-3)


def test_ties_count_in_both_tails():
    model = Counting([0, 1, 2], [0.5, 1.0, 1.5], [0.7, 1.4, 2.1])
    test = hsl.hypotest(model, 1, statistic="q-tilde", **TOYS)
    assert agrees(test.cls, test.mc_error, stats.poisson.cdf(3, 7.2) / stats.poisson.cdf(3, 3))
    assert test.clb == pytest.approx(stats.poisson.cdf(3, 3), abs=0.04)


LUMI = [Measured(s, 0.1 * s, name="lumi") for s in (1.7, 1.4, 1.1)]
UNCERTAIN = {
    "D0": (Counting(3, 0, Measured(0.28, 0.0336, "gaussian")), {"method": "classical"}),
    "hybrid": (Counting(5, Measured(3, 1), Measured(1, 0.2)), {}),
    "deficit": (Counting(1, Measured(10, 5)), {}),
    "no events": (Counting(0, Measured(10, 5)), {}),
    "one event": (Counting(1, Measured(3, 1)), {}),
    "smeared": (Counting(900, Measured(1000, 300)), {"systematics": "hybrid"}),
    "channels": (Counting([0, 1, 4], [Measured(b, 0.2 * b) for b in (0.5, 1, 2.5)], LUMI), {}),
    "profile": (Counting(6, Measured(4, 1), Measured(2, 0.3)), {"systematics": "profile"}),
    "sideband": (Counting(4, Measured(5, 1, "gamma")), {"systematics": "profile"}),
}


@pytest.mark.parametrize("name", UNCERTAIN)
def test_toys_agree_with_sums_over_uncertainties(name):
    model, options = UNCERTAIN[name]
    limit = hsl.upper_limit(model, **options, **TOYS)
    exact = hsl.upper_limit(model, calculator="exact", **options)
    assert agrees(limit.value, limit.mc_error, exact.value)
    assert limit.error == pytest.approx(exact.error, rel=0.15)


def test_many_events_give_the_asymptotic_limit_and_error():
    backgrounds = [Measured(5000, 40, "gamma"), Measured(5200, 80)]
    signals = [Measured(s, 0.1 * s, name="lumi") for s in (130, 90)]
    model = Counting([5060, 5100], backgrounds, signals)
    limit = hsl.upper_limit(model, systematics="profile", **TOYS)
    formula = hsl.upper_limit(model, calculator="asymptotic")
    assert limit.asymptotic == pytest.approx(formula.value)
    assert abs(limit.value - formula.value) < 4 * limit.mc_error + 0.005 * formula.value
    assert limit.error == pytest.approx(formula.error, rel=0.15)
    assert limit.components["lumi"] == pytest.approx(formula.components["lumi"], rel=0.2)


@pytest.mark.parametrize(("n", "b"), [(4, 3), (17, 3.8), (400, 20)])
def test_significance_reaches_far_into_the_tail(n, b):
    found = hsl.significance(Counting(n, b), **TOYS)
    assert agrees(found.z, found.mc_error, hsl.significance(Counting(n, b), calculator="exact").z)
    assert found.toys < 10_000


def test_hybrid_significance_of_the_top_quark():
    found = hsl.significance(Counting(17, Measured(3.79, 0.55, "gaussian")), **TOYS)
    assert agrees(found.z, found.mc_error, 4.599)  # the Gaussian average of the Poisson tail


@pytest.mark.parametrize(
    ("n", "b", "cl", "printed"),
    [(3, 0, 0.9, (1.10, 7.42)), (10, 3, 0.6827, (3.78, 10.81)), (6, 3, 0.9, (0.15, 8.47))],
)
def test_intervals_match_feldman_and_cousins(n, b, cl, printed):
    found = hsl.interval(Counting(n, b), cl, **TOYS)
    assert abs(found.lower - printed[0]) < 4 * found.lower_mc_error + 0.02
    assert abs(found.upper - printed[1]) < 4 * found.upper_mc_error + 0.01


@pytest.mark.parametrize(
    ("x", "printed"), [(-1.0, (0, 0.81)), (0.5, (0, 2.14)), (2.0, (0.58, 3.64))]
)
def test_asymptotic_intervals_match_the_bounded_gaussian(x, printed):
    model = Counting(1e8 + 1e4 * x, 1e8, 1e4)  # table X of Feldman and Cousins
    found = hsl.interval(model, 0.9, calculator="asymptotic")
    assert (found.lower, found.upper) == pytest.approx(printed, abs=0.006)
    ends = [
        hsl.interval(Counting(model.n + d, 1e8, 1e4), 0.9, calculator="asymptotic")
        for d in (-50, 50)
    ]
    assert found.upper_error == pytest.approx((ends[1].upper - ends[0].upper) * 100, rel=0.01)


def test_the_spread_over_seeds_is_the_mc_error():
    model = Counting([3, 7], [Measured(4, 1), Measured(5, 1)], [2, Measured(1, 0.2)])
    limits = [
        hsl.upper_limit(model, systematics="profile", error=None, seed=seed, **TOYS)
        for seed in range(100)
    ]
    spread = np.std([[x.value, *x.expected] for x in limits], axis=0, ddof=1)
    claimed = np.sqrt(np.mean(np.square([[x.mc_error, *x.expected_mc_error] for x in limits]), 0))
    assert spread[0] == pytest.approx(claimed[0], rel=0.25)
    assert spread[1:] == pytest.approx(claimed[1:], rel=0.4)
