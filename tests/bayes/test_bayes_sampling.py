"""Sampled posteriors, against the quadrature and separate integrals."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from made_workspaces import histosys, modifier, normsys, sample, signal, simple, two_bins, workspace
from scipy import integrate, stats

import hepstatlim as hsl
from hepstatlim import Counting, Measured

SMALL = {
    "lognormal": (Counting(3, Measured(2, 0.7), Measured(1e-9, 2e-10, error_on_error=0.5)), {}),
    "gamma": (Counting(0, Measured(2, 1.5, "gamma"), Measured(1, 0.25, "gamma")), {}),
    "bounded": (Counting(2, Measured(0.5, 1, "gaussian")), {"prior": "jeffreys", "mu_max": 6}),
    "ridge": (Counting(1e6, 0, Measured(1, 0.12, "gaussian")), {}),
    "far tail": (Counting(3, Measured(1, 0.3)), {"cl": 1 - 1e-6, "prior": -0.5}),
    "many events": (simple([8e6], [9e5], [8e6], modifier("shapesys", "a", [1.6e6])), {}),
    "two bins": (two_bins(), {}),
    "zero yield": (simple([0, 3], [1, 1], [0.5, 2], histosys("a", [0, 1], [1, 3])), {}),
    "one-sided": (simple([60, 31], [9, 1], [50, 20], histosys("a", [56, 28], [55, 30])), {}),
}


def limit(model, **options):
    return hsl.upper_limit(model, method="bayes", **options)


def sampled(model, **options):
    return hsl.posterior(model, calculator="toys", **options)


@pytest.mark.parametrize("name", SMALL)
def test_limit_error_and_band_agree_with_the_quadrature(name):
    model, options = SMALL[name]
    exact = limit(model, calculator="exact", **options)
    found = limit(model, calculator="toys", asimov="prefit", **options)
    assert abs(found.value - exact.value) < 4 * found.mc_error < 4 * 0.02 * found.value
    assert found.error == pytest.approx(exact.error, rel=0.15)
    assert found.expected[2] == pytest.approx(exact.expected[2], rel=0.06)
    assert (found.calculator, found.seed, len(found.expected_mc_error)) == ("toys", 0, 5)


@pytest.mark.parametrize("shortest", [False, True])
def test_intervals_agree_with_the_quadrature(shortest):
    model = Counting(10, Measured(2, 0.7), Measured(1, 0.15))
    found, exact = (
        hsl.interval(model, method="bayes", shortest=shortest, calculator=calculator)
        for calculator in ("toys", "exact")
    )
    assert found.lower == pytest.approx(exact.lower, abs=4 * found.lower_mc_error)
    assert found.upper == pytest.approx(exact.upper, abs=4 * found.upper_mc_error)
    errors = exact.lower_error, exact.upper_error
    assert (found.lower_error, found.upper_error) == pytest.approx(errors, rel=0.15)


def test_mc_error_is_the_spread_over_seeds():
    model = Counting(3, Measured(2, 0.7), Measured(1, 0.15))
    exact = hsl.posterior(model, mu_max=50)
    runs = [sampled(model, mu_max=50, seed=seed, workers=1) for seed in range(40)]
    limits = [(run.quantile(0.95) - exact.quantile(0.95)) / run.mc_error for run in runs]
    evidences = [(r.log_evidence - exact.log_evidence) / r.log_evidence_mc_error for r in runs]
    for pulls in (limits, evidences):
        assert 0.65 < np.sqrt(np.mean(np.square(pulls))) < 1.45


def on_off(parameters=()):
    free = modifier("normfactor", "k")
    return workspace(
        parameters,
        on=([7], signal([1]), sample("b", [1], free)),
        off=([10], sample("b", [4], free)),
    )


def test_a_free_normalisation_is_flat_within_its_bounds():
    k, mu = np.linspace(0, 3, 601), np.linspace(0, 40, 2001)
    joint = stats.poisson.pmf(7, mu[:, None] + k) * stats.poisson.pmf(10, 4 * k)
    below = integrate.cumulative_simpson(integrate.simpson(joint, x=k), x=mu, initial=0)
    found = hsl.posterior(on_off([{"name": "k", "bounds": [[0, 3]]}]), mu_max=40)
    assert found.calculator == "toys"
    wanted = np.interp(0.95 * below[-1], below, mu)
    assert found.quantile(0.95) == pytest.approx(wanted, abs=4 * found.mc_error)
    evidence = math.log(below[-1] / 3 / 40)
    assert found.log_evidence == pytest.approx(evidence, abs=4 * found.log_evidence_mc_error)
    assert hsl.posterior(on_off(), mu_max=40).log_evidence is None


def test_a_hundred_factors_that_multiply_to_one():
    factors = [normsys(f"a{i}", 1 / 1.03, 1.03) for i in range(100)]
    spec = simple([9, 4], [2, 1], [6, 5], *factors)
    found = limit(hsl.load(spec, conventions={"normsys": "exponential"}), asimov="prefit")
    one = simple([9, 4], [2, 1], [6, 5], normsys("a", 1.03**-10, 1.03**10))
    exact = limit(hsl.load(one, conventions={"normsys": "exponential"}))
    assert (found.calculator, exact.calculator) == ("toys", "exact")
    assert found.value == pytest.approx(exact.value, abs=4 * found.mc_error)
    assert found.error == pytest.approx(exact.error, rel=0.05)
    assert found.expected == pytest.approx(exact.expected, rel=0.05)


def test_bayes_factor_agrees_with_the_quadrature():
    background = Measured(3, 1, "gamma")
    models = {"signal": Counting(8, background), "none": Counting(8, background, 0)}
    exact = hsl.compare_models(models, mu_max=10)
    found = hsl.compare_models(models, mu_max=10, calculator="toys")
    for name, value in exact.log_evidence.items():
        assert found.log_evidence[name] == pytest.approx(value, abs=4 * found.mc_errors[name])


def test_a_seed_fixes_the_result_whatever_runs_it():
    alone = sampled(two_bins(), seed=5, workers=1)
    with ThreadPoolExecutor(3) as executor:
        assert sampled(two_bins(), seed=5, executor=executor) == alone
    assert sampled(two_bins(), seed=6).mean != alone.mean


def test_precision_and_toys_set_the_number_of_draws():
    precise = sampled(two_bins(), precision=0.001)
    assert precise.mc_error < 0.001 * precise.quantile(0.95)
    assert sampled(two_bins(), toys=4000).toys == 4000
    with pytest.raises(hsl.FitError, match="A precision of 1e-06 needs"):
        sampled(two_bins(), precision=1e-6)


def test_the_sampler_refuses_an_improper_posterior():
    with pytest.raises(hsl.InputError, match=r"improper.*mu_max"):
        sampled(Counting(3, 1.5, Measured(1, 0.3, "gaussian")))
    degenerate = workspace(sr=([3], signal([1], modifier("normfactor", "k")), sample("b", [1])))
    with pytest.raises((hsl.InputError, hsl.FitError), match=r"improper|not converge"):
        hsl.posterior(degenerate)


def test_chains_that_do_not_converge_give_no_number():
    """Only the product of the two free factors is measured, so they drift apart for ever."""
    free = [modifier("normfactor", name) for name in ("j", "k")]
    with pytest.raises(hsl.FitError, match="did not converge"):
        hsl.posterior(simple([50, 60], [1, 5], [50, 50], *free))
