import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import hepstatlim as hsl


def test_the_median_of_a_gaussian_has_efficiency_two_over_pi():
    found = hsl.estimator_study(np.median, stats.norm, 0.0, size=201, experiments=2000)
    assert found.bound == pytest.approx(1 / 201, rel=1e-5)
    assert found.efficiency == pytest.approx(2 / math.pi, abs=3 * found.efficiency_mc_error)
    assert found.efficiency_mc_error < 0.015
    assert found.variance == pytest.approx(math.pi / 402, abs=3 * found.variance_mc_error)
    assert found.pulls is None


def test_the_sample_deviation_is_biased_and_its_pulls_are_students():
    def draw(sigma, rng):
        return rng.normal(0, sigma, 10)

    spread = hsl.estimator_study(lambda x: x.std(ddof=1), draw, 1.0, experiments=10_000)
    assert spread.bias == pytest.approx(0.9727 - 1, abs=3 * spread.bias_mc_error)
    assert spread.bound is None
    mean = hsl.estimator_study(
        lambda x: (1 + x.mean(), x.std(ddof=1) / math.sqrt(10)), draw, 1.0, experiments=5000
    )
    assert (mean.pull_mean, mean.pull_width) == pytest.approx((0, math.sqrt(9 / 7)), abs=0.05)


@pytest.mark.parametrize(
    ("family", "truth", "variance"),
    [
        (stats.poisson, 0.3, 0.3),
        (stats.poisson, 1e8, 1e8),
        (lambda p: stats.binom(1, p), 0.2, 0.16),
        (lambda tau: stats.expon(scale=tau), 1e-12, 1e-24),
        (lambda mean: stats.norm(mean, 1e-3), 1e4, 1e-6),
    ],
)
def test_the_mean_reaches_the_bound(family, truth, variance):
    found = hsl.estimator_study(np.mean, family, truth, size=20, experiments=30)
    assert 20 * found.bound / variance == pytest.approx(1, rel=1e-3)
    assert found.efficiency == pytest.approx(1, abs=1e-4)


def test_a_moving_support_has_no_bound():
    found = hsl.estimator_study(np.max, lambda top: stats.uniform(0, top), 1.0, size=9)
    assert (found.bound, found.efficiency) == (None, None)
    assert found.bias == pytest.approx(-0.1, abs=3 * found.bias_mc_error)


def test_a_fit_is_an_estimator_and_a_seed_fixes_the_data():
    def fit(times):
        return hsl.fit_distribution(times, lambda t, k: k * np.exp(-k * t), {"k": 1})

    options = {"distribution": lambda k: stats.expon(scale=1 / k), "truth": 2, "size": 30}
    fitted = hsl.estimator_study(fit, experiments=10, **options)
    direct = hsl.estimator_study(lambda t: 1 / t.mean(), experiments=10, **options)
    assert fitted.estimates == pytest.approx(direct.estimates, rel=1e-5)
    assert "width" in hsl.plot.estimator(fitted, "pulls").get_legend().get_texts()[0].get_text()
    assert hsl.plot.estimator(direct).lines[0].get_xdata()[0] == 2
    with pytest.raises(hsl.InputError, match="no pulls"):
        hsl.plot.estimator(direct, "pulls")
    plt.close("all")


def test_failures_are_counted():
    with pytest.warns(hsl.StatisticsWarning, match="no estimate"):
        found = hsl.estimator_study(lambda x: x[0] if x[0] < 1 else np.nan, stats.norm, 0, 1)
    assert found.failed == pytest.approx(159, abs=35)
    with pytest.raises(hsl.FitError):
        hsl.estimator_study(lambda x: np.nan, stats.norm, 0, 1, experiments=10)
    with pytest.raises(hsl.InputError, match="Return a number"):
        hsl.estimator_study(lambda x: x, stats.norm, 0, 5)
