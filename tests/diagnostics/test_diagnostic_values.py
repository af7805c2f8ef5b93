"""Each diagnostic against a calculation that owes nothing to it."""

import math

import numpy as np
import pytest
from made_workspaces import FEW_EVENTS, modifier, normsys, sample, signal, two_bins, workspace
from scipy.optimize import brentq, minimize, minimize_scalar
from scipy.special import xlogy
from scipy.stats import chi2, norm, poisson

import hepstatlim as hsl

pytestmark = pytest.mark.filterwarnings(FEW_EVENTS)

N, S, B = np.array([130.0, 210, 95]), np.array([20.0, 5, 0]), np.array([100.0, 200, 100])


def search(n=N, scale=1.0):
    """Return three bins whose backgrounds share a Gaussian uncertainty of 10%."""
    backgrounds = [hsl.Measured(b, 0.1 * b, "gaussian", name="b") for b in B]
    return hsl.Counting(n, backgrounds, scale * S)


def deviance(mu, pull, n=N):
    mean = mu * S + B * (1 + 0.1 * pull)
    return 2 * np.sum(mean - n + xlogy(n, n / mean)) + pull**2


def lowest(function):
    return minimize_scalar(function, bounds=(-3, 5), method="bounded", options={"xatol": 1e-9})


BEST = minimize(lambda x: deviance(*x), [1, 0], method="Nelder-Mead", tol=1e-12)
SLOPES = np.array([S, 0.1 * B])
MEAN = B + BEST.x @ SLOPES
COVARIANCE = np.linalg.inv(SLOPES * N / MEAN**2 @ SLOPES.T + np.diag([0, 1]))
SIGMA = np.sqrt(np.diag(COVARIANCE))


def test_pulls_and_correlations_follow_from_the_hessian():
    pull = hsl.pulls(search()).parameters["b"]
    assert (pull.pull, pull.constraint) == pytest.approx((BEST.x[1], SIGMA[1]), abs=1e-5)
    assert hsl.correlations(search()).matrix == pytest.approx(
        COVARIANCE / np.outer(SIGMA, SIGMA), abs=1e-5
    )


def test_yields_carry_the_correlations():
    channels = hsl.yields(search()).channels.values()
    errors = np.sqrt(np.diag(SLOPES.T @ COVARIANCE @ SLOPES))
    assert [c.postfit.total.sum for c in channels] == pytest.approx(MEAN, rel=1e-6)
    assert [c.postfit.total.sum_error for c in channels] == pytest.approx(errors, rel=1e-5)
    assert [c.prefit.background.sum_error for c in channels] == pytest.approx(0.1 * B)


def test_a_channels_sum_adds_shared_errors_linearly_and_others_in_quadrature():
    shared, apart = normsys("xs", 0.9, 1.1), modifier("shapesys", "stat", [3, 4])
    model = workspace(sr=([60, 70], signal([5, 5]), sample("b", [50, 60], shared, apart)))
    background = hsl.yields(model).channels["sr"].prefit.background
    assert background.errors == pytest.approx([math.hypot(5, 3), math.hypot(6, 4)])
    assert background.sum_error == pytest.approx(math.hypot(11, 5))


@pytest.mark.parametrize("n", [1e4, 1e12])
def test_a_fit_through_one_count_has_its_poisson_error_however_curved_the_background(n):
    total = hsl.yields(hsl.Counting(n, hsl.Measured(0.7 * n, 0.3 * n))).channels["channel"]
    assert total.postfit.total.sum_error == pytest.approx(math.sqrt(n), rel=0.02)


@pytest.mark.parametrize("scale", [1.0, 1e-9, 1e9])
def test_impacts_are_refits_in_any_unit(scale):
    impact = hsl.impacts(search(scale=scale)).parameters["b"]
    moves = [-SIGMA[1], SIGMA[1], -1, 1]
    expected = [lowest(lambda mu, d=d: deviance(mu, BEST.x[1] + d)).x - BEST.x[0] for d in moves]
    assert scale * np.array([*impact.postfit, *impact.prefit]) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("n", [2, 0])
def test_a_deficit_leaves_impacts_that_no_bound_has_clipped(n):
    found = hsl.impacts(hsl.Counting(n, hsl.Measured(10, 2, "gaussian"), 4))
    assert "may pass the bound" in found.data
    assert found.value == pytest.approx((n - 10) / 4, abs=1e-6)
    assert found.parameters["background"].prefit == pytest.approx((0.5, -0.5), abs=1e-5)


def test_an_emptied_bin_ties_the_signal_to_the_background():
    found = hsl.correlations(hsl.Counting(0, hsl.Measured(10, 2, "gaussian"), 4))
    assert found.matrix[0, 1] == pytest.approx(-1)


@pytest.mark.parametrize("systematics", [None, "shift", "profile", "profile-pdf"])
def test_impacts_on_an_exact_limit_are_poisson_limits_with_other_backgrounds(systematics):
    def limit(b):
        return brentq(lambda s: poisson.cdf(7, s + b) / poisson.cdf(7, b) - 0.05, 0, 50)

    model = hsl.Counting(7, hsl.Measured(4, 1, "gaussian"))
    found = hsl.impacts(model, on="limit", systematics=systematics)
    expected = (limit(3) - limit(4), limit(5) - limit(4))
    assert found.parameters["background"].prefit == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("options", [{}, {"asimov": "prefit"}, {"method": "classical"}])
def test_impacts_on_an_asymptotic_limit_are_limits_with_the_nuisance_fixed(options):
    options = options | {"calculator": "asymptotic"}
    for name, impact in hsl.impacts(two_bins(), on="limit", **options).parameters.items():
        low, middle, high = (
            hsl.upper_limit(two_bins(), fix={name: value}, error=None, **options).value
            for value in impact.fitted.value + impact.fitted.error * np.array([-1, 0, 1])
        )
        assert impact.postfit == pytest.approx((low - middle, high - middle), abs=2e-4)


def test_diagnose_moves_the_limit_of_the_toys_where_the_formulae_fail():
    efficiency = normsys("eff", 1 / 1.15, 1.15)
    seen = sample("s", [1, 1, 1], modifier("normfactor", "mu"), efficiency)
    model = workspace(sr=([2, 0, 0], seen, sample("b", [2, 1, 0.3], normsys("xs", 1 / 1.3, 1.3))))
    limit = hsl.upper_limit(model, error=None, workers=1).value
    assert hsl.upper_limit(model, calculator="asymptotic").value < 0.93 * limit
    found = hsl.diagnose(model, only=["limit_impacts", "cls_curve"], workers=1)
    assert found["cls_curve"].limit == pytest.approx(limit, rel=0.04)
    assert found["limit_impacts"].value == pytest.approx(limit, rel=0.04)
    # A limit scales inversely with the efficiency.
    moves = found["limit_impacts"].parameters["eff"].prefit
    assert moves == pytest.approx((0.15 * limit, limit / 1.15 - limit), rel=0.04)
    assert not found["limit_impacts"].warnings


def test_the_scan_and_the_breakdown_follow_the_profile():
    def rise(mu):
        return lowest(lambda pull: deviance(mu, pull)).fun - BEST.fun

    def held(mu):
        return deviance(mu, BEST.x[1]) - BEST.fun

    scan, parts = hsl.likelihood_scan(search()), hsl.breakdown(search())
    assert scan.rise == pytest.approx([*map(rise, scan.values)], abs=1e-5)
    assert scan.statistical == pytest.approx([*map(held, scan.values)], abs=1e-4)
    assert scan.values[0] == 0
    assert scan.rise[-1] > 9
    total, statistical = (
        np.array([brentq(lambda mu, f=f: f(mu) - 1, BEST.x[0], end) for end in (-2, 5)]) - BEST.x[0]
        for f in (rise, held)
    )
    assert parts.total == pytest.approx(total, abs=1e-5)
    assert parts.statistical == pytest.approx(statistical, abs=1e-5)
    assert np.square(parts.groups["b"]) == pytest.approx(total**2 - statistical**2, abs=1e-4)


def test_groups_of_independent_gaussians_have_their_own_sizes():
    sizes = {"JET_a": 0.003, "JET_b": 0.004, "lumi": 0.002}
    factors = (normsys(name, 1 - size, 1 + size) for name, size in sizes.items())
    model = workspace(sr=([1_010_000], signal([1e4]), sample("b", [1e6], *factors)))
    groups = hsl.breakdown(model, groups={"Jets": "JET_*", "Luminosity": "lumi"}).groups
    assert list(groups) == ["Jets", "Luminosity"]
    assert [*groups["Jets"], *groups["Luminosity"]] == pytest.approx([-0.5, 0.5, -0.2, 0.2], 0.01)


def test_the_exact_cls_curve_is_a_ratio_of_poisson_sums():
    curve = hsl.cls_curve(hsl.Counting(3, 4.5))
    mu = np.array(curve.mu)
    assert curve.cls == pytest.approx(poisson.cdf(3, mu + 4.5) / poisson.cdf(3, 4.5))
    assert curve.expected[2] == pytest.approx(poisson.cdf(4, mu + 4.5) / poisson.cdf(4, 4.5))
    assert max(curve.cls[-1], curve.expected[4][-1]) < 0.05


def test_the_cls_curve_from_toys_agrees_with_the_sums():
    curve = hsl.cls_curve(hsl.Counting(3, 4.5), calculator="toys", workers=1)
    exact = poisson.cdf(3, np.array(curve.mu) + 4.5) / poisson.cdf(3, 4.5)
    assert (abs(curve.cls - exact) <= 4 * np.array(curve.mc_errors) + 1e-9).all()
    limit = brentq(lambda s: poisson.cdf(3, s + 4.5) / poisson.cdf(3, 4.5) - 0.05, 0, 20)
    assert curve.limit == pytest.approx(limit, rel=0.06)


@pytest.mark.parametrize("statistic", ["q-tilde", "q0"])
def test_with_many_events_toys_follow_the_formulae(statistic):
    model = hsl.Counting(10_050, hsl.Measured(1e4, 50), 200)
    found = hsl.statistic_distributions(model, 1.0, statistic=statistic, workers=1)
    for own in (found.signal, found.background):
        assert abs(np.cumsum(own.counts) / own.toys - np.cumsum(own.asymptotic)).max() < 0.04
    distance = (50 if statistic == "q0" else 150) / math.hypot(100, 50)
    tested = found.background if statistic == "q0" else found.signal
    assert tested.asymptotic_tail == pytest.approx(norm.sf(distance), rel=0.02)
    assert tested.tail[0] == pytest.approx(norm.sf(distance), abs=4 * tested.tail[1])


def test_the_goodness_of_fit_is_the_deviance_at_the_best_fit():
    found = hsl.goodness_of_fit(search())
    assert (found.ndf, found.calculator) == (2, "asymptotic")
    assert found.p == pytest.approx(chi2.sf(BEST.fun, 2))
    assert found.from_constraints == pytest.approx(BEST.x[1] ** 2, abs=1e-5)


def test_a_fixed_nuisance_adds_nothing_to_the_goodness_of_fit():
    pull = hsl.pulls(search()).parameters["b"]
    found = hsl.goodness_of_fit(search(), fix={"b": pull.nominal - pull.width})
    assert found.statistic == pytest.approx(lowest(lambda mu: deviance(mu, -1)).fun - 1)


def test_few_events_get_toys_that_agree_with_a_sum_over_all_outcomes():
    means, seen = np.array([0.3, 0.2, 0.6]), np.array([1, 0, 2])
    outcomes = np.indices((12,) * 3).reshape(3, -1).T

    def statistic(n):
        return 2 * np.sum(means - n + xlogy(n, n / means), axis=-1)

    reached = statistic(outcomes) >= statistic(seen) - 1e-9
    exact = poisson.pmf(outcomes, means).prod(axis=1)[reached].sum()
    model = workspace(sr=(seen.tolist(), sample("b", means.tolist())))
    found = hsl.goodness_of_fit(model, toys=4000, workers=1)
    assert found.calculator == "toys"
    assert found.p == pytest.approx(exact, abs=3 * found.mc_error)
    assert abs(found.asymptotic - exact) > 6 * found.mc_error


@pytest.mark.parametrize(
    ("scaling", "relative"), [("constant", 0.2), ("sqrt", 0.1), (0.25, 0.05), ("none", 0)]
)
def test_a_projection_is_the_model_with_more_events(scaling, relative):
    model = hsl.Counting(9, hsl.Measured(5, 1, "gaussian"), 2)
    background = hsl.Measured(20, 20 * relative, "gaussian") if relative else 20
    expected = hsl.upper_limit(hsl.Counting(0, background, 8), error=None).expected
    assert hsl.projection(model, 4, scaling=scaling).expected[0] == pytest.approx(expected, 1e-4)


@pytest.mark.parametrize("options", [{}, {"asimov": "prefit"}])
def test_a_projection_to_the_same_luminosity_is_the_expected_band(options):
    model, options = two_bins((70, 40)), options | {"calculator": "asymptotic"}
    expected = hsl.upper_limit(model, error=None, **options).expected
    assert hsl.projection(model, 1, **options).expected[0] == pytest.approx(expected, 1e-3)
