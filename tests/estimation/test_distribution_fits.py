import json
import math

import hist
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq, minimize_scalar

import hepstatlim as hsl

TIMES = np.random.default_rng(0).exponential(2.0, 2000)
COUNTS, EDGES = np.histogram(TIMES, 12, (0, 6))


def decay(t, tau):
    return np.exp(-t / tau) / tau


def line(x, a, b):
    return a * x + b


def flat(x, rate):
    return rate


def test_full_likelihood_has_the_closed_form_and_its_interval():
    times = TIMES[:10]
    fit, mean = hsl.fit_distribution(times, decay, {"tau": 30}), times.mean()
    assert fit.values["tau"] == pytest.approx(mean, rel=1e-6)
    assert fit.errors["tau"] == pytest.approx(mean / math.sqrt(10), rel=1e-4)
    assert fit.goodness is None

    def fall(tau):
        return 10 * (math.log(tau / mean) + mean / tau - 1) - stats.chi2.ppf(0.99, 1) / 2

    ends = np.array([brentq(fall, 0.01, mean), brentq(fall, mean, 100)])
    found = fit.interval(cl=0.99)
    assert (found.lower, found.upper) == pytest.approx(ends, rel=1e-5)
    # Each end is in proportion to the mean.
    assert (found.lower_error, found.upper_error) == pytest.approx(ends / math.sqrt(10), rel=2e-2)


@pytest.mark.parametrize(
    ("method", "statistic"),
    [
        ("binned", lambda m: 2 * np.sum(COUNTS * np.log(COUNTS / m))),
        ("pearson", lambda m: np.sum((COUNTS - m) ** 2 / m)),
        ("neyman", lambda m: np.sum((COUNTS - m) ** 2 / COUNTS)),
    ],
)
def test_each_binned_way_minimises_its_statistic(method, statistic):
    def value(tau):
        shares = -np.diff(np.exp(-EDGES / tau))
        return statistic(COUNTS.sum() * shares / shares.sum())

    wanted = minimize_scalar(value, (1, 3))
    histogram = hist.Hist.new.Reg(12, 0, 6).Double().fill(TIMES)
    forms = [(histogram, {}), ((COUNTS, EDGES), {}), (TIMES, {"bins": 12, "range": (0, 6)})]
    for data, options in forms:
        fit = hsl.fit_distribution(data, decay, {"tau": 1}, method, **options)
        assert fit.values["tau"] == pytest.approx(wanted.x, rel=1e-6)
        assert (fit.goodness.chi2, fit.goodness.ndf) == pytest.approx((wanted.fun, 10))
        assert fit.goodness.p == pytest.approx(stats.chi2.sf(wanted.fun, 10))
    found = fit.interval(cl=0.95)
    assert value(found.upper) - wanted.fun == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-4)


@pytest.mark.parametrize("method", ["binned", "pearson"])
def test_the_error_of_an_end_is_its_move_with_the_counts(method):
    def interval(counts):
        def scaled(t, n, tau):
            return n * decay(t, tau)

        data, start = (counts, EDGES[::3]), {"n": 2000, "tau": 2}
        return hsl.fit_distribution(data, scaled, start, method, extended=True).interval(
            "tau", 0.95
        )

    counts = np.array([1055.0, 498, 235, 111])  # as tau = 2 predicts
    moves = [(interval(counts + one).upper - interval(counts - one).upper) / 2 for one in np.eye(4)]
    assert interval(counts).upper_error == pytest.approx(
        np.sqrt(counts @ np.square(moves)), rel=3e-3
    )


def test_a_flat_rate_is_the_mean_the_root_mean_square_or_the_harmonic_mean():
    counts, options = np.array([3.0, 0, 1, 6, 2]), {"start": {"rate": 1}, "extended": True}

    def rate(method):
        fit = hsl.fit_distribution((counts, np.arange(6)), flat, method=method, **options)
        return fit.values["rate"]

    assert rate("binned") == pytest.approx(counts.mean(), rel=1e-5)
    assert rate("pearson") == pytest.approx(math.sqrt(np.mean(counts**2)), rel=1e-5)
    with pytest.warns(hsl.StatisticsWarning, match="1 were left out"):
        assert rate("neyman") == pytest.approx(stats.hmean(counts[counts > 0]), rel=1e-5)


def test_sparse_bins_are_merged_so_that_p_stays_uniform():
    def p(seed):
        times = np.random.default_rng(seed).exponential(1.0, 100)
        fit = hsl.fit_distribution(times, decay, {"tau": 1}, "binned", bins=100, range=(0, 10))
        return fit.goodness.p

    assert stats.kstest([p(seed) for seed in range(100)], "uniform").pvalue > 0.01


@pytest.mark.parametrize(("centre", "width"), [(-3e-20, 1e-20), (9e10, 2e9), (3096.9, 0.001)])
def test_a_gaussian_in_any_units(centre, width):
    values = np.random.default_rng(2).normal(centre, width, 500)
    start = {"mean": centre + 2 * width, "sigma": 3 * width}
    fit = hsl.fit_distribution(values, lambda x, mean, sigma: stats.norm.pdf(x, mean, sigma), start)
    s = values.std()
    assert (fit.values["mean"] - values.mean()) / s == pytest.approx(0, abs=1e-5)
    assert fit.values["sigma"] / s == pytest.approx(1, rel=1e-5)
    assert fit.errors["sigma"] / s == pytest.approx(1000**-0.5, rel=1e-3)
    assert fit.interval("mean").upper_error / s == pytest.approx(500**-0.5, rel=5e-3)


def test_a_narrow_peak_in_a_wide_range_is_integrated():
    def peak(x, n, sigma):
        return n * np.exp(-((x / sigma) ** 2) / 2) / (sigma * math.sqrt(2 * math.pi))

    values = np.random.default_rng(3).normal(0, 0.05, 400)
    fit = hsl.fit_distribution(values, peak, {"n": 100, "sigma": 1}, range=(-70, 50), extended=True)
    assert fit.values == pytest.approx({"n": 400, "sigma": np.mean(values**2) ** 0.5}, rel=1e-3)
    assert fit.errors["n"] == pytest.approx(20, rel=1e-3)


def test_least_squares_is_the_linear_solution():
    x, errors = np.linspace(100, 110, 9), np.linspace(0.5, 1, 9)
    y = np.random.default_rng(4).normal(line(x, -2, 7), errors)
    values, covariance = np.polyfit(x, y, 1, w=1 / errors, cov="unscaled")
    fit = hsl.fit_points(x, y, errors, line, {"a": 0, "b": 0})
    assert list(fit.values.values()) == pytest.approx(values, rel=1e-6)
    assert fit.covariance == pytest.approx(covariance, rel=1e-4)
    assert fit.goodness.chi2 == pytest.approx(np.sum(((y - line(x, *values)) / errors) ** 2))
    assert fit.goodness.ndf == 7
    assert json.loads(json.dumps(fit.to_dict()))["goodness"]["ndf"] == 7


@pytest.mark.parametrize("n", [100, 10_000])
def test_changs_branching_ratio_keeps_its_systematic_error(n):
    constants = {"eta": hsl.Measured(0.4, 0.024), "total": 1e4 * n}
    fit = hsl.fit_distribution(
        ([n], [0, 1]),
        lambda x, B, eta, total: B * eta * total,
        {"B": 1e-3},
        extended=True,
        constants=constants,
    )
    assert fit.values["B"] == pytest.approx(2.5e-4, rel=1e-6)
    assert fit.errors["B"] == pytest.approx(2.5e-4 / math.sqrt(n), rel=1e-4)
    assert fit.systematic_errors["B"] == pytest.approx(2.5e-4 * 0.06, rel=1e-3)
    assert n > 100 or repr(fit) == "B = (2.50 ± 0.25 (stat) ± 0.15 (syst))e-04"


def test_changs_calorimeter_takes_independent_shared_or_fitted_constants():
    def energy(constants):
        def reading(_, E, a, b):
            return (E - b) / a

        return hsl.fit_points([0], [50], 2, reading, {"E": 1}, constants=constants)

    fit = energy({"a": hsl.Measured(2, 0.06), "b": (-1, 4)})
    assert repr(fit) == "E = 99.0 ± 4.0 (stat) ± 5.0 (syst)"
    assert fit.systematic_components["E"] == pytest.approx({"a": 3, "b": 4}, rel=1e-5)
    shared = energy({"a": hsl.Measured(2, 0.06, name="T"), "b": hsl.Measured(1, 4, name="T")})
    assert shared.systematic_errors["E"] == pytest.approx(7, rel=1e-5)
    calibration = hsl.fit_points([40, 60], [81, 121], 1, line, {"a": 1, "b": 0})
    assert energy(calibration).systematic_errors["E"] == pytest.approx(0.5**0.5, rel=1e-4)


def test_a_parameter_on_its_bound_has_its_profile_error():
    with pytest.warns(hsl.StatisticsWarning, match="on its bound"):
        fit = hsl.fit_points([0], [0], 1, flat, {"rate": 3}, limits={"rate": (1, None)})
    assert fit.errors["rate"] == pytest.approx(math.sqrt(2) - 1, rel=1e-4)


def test_a_fit_without_a_minimum_is_no_result():
    with pytest.raises(hsl.FitError):
        hsl.fit_distribution(
            [3, 4, 4.5], decay, {"tau": 1}, range=(0, 5), limits={"tau": (0, None)}
        )
    with pytest.raises(hsl.FitError, match="extended=True"):
        hsl.fit_distribution(
            (COUNTS, EDGES), lambda t, n, tau: n * decay(t, tau), {"n": 9, "tau": 1}
        )
    with pytest.raises(hsl.FitError):
        hsl.fit_points([1, 2, 3], [1, 2, 4], 1, lambda x, a, b: a * b * x, {"a": 1, "b": 2})


WEIGHTED = hist.Hist.new.Reg(6, 0, 6).Weight().fill(TIMES, weight=0.5)


def test_weights_scale_out_of_neymans_fit():
    weighted = hsl.fit_distribution(WEIGHTED, decay, {"tau": 1}, "neyman")
    plain = hsl.fit_distribution(TIMES, decay, {"tau": 1}, "neyman", bins=np.arange(7))
    assert weighted.errors == pytest.approx(plain.errors, rel=1e-4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": [1, np.nan]}, "finite"),
        ({"data": []}, "one or more"),
        ({"data": WEIGHTED}, "not Poisson"),
        ({"data": (COUNTS, EDGES), "method": "full"}, "needs the events"),
        ({"method": "pearson"}, "needs bins"),
        ({"method": "peerson"}, "Did you mean"),
        ({"extended": True}, "Give range"),
        ({"range": (-2, -1)}, "No value lies"),
        ({"start": {"tua": 1}}, "no argument 'tua'"),
        ({"constants": {"tau": 1}}, "either"),
        ({"model": lambda t, tau: np.exp(-t / tau) / tau**2}, "integrate to 1"),
    ],
)
def test_bad_input_is_refused(changes, message):
    with pytest.raises(hsl.InputError, match=message):
        hsl.fit_distribution(**{"data": TIMES, "model": decay, "start": {"tau": 1}} | changes)


def test_the_plots_draw_the_fitted_curve_and_the_fall():
    fit = hsl.fit_distribution((COUNTS, EDGES), decay, {"tau": 1})
    x, y = hsl.plot.fitted(fit).lines[-1].get_data()
    assert np.trapezoid(y, x) / 0.5 == pytest.approx(COUNTS.sum(), rel=1e-4)
    x, y = hsl.plot.fitted({"$": fit}, "likelihood").lines[0].get_data()
    assert np.interp(fit.interval().upper, x, y) == pytest.approx(-0.5, abs=1e-3)
    points = hsl.fit_points([2, 0, 1], [5, 1, 3], 0.1, line, {"a": 1, "b": 0})
    assert hsl.plot.fitted(points).lines[-1].get_ydata()[-1] == pytest.approx(5)
    plt.close("all")


def test_a_narrow_valley_keeps_its_length():
    x = np.linspace(1000, 1010, 30)
    values, covariance = np.polyfit(x, np.sin(x / 9), 2, w=np.full(30, 100.0), cov="unscaled")
    fit = hsl.fit_points(
        x, np.sin(x / 9), 0.01, lambda x, a, b, c: a * x * x + b * x + c, dict.fromkeys("abc", 0)
    )
    assert list(fit.values.values()) == pytest.approx(values, rel=1e-4)
    assert fit.covariance == pytest.approx(covariance, rel=1e-3)


def test_a_kinked_likelihood_gets_its_error_from_the_profile():
    values = stats.laplace.ppf((np.arange(401) + 0.5) / 401, loc=3)
    fit = hsl.fit_distribution(values, lambda x, m: np.exp(-abs(x - m)) / 2, {"m": 1})
    assert fit.values["m"] == pytest.approx(3, abs=1e-4)
    assert fit.errors["m"] == pytest.approx(401**-0.5, rel=0.03)
