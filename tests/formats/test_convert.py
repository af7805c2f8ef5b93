"""Exported workspaces, run in pyhf."""

import json

import numpy as np
import pytest
from made_workspaces import ASYMPTOTIC, Peer, random_workspace

import hepstatlim as hsl
from hepstatlim.cli.app import main
from hepstatlim.model.formulas import MULTIPLY, Formula, Step
from hepstatlim.model.modifiers import Form, Linear, Noise, Norm, PerBin, Shape
from hepstatlim.model.parameters import Constraint, Parameter
from hepstatlim.model.samples import Channel, Sample

pytestmark = pytest.mark.filterwarnings("ignore:.* for the asymptotic formulae")

PROFILED = {"systematics": "profile", **ASYMPTOTIC}
PULL = Parameter("a", 0.0, constraint=Constraint.gaussian(0.0, 1.0))


def gaussian(value, error, name=None):
    return hsl.Measured(value, error, "gaussian", name=name)


def search(*modifiers, parameters=(PULL,), nominal=(50.0, 30.0)):
    samples = Sample("s", (5.0, 9.0), (Linear("mu"),)), Sample("b", nominal, modifiers)
    channel = Channel("SR", samples, (58.0, 33.0))
    return hsl.Model((channel,), (Parameter("mu", lower=0.0), *parameters))


def per_bin(*constraints, **fields):
    parameters = [Parameter(f"g{i}", lower=0.0, constraint=c) for i, c in enumerate(constraints)]
    parameters[0] = parameters[0]._replace(**fields)
    return search(PerBin(("g0", "g1")), parameters=parameters)


def test_a_workspace_comes_back_with_its_likelihood_and_names():
    spec = random_workspace(3)
    result = hsl.convert(spec)
    assert result.exact
    before, after, rng = Peer(spec), Peer(result.workspace), np.random.default_rng(0)
    assert sorted(after.names) == sorted(before.names)
    point = {name: rng.uniform(0.8, 1.2) for name in before.names}
    assert after.twice_nll(point) == pytest.approx(before.twice_nll(point), rel=1e-12)


EXACT = {
    "sideband": lambda: hsl.Counting(30, hsl.Measured.sideband(100, 4), gaussian(5, 0.5)),
    "gamma": lambda: hsl.Counting(30, hsl.Measured(25, 3, "gamma")),
    "shared": lambda: hsl.Counting([30, 9], [gaussian(25, 4, "b"), gaussian(10, 1, "b")]),
    "tiny unit": lambda: hsl.Counting(30, 25, 0.01),
    "simplified": lambda: hsl.simplified([60, 22], [52, 20], [[25, 6], [6, 9]], [3, 4]),
    "moved pull": lambda: search(
        Norm("a", 0.8, 1.1), parameters=[PULL._replace(constraint=Constraint.gaussian(0.7, 1))]
    ),
    "fixed pull": lambda: search(
        Norm("a", 0.8, 1.1), parameters=[PULL._replace(start=0.5, fixed=True)]
    ),
    "fixed formula": lambda: search(
        Formula(("k", Step(MULTIPLY, 0, 0))), parameters=[Parameter("k", 1.1, fixed=True)]
    ),
    "moved bins": lambda: per_bin(Constraint.poisson(90, 100), Constraint.poisson(50, 40)),
    "fixed free bin": lambda: per_bin(None, None, start=1.1, fixed=True),
    "fixed bin": lambda: per_bin(*[Constraint.gaussian(1, 0.1)] * 2, start=1.2, fixed=True),
}


@pytest.mark.filterwarnings("ignore:Parameter 'g0.0.' ends on its bound")  # which holds it
@pytest.mark.parametrize("name", EXACT)
def test_an_exact_export_has_our_limit_in_pyhf(name, pyhf_cls):
    model = EXACT[name]()
    workspace = hsl.convert(model, exact=True).workspace
    limit = hsl.upper_limit(model, **PROFILED).value
    assert pyhf_cls(workspace, limit) == pytest.approx(0.05, rel=1e-3)
    assert hsl.upper_limit(workspace, **PROFILED).value == pytest.approx(limit, rel=1e-6)


UNEVEN = Shape("a", (48.0, 29.0), (55.0, 31.0))
LOSSY = {
    "exponential interpolation": lambda: hsl.Counting(30, hsl.Measured(25, 3)),
    "blended interpolation": lambda: search(Norm("a", 0.9, 1.05, "blended")),
    "quadratic interpolation": lambda: search(UNEVEN._replace(interpolation="quadratic")),
    "scaled interpolation": lambda: search(UNEVEN._replace(steepness=2.0)),
    "no longer kept above 0": lambda: search(Form("floored"), UNEVEN),
    "not in its logarithm": lambda: search(Form("logarithmic"), Shape("a", (48, 32), (52, 28))),
    "became one staterror": lambda: search(Noise(("a", None), (3.0, 2.0))),
    "formula became a normsys": lambda: search(
        Formula(("k", Step(MULTIPLY, 0, 0))),
        parameters=[Parameter("k", constraint=Constraint.gaussian(1, 0.05))],
    ),
    "linear factor became a normsys": lambda: search(Linear("a", 1.0, 0.05), UNEVEN),
    "Two factors on one sample": lambda: search(Norm("a", 0.97, 1.03), Norm("a", 0.95, 1.02)),
    "became a unit Gaussian": lambda: search(UNEVEN, parameters=[PULL._replace(skew=0.02)]),
    "became a Gaussian": lambda: hsl.Counting(30, 25, hsl.Measured.efficiency(80, 100, 5)),
}


@pytest.mark.parametrize("loss", LOSSY)
def test_each_loss_is_named_and_the_rest_is_near(loss, pyhf_cls):
    model = LOSSY[loss]()
    result = hsl.convert(model)
    (sentence,) = result.lost
    assert loss in sentence
    limit = hsl.upper_limit(model, **PROFILED).value
    assert pyhf_cls(result.workspace, limit) == pytest.approx(0.05, rel=0.1)
    with pytest.raises(hsl.InputError, match=loss):
        hsl.convert(model, exact=True)


def test_what_root_has_beyond_pyhf_is_listed(top_xml):
    result = hsl.convert(top_xml)
    assert sorted(result.lost.values()) == [
        ("SR/signal", "SR/top"),
        ("gamma_stat_SR_bin_1", "gamma_stat_SR_bin_2"),
        ("k in CR/top",),
    ]
    assert len(Peer(result.workspace).names) == len(hsl.load(top_xml).parameters) - 1  # less r


def test_blind_data_stay_hidden():
    result = hsl.convert(search().blinded())
    assert result.workspace["observations"][0]["data"] == [50, 30]
    assert list(result.lost.values()) == [("SR",)]


def test_command(tmp_path, capsys):
    path = tmp_path / "out.json"
    main(["convert", "--n", "30", "--background", "25+-3", "-o", str(path), "--json"])
    assert list(json.loads(capsys.readouterr().out)["lost"].values()) == [["background"]]
    assert hsl.load(path).counts.tolist() == [30]
    with pytest.raises(SystemExit):
        main(["convert", str(path), "-o", str(path)])
    assert "would be overwritten" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        main(["convert", "--n", "3", "--background", "2+-1", "-o", f"{path}.json", "--exact"])
    assert [file.name for file in tmp_path.iterdir()] == ["out.json"]
