from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from loky import ProcessPoolExecutor
from scipy.optimize import brentq
from scipy.special import gammaln, xlogy

import hepstatlim as hsl
from hepstatlim import Counting, Measured
from hepstatlim.fit.toys import ToyFitter

BACKGROUNDS = [Measured(b, 0.3 * b) for b in (1.0, 2.0, 0.5)]
FEW = Counting([1, 3, 0], BACKGROUNDS, [1.0, 1.5, 0.4])
PROFILED = {"systematics": "profile"}


def test_few_events_get_toys_unasked():
    limit = hsl.upper_limit(FEW, **PROFILED)
    assert (limit.calculator, limit.seed, limit.failed) == ("toys", 0, 0)
    assert list(limit.expected) == sorted(limit.expected)
    assert "asymptotic" in str(limit)
    assert hsl.interval(FEW, **PROFILED).calculator == "toys"
    assert hsl.significance(FEW, **PROFILED).calculator == "toys"


def test_the_choice_ignores_the_data():
    many = Counting([0, 0, 0], [Measured(300, 10)] * 3, 20)
    assert hsl.upper_limit(many, **PROFILED).calculator == "asymptotic"
    assert hsl.upper_limit(FEW.with_counts([40, 60, 20]), **PROFILED).calculator == "toys"


def test_a_seed_gives_the_same_result_wherever_it_runs():
    alone = hsl.upper_limit(FEW, workers=1, **PROFILED)
    assert hsl.upper_limit(FEW, workers=3, **PROFILED) == alone
    for kind in (ThreadPoolExecutor, ProcessPoolExecutor):
        with kind(2) as executor:
            assert hsl.upper_limit(FEW, executor=executor, **PROFILED) == alone
    assert hsl.upper_limit(FEW, seed=1, **PROFILED).value != alone.value


def test_precision_and_toys_set_the_effort():
    fine = hsl.upper_limit(FEW, precision=0.005, error=None, **PROFILED)
    assert fine.mc_error <= 0.005 * fine.value
    assert hsl.hypotest(FEW, 2, toys=500, **PROFILED).toys == pytest.approx(1000, abs=5)


def test_a_limit_scales_inversely_with_the_signal():
    tiny = Counting(FEW.n, BACKGROUNDS, 1e-7 * np.array(FEW.sensitivity))
    scaled, plain = (hsl.upper_limit(model, **PROFILED) for model in (tiny, FEW))
    assert abs(1e-7 * scaled.value - plain.value) < 3 * plain.mc_error


def test_minuit_gives_the_same_toys():
    newton, minuit = (
        hsl.hypotest(FEW, 2, toys=30, minimizer=name, workers=1, **PROFILED)
        for name in ("newton", "minuit")
    )
    assert minuit.cls == pytest.approx(newton.cls, rel=1e-3)


def test_blind_toys_do_not_see_the_data():
    bands = [
        hsl.upper_limit(FEW.with_counts(counts), blind=True, **PROFILED)
        for counts in ([1, 3, 0], [9, 9, 9])
    ]
    assert bands[0] == bands[1]
    assert (bands[0].status, bands[0].asymptotic) == ("blind", None)


@pytest.mark.parametrize(("every", "refused"), [(5, True), (50, False)])
def test_failed_fits_are_counted_or_refused(monkeypatch, every, refused):
    fit, calls = ToyFitter.__call__, []

    def failing(self, data):
        out = fit(self, data)
        calls.append(None)
        if refused or len(calls) == 1:
            out[::every, 0, 0] = np.inf
        return out

    monkeypatch.setattr(ToyFitter, "__call__", failing)
    if refused:
        with pytest.raises(hsl.FitError, match="toys failed"):
            hsl.upper_limit(FEW, workers=1, **PROFILED)
    else:
        assert hsl.upper_limit(FEW, workers=1, error=None, **PROFILED).failed == 1


@pytest.mark.parametrize(
    ("call", "options"),
    [
        (hsl.upper_limit, {"statistic": "q0"}),
        (hsl.upper_limit, {"statistic": "lep", "calculator": "asymptotic"}),
        (hsl.significance, {"statistic": "q"}),
        (hsl.interval, {"statistic": "lep", "calculator": "toys"}),
    ],
)
def test_a_statistic_that_means_nothing_is_refused(call, options):
    with pytest.raises(hsl.InputError, match="statistic"):
        call(FEW, **options)


def with_free_background(nominal, observed, control_nominal, control_observed):
    def sample(name, value, factor):
        return {
            "name": name,
            "data": [value],
            "modifiers": [{"name": factor, "type": "normfactor"}],
        }

    return {
        "channels": [
            {"name": "sr", "samples": [sample("s", 1, "mu"), sample("b", nominal, "free")]},
            {"name": "cr", "samples": [sample("b", control_nominal, "free")]},
        ],
        "observations": [
            {"name": "sr", "data": [observed]},
            {"name": "cr", "data": [control_observed]},
        ],
        "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}],
    }


def test_auto_scales_a_free_background_to_its_control_region():
    limit = hsl.upper_limit(with_free_background(200, 0, 20000, 20))
    assert limit.calculator == "toys"
    assert limit.value == pytest.approx(np.log(20), rel=0.03)
    assert hsl.upper_limit(with_free_background(200, 0, 20000, 20000)).calculator == "asymptotic"


def test_hybrid_toys_refuse_a_free_factor():
    with pytest.raises(hsl.InputError, match="'free' has none"):
        hsl.upper_limit(with_free_background(3, 8, 6, 6), systematics="hybrid")


def test_data_that_match_the_background_have_no_significance():
    assert hsl.significance(with_free_background(3, 2, 6, 4)).z == pytest.approx(0, abs=0.03)


def test_prefit_toys_reach_a_deep_deficit():
    model = Counting([1, 1], [Measured(15, 4.5, name="b")] * 2)
    first, second = (
        hsl.upper_limit(model, asimov="prefit", toys=1000, error=None, seed=seed, **PROFILED)
        for seed in (1, 2)
    )
    assert first.value > np.log(20) / 2  # the limit from no events
    assert abs(first.value - second.value) < 4 * np.hypot(first.mc_error, second.mc_error)


def test_an_empty_interval_says_so():
    assert hsl.interval(Counting(1, 10), calculator="toys", statistic="t", toys=200).pieces == ()


@pytest.mark.parametrize("n", [30, 50])
def test_the_error_with_a_two_sided_statistic_is_that_of_a_continuous_count(n):
    def continuous(n):
        """CLs from both tails of t-tilde, with the Poisson sum as an integral."""

        def tail(mu, true):
            counts = np.linspace(0, 150, 30001)
            t = deviance(counts, 40 + mu) - deviance(counts, np.maximum(counts, 40))
            seen = deviance(n, 40 + mu) - deviance(n, max(n, 40))
            return np.exp(xlogy(counts, 40 + true) - true - gammaln(counts + 1))[t >= seen].sum()

        return brentq(lambda mu: tail(mu, mu) / tail(mu, 0) - 0.05, max(n - 38, 3), 50)

    def deviance(n, mean):
        return 2 * (mean - n + xlogy(n, n / mean))

    model, options = Counting(n, Measured(40, 0.5)), {"calculator": "toys", "statistic": "t-tilde"}
    slope = (continuous(n + 1) - continuous(n - 1)) / 2
    limit = hsl.upper_limit(model, workers=1, **options, **PROFILED)
    assert limit.components["counts"] == pytest.approx(slope * max(n, 40) ** 0.5, abs=0.6)
