"""Exact limits from one count, against closed forms and SciPy's integrals."""

import math

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_workspaces import histosys, modifier, normsys, sample, shifted, signal, simple, workspace
from scipy import integrate, stats
from scipy.optimize import brentq
from scipy.special import logsumexp, pdtr, pdtrc

import hepstatlim as hsl
from hepstatlim import Counting, Measured

DISTRIBUTIONS = ["lognormal", "gaussian", "gamma"]
LEVELS = stats.norm.cdf([-2, -1, 0, 1, 2])


def prior(m):
    if m.distribution == "lognormal":
        return stats.lognorm(math.log1p(m.error / m.value), scale=m.value)
    if m.distribution == "gamma":
        return stats.gamma((m.value / m.error) ** 2, scale=m.error**2 / m.value)
    return stats.truncnorm(-m.value / m.error, np.inf, m.value, m.error)


def nodes(m, size=4000):
    """Return Gauss-Legendre values and weights of a prior, in pieces out to 8 sigma."""
    x, w = np.polynomial.legendre.leggauss(10)
    edges = np.linspace(-8, 8, size // 10 + 1)
    half = (edges[1] - edges[0]) / 2
    scores = (edges[:-1, None] + half * (1 + x)).ravel()
    tail, distribution = stats.norm.sf(abs(scores)), prior(m)
    values = np.where(scores < 0, distribution.ppf(tail), distribution.isf(tail))
    return np.maximum(values, 0), np.tile(w * half, edges.size - 1) * stats.norm.pdf(scores)


def solved(tail, level, near):
    return brentq(lambda mu: tail(mu) - level, 0.5 * near, 2 * near, xtol=1e-12 * near)


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.integers(0, 300), st.floats(0, 100), st.floats(0.6, 0.9999), st.integers(-12, 12))
def test_a_known_background_has_a_closed_form_in_any_units(n, b, cl, exponent):
    limit = hsl.upper_limit(Counting(n, b, 10.0**exponent), cl)
    wanted = stats.gamma.isf((1 - cl) * pdtr(n, b), n + 1) - b
    assert limit.value * 10.0**exponent == pytest.approx(wanted, rel=1e-8)


@pytest.mark.parametrize(("n", "printed"), [(0, 2.996), (1, 4.744), (3, 7.754), (10, 16.96)])
def test_classical_limits_match_gehrels_1986(n, printed):
    assert hsl.upper_limit(Counting(n), method="classical").value == pytest.approx(
        printed, rel=2e-4
    )


def test_a_classical_limit_is_empty_after_a_deficit():
    limit = hsl.upper_limit(Counting(0, 3.1), method="classical")
    assert (limit.status, limit.value, limit.error) == ("empty", None, None)
    barely = hsl.upper_limit(Counting(0, 2.99), method="classical")
    assert barely.value == pytest.approx(math.log(20) - 2.99)


@pytest.mark.parametrize("b", [0, 0.4, 3.3, 250])
def test_the_band_is_the_limit_at_quantiles_of_the_count(b):
    counts = stats.poisson.ppf(LEVELS, b) if b else np.zeros(5)
    wanted = stats.gamma.isf(0.05 * pdtr(counts, b), counts + 1) - b
    assert hsl.upper_limit(Counting(1, b)).expected == pytest.approx(wanted, rel=1e-8)
    test = hsl.hypotest(Counting(1, b), 2.0)
    assert test.expected == pytest.approx(pdtr(counts, b + 2) / pdtr(counts, b))
    assert (test.clsb, test.clb) == pytest.approx((pdtr(1, b + 2), pdtr(1, b)), abs=0, rel=1e-9)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize(
    ("n", "b", "sigma_b", "sigma_s"),
    [
        (3, 1.5, 0.5, 0.2),
        (0, 0.2, 0.3, 0.1),
        (12, 4, 4, 0.35),
        (2, 15, 3, 0.05),
        (95, 100, 20, 0.1),
    ],
)
def test_hybrid_limits_match_a_double_integral(distribution, n, b, sigma_b, sigma_s):
    background, sensitivity = Measured(b, sigma_b, distribution), Measured(1, sigma_s, distribution)
    (bs, b_weights), (ss, s_weights) = nodes(background, 500), nodes(sensitivity, 160)

    def tail(mu):
        return s_weights @ pdtr(n, mu * ss[:, None] + bs) @ b_weights

    limit = hsl.upper_limit(Counting(n, background, sensitivity))
    assert limit.value == pytest.approx(solved(tail, 0.05 * tail(0), limit.value), rel=1e-5)
    assert (limit.calculator, limit.systematics) == ("exact", "hybrid")


def test_a_gamma_background_sums_to_a_negative_binomial():
    model, counts = Counting(9, Measured(6, 3, "gamma")), stats.nbinom(4, 0.4)
    assert hsl.hypotest(model, 1.0).clb == pytest.approx(counts.cdf(9), rel=1e-7)
    assert hsl.significance(model).p == pytest.approx(counts.sf(8), rel=1e-7)

    def median_cls(mu):
        k = np.arange(counts.median() + 1)
        return counts.pmf(k) @ pdtr(k[::-1], mu) / counts.cdf(k[-1])

    median = hsl.upper_limit(model).expected[2]
    assert median == pytest.approx(solved(median_cls, 0.05, median), rel=1e-6)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize(
    ("n", "b", "error"), [(10_200, 1e4, 1e3), (10**6, 1e6, 5e4), (10**8, 1e8, 1e5)]
)
def test_large_counts(distribution, n, b, error):
    background = Measured(b, error, distribution)
    # P(N <= n | mean) is the chance that a gamma variable exceeds the mean.
    thresholds, weights = nodes(Measured(n + 1, (n + 1) ** 0.5, "gamma"), 200)

    def tail(mu):
        return weights @ prior(background).cdf(thresholds - mu)

    limit = hsl.upper_limit(Counting(n, background))
    assert limit.value == pytest.approx(solved(tail, 0.05 * tail(0), limit.value), rel=1e-5)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize(("n", "b", "error"), [(2, 100, 10), (5, 300, 10), (20, 1000, 100)])
def test_deep_deficits(distribution, n, b, error):
    background, grid = Measured(b, error, distribution), (np.arange(20_000) + 0.5) * b / 20_000
    log_prior, k = prior(background).logpdf(grid), np.arange(n + 1)
    from_background = logsumexp(stats.poisson.logpmf(k[:, None], grid) + log_prior, axis=1)
    shares = np.exp(from_background - logsumexp(from_background))
    limit = hsl.upper_limit(Counting(n, background))
    wanted = solved(lambda mu: shares @ pdtr(n - k, mu), 0.05, limit.value)
    assert limit.value == pytest.approx(wanted, rel=1e-4)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_no_events_give_three_whatever_the_background(distribution):
    limit = hsl.upper_limit(Counting(0, Measured(50, 10, distribution)))
    assert limit.value == pytest.approx(math.log(20), rel=1e-7)


def test_a_strong_expected_signal_has_a_significance_over_a_gamma_background():
    found = hsl.significance(Counting(2, Measured(0.4, 0.2, "gamma"), 400))
    assert found.p == pytest.approx(stats.nbinom.sf(1, 4, 10 / 11), rel=1e-6)


def test_a_background_of_zero_with_an_error_is_half_a_gaussian():
    def tail(mu):
        return integrate.quad(lambda b: pdtr(2, mu + b) * stats.norm.pdf(b, 0, 0.7), 0, 10)[0]

    limit = hsl.upper_limit(Counting(2, Measured(0, 0.7, "gaussian")))
    assert limit.value == pytest.approx(solved(tail, 0.05 * tail(0), limit.value), rel=1e-6)


def test_one_name_moves_signal_and_background_together():
    model = Counting(6, Measured(4, 0.8, name="lumi"), Measured(2, 0.2, name="lumi"))

    def tail(mu):
        def integrand(a):
            return pdtr(6, mu * 2 * 1.1**a + 4 * 1.2**a) * stats.norm.pdf(a)

        return integrate.quad(integrand, -10, 10)[0]

    test = hsl.hypotest(model, 3.0)
    assert (test.clsb, test.clb) == pytest.approx((tail(3), tail(0)), rel=1e-7)


@pytest.mark.parametrize("nuisances", [3, 4, 6, 10])
@pytest.mark.parametrize(("n", "b"), [(3, 2.5), (40, 50)])
def test_many_rates_act_as_one_of_their_combined_width(nuisances, n, b):
    kappas = 1 + np.linspace(0.04, 0.15, nuisances)
    rates = [normsys(f"a{i}", 1 / k, k) for i, k in enumerate(kappas.tolist())]
    spec = workspace(
        sr=([n], signal([1], *rates[::3]), sample("b", [b], *rates[1::3], *rates[2::3]))
    )
    logs = np.log(kappas)
    on_signal = np.linalg.norm(logs[::3])
    on_background = math.sqrt(logs @ logs - on_signal**2)
    x, w = np.polynomial.hermite_e.hermegauss(120)

    def tail(mu):
        return w @ pdtr(n, mu * np.exp(on_signal * x)[:, None] + b * np.exp(on_background * x)) @ w

    model = hsl.load(spec, conventions={"normsys": "exponential"})
    limit = hsl.upper_limit(model, systematics="hybrid", error=None)
    assert limit.value == pytest.approx(solved(tail, 0.05 * tail(0), limit.value), rel=1e-4)


@pytest.mark.parametrize("convention", ["smooth", "linear"])
def test_hybrid_limit_of_a_workspace_with_a_shift_and_a_sideband(convention):
    spec = simple([7], [2], [6], histosys("a", [5.5], [8]), modifier("shapesys", "stat", [1.5]))
    # A flat prior turns the sideband's 16 events into a gamma distribution of shape 17.
    factors, weights = nodes(Measured(17 / 16, 17**0.5 / 16, "gamma"), 100)

    def tail(mu):
        def integrand(a):
            b = max(shifted(6, 5.5, 8, a, convention), 0)
            return pdtr(7, 2 * mu + b * factors) @ weights * math.exp(-a * a / 2)

        return integrate.quad(integrand, -9, 9, points=[-1, 0, 1])[0]

    model = hsl.load(spec, conventions={"histosys": convention})
    limit = hsl.upper_limit(model, systematics="hybrid")
    assert limit.value == pytest.approx(solved(tail, 0.05 * tail(0), limit.value), rel=1e-4)


def test_the_top_quark_observation_of_1995():
    # DØ, Phys. Rev. Lett. 74 (1995) 2632: 17 events on 3.8, p = 2e-6, 4.6 standard deviations.
    background = Measured(3.79, 0.55, "gaussian")
    found, (values, weights) = hsl.significance(Counting(17, background)), nodes(background)
    assert found.z == pytest.approx(4.6, abs=0.05)
    assert found.p == pytest.approx(weights @ pdtrc(16, values), rel=1e-6)


def test_a_huge_excess_keeps_a_finite_significance():
    z = hsl.significance(Counting(400, 20)).z
    log_p = mpmath.log(mpmath.gammainc(400, 0, 20, regularized=True))
    assert stats.norm.logsf(z) == pytest.approx(float(log_p), rel=1e-9)
