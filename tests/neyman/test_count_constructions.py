"""Intervals for counts, against their definitions and their guarantee."""

import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize_scalar

import hepstatlim as hsl
from hepstatlim.methods.neyman.counting import CountingNeyman
from hepstatlim.methods.neyman.inversion import accepted_pieces
from hepstatlim.model.options import Options

FC = "feldman-cousins"


def holds(pieces, value):
    return any(low <= value <= high for low, high in pieces)


def coverage(sets, truths, probabilities):
    return np.array([probabilities(t) @ [holds(pieces, t) for pieces in sets] for t in truths])


def poisson_coverage(background, cl, **options):
    counts = np.arange(45)
    sets = [
        hsl.interval(hsl.Counting(n, background), cl, error=None, **options).pieces for n in counts
    ]
    edges = np.ravel([piece for pieces in sets for piece in pieces])
    truths = np.r_[np.linspace(0, 10, 101), edges - 1e-5, edges + 1e-5]
    truths = truths[(truths >= 0) & (truths <= 10)]
    return coverage(sets, truths, lambda mu: stats.poisson.pmf(counts, mu + background))


def is_accepted(probabilities, rank, index, cl):
    """The definition: the outcomes ranked strictly higher hold less than cl."""
    return probabilities[rank > rank[index] + 1e-12].sum() < cl


@pytest.mark.parametrize(("background", "cl"), [(0, 0.6827), (3.2, 0.9)])
@pytest.mark.parametrize(
    "options",
    [{}, {"monotone": False}, *({"method": m} for m in ("central", "probability", "shortest"))],
)
def test_constructions_never_undercover(background, cl, options):
    found = poisson_coverage(background, cl, **options)
    assert cl - 1e-9 <= found.min() < cl + 0.04


def test_root_n_undercovers():
    assert hsl.interval(hsl.Counting(9), method="root-n").pieces == ((6, 12),)
    assert poisson_coverage(0, 0.6827, method="root-n").min() < 0.01


@pytest.mark.parametrize("method", ["clopper-pearson", FC])
def test_binomial_constructions_never_undercover(method):
    sets = [hsl.binomial_interval(k, 17, 0.9, method=method, error=None).pieces for k in range(18)]
    found = coverage(sets, np.linspace(0, 1, 501), lambda p: stats.binom.pmf(range(18), 17, p))
    assert 0.9 - 1e-9 <= found.min() < 0.93


@pytest.mark.parametrize(
    ("n", "background", "printed"),
    [(0, 0, (0, 2.44)), (0, 3, (0, 1.08)), (10, 3, (2.63, 13.50)), (0, 15, (0, 0.92))],
)
def test_printed_intervals(n, background, printed):
    found = hsl.interval(hsl.Counting(n, background, sensitivity=1e-9), 0.9)
    assert (1e-9 * found.lower, 1e-9 * found.upper) == pytest.approx(printed, abs=0.006)


def test_raw_construction_reports_its_gap():
    pieces = hsl.interval(hsl.Counting(0, 2.35), 0.9, monotone=False).pieces
    assert len(pieces) == 2
    counts = np.arange(40)
    for mu in np.linspace(0.001, 2, 400):
        probabilities = stats.poisson.pmf(counts, mu + 2.35)
        rank = probabilities / stats.poisson.pmf(counts, np.maximum(counts, 2.35))
        assert holds(pieces, mu) == is_accepted(probabilities, rank, 0, 0.9)


@pytest.mark.parametrize(("n", "background"), [(0, 60.0), (70, 100.3), (900, 1000.0)])
def test_monotone_rule_holds_for_large_backgrounds(n, background):
    def upper(b, **options):
        return hsl.interval(hsl.Counting(n, b), 0.9, error=None, **options).upper

    largest = max(upper(b, monotone=False) for b in background + np.arange(0, 4, 0.01))
    assert largest <= upper(background) + 1e-9 <= largest + 0.01


@pytest.mark.parametrize(("n", "background"), [(0, 2.35), (7, 3), (2, 300), (5000, 4000)])
def test_general_sum_agrees_with_the_special_case(n, background):
    model = hsl.Counting(n, hsl.Measured(background, 1e-7 * background))
    raw = hsl.interval(hsl.Counting(n, background), 0.9, monotone=False, error=None)
    found = hsl.interval(model, 0.9, error=None)
    assert np.array(found.pieces) == pytest.approx(
        np.array(raw.pieces), abs=1e-3 if n < 99 else 0.6
    )


def test_large_counts_with_a_gaussian_background_are_gaussian():
    found = hsl.interval(hsl.Counting(1_050_000, hsl.Measured(1e6, 1e4, "gaussian")), 0.9)
    sigma = np.hypot(1e4, 1_050_000**0.5)
    assert (found.lower, found.upper) == pytest.approx(
        stats.norm.interval(0.9, 5e4, sigma), rel=3e-4
    )
    assert found.upper_error == pytest.approx(sigma, rel=0.01)


def test_large_counts_with_two_uncertainties_have_the_tails_of_a_simulation():
    model = hsl.Counting(10_000, hsl.Measured(5000, 500), hsl.Measured(1, 0.1))
    rng = np.random.default_rng(1)
    background, factor = 1.1 ** rng.normal(size=(2, 400_000))
    found = hsl.interval(model, 0.9, method="probability", error=None)
    for mu in (found.lower, found.upper):
        counts = rng.poisson(mu * factor + 5000 * background)
        density = stats.gaussian_kde(counts[:40_000])(grid := np.linspace(6000, 16000, 201))
        ahead = np.interp(counts, grid, density) > np.interp(10_000, grid, density)
        assert ahead.mean() == pytest.approx(0.9, abs=0.006)


def test_central_error_comes_from_the_continuous_form():
    found = hsl.interval(hsl.Counting(9, 2), 0.9, method="central")
    slope = np.diff(stats.gamma.ppf(0.95, [9.999, 10.001]))[0] / 0.002
    assert found.upper_error == pytest.approx(3 * slope, rel=1e-4)


def test_sensitivity_rescales_the_ends():
    found = hsl.interval(hsl.Counting(9, 2, hsl.Measured(3, 0.6)), 0.9)
    assert found.upper_details.components["sensitivity"] == pytest.approx(0.2 * found.upper)
    assert hsl.interval(hsl.Counting(3, 1, hsl.Measured(1, 1))).upper_error > 0


def test_limit_is_the_upper_end_and_its_band_follows_the_count():
    limit = hsl.upper_limit(hsl.Counting(2, 7.5), 0.9, method=FC)
    counts = [2, *stats.poisson.ppf(limit.quantiles, 7.5)]
    uppers = [hsl.interval(hsl.Counting(n, 7.5), 0.9).upper for n in counts]
    assert [limit.value, *limit.expected] == pytest.approx(uppers)


@pytest.mark.parametrize("method", ["cls", "classical"])
def test_one_sided_orderings_give_the_exact_limits(method):
    model = hsl.Counting(4, hsl.Measured(3, 0.8), hsl.Measured(2, 0.3))
    found = CountingNeyman(Options(method=method))(model, 0.95)
    assert found == pytest.approx((0, hsl.upper_limit(model, method=method).value), rel=1e-4)


def test_bins_of_equal_purity_are_one_count():
    several = hsl.interval(hsl.Counting([2, 4], [1, 2], [1, 2]), 0.9)
    one = hsl.interval(hsl.Counting(6, 3, 3), 0.9, monotone=False)
    assert (several.lower, several.upper) == pytest.approx((one.lower, one.upper), abs=2e-4)


def test_several_bins_follow_the_definition():
    signal, background = np.array([1.0, 0.6]), np.array([0.3, 2.0])
    outcomes = np.array(list(itertools.product(range(20), repeat=2)))

    def log_likelihood(counts, mu):
        means = mu * signal + background
        return counts @ np.log(means) - means.sum()

    def best(counts):
        fit = minimize_scalar(lambda mu: -log_likelihood(counts, mu), bounds=(0, 40))
        return max(-fit.fun, log_likelihood(counts, 0))

    bests = np.array([best(counts) for counts in outcomes])
    model = hsl.Counting([3, 2], background, signal)
    pieces = hsl.interval(model, 0.9, error=None).pieces
    for mu in np.linspace(0.01, 7, 150):
        probabilities = stats.poisson.pmf(outcomes, mu * signal + background).prod(axis=1)
        rank = log_likelihood(outcomes, mu) - bests
        assert holds(pieces, mu) == is_accepted(probabilities, rank, 3 * 20 + 2, 0.9)


def test_band_of_several_bins_is_that_of_their_sum():
    several = hsl.upper_limit(hsl.Counting([2, 4], [1, 2], [1, 2]), 0.9, method=FC, error=None)
    one = hsl.upper_limit(hsl.Counting(6, 3, 3), 0.9, method=FC, monotone=False)
    assert several.expected[1:] == pytest.approx(one.expected[1:], rel=1e-3)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (hsl.Counting(2.5), {"method": "probability"}, "whole counts"),
        (hsl.Counting([1, 2]), {"method": "central"}, "single count"),
        (hsl.Counting([20] * 6, 10), {"calculator": "exact"}, "too many outcomes"),
        (hsl.Counting(2), {"method": "central", "monotone": False}, "monotone"),
        (hsl.Counting(2), {"method": "central", "calculator": "asymptotic"}, "likelihood"),
        (hsl.Counting(1e12), {"calculator": "exact"}, "up to 1e10"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(hsl.InputError, match=message):
        hsl.interval(model, **options)


@pytest.mark.parametrize("unit", [1e-12, 1.0, 1e12])
def test_inversion_finds_empty_split_and_unbounded_sets(unit):
    assert accepted_pieces(lambda mu: -1 - mu / unit, unit, unit) == ()
    assert accepted_pieces(lambda mu: mu / unit - 300, 0, unit) == (
        (pytest.approx(300 * unit), np.inf),
    )
    found = accepted_pieces(lambda mu: 0.5 - abs(abs(mu / unit - 5) - 1), 5 * unit, unit)
    assert np.ravel(found) / unit == pytest.approx([3.5, 4.5, 5.5, 6.5], rel=1e-6)
