import math

import numpy as np
import pytest
from made_workspaces import modifier, sample, signal, two_bins, workspace
from scipy import stats

import hepstatlim as hsl
from hepstatlim import Counting, Measured

COUNTS = np.arange(200)


def deviation(values, weights):
    return math.sqrt(np.cov(values, aweights=weights, ddof=0))


def ensemble(model, **options):
    return hsl.upper_limit(model, error="ensemble", **options)


def test_after_a_deficit_the_ensemble_repeats_the_expected_band():
    limit = ensemble(Counting(2, 10))
    limits = stats.gamma.isf(0.05 * stats.poisson.cdf(COUNTS, 10), COUNTS + 1) - 10
    assert limit.error == pytest.approx(deviation(limits, stats.poisson.pmf(COUNTS, 10)), 1e-6)
    assert round(limit.error, 1) == 2.8
    assert limit.error_quantiles == pytest.approx(limit.expected)
    assert (limit.error_method, limit.ensemble, limit.seed) == ("ensemble", "fixed", None)


@pytest.mark.parametrize(("truth", "mean"), [(None, 9), (0, 4), (1.5, 7)])
def test_the_truth_is_the_best_fit_unless_stated_and_an_empty_limit_counts_as_zero(truth, mean):
    limits = (stats.gamma.ppf(0.95, COUNTS + 1) - 4).clip(0) / 2
    limit = ensemble(Counting(9, 4, 2), method="classical", truth=truth)
    assert limit.error == pytest.approx(deviation(limits, stats.poisson.pmf(COUNTS, mean)), 1e-6)


def test_each_end_of_an_interval_has_its_own_error():
    found = hsl.interval(Counting(9), method=lambda m, _: (m.n / 2, 2 * m.n), error="ensemble")
    assert (found.lower_error, found.upper_error) == pytest.approx((1.5, 6))


@pytest.mark.parametrize(
    ("distribution", "expected"),
    [("gaussian", 0.2), ("gamma", 0.2), ("lognormal", stats.lognorm(math.log(1.2)).std())],
)
def test_a_sensitivity_rescales_by_its_own_distribution(distribution, expected):
    def sensitivity(model, cl):
        assert model.sensitivity.error == pytest.approx(0.2 * model.sensitivity.value)
        return model.sensitivity.value

    limit = ensemble(Counting(5, 0, Measured(1, 0.2, distribution)), method=sensitivity)
    assert limit.error == pytest.approx(expected, rel=0.005)


def test_an_uncertain_width_fluctuates():
    model = Counting(5, 0, Measured(1, 0.1, "gaussian", error_on_error=0.3))
    limit = ensemble(model, method=lambda m, _: m.sensitivity.error / m.sensitivity.value)
    assert limit.error == pytest.approx(0.03, rel=0.02)


def test_drawn_nuisances_widen_the_counts():
    model = Counting(30, Measured(20, 3, "gaussian"))
    limit = ensemble(model, method=lambda m, _: m.n, ensemble="drawn")
    assert (limit.error, limit.ensemble) == (pytest.approx(math.sqrt(30 + 9), 1e-4), "drawn")


def test_unbounded_outcomes_give_half_the_central_range():
    limit = ensemble(Counting(9), method=lambda m, _: m.n if m.n < 17 else math.inf)
    low, high = stats.poisson.ppf(stats.norm.cdf([-1, 1]), 9)
    assert (limit.error, limit.error_method) == ((high - low) / 2, "ensemble, half the 68% range")
    assert ensemble(Counting(9), method=lambda m, _: m.n if m.n < 11 else math.inf).error is None


def two_bin_limits(n, k, tau):
    """Asymptotic CLs limits for rows of counts and sideband counts, profiled in closed form."""
    s = np.array([12.0, 11.0])

    def background(mu, n, k):
        half = (n + k - (1 + tau) * mu * s) / (2 * (1 + tau))
        return half + np.sqrt(half**2 + k * mu * s / (1 + tau))

    def deviance(mu, n, k):
        b = background(mu[:, None], n, k)
        mean = mu[:, None] * s + b
        return 2 * (mean - n * np.log(mean) + tau * b - k * np.log(b)).sum(axis=1)

    def bisected(above):
        low, high = np.zeros(len(n)), np.full(len(n), 8.0)
        for _ in range(30):
            beyond = above(middle := (low + high) / 2)
            low, high = np.where(beyond, low, middle), np.where(beyond, middle, high)
        return low

    best = bisected(lambda mu: deviance(mu + 1e-5, n, k) > deviance(mu, n, k))
    null = background(0, n, k)

    def excluded(mu):
        q = np.where(mu > best, deviance(mu, n, k) - deviance(best, n, k), 0).clip(0)
        asimov = np.sqrt(deviance(mu, null, tau * null) - deviance(0 * mu, null, tau * null))
        z = np.where(q <= asimov**2, np.sqrt(q), (q + asimov**2) / (2 * asimov))
        return stats.norm.sf(z) < 0.05 * stats.norm.sf(z - asimov)

    return bisected(excluded)


def test_a_binned_model_agrees_with_an_independent_simulation():
    tau = np.array([50 / 3**2, 52 / 7**2])
    fitted = (np.array([51, 48]) + tau * [50, 52]) / (1 + tau)  # the best fit has no signal
    random = np.random.default_rng(5)
    limits = two_bin_limits(*(random.poisson(x * fitted, (10_000, 2)) for x in (1, tau)), tau)
    limit = ensemble(hsl.load(two_bins()), seed=4, workers=1)
    assert limit.error == pytest.approx(limits.std(), rel=0.07)  # 3 sigma of 1250 toys
    assert limit.error_quantiles[2] == pytest.approx(np.median(limits), rel=0.04)
    assert limit.seed == 4


def test_a_free_parameter_keeps_its_fitted_value():
    scale = modifier("normfactor", "scale")
    spec = workspace(
        sr=([400], signal([10]), sample("b", [100], scale)),
        cr=([4000], sample("b", [1000], scale)),
    )
    for options in ({}, {"truth": 0.0}):
        limit = ensemble(hsl.load(spec), method=lambda m, _: m.counts[0], **options)
        assert limit.error == pytest.approx(20, rel=0.06)


def test_a_scan_draws_its_band_from_the_ensemble():
    models = {mass: Counting(3, 0, mass / 100) for mass in (100, 150, 200)}
    theory = hsl.Theory(masses=[100, 150, 200], values=[40, 5, 1])
    scan = hsl.scan(models, theory, method="classical", error="ensemble")
    spread = deviation(stats.gamma.ppf(0.95, COUNTS + 1), stats.poisson.pmf(COUNTS, 3))
    assert [limit.error for limit in scan.limits] == pytest.approx(spread / np.array([1, 1.5, 2]))
    assert (scan.error_method, scan.covariance) == ("ensemble", None)
    assert scan.excluded[0].upper.error_up > 0
