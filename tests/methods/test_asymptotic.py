"""The asymptotic calculator, against closed-form profiles and against pyhf."""

import numpy as np
import pytest
from made_workspaces import (
    ASYMPTOTIC,
    FEW_EVENTS,
    OneNuisance,
    Peer,
    asymptotic_tails,
    modifier,
    poisson_deviance,
    random_workspace,
    simple,
    two_bins,
)
from scipy.optimize import brentq
from scipy.stats import norm

import hepstatlim as hsl
from hepstatlim import Counting, Measured

pytestmark = pytest.mark.filterwarnings(FEW_EVENTS)
SIGMAS = np.arange(-2, 3)


def on_off(n, m, tau, s):
    """Return the deviance of n ~ P(s + b) and m ~ P(tau b) at the best b, and that b."""
    lead = n + m - (1 + tau) * s
    b = (lead + np.sqrt(lead**2 + 4 * (1 + tau) * m * s)) / (2 * (1 + tau))
    return poisson_deviance([n, m], [s + b, tau * b]), b


@pytest.mark.parametrize("asimov", ["postfit", "prefit"])
@pytest.mark.parametrize("method", ["cls", "classical"])
@pytest.mark.parametrize(("n", "cl"), [(44, 0.95), (50, 0.9), (75, 0.95), (60, 0.9999), (58, 0.68)])
def test_a_sideband_experiment_matches_its_closed_form(n, cl, method, asimov):
    m, tau, alpha = 100, 2, 1 - cl
    b = on_off(n, m, tau, 0)[1] if asimov == "postfit" else m / tau
    best = max(n - m / tau, 0)

    def separation(s):
        return on_off(b, tau * b, tau, s)[0] ** 0.5

    def level(s):
        q = on_off(n, m, tau, s)[0] - on_off(n, m, tau, best)[0]
        clsb, clb = asymptotic_tails(q, separation(s) ** 2)
        return clsb / clb if method == "cls" else clsb

    def edge(sigma):
        target = sigma + norm.isf(alpha * norm.cdf(sigma) if method == "cls" else alpha)
        return brentq(lambda s: separation(s) - target, 1e-2, 200) if target > 0 else 0

    model = Counting(n, Measured(50, 5, "gamma"))
    limit = hsl.upper_limit(model, cl, method=method, asimov=asimov, **ASYMPTOTIC)
    assert limit.value == pytest.approx(
        brentq(lambda s: level(s) - alpha, best + 0.01, 200), rel=1e-4
    )
    assert limit.expected == pytest.approx([edge(sigma) for sigma in SIGMAS], rel=1e-4)
    assert (limit.cl, limit.method, limit.asimov, limit.systematics) == (
        cl,
        method,
        asimov,
        "profile",
    )


def test_significance_matches_li_and_ma_1983():
    def li_ma(on, off, a):
        total = on + off
        return np.sqrt(
            2 * (on * np.log((1 + a) * on / (a * total)) + off * np.log((1 + a) * off / total))
        )

    model = Counting(80, Measured(50, 5, "gamma"), 20)
    found = hsl.significance(model, asimov="prefit", **ASYMPTOTIC)
    assert (found.z, found.expected) == pytest.approx((li_ma(80, 100, 0.5), li_ma(70, 100, 0.5)))
    assert found.p == pytest.approx(norm.sf(found.z))
    deficit = hsl.significance(Counting(40, Measured(50, 5, "gamma")), **ASYMPTOTIC)
    assert (deficit.z, deficit.p) == (0, 0.5)


@pytest.mark.parametrize(
    ("distribution", "factor"),
    [("lognormal", lambda a: 1.2**a), ("gaussian", lambda a: 1 + 0.2 * a)],
)
def test_a_profiled_sensitivity_matches_a_scan(distribution, factor):
    scan = OneNuisance([46], lambda mu, a: np.array([mu * 5 * factor(a) + 40]), most_mu=12)
    limit = hsl.upper_limit(Counting(46, 40, Measured(5, 1, distribution)), **ASYMPTOTIC)
    assert (limit.value, limit.expected[2]) == pytest.approx(
        (scan.limit(), scan.median_limit()), rel=1e-4
    )


def test_a_sensitivity_that_may_be_zero_excludes_nothing():
    limit = hsl.upper_limit(Counting(46, 40, Measured(5, 4, "gaussian")), **ASYMPTOTIC)
    assert (limit.status, limit.value, limit.expected[2]) == ("unbounded", None, np.inf)


def test_the_example_on_pyhfs_front_page():
    test = hsl.hypotest(two_bins(), 1.0, **ASYMPTOTIC)
    assert (test.cls, test.expected[2]) == pytest.approx((0.05251497, 0.06445321), rel=1e-4)


def test_cls_matches_pyhf_with_all_seven_modifiers():
    peer = Peer(spec := random_workspace(1))
    import pyhf

    pyhf.set_backend("numpy", pyhf.optimize.scipy_optimizer(tolerance=1e-10))
    try:
        observed, band = pyhf.infer.hypotest(1.5, peer.data, peer.model, return_expected_set=True)
    finally:
        pyhf.set_backend("numpy", "scipy")
    test = hsl.hypotest(spec, 1.5, **ASYMPTOTIC)
    assert [test.cls, *test.expected] == pytest.approx(np.array([observed, *band]), rel=1e-3)


@pytest.mark.parametrize("scale", [1e-12, 1e-6, 1e6, 1e12])
@pytest.mark.parametrize("n", [(51, 48), (75, 70)])
def test_signal_units_do_not_matter(n, scale):
    plain, scaled = (hsl.upper_limit(two_bins(n, k), **ASYMPTOTIC) for k in (1, scale))
    found = np.multiply([scaled.value, scaled.error, *scaled.expected], scale)
    assert found == pytest.approx([plain.value, plain.error, *plain.expected], rel=1e-4)
    plain, scaled = (hsl.significance(two_bins(n, k), **ASYMPTOTIC).z for k in (1, scale))
    assert scaled == pytest.approx(plain, abs=1e-6)


def test_cls_is_one_without_signal_and_falls_as_it_grows():
    values = [
        hsl.hypotest(two_bins(), mu, **ASYMPTOTIC).cls for mu in (0, 1e-9, 1e-3, 0.3, 3, 30, 1e4)
    ]
    assert values[:2] == pytest.approx([1, 1], abs=1e-6)
    assert values[1:] == sorted(values[1:], reverse=True)


def test_a_limit_ignores_the_files_bounds_on_the_signal_strength():
    bounded = two_bins()
    bounded["measurements"][0]["config"]["parameters"] = [
        {"name": "mu", "bounds": [[-3, 0.5]], "inits": [0]}
    ]
    assert hsl.upper_limit(bounded, **ASYMPTOTIC).value == pytest.approx(1.0116, rel=1e-4)


def test_a_free_background_in_the_only_bin():
    limit = hsl.upper_limit(simple([50], [5], [50], modifier("normfactor", "k")), **ASYMPTOTIC)

    # Until the signal alone exceeds the count, the factor absorbs it.
    def cls(mu):
        q = poisson_deviance([50], [5 * mu])
        return np.divide(*asymptotic_tails(q, q))

    assert limit.value == pytest.approx(brentq(lambda mu: cls(mu) - 0.05, 10.1, 30), rel=1e-4)


def test_quantiles_set_the_edges_of_the_band():
    levels = (0.025, 0.16, 0.5, 0.84, 0.975)
    limit = hsl.upper_limit(Counting(100, 100), quantiles=levels, **ASYMPTOTIC)
    separations = [poisson_deviance([100], [100 + edge]) ** 0.5 for edge in limit.expected]
    assert separations == pytest.approx(
        norm.ppf(levels) + norm.isf(0.05 * np.array(levels)), rel=1e-4
    )
