"""Posteriors by quadrature, against closed forms and separate integrals."""

import itertools
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from made_workspaces import histosys, modifier, normsys, sample, signal, workspace
from scipy import integrate, optimize, stats

import hepstatlim as hsl
from hepstatlim import Counting, Measured

SCORES, WEIGHTS = np.polynomial.hermite_e.hermegauss(40)


def limit(model, **options):
    return hsl.upper_limit(model, method="bayes", **options)


def quantile_of(density, level, top):
    mu = np.linspace(0, top, 4001)
    below = integrate.cumulative_simpson(density(mu), x=mu, initial=0)
    return np.interp(level * below[-1], below, mu)


@pytest.mark.parametrize(
    ("n", "power", "unit"), [(0, 0, 1), (3, -0.5, 1e-9), (0, -0.9, 1), (4, -1, 1e12), (1e6, 1, 1)]
)
def test_without_background_the_posterior_is_a_gamma_distribution(n, power, unit):
    belief = hsl.posterior(Counting(n, sensitivity=unit), prior=power)
    law = stats.gamma(n + power + 1, scale=1 / unit)
    levels = np.array([1e-3, 0.3, 0.95, 1 - 1e-9])
    assert [belief.quantile(level) for level in levels] == pytest.approx(law.ppf(levels), 1e-5, 0)
    assert belief.cdf(law.ppf(levels)) == pytest.approx(levels, rel=1e-5)
    assert belief.pdf(law.ppf(levels)) == pytest.approx(law.pdf(law.ppf(levels)), 1e-4, 0)
    assert (belief.mean, belief.variance) == pytest.approx((law.mean(), law.var()), 1e-5, 0)
    assert belief.mode == pytest.approx(max(n + power, 0) / unit, 1e-4, 0)


def test_dzero_with_a_gaussian_sensitivity():
    model = Counting(3, sensitivity=Measured(1, 0.12, "gaussian"))
    found = limit(model)
    assert found.value == pytest.approx(8.1691, abs=1e-4)
    assert (found.prior, found.calculator, found.mc_error) == ("flat", "exact", None)


@pytest.mark.parametrize(("n", "b"), [(2, 10), (0, 2000), (1e6, 1e6)])
def test_flat_prior_has_the_limit_band_and_error_of_cls(n, b):
    model = Counting(n, Measured(b, 0.02 * b))
    found, cls = limit(model), hsl.upper_limit(model)
    assert (found.value, *found.expected) == pytest.approx((cls.value, *cls.expected), rel=1e-5)
    assert found.error == pytest.approx(cls.error, rel=1e-3)


def test_jeffreys_prior_is_one_over_the_root_of_the_expected_count():
    wanted = quantile_of(
        lambda mu: stats.poisson.pmf(4, 2 * mu + 3) / (2 * mu + 3) ** 0.5, 0.95, 20
    )
    found = limit(Counting(4, 3, 2), prior="jeffreys")
    assert (found.value, found.prior) == (pytest.approx(wanted, rel=1e-5), "jeffreys")


def test_a_users_prior_may_be_far_from_the_data_or_have_steps():
    def exponential(mu):
        return math.exp(-30 * mu)

    found = limit(Counting(100), prior=exponential, error=None)
    assert found.value == pytest.approx(stats.gamma(101, scale=1 / 31).ppf(0.95), rel=1e-6)
    assert found.prior == "function exponential"
    law = stats.gamma(4)
    boxed = hsl.posterior(Counting(3), prior=lambda mu: 2 < mu < 5)
    assert boxed.median == pytest.approx(law.ppf(law.cdf([2, 5]).mean()), rel=1e-6)
    assert boxed.evidence == pytest.approx(np.diff(law.cdf([2, 5]))[0] / 3, rel=1e-6)
    assert pickle.loads(pickle.dumps(boxed)).quantile(0.5) == boxed.median


def test_channels_with_shared_and_own_uncertainties():
    counts, backgrounds, signals = [3, 1], [2.0, 0.5], [1.0, 2.0]
    model = Counting(
        counts,
        [Measured(b, 0.3 * b) for b in backgrounds],
        [Measured(s, 0.2 * s, name="lumi") for s in signals],
    )

    def density(mu):
        scaled = mu[:, None, None] * 1.2 ** SCORES[:, None]
        own = [
            stats.poisson.pmf(n, s * scaled + b * 1.3**SCORES) @ WEIGHTS
            for n, b, s in zip(counts, backgrounds, signals, strict=True)
        ]
        return (own[0] * own[1]) @ WEIGHTS

    assert limit(model, error=None).value == pytest.approx(quantile_of(density, 0.95, 20), 1e-5)


def test_one_bin_with_many_uncertainties():
    """Log-normal factors on one sample multiply to a single one."""
    sizes = {"s": [1.1, 1.2, 1.05, 1.15], "b": [1.3, 1.1, 1.2]}
    on = {k: [normsys(f"{k}{i}", 1 / f, f) for i, f in enumerate(v)] for k, v in sizes.items()}
    spec = workspace(sr=([6], signal([1], *on["s"]), sample("b", [4], *on["b"])))
    model = hsl.load(spec, conventions={"normsys": "exponential"})
    s, b = (math.expm1(np.linalg.norm(np.log(sizes[k]))) for k in "sb")
    found, wanted = limit(model), limit(Counting(6, Measured(4, 4 * b), Measured(1, s)))
    assert found.calculator == "exact"
    assert (found.value, *found.expected) == pytest.approx((wanted.value, *wanted.expected), 2e-3)


def test_a_shape_that_takes_the_signal_to_zero_is_a_gaussian_cut_there():
    spec = workspace(sr=([3], signal([1], histosys("a", [0.85], [1.15])), sample("b", [1])))
    wanted = limit(Counting(3, 1, Measured(1, 0.15, "gaussian")), error=None).value
    assert limit(spec, error=None).value == pytest.approx(wanted, rel=1e-5)


def test_a_signal_shape_among_other_uncertainties():
    """The far tail is too costly to follow here, and cutting it short must not move the limit."""
    on_signal = histosys("a", [0.85], [1.15]), normsys("n", 1 / 1.1, 1.1)
    spec = workspace(
        sr=([3], signal([1], *on_signal), sample("b", [4], normsys("m", 1 / 1.3, 1.3)))
    )
    nodes, weights = np.polynomial.hermite_e.hermegauss(12)
    signals = np.outer(1 + 0.15 * nodes, 1.1**nodes)[..., None]

    def density(mu):
        means = mu[:, None, None, None] * signals + 4 * 1.3**nodes
        return np.exp(3 * np.log(means) - means) @ weights @ weights @ weights

    found = hsl.posterior(hsl.load(spec, conventions={"normsys": "exponential"}))
    assert found.quantile(0.95) == pytest.approx(quantile_of(density, 0.95, 100), rel=5e-4)


def test_band_of_several_channels_matches_the_limits_of_all_outcomes():
    backgrounds, signals = [4.0, 1.5], [1.0, 2.0]
    outcomes = np.array(list(itertools.product(range(15), range(9))))
    weights = stats.poisson.pmf(outcomes, backgrounds).prod(axis=1)
    limits = [hsl.posterior(Counting(n, backgrounds, signals)).quantile(0.95) for n in outcomes]
    wanted = np.quantile(
        limits, stats.norm.cdf(range(-2, 3)), weights=weights, method="inverted_cdf"
    )
    blind = limit(Counting([0, 0], backgrounds, signals), blind=True)
    assert blind.expected == pytest.approx(wanted, rel=0.03)


@pytest.mark.parametrize(
    "options", [{}, {"shortest": True}, {"prior": "jeffreys"}, {"prior": -0.5, "mu_max": 9}]
)
@pytest.mark.parametrize("kind", ["lognormal", "gaussian", "gamma"])
def test_shifts_are_the_derivatives_of_both_ends(kind, options):
    background = Measured(3, 1, kind, error_on_error=0.3)
    model = Counting(12, background, Measured(1, 0.12, kind, error_on_error=0.5))
    found = hsl.interval(model, method="bayes", **options)
    for name, given in model.inputs().items():
        sigma = given.variance**0.5
        moved = [model.with_inputs({name: given.value + s * sigma}) for s in (-1e-2, 1e-2)]
        low, high = (hsl.interval(m, method="bayes", error=None, **options) for m in moved)
        assert found.lower_details.shifts[name] == pytest.approx(50 * (high.lower - low.lower), 0.1)
        assert found.upper_details.shifts[name] == pytest.approx(50 * (high.upper - low.upper), 0.1)


def test_central_and_shortest_intervals():
    law = stats.gamma(4)
    central = hsl.interval(Counting(3), 0.9, method="bayes")
    assert (central.lower, central.upper) == pytest.approx(law.interval(0.9), rel=1e-7)

    def other_end(low):
        return law.ppf(law.cdf(low) + 0.9)

    low = optimize.brentq(lambda low: law.pdf(low) - law.pdf(other_end(low)), 0.1, 1.7)
    shortest = hsl.interval(Counting(3), 0.9, method="bayes", shortest=True)
    assert shortest.pieces[0] == pytest.approx((low, other_end(low)), rel=1e-6)
    at_zero = hsl.interval(Counting(0, 2), 0.9, method="bayes", shortest=True)
    assert at_zero.pieces[0] == pytest.approx((0, math.log(10)), rel=1e-7)


def test_a_shortest_interval_may_have_several_pieces():
    def two_theories(mu):
        return math.exp(-2 * (mu - 3) ** 2) + math.exp(-2 * (mu - 8) ** 2)

    def density(mu):
        return two_theories(mu) * stats.poisson.pmf(5, mu)

    found = hsl.interval(Counting(5), 0.9, method="bayes", shortest=True, prior=two_theories)
    assert len(found.pieces) == 2
    held = sum(integrate.quad(density, *piece)[0] for piece in found.pieces)
    assert held / integrate.quad(density, 0, 15)[0] == pytest.approx(0.9, rel=1e-6)
    heights = [density(end) for end in np.ravel(found.pieces)]
    assert heights == pytest.approx([heights[0]] * 4, rel=1e-5)


@pytest.mark.parametrize("n", [0, 3, 1e4])
def test_a_wide_gaussian_sensitivity_is_refused_with_both_cures(n):
    with pytest.raises(hsl.InputError, match=r"improper.*another distribution.*mu_max"):
        limit(Counting(n, sensitivity=Measured(1e-5, 0.3e-5, "gaussian")))


def test_a_stated_range_cures_it():
    model = Counting(3, 1.5, Measured(1, 0.35, "gaussian"))
    assert limit(model, mu_max=20).value == pytest.approx(11.26982, rel=1e-5)
    assert limit(model, mu_max=100).prior == "flat up to 100"


def test_moments_that_diverge_are_infinite():
    """With a gamma sensitivity of shape k, the posterior is a beta prime distribution."""
    for k in (11.0, 3.5, 2.9):
        belief = hsl.posterior(Counting(40, sensitivity=Measured(1, k**-0.5, "gamma")))
        law = stats.betaprime(41, k - 1, scale=k)
        assert (belief.mean, belief.variance) == pytest.approx((law.mean(), law.var()), rel=1e-3)
    assert "diverges" in str(belief)


def test_prior_sensitivity_lists_limits_and_refusals():
    found = hsl.prior_sensitivity(Counting(0), ["flat", -0.5, -1, 1], cl=0.9)
    assert list(found.limits) == ["flat", "mu^-0.5", "mu^1"]
    wanted = stats.gamma([0.5, 2]).ppf(0.9)
    assert (found.lowest, found.highest) == pytest.approx(wanted, rel=1e-6)
    assert "infinite weight" in found.refused["mu^-1"]
    assert "mu^-1" in str(found)


def test_models_are_compared_by_evidence():
    background = Measured(3, 1, "gamma")
    models = {"signal": Counting(8, background), "none": Counting(8, background, 0)}
    found = hsl.compare_models(models, {"signal": 1, "none": 3}, mu_max={"signal": 10})
    null, law = stats.nbinom(9, 3 / 4).pmf(8), stats.gamma(9, scale=1 / 3)
    with_signal = law.expect(lambda b: stats.poisson.cdf(8, b) - stats.poisson.cdf(8, b + 10)) / 10
    assert found.log_evidence["none"] == pytest.approx(math.log(null), rel=1e-7)
    assert found.bayes_factor("signal", "none") == pytest.approx(with_signal / null, rel=1e-6)
    assert found.probabilities["signal"] == pytest.approx(with_signal / (with_signal + 3 * null))
    assert found.to_dict()["priors"] == {"signal": "flat up to 10", "none": None}


def test_models_are_compared_with_a_parameter_fixed():
    background = hsl.Measured(3, 1, "gaussian", name="b")
    models = {"signal": Counting(8, background), "none": Counting(8, background, 0)}
    nominal = models["signal"].nuisances[0].nominal
    found = hsl.compare_models(models, mu_max=10, fix={"b": nominal})
    assert found.log_evidence["none"] == pytest.approx(stats.poisson.logpmf(8, 3))


FREE = workspace(sr=([3], signal([1]), sample("b", [1], modifier("normfactor", "k"))))
PAIR = {"a": Counting(3, 1), "b": Counting(3, 1, 0)}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: limit(Counting(3), systematics="profile"), "always marginalises"),
        (lambda: limit(Counting(3), calculator="asymptotic"), "no calculator"),
        (lambda: limit(Counting(3), shortest=True), "Use interval"),
        (lambda: limit(FREE, calculator="exact"), "'k' is a free parameter"),
        (lambda: limit(Counting(3, 1), prior=-1), "infinite weight"),
        (lambda: limit(Counting(3), prior=lambda mu: -mu), "must be a density"),
        (lambda: limit(Counting(3), prior=lambda mu: 0), "prior is 0 wherever"),
        (lambda: limit(Counting(3), prior=lambda: 1), "must take a signal strength"),
        (lambda: hsl.posterior(Counting(3)).quantile(95), "between 0 and 1"),
        (lambda: hsl.posterior(Counting(3), blind=True), "blind"),
        (lambda: hsl.prior_sensitivity(Counting(3), "flat"), "List the priors"),
        (lambda: hsl.compare_models(PAIR), "'a'.*undefined.*mu_max"),
        (lambda: hsl.compare_models(PAIR, prior=lambda mu: 1 / (1 + mu)), "cannot be normalised"),
        (lambda: hsl.compare_models(PAIR, mu_max={"c": 1}), "No model is named 'c'"),
        (lambda: hsl.compare_models(PAIR | {"c": Counting(4)}, mu_max=9), "different counts"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(hsl.InputError, match=message):
        call()


def test_quadrature_loads_no_numba():
    code = (
        "import sys, hepstatlim as hsl;"
        "model = hsl.Counting([1, 2], hsl.Measured(2, 1), hsl.Measured(1, 0.1, name='l'));"
        "hsl.upper_limit(model, method='bayes'); sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
