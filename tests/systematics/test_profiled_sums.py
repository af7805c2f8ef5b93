"""The exact profiled tests, against iminuit, plain sums, toys and the formulae for many events."""

import math
import subprocess
import sys

import numpy as np
import pytest
from iminuit import Minuit
from scipy import special, stats

import hepstatlim as hsl
from hepstatlim import Counting, Measured
from hepstatlim.methods.profiled.one_bin import OneBin


def one_bin_workspace(n, background, modifiers, on_signal=()):
    mu = {"name": "mu", "type": "normfactor", "data": None}
    samples = [
        {"name": "signal", "data": [1.0], "modifiers": [mu, *on_signal]},
        {"name": "background", "data": [background], "modifiers": modifiers},
    ]
    return hsl.load(
        {
            "channels": [{"name": "sr", "samples": samples}],
            "observations": [{"name": "sr", "data": [n]}],
            "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}],
            "version": "1.0.0",
        }
    )


def normsys(name, low, high):
    return {"name": name, "type": "normsys", "data": {"lo": low, "hi": high}}


def histosys(name, low, high):
    return {"name": name, "type": "histosys", "data": {"lo_data": [low], "hi_data": [high]}}


MODELS = [
    Counting(1, Measured(3, 1.5), Measured(1, 0.4)),
    Counting(1, Measured(1, 1, "gaussian"), Measured(1, 0.3, "gaussian")),
    Counting(1, Measured(4, 2, "gamma"), Measured.efficiency(8, 20, 2)),
    Counting(1, Measured.sideband(0, 2), Measured.efficiency(5, 5)),
    Counting(1, Measured(3, 0.6, name="lumi"), Measured(1, 0.1, name="lumi")),
    one_bin_workspace(1, 3, [normsys("a", 0.7, 1.2), histosys("b", 2, 4.5)]),
    one_bin_workspace(1, 3, [normsys("a", 1.1, 1.3)], [normsys("b", 0.8, 1.2)]),
]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("n", "mu"), [(1, 4.0), (9, 0.0), (7, 2.0), (60, 6.0)])
def test_the_profile_is_that_of_iminuit(model, n, mu):
    nuisances = model.nuisances

    def deviance(x):
        values = {"mu": mu} | {p.name: value for p, value in zip(nuisances, x, strict=True)}
        mean = sum(sample.yields(values)[0] for sample in model.channels[0].samples)
        total = 2 * special.kl_div(n, max(mean, 1e-12))
        for (kind, a, weight, _), value in zip((p.constraint for p in nuisances), x, strict=True):
            counted = special.kl_div(a, value) + (kind == 2 and special.kl_div(1 - a, 1 - value))
            total += weight * (2 * counted if kind else (value - a) ** 2)
        return min(total, 1e6)

    minima = []
    for start in ([0.5, 0.5], [-3, 3], [3, -3], [5, 0.5]):
        inside = [np.clip(x, p.lower + 0.1, p.upper - 0.1) for x, p in zip(start, nuisances)]  # noqa: B905
        minuit = Minuit(deviance, inside)
        minuit.limits, minuit.tol = [(p.lower, p.upper) for p in nuisances], 1e-5
        minima.append(minuit.migrad().fval)
    assert OneBin(model.with_counts([n])).at(mu).deviance == pytest.approx(min(minima), abs=1e-5)


def sideband_profile(mu, n, y, tau):
    """Return the deviance and the background of n ~ P(mu + b), y ~ P(tau b), in closed form."""
    linear = n + y - (1 + tau) * mu
    b = (linear + np.sqrt(linear**2 + 4 * (1 + tau) * y * mu)) / (2 * (1 + tau))
    return 2 * (special.kl_div(n, mu + b) + special.kl_div(y, tau * b)), b


def sideband_outcomes(mu, true, n, y, tau, side):
    """Return each outcome's likelihood ratio and probability, then the observed ratio."""

    def ratio(n, y):
        lowest = np.where(n < y / tau, sideband_profile(0.0, n, y, tau)[0], 0)
        wanted = side * (n - y / tau - mu) >= 0
        return wanted * (sideband_profile(mu, n, y, tau)[0] - lowest)

    counts, sidebands = np.arange(60.0 + n)[:, None], np.arange(60.0 + 2 * y)
    b = sideband_profile(true, n, y, tau)[1]
    mass = stats.poisson.pmf(counts, true + b) * stats.poisson.pmf(sidebands, tau * b)
    return ratio(counts, sidebands), mass, ratio(n, y)


def sideband_tail(*arguments):
    ratios, mass, observed = sideband_outcomes(*arguments)
    return mass[ratios >= observed - 1e-9].sum()


@pytest.mark.parametrize(("n", "y", "tau"), [(0, 6, 2), (2, 0, 3), (5, 9, 2), (3, 200, 40)])
def test_cls_is_the_double_sum_over_a_sideband(n, y, tau):
    test = hsl.hypotest(Counting(n, Measured.sideband(y, tau)), 5.0, systematics="profile")
    expected = [sideband_tail(5.0, true, n, y, tau, -1) for true in (5.0, 0.0)]
    assert [test.clsb, test.clb] == pytest.approx(expected, rel=2e-4)
    assert (test.calculator, test.statistic) == ("exact", "q-tilde")


@pytest.mark.parametrize(("n", "y", "tau"), [(6, 4, 2), (3, 0, 5), (30, 9, 3)])
def test_the_p_value_is_the_double_sum_over_a_sideband(n, y, tau):
    found = hsl.significance(Counting(n, Measured.sideband(y, tau)), systematics="profile")
    assert found.p == pytest.approx(sideband_tail(0.0, 0.0, n, y, tau, 1), rel=2e-4)
    assert found.statistic == "q0"


@pytest.mark.parametrize(("n", "y", "tau"), [(9, 4, 2), (1, 6, 2), (4, 0, 1)])
def test_profile_ordering_ends_where_the_double_sum_does(n, y, tau):
    found = hsl.interval(Counting(n, Measured.sideband(y, tau)), 0.9, systematics="profile")
    grid = np.arange(0.01, 16, 0.02)
    accepted = [mu for mu in grid if sideband_tail(mu, mu, n, y, tau, 0) > 0.1]
    assert (found.lower, found.upper) == pytest.approx((accepted[0], accepted[-1]), abs=0.021)


def test_two_continuous_measurements_agree_with_toys():
    model = Counting(3, Measured(2, 1, "gaussian"), Measured(1, 0.25))
    fit, mu, rng, size = OneBin(model), 5.0, np.random.default_rng(3), 200_000
    test = hsl.hypotest(model, mu, systematics="profile")
    for true, found in ((mu, test.clsb), (0.0, test.clb)):
        source = fit.at(true)
        n, centres = rng.poisson(source.mean, size), [rng.normal(x, 1, size) for x in source.x]
        signal, background = 1.25 ** centres[0], np.maximum(2 + centres[1], 0)
        free = np.minimum(2 + centres[1], 0) ** 2
        lowest = np.where(n < background, fit.fit(0.0, n, centres).deviance, free)
        q = (n < mu * signal + background) * (fit.fit(mu, n, centres).deviance - lowest)
        share = np.mean(q >= fit.root(mu) ** 2)
        assert found == pytest.approx(share, abs=3.5 * math.sqrt(share * (1 - share) / size))


@pytest.mark.parametrize("background", [3, 40])
def test_all_outcomes_without_events_tie(background):
    model = Counting(0, Measured(background, 0.2 * background))
    limit = hsl.upper_limit(model, systematics="profile")
    assert limit.value == pytest.approx(-math.log(0.05), rel=1e-4)


def test_a_tiny_uncertainty_splits_the_observed_count_in_half():
    model = Counting(3, 1.0, Measured(1, 1e-4))
    test = hsl.hypotest(model, 7.0, systematics="profile")
    half = stats.poisson.cdf([2, 3], 8.0).mean()
    assert test.clsb == pytest.approx(half, rel=1e-3)


def test_many_events_reach_the_asymptotic_formulae():
    model = Counting(420, Measured(400, 15))
    exact, formulae = (
        hsl.upper_limit(model, systematics="profile", calculator=calculator, error=None)
        for calculator in ("exact", "auto")
    )
    assert formulae.calculator == "asymptotic"
    assert exact.value == pytest.approx(formulae.value, rel=0.005)
    assert exact.expected[2] == pytest.approx(formulae.expected[2], rel=0.005)


def test_the_expected_band_is_that_of_the_double_sum():
    n, y, tau, mu = 4, 9, 2, 6.0
    q, null = sideband_outcomes(mu, 0.0, n, y, tau, -1)[:2]
    signal = sideband_outcomes(mu, mu, n, y, tau, -1)[1]
    order = np.argsort(-q, axis=None)
    test = hsl.hypotest(Counting(n, Measured.sideband(y, tau)), mu, systematics="profile")
    cuts = q.ravel()[order][np.searchsorted(np.cumsum(null.ravel()[order]), test.quantiles)] - 1e-9
    expected = [signal[q >= cut].sum() / null[q >= cut].sum() for cut in cuts]
    assert test.expected == pytest.approx(expected, rel=1e-3)


def test_a_blind_band_is_the_prefit_one():
    model = Counting(9, Measured(3, 1))
    blind = hsl.upper_limit(model, systematics="profile", blind=True)
    assert blind.value is None
    assert blind.expected == hsl.upper_limit(model, systematics="profile", asimov="prefit").expected


def test_a_workspace_with_few_events_is_summed_by_default():
    gaussian = Counting(1, Measured(6, 0.8, "gaussian"))
    shifted = hsl.upper_limit(one_bin_workspace(1, 6, [histosys("b", 5.2, 6.8)]))
    assert shifted.calculator == "exact"
    assert shifted.value == pytest.approx(hsl.upper_limit(gaussian, systematics="profile").value)


@pytest.mark.parametrize("systematics", ["profile", "profile-pdf", "shift", "projection"])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_do_not_matter(systematics, unit):
    def ends(scale):
        model = Counting(8, Measured(2, 0.5), scale)
        found = hsl.interval(model, systematics=systematics, error=None)
        return found.lower * scale, found.upper * scale

    assert ends(unit) == pytest.approx(ends(1.0), rel=1e-4)


def test_a_huge_excess_and_a_huge_signal_have_answers():
    excess = hsl.upper_limit(Counting(10**6, Measured(3, 1)), systematics="profile")
    assert excess.value == pytest.approx(stats.gamma.isf(0.05, 10**6 + 1) - 3, abs=1)
    test = hsl.hypotest(Counting(0, Measured(3, 1, "gaussian")), 1e6, systematics="profile")
    assert (test.cls, test.clb) == pytest.approx((0, math.exp(-2)))
    with pytest.raises(hsl.InputError, match="up to 1000 events"):
        hsl.interval(Counting(10**6, Measured(3, 1)), systematics="projection")


def test_empty_and_unbounded_limits_are_reported():
    deficit = Counting(0, Measured(10, 1))
    assert hsl.upper_limit(deficit, method="classical", systematics="profile").status == "empty"
    for sensitivity in (Measured(1, 0.7, "gaussian"), Measured.efficiency(0, 20)):
        model = Counting(3, 1, sensitivity)
        assert hsl.upper_limit(model, systematics="profile").status == "unbounded"
        assert hsl.interval(model, 0.95, systematics="profile").status == "unbounded"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"systematics": "profile", "method": "central"}, "means nothing"),
        ({"systematics": "projection", "calculator": "asymptotic"}, "exact sum"),
        ({"systematics": "profile-pdf", "method": "root-n"}, "means nothing"),
        ({"systematics": "hybrid", "method": "likelihood"}, "means nothing"),
        ({"method": "likelihood", "calculator": "exact"}, "means nothing"),
    ],
)
def test_meaningless_combinations_are_refused(options, message):
    with pytest.raises(hsl.InputError, match=message):
        hsl.interval(Counting(3, Measured(2, 0.5)), **options)


@pytest.mark.parametrize("systematics", ["projection", "profile-pdf"])
def test_several_bins_are_refused(systematics):
    with pytest.raises(hsl.InputError, match="several bins"):
        hsl.interval(Counting([3, 1], Measured(2, 0.5)), systematics=systematics)


def test_one_bin_never_loads_numba():
    code = """
import sys, hepstatlim as hsl
model = hsl.Counting(1, hsl.Measured(2, 0.5))
for way in ("profile", "shift", "profile-pdf", "projection"):
    hsl.upper_limit(model, systematics=way), hsl.interval(model, systematics=way)
hsl.upper_limit(model, method="likelihood"), hsl.rolke(3, y=2, tau=1)
sys.exit("numba" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
