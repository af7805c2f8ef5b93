"""Belts for distributions that the user gives, and the special cases without a model."""

import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import hepstatlim as hsl
from hepstatlim.methods.neyman.binomial import BINOMIAL_METHODS

POSITIVE = (0, None)
Z90, Z95 = stats.norm.ppf([0.9, 0.95])
BOX = {"statistic": lambda x: x.mean(axis=1), "ancillary": lambda x: np.ptp(x, axis=1)}


def ends(belt, observed):
    return np.ravel(belt.interval(observed, error=None).pieces)


def two_draws(mu):
    return [stats.uniform(mu - 0.5, 1)] * 2


def two_measurements(mu):
    return [stats.norm(mu)] * 2


@pytest.mark.parametrize(
    ("ordering", "expected"),
    [
        *(
            (name, (-Z95, Z95))
            for name in ("likelihood-ratio", "central", "probability", "shortest")
        ),
        ("upper", (-math.inf, Z90)),
        ("lower", (-Z90, math.inf)),
        (lambda x, mu: -abs(x - mu), (-Z95, Z95)),
    ],
)
def test_gaussian_by_every_ordering(ordering, expected):
    found = hsl.neyman(stats.norm, 0.9, ordering=ordering).interval(0.0)
    assert (found.lower, found.upper) == pytest.approx(expected, abs=1e-4)
    for end, error in ((found.lower, found.lower_error), (found.upper, found.upper_error)):
        assert error == (pytest.approx(1, abs=1e-3) if math.isfinite(end) else None)


@pytest.mark.parametrize("unit", [1e-12, 1e15])
def test_lifetime_in_any_unit(unit):
    belt = hsl.neyman(lambda t: stats.expon(scale=t), 0.9, ordering="central", bounds=POSITIVE)
    assert ends(belt, unit) / unit == pytest.approx(-1 / np.log([0.05, 0.95]), rel=1e-5)


@pytest.mark.parametrize("law", [stats.cauchy, stats.laplace])
def test_likelihood_ratio_with_heavy_tails_or_a_cusp(law):
    assert ends(hsl.neyman(law, 0.9), 0.0) == pytest.approx(law.interval(0.9), rel=1e-4)


@pytest.mark.parametrize(
    ("x", "printed"), [(-2.9, (0, 0.27)), (0.5, (0, 2.14)), (1.5, (0.22, 3.14))]
)
def test_bounded_gaussian_matches_table_x(x, printed):
    general = ends(hsl.neyman(stats.norm, 0.9, bounds=POSITIVE), x)
    assert general == pytest.approx(printed, abs=0.005)
    special = hsl.gaussian_interval(7 + 3 * x, 3, 0.9, bound=7)
    assert special.pieces[0] == pytest.approx(7 + 3 * general, abs=1e-4)
    assert x < 0 or special.upper_error == pytest.approx(3)


def test_discrete_belt_matches_the_counting_case():
    belt = hsl.neyman(lambda mu: stats.poisson(mu + 3), 0.9, bounds=POSITIVE)
    assert belt.acceptance(0.5) == ((0, 6),)  # Feldman and Cousins, table I
    general, special = belt.interval(10), hsl.interval(hsl.Counting(10, 3), 0.9, monotone=False)
    assert (general.lower, general.upper) == pytest.approx((2.63, 13.50), abs=0.005)
    assert general.upper_error == pytest.approx(special.upper_error, rel=1e-4)


def test_empty_and_disconnected_sets():
    assert (
        hsl.neyman(stats.norm, ordering="central", bounds=POSITIVE).interval(-3).status == "empty"
    )
    squared = hsl.neyman(lambda mu: stats.norm(mu**2), stats.norm.cdf(1) - stats.norm.cdf(-1))
    assert ends(squared, 9) == pytest.approx(np.sqrt([10, 8, 8, 10]) * [-1, -1, 1, 1], abs=1e-4)


def test_two_peaks_split_the_most_probable_region_but_not_the_shortest():
    def peaks(mu):
        return stats.Mixture([stats.Normal(mu=mu + shift, sigma=1) for shift in (-3, 3)])

    split = hsl.neyman(peaks, 0.6827, ordering="probability").acceptance(0)
    assert np.ravel(split) == pytest.approx([-4, -2, 2, 4], abs=0.02)
    (whole,) = hsl.neyman(peaks, 0.6827, ordering="shortest").acceptance(0)
    assert whole == pytest.approx(np.array([-1, 1]) * (3 + stats.norm.ppf(0.6827)), abs=0.02)


def test_sampler_is_seeded_and_within_its_noise():
    def interval(seed):
        belt = hsl.neyman(
            lambda mu, rng, size: rng.normal(mu, 1, size), 0.9, bounds=POSITIVE, seed=seed
        )
        return belt.interval(1.0, error=None)

    first = interval(1)
    assert first == interval(1) != interval(2)
    assert first.upper == pytest.approx(1 + Z95, abs=0.015)
    assert 0.001 < first.mc_error < 0.01


def test_discrete_sampler():
    belt = hsl.neyman(
        lambda mu, rng, n: rng.poisson(mu, n), 0.9, ordering="central", bounds=POSITIVE
    )
    assert ends(belt, 3) == pytest.approx([0.818, 7.754], abs=0.03)


def test_dorigos_box_unconditional():
    half = (1 - math.sqrt(1 - 0.683)) / 2
    assert round(half, 4) == 0.2185
    exact = hsl.neyman(lambda mu: stats.triang(0.5, mu - 0.5), 0.683, ordering="central")
    assert ends(exact, 0) == pytest.approx([-half, half], abs=1e-6)
    drawn = hsl.neyman(two_draws, 0.683, ordering="central", statistic=BOX["statistic"])
    assert ends(drawn, [-0.2, 0.2]) == pytest.approx([-half, half], abs=2e-4)


@pytest.mark.parametrize(("distance", "printed"), [(0.1, 0.307), (0.9, 0.034)])
def test_dorigos_box_conditional(distance, printed):
    def given(mu, d):
        return stats.uniform(mu - (1 - d) / 2, 1 - d)

    observed, sides = [-distance / 2, distance / 2], np.array([-1, 1])
    exact = hsl.neyman(given, 0.683, ordering="central", **BOX)
    assert ends(exact, observed) == pytest.approx(sides * printed, abs=5e-4)
    widest = hsl.neyman(given, 1 - 1e-6, ordering="central", **BOX)
    assert ends(widest, observed) == pytest.approx(sides * (1 - distance) / 2, abs=1e-5)
    drawn = hsl.neyman(two_draws, 0.683, ordering="central", **BOX).interval(observed, error=None)
    assert drawn.pieces[0] == pytest.approx(sides * printed, abs=drawn.mc_error)


def test_lyons_probability_ordering_is_coupled_to_the_fit():
    belt, cut = hsl.neyman(two_measurements, ordering="probability"), -2 * math.log(1 - 0.6827)
    found, half = belt.interval([-0.5, 0.5]), math.sqrt(cut / 2 - 1 / 4)
    assert found.pieces[0] == pytest.approx([-half, half], abs=1e-3)
    assert found.upper_error == pytest.approx(math.sqrt(0.5 + 1 / (8 * half**2)), rel=0.02)
    # The distance is a Gaussian of variance 2, and sets turn empty in the top 13.0% of it.
    for share, status in ((0.1305, "ok"), (0.1290, "empty")):
        distance = math.sqrt(2) * stats.norm.isf(share / 2)
        assert belt.interval([-distance / 2, distance / 2], error=None).status == status


def test_lyons_likelihood_ratio_ordering_is_not():
    belt = hsl.neyman(two_measurements)
    for distance in (0.5, 4):
        assert ends(belt, [-distance / 2, distance / 2]) == pytest.approx([-0.707, 0.707], abs=5e-4)


def test_binomial_closed_forms_and_errors():
    none = hsl.binomial_interval(0, 20, 0.9)
    assert none.pieces[0] == pytest.approx((0, 1 - 0.05 ** (1 / 20)))
    assert none.upper_error == pytest.approx(stats.beta.ppf(0.95, 2, 19) - none.upper)
    assert none.upper_details.floor_applied
    for method in BINOMIAL_METHODS:
        found = hsl.binomial_interval(2 * 10**6, 10**7, 0.9, method=method)
        sigma = math.sqrt(0.16 / 10**7)
        assert found.pieces[0] == pytest.approx(stats.norm.interval(0.9, 0.2, sigma), abs=2e-7)
        assert found.lower_error == pytest.approx(sigma, rel=0.01)


def test_sensitivity_is_the_mean_limit():
    found = hsl.sensitivity(hsl.Counting(50, 3, sensitivity=2), 0.9)
    assert found.value == pytest.approx(4.42 / 2, abs=0.005)  # table XII
    uppers = np.array([hsl.interval(hsl.Counting(n, 3, 2), 0.9).upper for n in range(25)])
    variance = stats.poisson.pmf(range(25), 3) @ (uppers - found.value) ** 2
    assert found.error == pytest.approx(math.sqrt(variance))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hsl.neyman(stats.norm, ordering="centrl"), "central"),
        (lambda: hsl.neyman(stats.norm, bounds=(1, 0)), "rising"),
        (lambda: hsl.neyman(stats.norm(0)), "must be a function"),
        (lambda: hsl.neyman(lambda mu: mu).interval(1), "must be a function"),
        (lambda: hsl.neyman(lambda mu: stats.norm()).interval(1), "does not change"),
        (lambda: hsl.neyman(stats.poisson).interval(1), "bounds="),
        (lambda: hsl.neyman(stats.poisson, bounds=POSITIVE).interval(1.5), "never gives"),
        (lambda: hsl.neyman(stats.norm).interval([1, 2]), "2 were given"),
        (lambda: hsl.neyman(stats.norm).interval(math.nan), "finite"),
        (lambda: hsl.neyman(two_measurements, ordering="upper").interval([1, 2]), "statistic="),
        (lambda: hsl.neyman(two_measurements, 0.99999).interval([1, 2]), "Raise toys"),
        (lambda: hsl.gaussian_interval(1, 0), "sigma"),
        (lambda: hsl.binomial_interval(3, 2), "k <= n"),
        (lambda: hsl.sensitivity(hsl.Counting([1, 2])), "Merge"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(hsl.InputError, match=message):
        call()


def test_plot_draws_the_regions_and_the_interval():
    belt = hsl.neyman(stats.norm, 0.9, ordering="central")
    figure, ax = plt.subplots()
    assert hsl.plot.belt(belt, 0.0, ax=ax) is ax
    (outline,) = ax.collections[0].get_paths()
    assert abs(np.diff(outline.vertices, axis=1)) == pytest.approx(Z95, abs=0.011)
    assert ax.lines[-1].get_ydata()[:2] == pytest.approx([-Z95, Z95])
    plt.close(figure)
    with pytest.raises(hsl.InputError, match="span"):
        hsl.plot.belt(belt)
