"""Coverage against sums, integrals and simulations that share no code with the package."""

import json
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from made_workspaces import two_bins
from scipy import integrate, stats

import hepstatlim as hsl
from hepstatlim import Counting, Measured
from hepstatlim.model.results import Interval

COUNTS = np.arange(200)


def root_n(model, cl):
    return model.n - math.sqrt(model.n), model.n + math.sqrt(model.n)


def subtracted(model, cl):
    """(n - b ± 2) / s, which is simple enough to integrate by hand."""
    excess = model.counts.sum() - model.background_yields.sum()
    return np.array([excess - 2, excess + 2]) / model.signal_yields.sum()


def within_two(truth, background, mean):
    """The chance that a count of this mean lies within 2 of truth + background."""
    return stats.poisson.pmf(COUNTS, mean) @ (abs(COUNTS - background - truth) <= 2)


@pytest.mark.parametrize("sensitivity", [1, 1e-9, 1e9])
def test_the_classical_limit_is_summed_exactly_in_any_unit(sensitivity):
    events = np.array([0, 0.5, 3, 11.3])
    found = hsl.coverage(Counting(7, 3, sensitivity), events / sensitivity, 0.9, method="classical")
    limits = stats.gamma.ppf(0.9, COUNTS + 1) - 3
    masses = stats.poisson.pmf(COUNTS, 3 + events[:, None])
    assert found.probability == pytest.approx((masses * (limits >= events[:, None])).sum(1), 1e-10)
    assert found.width * sensitivity == pytest.approx(masses @ limits.clip(0), 1e-8)
    assert found.empty == pytest.approx(masses @ (limits < 0), 1e-10)
    assert found.minimum == pytest.approx(0.9, abs=1e-5)
    assert (found.evaluation, found.mc_error, found.two_sided) == ("exact", None, False)


def test_the_minimum_lies_between_the_true_values():
    found = hsl.coverage(Counting(0), [1.5, 10], method=root_n)
    assert found.minimum_between
    dense = np.linspace(1.5, 10, 20_000)[:, None]
    covered = (stats.poisson.pmf(COUNTS, dense) * (abs(COUNTS - dense) <= COUNTS**0.5)).sum(1)
    assert found.minimum == pytest.approx(covered.min(), abs=1e-4)
    assert found.minimum_at == pytest.approx(dense[covered.argmin(), 0], abs=1e-3)
    assert found.minimum < found.probability.min()


def test_the_gaps_of_a_disconnected_set_do_not_cover():
    def two_pieces(model, cl):
        n = model.n
        return Interval.of([(n, n + 1), (n + 3, n + 5)], method="mine", cl=cl)

    found = hsl.coverage(Counting(0), 6.5, method=two_pieces)
    assert found.probability == pytest.approx([stats.poisson.pmf([2, 3, 6], 6.5).sum()])
    assert found.width == pytest.approx([3])


def test_two_counts_are_summed():
    found = hsl.coverage(Counting([0, 0], [1, 2.5], [0.25, 0.75]), [2.2], method=subtracted)
    assert found.evaluation == "exact"
    assert found.probability == pytest.approx([within_two(2.2, 3.5, 5.7)], abs=1e-6)


def test_a_sideband_is_summed_with_the_count():
    found = hsl.coverage(Counting(0, Measured.sideband(6, 2)), [1.2], method=subtracted)
    expected = sum(stats.poisson.pmf(k, 6) * within_two(1.2, k / 2, 4.2) for k in range(60))
    assert found.evaluation == "exact"
    assert found.probability == pytest.approx([expected], abs=1e-5)


def test_a_binomial_efficiency_is_summed_and_an_unbounded_set_covers():
    def method(model, cl):
        return subtracted(model, cl) if model.sensitivity.value else math.inf

    found = hsl.coverage(Counting(0, 0, Measured.efficiency(3, 10, 10)), [1.05], method=method)
    covered = [within_two(1.05 * k, 0, 3.15) if k else 1 for k in range(11)]
    assert found.probability == pytest.approx([stats.binom.pmf(range(11), 10, 0.3) @ covered], 1e-5)
    assert found.width[0] == math.inf


def test_an_empty_gamma_sideband_leaves_no_background():
    model = Counting(0, Measured(1, 1, "gamma"))
    found = hsl.coverage(model, [3], 0.9, method="classical", toys=60)
    tails = [stats.poisson.cdf(COUNTS, 3)] + [
        np.convolve(stats.poisson.cdf(COUNTS, 3), stats.nbinom.pmf(COUNTS, k, 0.5))[: COUNTS.size]
        for k in range(1, 15)
    ]
    covered = (np.array(tails) >= 0.1) @ stats.poisson.pmf(COUNTS, 4)
    assert found.probability == pytest.approx([stats.poisson.pmf(range(15), 1) @ covered], 1e-5)


@pytest.mark.parametrize("truth", [0.0, 2.5, 9.0])
def test_the_quadrature_over_a_measured_background(truth):
    found = hsl.coverage(Counting(0, Measured(6, 1, "gaussian")), truth, method=subtracted)
    measured = stats.norm(6, 1)
    accepted = measured.cdf(COUNTS - truth + 2) - measured.cdf(COUNTS - truth - 2)
    assert found.evaluation == "quadrature"
    assert found.probability[0] == pytest.approx(
        stats.poisson.pmf(COUNTS, 6 + truth) @ accepted, abs=0.002
    )


@pytest.mark.parametrize("truth", [1.0, 5.0, 20.0])
def test_the_quadrature_over_a_background_and_a_rescaling_sensitivity(truth):
    model = Counting(0, Measured(6, 1, "gaussian"), Measured(1, 0.3))
    found = hsl.coverage(model, truth, method=subtracted)
    scores = np.linspace(-7, 7, 1001)
    rest = COUNTS - truth * 1.3 ** scores[:, None] - 6
    accepted = stats.norm.cdf(rest + 2) - stats.norm.cdf(rest - 2)
    density = accepted @ stats.poisson.pmf(COUNTS, 6 + truth) * stats.norm.pdf(scores)
    assert found.probability[0] == pytest.approx(integrate.trapezoid(density, scores), abs=0.005)


def test_a_drawn_gamma_background_makes_the_count_negative_binomial():
    model = Counting(0, Measured(4, 2, "gamma"))
    found = hsl.coverage(model, [0.5], method=subtracted, ensemble="drawn")
    masses = np.convolve(stats.nbinom.pmf(COUNTS, 4, 0.5), stats.poisson.pmf(COUNTS, 0.5))
    assert found.probability == pytest.approx([masses[3:7].sum()], abs=1e-6)


def test_the_hybrid_has_exactly_its_level_when_the_nuisances_are_drawn():
    model = Counting(0, Measured(3, 1), Measured(1, 0.2, "gaussian"))
    found = hsl.coverage(model, [1, 6], 0.9, method="classical", ensemble="drawn")
    assert found.minimum == pytest.approx(0.9, abs=1e-5)


def test_a_huge_count_needs_no_toys():
    found = hsl.coverage(Counting(0), [1e10], method=root_n)
    assert found.evaluation == "quadrature"
    assert found.probability == pytest.approx([0.682689], abs=0.003)


@pytest.mark.parametrize("ensemble", ["fixed", "drawn"])
def test_toys_scatter_by_their_error(ensemble):
    model = Counting([0] * 5, [Measured(20, 3, "gaussian")] * 5, 0.2)
    found = hsl.coverage(model, [4.5], method=subtracted, ensemble=ensemble, seed=3)
    expected = 2 * stats.norm.cdf(2 / math.sqrt(104.5 + 5 * 3**2)) - 1
    assert (found.evaluation, found.toys, found.seed) == ("toys", 1250, 3)
    assert found.mc_error[0] == pytest.approx(math.sqrt(expected * (1 - expected) / 1250), 0.1)
    assert abs(found.probability[0] - expected) < 3 * found.mc_error[0]


def test_a_seed_gives_the_same_toys_with_any_executor():
    model = hsl.load(two_bins())

    def widths(**options):
        return hsl.coverage(
            model, [0, 1], method=lambda m, _: m.counts.sum(), toys=50, **options
        ).width

    with ThreadPoolExecutor(2) as pool:
        assert widths(seed=1, workers=1).tolist() == widths(seed=1, executor=pool).tolist()
    assert widths(seed=1).tolist() != widths(seed=2).tolist()


def test_a_blind_model_needs_no_data():
    model = Counting(5, 3)
    blind, seen = (hsl.coverage(m, [2], method="cls") for m in (model.blinded(), model))
    assert blind.probability.tolist() == seen.probability.tolist()


def test_failures_are_left_out_with_a_warning_or_else_refused():
    def fails_above(most):
        def method(model, cl):
            if model.n > most:
                raise hsl.FitError("No minimum.")
            return model.n + 0.5

        return method

    with pytest.warns(hsl.StatisticsWarning, match="failed in 0.37%"):
        found = hsl.coverage(Counting(0), [1], method=fails_above(4))
    assert found.probability == pytest.approx([1 - math.exp(-1) / stats.poisson.cdf(4, 1)])
    with pytest.raises(hsl.FitError, match=r"no result in 26%.*count in channel = 2: No minimum"):
        hsl.coverage(Counting(0), [1], method=fails_above(1))


def test_the_result_is_strict_json():
    found = hsl.coverage(Counting(0), [1, 2], method=lambda model, cl: math.inf)
    document = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert (document["probability"], document["width"]) == (pytest.approx([1, 1]), [None, None])


@pytest.mark.parametrize(
    ("truths", "options", "message"),
    [
        ([], {}, "flat list"),
        ([[1, 2]], {}, "flat list"),
        ([-1], {}, "0 or more"),
        ([math.nan], {}, "finite"),
        ([1e15], {}, "unit"),
        ([1], {"precision": 1e-9}, "coarser precision"),
        ([1], {"error": "linear"}, "no part"),
        ([1], {"ensemble": "drwan"}, "drawn"),
        ([1], {"two_sided": True}, "gives a limit"),
        ([1], {"two_sided": "yes"}, "true or false"),
    ],
)
def test_bad_input_is_refused(truths, options, message):
    with pytest.raises(hsl.InputError, match=message):
        hsl.coverage(Counting(0), truths, method="cls", **options)


def test_a_limit_accepts_all_below_the_upper_end():
    found = hsl.coverage(Counting(0), [9], method=root_n, two_sided=False)
    assert found.probability == pytest.approx([stats.poisson.sf(6, 9)])  # 7 + sqrt(7) > 9
