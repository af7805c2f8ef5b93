"""The fits behind the profiled sum, on variations that are one-sided, large or multiplied."""

import numpy as np
import pytest
from made_workspaces import histosys, modifier, normsys, sample, signal, workspace
from scipy.special import kl_div

import hepstatlim as hsl
from hepstatlim.methods.profiled.calculator import ProfiledCount
from hepstatlim.methods.profiled.one_bin import OneBin


def one_bin(n, b, modifiers, on_signal=()):
    return hsl.load(workspace(sr=([n], signal([1.0], *on_signal), sample("b", [b], *modifiers))))


def lowest_on_a_grid(model, mu, n, centres):
    """The two nuisances must act on separate modifiers, so that each yield is an outer product."""
    axes, total, mean = {}, 0.0, 0.0
    for p, centre, shape in zip(model.nuisances, centres, [(-1, 1), (1, -1)], strict=True):
        kind, _, weight, _ = p.constraint
        x = np.linspace(0, 5, 251) if p.lower >= 0 else np.linspace(-7, 7, 281)
        axes[p.name] = x = x.reshape(shape)
        total = total + weight * (2 * kl_div(centre, x) if kind else (x - centre) ** 2)
    for each in model.channels[0].samples:
        nominal = each.nominal[0]
        part = nominal * (mu if model.is_signal(each) else 1)
        for name, x in axes.items():
            moved = [each.yields({name: value})[0] for value in x.ravel().tolist()]
            part = part * np.reshape(moved, x.shape) / nominal
        mean = mean + part
    return (total + 2 * kl_div(n, mean)).min()


BENT = [
    one_bin(
        1, 1.0, [normsys("a", 1.76, 1.16), histosys("a", [1.37], [0.13]), normsys("b", 1, 1.48)]
    ),
    one_bin(7, 16.9, [modifier("shapesys", "a", [13.7]), normsys("b", 0.82, 1.72)]),
    one_bin(4, 6.0, [histosys("a", [4.5], [8.0]), normsys("b", 1.18, 1.36)]),
    one_bin(
        17,
        16.6,
        [modifier("shapesys", "a", [6.6]), histosys("b", [3.65], [8.8])],
        [histosys("b", [0.49], [0.56])],
    ),
    one_bin(213, 230.4, [histosys("a", [145], [385]), modifier("staterror", "b", [180])]),
]


@pytest.mark.parametrize("model", BENT)
def test_no_point_of_a_grid_lies_below_the_fit(model):
    rng, fit = np.random.default_rng(1), OneBin(model)
    mu = rng.uniform(0, 4 * fit.sigma(0.0), 400) * rng.integers(2, size=400)
    counts = rng.poisson((model.background_yields[0] + mu) * rng.choice([0, 0.5, 1, 2], 400))
    centres = [
        rng.poisson(c.weight, 400) / c.weight
        if c.kind
        else rng.normal(c.centre, 2 * c.weight**-0.5, 400)
        for c in fit.constraints
    ]
    found = fit.fit(mu, counts, centres).deviance
    for k in range(8):
        wanted = lowest_on_a_grid(model, mu[k], counts[k], [centre[k] for centre in centres])
        assert found[k] <= wanted + 1e-6


def test_a_minimum_in_another_hollow_is_found():
    """With its factor at 0 a background has no slope in its shift."""
    model, data = BENT[-1], (484.0, 401, [0.07, 0.22])
    wanted = lowest_on_a_grid(model, *data)
    assert wanted - 0.1 < OneBin(model).fit(*data).deviance <= wanted


def test_a_fit_follows_a_curved_wall_of_no_events():
    varied = sample("v", [38.6], histosys("a", [18.1], [22.8]), normsys("b", 0.89, 1.58))
    model = hsl.load(workspace(sr=([0], signal([1.0]), sample("b", [128.2]), varied)))
    a = np.linspace(-7, -2.2, 10_001)  # the shift is straight there, and b must cancel the rest
    b = np.log((190.9 + 128.2) / -(38.6 + a * (38.6 - 18.1))) / np.log(1.58)
    wanted = np.min((a + 8.1) ** 2 + (b - 8.4) ** 2)
    assert OneBin(model).fit(190.9, 0, [-8.1, 8.4]).deviance == pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize("model", BENT[:2])
def test_every_outcome_of_a_sum_is_fitted(model):
    fit = OneBin(model)
    mu = max(fit.estimate, 0) + 2 * fit.sigma(0.0)
    tails = ProfiledCount(model).tails(mu)
    assert -np.inf < tails[0] < tails[1] < 0
