"""HS3 files that ROOT 6.38.04 exported, against ROOT's own likelihood."""

import json
from pathlib import Path

import numpy as np
import pytest
from made_workspaces import ASYMPTOTIC

import hepstatlim as hsl

EXPORTED = Path(__file__).parent / "root"


@pytest.fixture
def document():
    return json.loads((EXPORTED / "plain_hs3.json").read_text())


def named(entries, name):
    return next(entry for entry in entries if entry["name"] == name)


@pytest.mark.parametrize("name", ["plain", "fixed"])
def test_likelihood_is_that_of_the_exported_workspace(matches_root, name):
    matches_root(hsl.load(EXPORTED / f"{name}_hs3.json"), name)


def test_observed_data_are_the_default_and_asimov_data_can_be_chosen(document):
    assert hsl.load(document).counts.tolist() == [210, 120, 31, 17, 9, 2, 25, 43]
    asimov = hsl.load(document, measurement="simPdf_asimovData")
    assert asimov.counts == pytest.approx(asimov.signal_yields + asimov.background_yields)


@pytest.mark.filterwarnings("ignore:.* for the asymptotic formulae")
@pytest.mark.parametrize("name", ["correlated", "uncorrelated"])
def test_pyhs3_examples_equal_their_pyhf_twins(shared, name):
    stem = shared / "data" / "pyhf" / "hs3" / f"simplemodel_{name}-background"
    hs3, twin = (hsl.hypotest(f"{stem}_{end}.json", 1.0, **ASYMPTOTIC) for end in ("hs3", "hifa"))
    assert [hs3.cls, *hs3.expected] == pytest.approx([twin.cls, *twin.expected], rel=1e-5)


def test_absolute_errors_are_told_from_the_ranges(document):
    relative = hsl.load(document)
    fakes = named(named(document["distributions"], "model_SR")["samples"], "fakes")
    data = named(fakes["modifiers"], "fake_rate")["data"]
    data["vals"] = np.multiply(data["vals"], fakes["data"]["contents"]).tolist()
    absolute = hsl.load(document)
    assert "absolute" in absolute.conventions["fake_rate"]
    for ours, theirs in zip(absolute.nuisances, relative.nuisances, strict=True):
        assert ours.constraint == pytest.approx(theirs.constraint)


def test_a_constraint_may_stand_beside_the_likelihood(document):
    term = {"name": "on_k", "type": "gaussian_dist", "x": 1.1, "mean": "k", "sigma": 0.2}
    document["distributions"].append(term)
    named(document["likelihoods"], "simPdf_obsData")["aux_distributions"] = ["on_k"]
    constraint = next(p for p in hsl.load(document).parameters if p.name == "k").constraint
    assert (constraint.centre, constraint.variance) == pytest.approx((1.1, 0.04))


def test_two_dimensions_as_root_writes_them():
    axes = [{"name": "x", "min": 0, "max": 2, "nbins": 2}, {"name": "y", "edges": [0, 1, 2, 9]}]
    names = [f"g_{x}_{y}" for y in range(3) for x in range(2)]
    modifiers = [
        {"name": "mu", "type": "normfactor"},
        {"name": "g", "type": "shapesys", "parameters": names, "data": {"vals": [0.1] * 6}},
    ]
    sample = {"name": "s", "data": {"contents": [1, 2, 3, 4, 5, 6]}, "modifiers": modifiers}
    points = {"entries": [[1.5, 0.5], [0.5, 5.5]], "weights": [7, 2]}
    document = {
        "analyses": [{"name": "a", "likelihood": "l", "parameters_of_interest": ["mu"]}],
        "likelihoods": [{"name": "l", "distributions": ["c"], "data": ["d"]}],
        "distributions": [
            {"name": "c", "type": "histfactory_dist", "axes": axes, "samples": [sample]}
        ],
        "data": [{"name": "d", "type": "unbinned", "axes": axes, **points}],
    }
    model = hsl.load(document)
    assert model.counts.tolist() == [0, 0, 2, 7, 0, 0]
    assert model.channels[0].samples[0].yields({"g_1_0": 10}).tolist() == [1, 2, 3, 40, 5, 6]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"histfactory_dist"', '"crystalball_dist"', "Only a histfactory_dist"),
        ('"gaussian_dist"', '"lognormal_dist"', "Only a gaussian_dist"),
        ('"type": "normsys"', '"type": "normsis"', "Did you mean 'normsys'"),
        ('"type": "normsys"', '"type": "normsys", "interpolation": 0', "interpolation 0"),
        ("[31, 17, 9, 2]", "[31, 17, 9]", "has 4 bins, and its data 3"),
        ("[1, 2.5, 4, 2]", '[1, "2.5", 4, 2]', "needs a list of numbers"),
        ('"sqrt(k+r/10)"', '"sqrt(q)"', "'q', which is no parameter"),
        ('"sqrt(k+r/10)"', '"x[1]"', "has lost a parameter's name"),
        ('"sqrt(k+r/10)"', '"transfer"', "refers to itself"),
        ('"analyses"', '"other"', "It has no analysis"),
        ('["mu"]', '["Lumi"]', "must be a NormFactor"),
    ],
)
def test_faults_are_named(document, old, new, message):
    text = json.dumps(document)
    assert old in text
    with pytest.raises(hsl.InputError, match=message):
        hsl.load(json.loads(text.replace(old, new)))
