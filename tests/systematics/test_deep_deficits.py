"""Counts far below an uncertain background, against closed forms and plain sums."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import hepstatlim as hsl
from hepstatlim import Counting, Measured
from hepstatlim.methods.neyman.hybrid import averaged_log_pmf
from hepstatlim.methods.priors import prior_values
from hepstatlim.methods.profiled.calculator import ProfiledCount
from hepstatlim.model.parameters import Constraint, Parameter


@pytest.mark.parametrize(("n", "error"), [(500_000, 0.2), (300_000, 0.2), (300_000, 0.5)])
def test_hybrid_feldman_cousins_is_that_of_the_prior_without_poisson_noise(n, error):
    law = stats.lognorm(np.log1p(error), scale=1e6)
    mode = 1e6 * np.exp(-(np.log1p(error) ** 2))

    def outside(mu):
        """Counts up to n rank lower, and so do those whose background would be too large."""
        level = law.logpdf(mode) + law.logpdf(n - mu) - law.logpdf(n)
        large = optimize.brentq(lambda b: law.logpdf(b) - level, mode, 1e9)
        return law.cdf(n - mu) + law.sf(large) - 0.05

    found = hsl.interval(Counting(n, Measured(1e6, 1e6 * error)), 0.95, error=None)
    assert found.upper == pytest.approx(optimize.brentq(outside, 1, 0.6 * n), rel=1e-3)


@pytest.mark.parametrize("error", [1e2, 2e3])
def test_the_probability_of_no_events_falls_as_the_mean_of_exp_of_the_signal(error):
    model = Counting(0, Measured(1e4, error, "gaussian"), Measured(1, 0.1, "gaussian"))
    null, tested = (averaged_log_pmf(model, 0.95)(mu, np.zeros(1))[0] for mu in (0.0, 3.0))
    assert tested - null == pytest.approx(-3 + (3 * 0.1) ** 2 / 2, rel=1e-6)


def test_hybrid_cls_without_events_ignores_a_huge_background():
    model = Counting(0, Measured(1e6, 2e5), Measured(1, 0.1))
    sensitivity = stats.lognorm(np.log(1.1))
    limit = hsl.upper_limit(model)
    assert sensitivity.expect(lambda s: np.exp(-limit.value * s)) == pytest.approx(0.05, rel=1e-5)


def test_hybrid_cls_on_a_very_wide_background_is_that_of_the_prior():
    law, n = stats.lognorm(np.log(1.5), scale=1e6), 500_000
    limit = hsl.upper_limit(Counting(n, Measured(1e6, 5e5), Measured(1, 0.1)), error=None)
    below = stats.lognorm(np.log(1.1)).expect(lambda s: law.cdf(n - limit.value * s))
    assert below / law.cdf(n) == pytest.approx(0.05, rel=1e-3)


def test_a_central_interval_is_empty_however_deep_the_deficit():
    model = Counting(0, Measured(1e6, 2e5), Measured(1, 0.1))
    assert hsl.interval(model, method="central").pieces == ()


def summed_log_tails(n, b, sigma, mu):
    """For each count the sensitivity at which q-tilde reaches the observed one is bisected."""

    def fitted(n, a):
        half = (b + mu * a - (mu * sigma) ** 2) / 2
        return (half + np.sqrt(half**2 + n * (mu * sigma) ** 2) - b) / mu

    def q(n, a):
        s = fitted(n, a)
        return 2 * (special.kl_div(n, b + mu * s) - special.kl_div(n, b)) + ((s - a) / sigma) ** 2

    counts = np.arange(0.95 * b)
    low, high = np.full((2, counts.size), [[0.2], [50.0]])
    for _ in range(40):
        beyond = q(counts, middle := (low + high) / 2) >= q(n, 1.0)
        low, high = np.where(beyond, low, middle), np.where(beyond, middle, high)
    terms = [
        stats.poisson.logpmf(counts, b + true * s) + stats.norm.logsf(high, s, sigma)
        for true, s in ((mu, fitted(n, 1.0)), (0.0, 1.0))
    ]
    return special.logsumexp(terms, axis=1)


@pytest.mark.parametrize(("n", "b", "sigma"), [(0, 50, 0.2), (5, 300, 0.2), (45, 455, 0.25)])
def test_profiled_tails_take_in_smaller_deficits_with_larger_sensitivities(n, b, sigma):
    model = Counting(n, b, Measured(1, sigma, "gaussian"))
    mu = hsl.upper_limit(model, systematics="profile", calculator="exact", error=None).value
    wanted = np.exp(summed_log_tails(n, b, sigma, mu))
    test = hsl.hypotest(model, mu, systematics="profile", calculator="exact")
    assert [test.clsb, test.clb] == pytest.approx(wanted, rel=2e-3, abs=0)
    assert wanted[0] / wanted[1] == pytest.approx(0.05, rel=3e-4)
    assert test.calculator == "exact"


@pytest.mark.parametrize(("n", "b", "sigma"), [(0, 2000, 0.03), (2000, 1e4, 0.05), (0, 3e4, 0.02)])
def test_a_deficit_too_deep_to_sum_has_the_limit_of_the_sum(n, b, sigma):
    model = Counting(n, b, Measured(1, sigma, "gaussian"))
    limit = hsl.upper_limit(model, systematics="profile", calculator="exact", error=None)
    signal, null = summed_log_tails(n, b, sigma, limit.value)
    assert signal - null == pytest.approx(np.log(0.05), rel=2e-3)
    assert limit.calculator == "asymptotic"


def test_ln_cls_falls_evenly_after_a_deficit_of_thousands_of_standard_deviations():
    """Each signal event costs about 1 - n / b, at the background b that the fit leaves."""
    n, rate = 5e8, np.log1p(1e-4)
    b = optimize.brentq(lambda b: (b - n) * rate**2 + np.log(b / 1e9), n, 1e9)
    tests = ProfiledCount(Counting(n, Measured(1e9, 1e5)))
    falls = [-np.subtract(*tests.tails(mu)) / mu for mu in np.linspace(28, 29, 7)]
    assert np.ptp(falls) < 5e-4 * falls[0]
    assert falls[0] == pytest.approx(1 - n / b, rel=5e-3)


@pytest.mark.parametrize(("b", "law"), [(1e6, "lognormal"), (1e9, "gaussian")])
def test_no_events_on_a_huge_background_leave_a_limit(b, law):
    model = Counting(0, b, Measured(1, 0.1, law))
    assert 0 < ProfiledCount(model).limit(0.05, ratio=True) < 1


def test_a_background_fitted_to_nothing_leaves_the_limit_of_no_events():
    model = Counting(0, Measured(1e4, 400, "gaussian"))
    limit = hsl.upper_limit(model, systematics="profile", calculator="exact", error=None)
    assert limit.value == pytest.approx(-np.log(0.05), rel=5e-4)


def test_a_background_fitted_down_to_the_count_leaves_about_the_count():
    """Up to the count a signal only replaces background, at almost no cost."""
    model = Counting(100, Measured(1e4, 1e3, "gaussian"))
    limit = hsl.upper_limit(model, systematics="profile", calculator="exact", error=None)
    assert limit.value == pytest.approx(stats.gamma.isf(0.05, 101), abs=1)


def test_a_profiled_result_from_the_formulae_says_so():
    how = {"systematics": "profile", "calculator": "exact"}
    assert hsl.hypotest(Counting(5000, Measured(1e4, 50)), 5, **how).calculator == "asymptotic"
    assert hsl.significance(Counting(100, Measured(1, 0.1)), **how).calculator == "asymptotic"
    assert hsl.hypotest(Counting(3, Measured(1, 0.1)), 500, **how).calculator == "asymptotic"
    assert hsl.hypotest(Counting(3, Measured(1, 0.1)), 50, **how).calculator == "exact"


@pytest.mark.parametrize("shape", [25, 1e4, 1e7])
def test_gamma_quantiles_go_on_where_their_tails_underflow(shape):
    prior = Parameter("b", lower=0.0, constraint=Constraint.poisson(shape, 1.0, log_uniform=True))
    scores = np.array([-120.0, -38.0, 38.0, 120.0])
    for score, x in zip(scores, prior_values(prior, scores), strict=True):
        # The tail is the density in ln x times an integral over the relative distance.
        u = np.sign(score) * np.linspace(0, 40 / abs(x - shape), 20_001)
        rest = np.trapezoid(np.exp(shape * u - x * np.expm1(u)), abs(u))
        log_tail = shape * np.log(x) - x - special.gammaln(shape) + np.log(rest)
        assert log_tail == pytest.approx(special.log_ndtr(-abs(score)), abs=1e-4)
