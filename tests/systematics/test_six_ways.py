"""Shift, profile pdf and projection against independent values, and the coverage of each way."""

import math
from functools import cache

import numpy as np
import pytest
from scipy import optimize, special, stats

import hepstatlim as hsl
from hepstatlim import Counting, Measured
from hepstatlim.methods.profiled.construction import FullConstruction
from hepstatlim.model.options import Options

B = 1e6
SIGMA = math.sqrt(B + 2000**2)


@pytest.mark.parametrize("pull", [-1.0, 0.0, 1.5])
def test_a_shifted_limit_is_exact_for_a_gaussian(pull):
    model = Counting(round(B + pull * SIGMA), Measured(B, 2000, "gaussian"))
    cls, classical = (
        hsl.upper_limit(model, method=method, systematics="shift").value / SIGMA
        for method in ("cls", "classical")
    )
    assert cls == pytest.approx(pull + stats.norm.isf(0.05 * stats.norm.cdf(pull)), abs=5e-3)
    assert classical == pytest.approx(pull + stats.norm.isf(0.05), abs=5e-3)


def test_a_shifted_feldman_cousins_interval_is_that_of_the_bounded_gaussian():
    model = Counting(round(B + 1.5 * SIGMA), Measured(B, 2000, "gaussian"))
    found = hsl.interval(model, 0.9, systematics="shift", error=None)
    # Feldman and Cousins, table X.
    assert (found.lower / SIGMA, found.upper / SIGMA) == pytest.approx((0.22, 3.14), abs=0.01)


def test_a_shifted_sensitivity_gives_the_correction_of_cousins_and_highland():
    known = stats.gamma.isf(0.05, 4)
    model = Counting(3, 0, Measured(1, 0.05, "gaussian"))
    found = hsl.upper_limit(model, method="classical", systematics="shift")
    move = known * (known - 3) * 0.05**2 / 2
    assert found.value - known == pytest.approx(move, rel=0.01)
    assert found.conventions["statistical only"] == f"{known:.5g}"
    assert float(found.conventions["moved by systematics"]) == pytest.approx(move, rel=0.01)


def test_shifts_of_one_name_add_linearly_over_channels():
    shared = [Measured(b, 0.002 * b, "gaussian", name="b") for b in (B / 4, 3 * B / 4)]
    model = Counting([B / 4, 3 * B / 4], shared, [0.25, 0.75])
    found = hsl.upper_limit(model, systematics="shift")
    assert found.value == pytest.approx(stats.norm.isf(0.025) * SIGMA, rel=5e-3)
    assert found.error == pytest.approx(SIGMA * (1 - 0.025 * 2 * 0.39894 / 0.05845), rel=0.1)


@pytest.mark.parametrize(("n", "b", "error"), [(3, 2.0, 0.8), (150, 120.0, 10.0)])
def test_the_profile_pdf_is_renormalised(n, b, error):
    counts = np.arange(600)

    def at_most(mu):
        gap = mu + b - error**2
        mean = np.maximum((gap + np.sqrt(gap**2 + 4 * counts * error**2)) / 2, mu)
        pdf = stats.poisson.pmf(counts, mean) * stats.norm.pdf(mean - mu, b, error)
        return pdf[: n + 1].sum() / pdf.sum()

    model = Counting(n, Measured(b, error, "gaussian"))
    for method, null in (("classical", 1.0), ("cls", at_most(0.0))):
        expected = optimize.brentq(lambda mu, null=null: at_most(mu) - 0.05 * null, 0.1, 200)
        found = hsl.upper_limit(model, method=method, systematics="profile-pdf", error=None)
        assert found.value == pytest.approx(expected, rel=2e-4)


@pytest.mark.parametrize("nuisances", [1, 2])
def test_the_projection_of_a_gaussian_has_all_the_degrees_of_freedom(nuisances):
    sensitivity = Measured(1, 0.02, "gaussian") if nuisances == 2 else 1
    model = Counting(500, Measured(200, 15, "gaussian"), sensitivity)
    found = hsl.interval(model, systematics="projection", error=None)
    level = stats.chi2.cdf(stats.chi2.ppf(0.6827, 1 + nuisances), 1)
    wilks = hsl.interval(model, level, method="likelihood")
    assert (found.lower, found.upper) == pytest.approx((wilks.lower, wilks.upper), abs=0.3)


TAU = 2.0


@cache
def ends(way, n, y):
    model = Counting(n, Measured.sideband(y, TAU))
    if way == "berger-boos":
        return FullConstruction(Options(method="classical", systematics="projection"))(model, 0.9)
    found = hsl.interval(model, 0.9, systematics=way, error=None)
    return found.lower, found.upper


def coverage(way, mu, b):
    """Sum over the outcomes of the count and the sideband. The rarest count as not covering."""
    mass = np.outer(stats.poisson.pmf(range(20), mu + b), stats.poisson.pmf(range(15), TAU * b))
    outcomes = zip(*np.nonzero(mass > 1e-3), strict=True)
    return sum(mass[n, y] for n, y in outcomes if ends(way, n, y)[0] <= mu <= ends(way, n, y)[1])


TRUTHS = [(mu, b) for mu in (0.5, 1.2, 2.0, 3.1) for b in (0.3, 1.0)]


@pytest.mark.parametrize("way", ["projection", "berger-boos"])
def test_the_projection_covers(way):
    assert min(coverage(way, mu, b) for mu, b in TRUTHS) >= 0.9


@pytest.mark.parametrize("way", ["shift", "profile", "profile-pdf", "hybrid"])
def test_the_approximate_ways_nearly_cover(way):
    found = [coverage(way, mu, b) for mu, b in TRUTHS]
    assert min(found) > 0.86
    assert np.mean(found) < np.mean([coverage("projection", mu, b) for mu, b in TRUTHS])


def test_a_likelihood_interval_on_a_known_background_solves_the_deviance():
    def rise(mu, n):
        return 2 * special.kl_div(n, mu + 3)

    found = hsl.interval(Counting(9, 3), 0.9, method="likelihood")
    assert [rise(found.lower, 9), rise(found.upper, 9)] == pytest.approx([2.705543] * 2)
    assert found.upper_error == pytest.approx(
        3 * math.log((found.upper + 3) / 9) / (1 - 9 / (found.upper + 3)), rel=1e-4
    )
    for bounded in (True, False):
        limit = hsl.upper_limit(Counting(1, 3), method="likelihood", bounded=bounded).value
        assert rise(limit, 1) - bounded * rise(0, 1) == pytest.approx(2.705543)
    assert hsl.upper_limit(Counting(0, 3), method="likelihood", bounded=False).status == "empty"


@pytest.mark.parametrize("bounded", [True, False])
@pytest.mark.parametrize("n", [3, 30])
def test_the_compiled_likelihood_gives_the_same_interval_and_errors(n, bounded):
    model = Counting(n, Measured(5, 1.5, "gamma"), Measured(2, 0.3, error_on_error=0.3))
    plain, compiled = (
        hsl.interval(model, 0.9, method="likelihood", bounded=bounded, minimizer=minimizer)
        for minimizer in ("newton", "minuit")
    )
    assert compiled.pieces[0] == pytest.approx(plain.pieces[0], rel=1e-5)
    assert compiled.lower_error == pytest.approx(plain.lower_error, rel=1e-3)
    assert compiled.upper_details.shifts == pytest.approx(plain.upper_details.shifts, rel=1e-3)


@pytest.mark.parametrize("channels", [1, 2])
def test_the_band_of_a_likelihood_limit_is_gaussian_for_many_events(channels):
    background = Measured(B / channels, 2000 / channels**0.5, "gaussian")
    model = Counting([B / channels] * channels, background, 1 / channels)
    z = stats.norm.isf(0.05)
    expected = [pull + (math.hypot(pull, z) if pull < 0 else z) for pull in range(-2, 3)]
    found = hsl.upper_limit(model, method="likelihood")
    assert np.divide(found.expected, SIGMA) == pytest.approx(expected, abs=5e-3)
    assert found.value == pytest.approx(z * SIGMA, rel=1e-3)


def test_a_best_fit_on_the_boundary(shared):
    file = shared / "data" / "pitfalls" / "best_fit_at_zero.json"
    found = hsl.interval(file, 0.682689, method="likelihood")
    assert (found.lower, found.upper) == pytest.approx((0, 2.514974), abs=1e-5)
