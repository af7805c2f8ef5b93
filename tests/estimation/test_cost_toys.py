import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from iminuit import cost

import hepstatlim as hsl
from hepstatlim.methods.unbinned import CostMethod
from hepstatlim.model.errors import StatisticsWarning
from hepstatlim.model.options import Options

EVENTS = np.array([0.2, 0.5, 0.9, 1.3, 1.6, 2.4, 3.1, 3.9, 4.8, 5.25, 6.6, 8.7])


def peak(x):
    return np.exp(-(((x - 5) / 0.3) ** 2) / 2) / (0.3 * math.sqrt(2 * math.pi))


def flat(x, s, b):
    return s + b, s * peak(x) + b / 10


def falling(x, s, b, tau):
    return s + b, s * peak(x) + b * np.exp(-x / tau) / tau / -np.expm1(-10 / tau)


def unbinned(events, density, **start):
    return hsl.CostModel(cost.ExtendedUnbinnedNLL(np.array(events), density), poi="s", start=start)


def one_bin(n, b):
    return hsl.CostModel(cost.ExtendedBinnedNLL([n], [0, 1], lambda x, s: (s + b) * x), poi="s")


def constrained_bin():
    counted = cost.ExtendedBinnedNLL([4], [0, 1], lambda x, s, b: (s + b) * x)
    return hsl.CostModel(counted + cost.NormalConstraint("b", 3, 0.9), poi="s", start={"b": 1})


@pytest.mark.parametrize(
    ("wrapped", "counting"),
    [
        (one_bin(3, 2), hsl.Counting(3, 2)),
        (one_bin(2, 0), hsl.Counting(2)),
        (unbinned(EVENTS, lambda x, s: (s + 10, s * (abs(x - 5) < 1) / 2 + 1)), hsl.Counting(2, 2)),
        (constrained_bin(), hsl.Counting(4, hsl.Measured(3, 0.9, "gaussian"))),
    ],
)
def test_a_cost_that_counts_has_the_exact_limit(wrapped, counting):
    found = hsl.upper_limit(wrapped, workers=1)
    wanted = hsl.upper_limit(counting, systematics="profile", calculator="exact")
    assert (found.calculator, found.failed) == ("toys", 0)
    assert found.mc_error < 0.021 * found.value
    assert found.value == pytest.approx(wanted.value, abs=3 * found.mc_error)
    assert found.expected[2] == pytest.approx(wanted.expected[2], rel=0.06)
    assert found.error == pytest.approx(wanted.error, rel=0.1)


def test_a_cost_that_counts_has_the_exact_significance():
    found = hsl.significance(one_bin(9, 2), workers=1)
    assert found.z == pytest.approx(hsl.significance(hsl.Counting(9, 2)).z, abs=3 * found.mc_error)


def brute_q(signals, counts, mu):
    """q-tilde of a peak on a flat background, by expectation-maximisation. Padding is NaN."""

    def lowest(s, free):
        b = counts + 1e-9
        for _ in range(80):
            inverse = np.nan_to_num(1 / (s[:, None] * signals + b[:, None] / 10))
            b = b * inverse.sum(axis=1) / 10
            s = s * np.nansum(inverse * signals, axis=1) if free else s
        return 2 * (s + b - np.nansum(np.log(s[:, None] * signals + b[:, None] / 10), axis=1)), s, b

    (held, _, b), (free, s, _) = (lowest(np.full(counts.size, mu), f) for f in (False, True))
    return np.where(s < mu, held - free, 0.0), b


def test_a_peak_search_has_the_tails_of_a_plain_loop_over_toys():
    rng, mu, size = np.random.default_rng(1), 3.0, 6000
    (observed,), (fitted,) = brute_q(peak(EVENTS)[None], np.array([EVENTS.size]), mu)
    found = hsl.hypotest(unbinned(EVENTS, flat, b=5), mu, toys=1000, workers=1)
    for tail, s, b in ((found.clsb, mu, fitted), (found.clb, 0.0, EVENTS.size)):
        counts = rng.poisson(s + b, size)
        shape = size, counts.max()
        in_peak = rng.random(shape) < s / (s + b)
        x = np.where(in_peak, rng.normal(5, 0.3, shape), rng.uniform(0, 10, shape))
        signals = np.where(np.arange(shape[1]) < counts[:, None], peak(x), np.nan)
        wanted = np.mean(brute_q(signals, counts, mu)[0] >= observed)
        assert tail == pytest.approx(wanted, abs=3 * math.sqrt(wanted * (1 - wanted) / 1500))


@pytest.mark.parametrize("events", [[], [0.3, 0.5, 1, 1.2, 2, 2.2, 8]])
def test_no_event_near_the_peak_excludes_three_whatever_the_shape(events):
    model = unbinned(events, falling, b=10, tau=3)
    found = hsl.hypotest(model, 3.0, toys=100, workers=1)
    assert found.cls == pytest.approx(math.exp(-3), rel=0.02)


@pytest.mark.parametrize("events", [[], [3.6], [1.8, 7.8]])
def test_few_events_show_the_range_of_a_density_that_is_cut_off(events):
    def density(x, s, b, slope):
        return s + b, s * peak(x) + b * np.where(abs(x - 5) < 5, 1 + slope * (x - 5), 0) / 10

    assert not unbinned(events, density, b=2, slope=-0.1).opaque


def test_toys_depend_on_the_seed_alone():
    def cls(unit=1.0, **options):
        model = unbinned(EVENTS, lambda x, s, b: flat(x, s * unit, b), b=5)
        return hsl.hypotest(model, 4 / unit, toys=50, **options).cls

    with ThreadPoolExecutor(2) as executor:
        assert cls(workers=1) == cls(executor=executor) != cls(workers=1, seed=1)
    assert cls(1e-20, workers=1) == pytest.approx(cls(workers=1), rel=1e-3)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (cost.UnbinnedNLL(EVENTS, lambda x, s: flat(x, s, 1 - s)[1]), "number of events"),
        (cost.ExtendedUnbinnedNLL([EVENTS, EVENTS], lambda x, s: flat(x[0], s, 9)), "dimensions"),
    ],
)
def test_few_events_that_cannot_be_drawn_are_refused(function, reason):
    with pytest.raises(hsl.InputError, match=f"Too few events.*{reason}"):
        hsl.upper_limit(hsl.CostModel(function, poi="s", limits={"s": (0, 1)}))


def test_toys_of_a_hidden_cost_are_refused():
    model = hsl.CostModel(lambda s: (s - 1) ** 2, poi="s", errordef=1)
    with pytest.raises(hsl.InputError, match="hides its data"):
        hsl.upper_limit(model, calculator="toys")


def uncertain_bin(means, sigma, events=200):
    counted = cost.ExtendedBinnedNLL([events], [0, 1], lambda x, s, k: means(s, k) * x)
    constrained = counted + cost.NormalConstraint("k", 1, sigma)
    return hsl.CostModel(constrained, poi="s", start={"k": 1}, limits={"k": (0, None)})


def chosen(model):
    return CostMethod.resolved([model], Options()).calculator


def test_a_large_uncertainty_takes_toys_where_the_formulae_are_too_strong():
    model = uncertain_bin(lambda s, k: s + 200 * k, 0.5)
    counting = hsl.Counting(200, hsl.Measured(200, 100, "gaussian"))
    wanted = hsl.upper_limit(counting, systematics="profile", calculator="exact", error=None)
    found = hsl.upper_limit(model, error=None, workers=1)
    assert found.calculator == "toys"
    assert found.value == pytest.approx(wanted.value, rel=0.03)
    with pytest.warns(StatisticsWarning, match="Uncertainties too large"):
        assert hsl.upper_limit(model, calculator="asymptotic").value < 0.95 * wanted.value


@pytest.mark.parametrize(("sigma", "wanted"), [(0.1, "asymptotic"), (0.2, "toys")])
@pytest.mark.parametrize("means", [lambda s, k: s + 200 * k, lambda s, k: 1e-9 * s * k + 200])
def test_auto_has_the_thresholds_of_binned_models(means, sigma, wanted):
    assert chosen(uncertain_bin(means, sigma)) == wanted


def test_sidebands_make_a_loose_constraint_harmless():
    events = cost.ExtendedUnbinnedNLL(np.linspace(0, 10, 3000), flat)
    loose = events + cost.NormalConstraint("b", 3000, 1500)
    assert chosen(hsl.CostModel(loose, poi="s", start={"b": 3000})) == "asymptotic"


def test_a_cost_without_toys_is_refused_only_for_a_very_large_uncertainty():
    def model(sigma):
        shares = cost.BinnedNLL(
            [500, 500], [0, 1, 2], lambda x, s, k: np.interp(x, [0, 1, 2], [0, (1 + s * k) / 2, 1])
        )
        constrained = shares + cost.NormalConstraint("k", 1, sigma)
        return hsl.CostModel(constrained, poi="s", start={"k": 1}, limits={"s": (0, 0.5)})

    assert hsl.upper_limit(model(0.25)).calculator == "asymptotic"
    with pytest.raises(hsl.InputError, match=r"Uncertainties too large.*No toys"):
        hsl.upper_limit(model(0.45))


def test_a_toy_whose_efficiency_is_measured_as_negative_is_fitted():
    model = uncertain_bin(lambda s, k: s * k + 200, 0.35)
    toys = CostMethod(Options(calculator="toys")).calculator(model).experiment
    fitter = toys.fitter(np.array([[0.0, np.inf]]), np.array([[40.0, 1.0]]))
    deviance, strength, _ = fitter(np.array([[260.0, 0.0, -0.3]]))[0, 0]
    assert deviance == pytest.approx((0.3 / 0.35) ** 2, abs=0.02)
    assert strength > 1000
