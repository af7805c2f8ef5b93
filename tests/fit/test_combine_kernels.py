"""Forms, noise, formulas and skewed constraints in the kernels, against finite differences."""

import numpy as np
import pytest

import hepstatlim as hsl
from hepstatlim.fit.compiled import BinnedLikelihood
from hepstatlim.fit.kernels.arrays import used_parameters
from hepstatlim.io.formula_grammar import Program, parse_formula
from hepstatlim.methods.bins import Bin
from hepstatlim.model.modifiers import Form, Linear, Noise, Norm, PerBin, Shape
from hepstatlim.model.parameters import Constraint, Parameter
from hepstatlim.model.samples import Channel, Sample

GAUSSIAN = Constraint.gaussian(0, 1)
PARAMETERS = (
    Parameter("mu", lower=0.0),
    *(Parameter(name, 0.0, constraint=GAUSSIAN) for name in ("a", "b", "x", "y", "z")),
    Parameter("g", 1.0, 0.0, constraint=Constraint.poisson(9, 9)),
    Parameter("k", 1.2, constraint=Constraint.gaussian(1.2, 0.3), skew=0.4),
    Parameter("f", 0.8, constraint=Constraint.gaussian(0.8, 0.1)),
)
# The last bin of A crosses the floor at about a = -0.8.
A = Shape("a", (23.0, 31.5, -0.5), (19.0, 28.0, 7.0))
B = Shape("b", (18.0, 32.0, 4.0), (25.0, 26.5, 2.5), "smooth", 2.5)
BLEND = Norm("a", 0.7, 1.1, "blended")
POOLED = Noise(("x", "y", None), (2.0, 1.0, 0.5))


def formula(text):
    program = Program()
    nodes = [program.node(name) for name in "kfg"]
    return program.formula(parse_formula(text, "kfg", nodes, program))


def model_with(modifiers):
    form = [m for m in modifiers if isinstance(m, Form)]
    rest = [m for m in modifiers if m not in form]
    noise = [POOLED._replace(errors=(1.0, 3.0, 0.0))] * (POOLED in modifiers)
    samples = (
        Sample("signal", (20.0, 30.0, 4.0), (*form, Linear("mu"), *rest)),
        Sample("background", (20.0, 30.0, 4.0), (*form, Norm("b", 0.9, 1.3, "blended"), *rest)),
        Sample("other", (14.0, 12.0, 9.0), (Linear("k"), *noise, PerBin((None, None, "g")))),
        Sample("lone", (4.0, 2.0, 1.0), (Linear("f"), Noise((None, None, "z"), (0.0, 0.0, 0.6)))),
    )
    return hsl.Model((Channel("sr", samples, (51.0, 47.0, 12.0)),), PARAMETERS)


CASES = {
    "blend": [BLEND],
    "steep": [B],
    **{kind: [Form(kind), A, B, BLEND] for kind in ("floored", "rescaled", "logarithmic")},
    "twice": [Form("logarithmic"), A, B._replace(parameter="a")],
    "noise": [POOLED, BLEND],
    "rescaled per bin": [Form("rescaled"), A, B, PerBin((None, None, "g"))],
    **{f"{kind} noise": [Form(kind), A, B, BLEND, POOLED] for kind in ("floored", "logarithmic")},
    "formula noise": [formula("k*f/g"), formula("k*f"), POOLED, B],
    **{
        text: [formula(text), BLEND]
        for text in (
            "k^f+g**2",
            "k*k/(k+f)",
            "sqrt(k)*exp(-f)+log(1+g)*log10(k+1)",
            "2+sin(k)*cos(f)-tan(f/2)",
            "atan(k)*tanh(f)+erf(g*k)",
            "max(k,f)*min(f,2*g)+abs(f-2*k)",
        )
    },
}
POINTS = [(-1.7, 0.3, 0.4), (-0.6, -0.2, 0.0), (0.3, 1.4, 2.0), (1.4, -0.7, 0.0)]


def points(likelihood):
    rng = np.random.default_rng(1)
    for a, b, mu in POINTS:
        given = {"a": a, "b": b, "mu": mu}
        moved = (
            p.start if p.fixed else p.start * rng.uniform(0.8, 1.2) or rng.uniform(-1.5, 1.5)
            for p in likelihood.parameters
        )
        yield np.array([given.get(p.name, x) for p, x in zip(likelihood.parameters, moved)])  # noqa: B905


def objective_of(likelihood):
    data = likelihood.observed
    return likelihood.objective(likelihood.minimize(data, likelihood.starts(data), {}))


def assert_derivatives(objective, x, step=1e-5, tolerance=1e-6):
    free = np.flatnonzero(objective.lower < objective.upper)

    def differences(function):
        moves = step * np.eye(x.size)[free]
        return np.array([(function(x + d) - function(x - d)) / (2 * step) for d in moves])

    slopes, curvatures = objective.gradient(x)[free], objective.hessian(x)[np.ix_(free, free)]
    np.testing.assert_allclose(slopes, differences(objective.value), tolerance, tolerance)
    expected = differences(objective.gradient)[:, free]
    np.testing.assert_allclose(curvatures, expected, tolerance, 10 * tolerance)


@pytest.mark.parametrize("case", CASES)
def test_gradient_and_hessian(case):
    likelihood = BinnedLikelihood(model_with(CASES[case]))
    objective = objective_of(likelihood)
    for x in points(likelihood):
        assert_derivatives(objective, x)


@pytest.mark.parametrize("kind", ["floored", "rescaled"])
def test_derivatives_in_the_rounded_corner_of_a_floor(kind):
    shift = Shape("a", (24.0, 34.0, -4.0), (16.0, 26.0, 12.0))
    likelihood = BinnedLikelihood(model_with([Form(kind), shift, B]))
    x = next(points(likelihood))
    x[1:3] = -0.5 + 4e-5, 0.0
    assert_derivatives(objective_of(likelihood), x, step=1e-8, tolerance=1e-4)


def test_derivatives_where_a_formula_is_zero():
    likelihood = BinnedLikelihood(model_with([formula("k-f")]))
    x, names = next(points(likelihood)), [p.name for p in likelihood.parameters]
    x[names.index("k")] = x[names.index("f")]
    assert_derivatives(objective_of(likelihood), x)


@pytest.mark.parametrize("case", CASES)
def test_kernels_channels_and_bins_agree_on_the_yields(case):
    model = model_with(CASES[case])
    likelihood = BinnedLikelihood(model)
    for x in points(likelihood):
        x[0] = mu = float(x[0] > 0)
        values = {p.name: value for p, value in zip(likelihood.parameters, x, strict=True)}
        compiled = likelihood.asimov(x)[:3]
        np.testing.assert_allclose(compiled, sum(model.channels[0].yields(values)), 1e-10)
        arrays = {p.name: np.full(2, values[p.name]) for p in model.nuisances}
        parts = np.array([counted.yields(arrays) for counted in Bin.all_of(model)])
        np.testing.assert_allclose(compiled, mu * parts[:, 0, 1] + parts[:, 1, 1], 1e-10)


def test_the_parameters_behind_noise_and_formulas_count_as_used():
    samples = (
        Sample("signal", (5.0,), (Linear("mu"),)),
        Sample("background", (9.0,), (formula("k*f"), Noise(("x",), (1.0,)))),
    )
    likelihood = BinnedLikelihood(hsl.Model((Channel("sr", samples, (9.0,)),), PARAMETERS))
    used = used_parameters(likelihood.for_toys()[0])
    names = {p.name for p, own in zip(likelihood.parameters, used, strict=True) if own}
    assert names & {p.name for p in PARAMETERS} == {"mu", "k", "f", "x"}


@pytest.mark.parametrize("case", ["rescaled", "logarithmic noise", "formula noise"])
@pytest.mark.parametrize("asimov", ["postfit", "prefit"])
@pytest.mark.filterwarnings("ignore::hepstatlim.StatisticsWarning")
def test_the_analytic_error_of_a_limit(case, asimov):
    model = model_with(CASES[case])
    options = {"calculator": "asymptotic", "asimov": asimov}
    shifts = hsl.upper_limit(model, **options).shifts
    inputs = model.inputs()
    slopes = {}
    for name, given in inputs.items():
        step = 0.01 * given.variance**0.5
        up, down = (
            hsl.upper_limit(model.with_inputs({name: given.value + d}), error=None, **options).value
            for d in (step, -step)
        )
        slopes[name] = (up - down) / (2 * step)
    fitted = dict(
        zip(model.count_inputs, BinnedLikelihood(model).asimov(best(model)), strict=False)
    )
    fitted |= hsl.fit(model).values
    for name, given in model.inputs(fitted).items():
        expected = slopes[name] * given.variance**0.5
        assert shifts.get(name, 0.0) == pytest.approx(expected, rel=0.01, abs=2e-4), name


def best(model):
    likelihood = BinnedLikelihood(model)
    return likelihood.minimize(likelihood.observed, likelihood.starts(None), {}).x


@pytest.mark.parametrize(
    "modifiers",
    [[Noise(("x", "x", None), (1.0,) * 3)], [POOLED, Linear("x")], [POOLED, PerBin(("g",) * 3)]],
)
def test_noise_that_the_kernels_cannot_take_is_refused(modifiers):
    with pytest.raises(hsl.InputError, match="adds noise to a bin"):
        model_with(modifiers)
