"""Models with many bins and parameters, whose fits share a Hessian and pass over false wells."""

import numpy as np
import pytest
from made_workspaces import ASYMPTOTIC, FEW_EVENTS, histosys, sample, signal, workspace

import hepstatlim as hsl
from hepstatlim.fit.compiled import BinnedLikelihood
from hepstatlim.fit.kernels import arrays
from hepstatlim.fit.profile import best_fit

pytestmark = pytest.mark.filterwarnings(FEW_EVENTS)
BINS, NUISANCES = 120, 70


def many_bins(seed, *, one_sided=0, events=300.0, size=0.03, modes=40):
    rng, x = np.random.default_rng(seed), np.linspace(0, 1, BINS)
    nominal, waves = events * np.exp(-2 * x), np.cos(np.outer(range(modes), 3 * x))
    up = nominal * (rng.normal(0, size / 3, (NUISANCES, modes)) @ waves)
    down = up * rng.uniform(0.8, 1.2, (NUISANCES, 1)) * np.sign(one_sided - 0.5 - np.c_[:NUISANCES])
    down += nominal * rng.normal(0, size / 2, up.shape)
    truth = rng.normal(size=NUISANCES)
    means = nominal + np.maximum(truth, 0) @ up + np.maximum(-truth, 0) @ down
    shapes = (histosys(f"a{i}", nominal + down[i], nominal + up[i]) for i in range(NUISANCES))
    peak = np.sqrt(events) * np.exp(-(((x - 0.5) / 0.05) ** 2))
    counts = rng.poisson(np.maximum(means, 0)).tolist()
    return hsl.load(workspace(sr=(counts, signal(peak), sample("b", nominal, *shapes))))


def test_the_limit_is_that_of_migrad():
    model = many_bins(0, size=0.01)
    ours, migrad = (hsl.upper_limit(model, minimizer=m, **ASYMPTOTIC) for m in ("newton", "minuit"))
    assert [ours.value, ours.error] == pytest.approx([migrad.value, migrad.error], rel=1e-4)
    assert ours.expected == pytest.approx(migrad.expected, rel=1e-4)


def test_a_far_steeper_hessian_from_the_fit_before_does_not_end_a_fit():
    model = many_bins(1, size=0.01)
    used, fresh = BinnedLikelihood(model), BinnedLikelihood(model)
    held, start = {used.pois[0]: (0.0, 0.0)}, used.starts(None)
    wanted = fresh.minimize(fresh.observed, start, held).deviance
    used.minimize(used.observed, start, held)
    used._work.factor.shared[np.diag_indices(start.size)] *= 1e-7  # the inverse pivots
    assert used.minimize(used.observed, start, held).deviance == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_one_sided_variations_miss_no_minimum_that_a_tenth_of_starts_reach(seed):
    model = many_bins(seed, one_sided=5)
    likelihood, rng = BinnedLikelihood(model), np.random.default_rng(0)
    data, held = likelihood.observed, {likelihood.pois[0]: (0.0, 0.0)}
    found = best_fit(likelihood, data, [likelihood.starts(None)], held)
    fits = [likelihood.attempt(data, x, held) for x in rng.normal(size=(60, found.x.size))]
    deviances = [fit.deviance for fit in fits if fit]
    assert np.ptp(deviances) > 0.01
    assert found.deviance < np.quantile(deviances, 0.1) + 1e-4


def test_wells_that_the_bins_rule_out_start_no_search(monkeypatch):
    monkeypatch.setattr(arrays, "_SEARCHING", 0.0)  # as in a far larger model
    likelihood = BinnedLikelihood(many_bins(2, events=1e4, size=0.01, modes=100))
    fit = likelihood.minimize(likelihood.observed, likelihood.starts(None), {})
    assert next(likelihood.other_starts(fit), None) is None
    # Without a Hessian, the same wells are in doubt.
    likelihood._work.measured[:] = likelihood._work.reusable[0] = False
    assert next(likelihood.other_starts(fit), None) is not None


def test_a_search_that_runs_out_says_so_and_its_fits_share_one_well(monkeypatch):
    model = many_bins(9, one_sided=30)
    monkeypatch.setattr(arrays, "_SEARCHING", 0.0)
    with pytest.warns(hsl.StatisticsWarning, match="too large to search"):
        limit = hsl.upper_limit(model, **ASYMPTOTIC)
    with pytest.warns(hsl.StatisticsWarning, match="too large to search"):
        assert hsl.hypotest(model, limit.value, **ASYMPTOTIC).cls == pytest.approx(0.05, rel=1e-3)


def test_a_fit_that_starts_at_a_minimum_on_the_wall_stays_there():
    likelihood = BinnedLikelihood(many_bins(6, one_sided=30))
    data, held = likelihood.observed, {likelihood.pois[0]: (0.0, 0.0)}
    starts = np.random.default_rng(0).normal(size=(12, NUISANCES + 1))
    fits = [fit for x in starts if (fit := likelihood.attempt(data, x, held))]
    on_wall = [fit for fit in fits if fit.expected[:BINS].min() < 1e-6]
    assert len(on_wall) > 5
    for fit in on_wall:
        assert likelihood.attempt(data, fit.x, held).deviance < fit.deviance + 1e-4
