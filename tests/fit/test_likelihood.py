"""The compiled likelihood: its value against pyhf and SciPy, its slopes against differences."""

import mpmath
import numpy as np
import pytest
from made_workspaces import Peer, modifier, random_workspace, sample, signal, simple, workspace
from scipy import stats

import hepstatlim as hsl
from hepstatlim.fit.compiled import BinnedLikelihood
from hepstatlim.model.modifiers import Linear, Norm, PerBin, Shape
from hepstatlim.model.parameters import Constraint, Parameter
from hepstatlim.model.samples import Channel, Sample

CONVENTIONS = [
    {},
    {"normsys": "exponential", "histosys": "linear"},
    {"histosys": "quadratic", "staterror": "poisson", "shapesys": "gaussian"},
]


def objective_of(model):
    likelihood = BinnedLikelihood(model)
    fit = likelihood.minimize(likelihood.observed, likelihood.starts(likelihood.observed), {})
    return likelihood, fit, likelihood.objective(fit)


def random_point(likelihood, rng, reach=2.0):
    """Put pulls on both sides of 0 and of 1, and factors near their nominal values."""
    return np.array(
        [
            p.start * rng.uniform(0.8, 1.2) or rng.uniform(-reach, reach)
            for p in likelihood.parameters
        ]
    )


def assert_derivatives(objective, x, step=1e-5):
    def differences(function):
        return np.array(
            [(function(x + d) - function(x - d)) / (2 * step) for d in step * np.eye(x.size)]
        )

    np.testing.assert_allclose(objective.gradient(x), differences(objective.value), 1e-6, 1e-6)
    np.testing.assert_allclose(objective.hessian(x), differences(objective.gradient), 1e-6, 1e-5)


@pytest.mark.parametrize("conventions", CONVENTIONS, ids=str)
@pytest.mark.parametrize("mu", [0.0, 1.3])
@pytest.mark.parametrize("seed", range(3))
def test_derivatives_with_all_seven_modifiers(conventions, mu, seed):
    likelihood, _, objective = objective_of(
        hsl.load(random_workspace(seed), conventions=conventions)
    )
    x = random_point(likelihood, np.random.default_rng(seed))
    x[likelihood.pois] = mu
    assert_derivatives(objective, x)


GAUSSIAN = Constraint.gaussian(0, 1)
PARAMETERS = (
    Parameter("mu", lower=0.0),
    Parameter("a", 0.0, constraint=GAUSSIAN),
    Parameter("g", 1.0, 0.0, constraint=Constraint.poisson(23, 20)),
    Parameter("e", 0.6, 0.0, 1.0, constraint=Constraint.binomial(18, 30)),
    Parameter("h", 1.0, 0.0, constraint=Constraint.gaussian(1.1, 0.2)),
)
SHAPES = [Shape("a", (18.0, 33.0), (25.0, 29.0), k) for k in ("smooth", "linear", "quadratic")]
NORMS = [Norm("a", 0.7, 1.2, k) for k in ("polynomial", "exponential")]


def small_model(modifiers):
    samples = (
        Sample("signal", (5.0, 8.0), (Linear("mu"), *modifiers)),
        Sample("background", (20.0, 30.0), tuple(modifiers)),
        Sample("other", (4.0, 2.0), (PerBin(("g", None)),)),
    )
    return hsl.Model((Channel("sr", samples, (31.0, 27.0)),), PARAMETERS)


@pytest.mark.parametrize(
    "modifiers",
    [
        *([m] for m in SHAPES + NORMS),
        [Linear("a", 1.0, 0.2)],
        [Linear("e")],
        [PerBin(("g", "h"))],
        [PerBin(("g", "h")), PerBin(("e", None))],
        [PerBin(("g", "g"))],
        [PerBin(("g", "h")), PerBin(("g", "h"))],
        [PerBin(("e", "h")), Linear("h")],
        [Linear("h"), Linear("h")],
        [NORMS[0], SHAPES[0], Linear("a", 1.0, -0.1), PerBin(("g", "h"))],
    ],
    ids=lambda modifiers: "+".join(type(m).__name__ for m in modifiers),
)
def test_derivatives_of_each_modifier_and_constraint(modifiers):
    likelihood, _, objective = objective_of(small_model(modifiers))
    rng, names = np.random.default_rng(1), [p.name for p in likelihood.parameters]
    for a, mu in [(-1.7, 0.4), (-0.6, 0.0), (0.3, 2.0), (1.4, 0.0)]:
        x = random_point(likelihood, rng)
        x[names.index("a")], x[names.index("mu")] = a, mu
        assert_derivatives(objective, x)


@pytest.mark.parametrize("zero", [["g"], ["h"], ["mu", "h"]], ids=str)
def test_derivatives_where_a_free_factor_is_zero(zero):
    samples = (
        Sample("signal", (5.0, 8.0), (Linear("mu"), Linear("h"), PerBin(("g", None)))),
        Sample("background", (20.0, 30.0), (NORMS[0],)),
    )
    parameters = (*PARAMETERS[:2], Parameter("g", lower=0.0), PARAMETERS[4])
    model = hsl.Model((Channel("sr", samples, (31.0, 37.0)),), parameters)
    likelihood, _, objective = objective_of(model)
    assert_derivatives(
        objective, np.array([0.7 * (p.name not in zero) for p in likelihood.parameters])
    )


def test_twice_nll_with_each_kind_of_constraint_matches_scipy():
    fit = hsl.fit(small_model([Linear("e"), Linear("h"), Linear("a", 1.0, 0.2)]), minos=False)
    mu, a, g, e, h = (fit.values[p.name] for p in PARAMETERS)
    mean = (mu * np.array([5, 8]) + [20, 30]) * e * h * (1 + 0.2 * a) + [4 * g, 2]
    log_l = stats.poisson.logpmf([31, 27], mean).sum() + stats.poisson.logpmf(23, 20 * g)
    log_l += stats.binom.logpmf(18, 30, e) + stats.norm.logpdf(a) + stats.norm.logpdf(1.1, h, 0.2)
    assert fit.twice_nll == pytest.approx(-2 * log_l, abs=1e-9)


@pytest.mark.parametrize(
    ("conventions", "codes", "reach"),
    [
        (CONVENTIONS[0], ("code4", "code4p"), 2.5),
        (CONVENTIONS[1], ("code1", "code0"), 2.5),
        ({"histosys": "quadratic"}, ("code4", "code2"), 1.0),  # beyond 1, pyhf's code 2 jumps
    ],
    ids=["default", "linear", "quadratic"],
)
@pytest.mark.parametrize("seed", range(4))
def test_twice_nll_matches_pyhf(conventions, codes, reach, seed):
    spec, rng = random_workspace(seed), np.random.default_rng(seed)
    likelihood, fit, objective = objective_of(hsl.load(spec, conventions=conventions))
    peer, names = Peer(spec, *codes), [p.name for p in likelihood.parameters]
    assert sorted(names) == sorted(peer.names)
    constant = likelihood.twice_nll(fit) - fit.deviance
    for _ in range(5):
        x = random_point(likelihood, rng, reach)
        wanted = peer.twice_nll(dict(zip(names, x, strict=True)))
        assert objective.value(x) + constant == pytest.approx(wanted, abs=1e-8)


def test_bins_without_yield_or_error_keep_pyhfs_constant():
    spec = workspace(
        sr=(
            [22, 9, 5],
            signal([3, 2, 1]),
            sample("a", [10, 0, 2], modifier("shapesys", "s", [2, 0, 0])),
            sample("b", [10, 8, 3], modifier("staterror", "t", [1, 0, 1])),
        )
    )
    fit = hsl.fit(hsl.load(spec))
    assert fit.twice_nll == pytest.approx(Peer(spec).twice_nll(fit.values), abs=1e-9)
    assert [fit.errors[name] for name in ("s[1]", "s[2]", "t[1]")] == [0, 0, 0]


@pytest.mark.parametrize("error", [1e-2, 1e-5, 1e-7])
def test_twice_nll_stays_accurate_under_a_tiny_poisson_error(error):
    model = hsl.load(simple([20], [5], [20], modifier("shapesys", "stat", [error])))
    with mpmath.workdps(50):
        counts = mpmath.mpf(20), (20 / mpmath.mpf(error)) ** 2
        wanted = sum(2 * (n - n * mpmath.log(n) + mpmath.loggamma(n + 1)) for n in counts)
    assert hsl.fit(model, minos=False).twice_nll == pytest.approx(float(wanted), abs=1e-6)
