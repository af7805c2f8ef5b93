import math

import numpy as np
import pytest
from scipy import stats

import hepstatlim as hsl

PAPER = {"mean": -0.188, "error": 0.408, "n": 10}


def test_the_papers_example():
    found = hsl.gaussian_sample(**PAPER, cl=0.9, factor="raja")
    assert (found.lower, found.upper, found.half_width) == pytest.approx(
        (-0.857, 0.481, 0.669), abs=5e-4
    )
    assert (found.lower_error, found.upper_error) == pytest.approx((0.4346, 0.4346), abs=5e-5)
    assert found.coverage == pytest.approx(0.865, abs=5e-4)
    assert found.correlation == pytest.approx((1 - 1.64**2 / 20) / (1 + 1.64**2 / 20))
    upper = hsl.gaussian_sample(**PAPER, side="upper", factor="raja")
    assert (upper.lower, upper.value, upper.error) == pytest.approx(
        (-math.inf, found.upper, found.upper_error)
    )


def test_students_t_is_the_default():
    found = hsl.gaussian_sample(**PAPER, cl=0.9)
    assert (found.factor, found.lower, found.upper) == pytest.approx(
        (1.833, -0.936, 0.560), abs=5e-4
    )
    assert found.coverage == pytest.approx(0.9)


def test_figures_1_to_4():
    """The sample's mean and s at quantiles of their exact laws, so that there is no noise."""
    levels = (np.arange(2000) + 0.5) / 2000
    base = stats.zscore(np.arange(10), ddof=1)
    laws = zip(stats.norm.ppf(levels) / 10**0.5, stats.chi.ppf(levels, 9) / 3, strict=True)
    found = [hsl.gaussian_sample(m + s * base, 0.9, factor="raja") for m, s in laws]
    means, errors, halves, theirs = np.array(
        [(x.mean, x.mean_error, x.half_width, x.half_width_error) for x in found]
    ).T
    assert means.std() == pytest.approx(0.316, abs=5e-4)
    assert errors.std() * 10**0.5 == pytest.approx(0.232, abs=5e-4)
    assert errors.mean() * 10**0.5 == pytest.approx(0.9727, abs=1e-4)
    assert (halves.mean(), halves.std()) == pytest.approx((0.505, 0.12), abs=1e-3)
    assert theirs.mean() == pytest.approx(0.113, abs=5e-4)


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e12, 1), (0, 1e-200), (0, 1e200)])
def test_no_digit_is_lost_to_an_offset_or_a_unit(offset, unit):
    found = hsl.gaussian_sample(offset + unit * np.array([1.0, 2, 4, 9]), 0.99, side="lower")
    error, k = stats.sem([1, 2, 4, 9]), stats.t.ppf(0.99, 3)
    assert (found.value - offset) / unit == pytest.approx(4 - k * error, abs=1e-9 + 2e-16 * offset)
    assert found.error / unit == pytest.approx(error * math.sqrt(1 + k**2 / 8))


def test_a_known_sigma_has_no_error():
    found = hsl.gaussian_sample([1, 3, 2, 2], side="upper", sigma=2)
    assert (found.value, found.error, found.method) == (
        pytest.approx(3.644854),
        pytest.approx(1),
        "normal",
    )


@pytest.mark.parametrize("side", ["upper", "lower"])
def test_a_limit_its_error_and_n_give_the_sample_back(side):
    found = hsl.gaussian_sample(**PAPER, side=side)
    again = hsl.combine_limits([(found.value, found.error, 10)], side=side)
    assert again.samples[0] == pytest.approx((-0.188, 0.408, 10))


def test_section_5_by_hand():
    errors = np.array([0.434, 0.335]) / math.sqrt(1 + 1.64**2 / 20)
    means, weights = np.array([0.481, 0.354]) - 1.64 * errors, errors**-2
    found = hsl.combine_limits([(0.481, 0.434, 10), (0.354, 0.335, 10)], factor="raja")
    assert found.value == pytest.approx(
        np.average(means, weights=weights) + 1.64 / weights.sum() ** 0.5
    )
    assert found.chi2 == pytest.approx((means[0] - means[1]) ** 2 / (errors @ errors))


def test_two_equal_halves_have_the_error_of_the_whole():
    half = hsl.gaussian_sample(**PAPER, side="upper", factor="raja")
    assert hsl.combine_limits([half, half]).error == pytest.approx(
        0.408 / 2**0.5 * math.sqrt(1 + 1.64**2 / 40)
    )


@pytest.mark.parametrize("cl", [0.2, 0.95, 1 - 1e-7])
def test_one_dominant_sample_gives_students_t(cl):
    found = hsl.combine_limits([(0, 1, 4), (0, 1e30, 5)], cl)
    assert found.factor == pytest.approx(stats.t.ppf(cl, 3), rel=0.01)


def test_the_combined_factor_is_the_quantile_of_the_pull():
    rng, n, true = np.random.default_rng(1), np.array([4, 10, 6]), np.array([1.0, 0.7, 2.0])
    weights = (n - 1) / rng.chisquare(n - 1, (400_000, 3)) / true**2
    pulls = (weights * rng.normal(0, true, weights.shape)).sum(1) / weights.sum(1) ** 0.5
    samples = [hsl.gaussian_sample(mean=0, error=e, n=k) for e, k in zip(true, n, strict=True)]
    factor = hsl.combine_limits(samples, 0.95, side="upper").factor
    assert np.mean(pulls < factor) == pytest.approx(0.95, abs=1.5e-3)


def test_the_papers_two_limits_are_the_same_within_errors():
    found = hsl.consistency((0.481, 0.434), (0.354, 0.335))
    assert (found.difference, found.error) == pytest.approx((0.127, math.hypot(0.434, 0.335)))
    assert found.p == pytest.approx(2 * stats.norm.sf(found.z))
    assert found.same_within_errors
    assert hsl.consistency((5, 3), (1, 2), correlation=0.5).error == pytest.approx(7**0.5)


def test_shared_inputs_enter_the_difference():
    a, b = (hsl.upper_limit(hsl.Counting(n, 0, hsl.Measured(2, 0.4, name="lumi"))) for n in (3, 9))
    apart = a.error**2 + b.error**2
    assert hsl.consistency(a, b).error == pytest.approx(apart**0.5)
    together = apart - 2 * (0.2 * a.value) * (0.2 * b.value)
    assert hsl.consistency(a, b, shared="lumi").error == pytest.approx(together**0.5, rel=1e-4)
    assert hsl.consistency(a, a, shared=True).z == 0
    with pytest.raises(hsl.InputError, match="not one input"):
        hsl.consistency(a, b, shared=True)


def test_a_sample_is_correlated_with_a_combination_that_holds_it():
    one, other = (hsl.gaussian_sample(mean=m, error=e) for m, e in ((1, 3), (2, 4)))
    found = hsl.consistency(one, hsl.combine_limits([one, other]), shared=True)
    assert found.error == pytest.approx(math.sqrt(3**2 - 2.4**2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hsl.gaussian_sample([1.0]), "no spread"),
        (lambda: hsl.gaussian_sample([1, np.nan]), "finite numbers"),
        (lambda: hsl.gaussian_sample([1, 2], mean=1), "either values"),
        (lambda: hsl.gaussian_sample(mean=1, error=1, n=1), "2 or more"),
        (lambda: hsl.gaussian_sample([1, 2], factor="studnet"), "'student'"),
        (lambda: hsl.combine_limits([(1, 0.3), (2, 0.4)]), "Without n"),
        (lambda: hsl.combine_limits([(1, 0.3, 5)], side="both"), "Say which"),
        (lambda: hsl.combine_limits([hsl.upper_limit(hsl.Counting(3))]), "Join the models"),
        (lambda: hsl.consistency((1, 1), (2, 1), shared=True), "give correlation"),
        (lambda: hsl.consistency((1, 0), (2, 0)), "Both errors are 0"),
        (
            lambda: hsl.consistency(*(hsl.upper_limit(hsl.Counting(3), c) for c in (0.9, 0.95))),
            "one level",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises(hsl.InputError, match=message):
        call()
