"""Models from hist objects, with each way in which those can mislead."""

import json

import boost_histogram as bh
import hist
import numpy as np
import pytest
import uhi.io.json
import uproot
from made_workspaces import ASYMPTOTIC, modifier, normsys, sample, signal, workspace

import hepstatlim as hsl

pytestmark = pytest.mark.filterwarnings("ignore:.* for the asymptotic formulae")

ROLES = {"data": "data", "signal": "Z_M500", "backgrounds": {"dy": "DY_*", "top": "top"}}
# dataset: entries in each bin, and their weight.
FILLS = {
    "top": ([40, 20, 10], 0.25),
    "Z_M500": ([10, 20, 30], 0.1),
    "DY_low": ([30, 10, 2], 0.5),
    "data": ([27, 14, 6], 1.0),
    "Z_M87p5": ([30, 20, 10], 0.1),
    "DY_high": ([5, 15, 10], 0.2),
}


def category(name):
    return hist.axis.StrCategory([], growth=True, name=name)


def filled(*more, storage="weight", first=None):
    variable = hist.axis.Regular(3, 0, 3, name="m")
    h = hist.Hist(first or category("dataset"), *map(category, more), variable, storage=storage)
    defaults = {"region": "SR", "systematic": "nominal"}
    for dataset, (entries, weight) in FILLS.items():
        add(h, dataset, entries, weight, **{name: defaults[name] for name in more})
    return h


def add(h, dataset, entries, weight=1.0, **categories):
    h.fill(dataset=dataset, m=np.repeat([0.5, 1.5, 2.5], entries), weight=weight, **categories)


def build(h, **options):
    return hsl.from_hist(h, **ROLES | options)


def process(model, name, channel=0):
    return next(s for s in model.channels[channel].samples if s.name == name)


def test_limit_is_that_of_the_workspace_written_by_hand():
    def stat(name, variances):
        return modifier("staterror", name, np.sqrt(variances).tolist())

    by_hand = workspace(
        SR=(
            [27, 14, 6],
            signal([1.0, 2.0, 3.0], stat("signal", [0.1, 0.2, 0.3])),
            sample("dy", [16.0, 8.0, 3.0], stat("mc", [7.7, 3.1, 0.9]), normsys("k", 0.8, 1.1)),
            sample("top", [10.0, 5.0, 2.5], stat("mc", [2.5, 1.25, 0.625])),
        )
    )
    model = build(filled(), systematics={"k": {"norm": ("+10%", "-20%"), "samples": "dy"}})
    ours, theirs = (hsl.upper_limit(m, **ASYMPTOTIC) for m in (model, by_hand))
    assert [ours.value, *ours.expected] == pytest.approx([theirs.value, *theirs.expected])
    assert ours.conventions["samples left out"] == "Z_M87p5"


def test_every_container_gives_one_model(tmp_path):
    h = filled("region")
    model = build(h)
    by_dataset = {name: h[name, "SR", :] for name in FILLS}
    path, nested = tmp_path / "h.json", tmp_path / "nested.json"
    path.write_text(json.dumps(h, default=uhi.io.json.default))
    nested.write_text(json.dumps(by_dataset, default=uhi.io.json.default))
    with uproot.recreate(tmp_path / "h.root") as file:
        file["h"] = h
    with uproot.open(tmp_path / "h.root") as file:
        stored = file["h"].to_hist()
    own_axis = {
        name: hist.Hist(category("dataset"), h.axes[-1], storage="weight") for name in FILLS
    }
    for name, own in own_axis.items():
        add(own, name, *FILLS[name])
    for source in (bh.Histogram(h), by_dataset, own_axis, path, str(nested), stored):
        assert build(source) == model
    assert build({"SR": by_dataset}, levels=("region", "sample")) == model
    assert (
        build({("SR", k): v for k, v in by_dataset.items()}, levels=("region", "sample")) == model
    )
    with pytest.raises(hsl.InputError, match="Say what the keys are"):
        build({"mass": h, "pt": h})
    with pytest.raises(hsl.InputError, match=r"Pass it to hsl\.from_hist"):
        hsl.load(path)


def test_masses_come_from_names_or_from_an_axis():
    models = build(filled(), signal="Z_M{mass}")
    assert list(models) == [87.5, 500]
    assert models[87.5].signal_yields == pytest.approx([3, 2, 1])
    assert build(filled(), signal={500: "Z_M500", 87.5: "Z_M87*"}) == models
    assert list(build(filled(), signal="*M{mass}*")) == [87.5, 500]
    masses = hist.axis.IntCategory([], growth=True, name="mass")
    h = hist.Hist(
        masses, category("dataset"), hist.axis.Regular(3, 0, 3, name="m"), storage="weight"
    )
    for dataset, (entries, weight) in FILLS.items():  # the mass 1 is not at position 1
        mass = {"Z_M500": 500, "Z_M87p5": 1}.get(dataset, 0)
        add(h, "Z" if mass else dataset, entries, weight, mass=mass)
    by_axis = build(h, signal="Z", mass_axis="mass")
    assert list(by_axis) == [1, 500]
    assert by_axis[1].signal_yields == pytest.approx([3, 2, 1])
    assert by_axis[500].channels == models[500].channels


def test_variations_reach_only_what_was_filled_with_them():
    h = filled("region", "systematic")
    add(h, "DY_low", [32, 12, 2], 0.5, region="SR", systematic="pileupUp")
    add(h, "DY_low", [28, 10, 0], 0.5, region="SR", systematic="pileupDown")
    model = build(h)
    assert process(model, "dy").yields({"pileup": 1}) == pytest.approx([17, 9, 3])
    assert process(model, "dy").yields({"pileup": -1}) == pytest.approx([15, 8, 2])
    assert process(model, "top").yields({"pileup": 1}) == pytest.approx([10, 5, 2.5])
    add(h, "top", [44, 20, 8], 0.25, region="SR", systematic="herwig")
    with pytest.raises(hsl.InputError, match="'herwig' has no other side"):
        build(h)
    assert build(h, ignore="her*") == model
    mirrored = build(h, variations={"shower": ("herwig", "mirror")})
    assert process(mirrored, "top").yields({"shower": -1}) == pytest.approx([9, 5, 3])
    one_sided = build(h, variations={"shower": ("herwig", "nominal")})
    assert process(one_sided, "top").yields({"shower": -1}) == pytest.approx([10, 5, 2.5])
    assert process(one_sided, "dy").yields({"shower": 1}) == pytest.approx([16, 8, 3])
    add(h, "top", [44, 20, 8], 0.25, region="SR", systematic="pileupUp")
    with pytest.raises(hsl.InputError, match="top/SR/pileupDown is empty"):
        build(h, ignore="herwig")


def test_regions_scales_and_a_free_normalisation():
    h = filled("region")
    add(h, "top", [400, 0, 0], 0.25, region="CR")
    add(h, "data", [300, 0, 0], region="CR")
    model = build(h, free="top", scale={"top": 2.0}, control="CR", bins={"SR": [0, 1, 3]})
    assert process(model, "top").nominal == pytest.approx([20, 15])
    assert model.defaults["control"] == ("CR",)
    alone = build(h, regions="CR", free="top", scale={"top": 2.0})
    assert hsl.fit(alone, minos=False).values["top normalisation"] == pytest.approx(1.5, rel=1e-4)
    assert build(h, data=None).blind


def test_an_absent_dataset_is_a_typo_unless_declared():
    backgrounds = ROLES["backgrounds"] | {"rare": "WWZ"}
    with pytest.raises(hsl.InputError, match="may_be_empty='WWZ'"):
        build(filled(), backgrounds=backgrounds)
    assert build(filled(), backgrounds=backgrounds, may_be_empty="WWZ") == build(filled())


def test_a_star_in_a_name_is_no_wildcard():
    h = filled()
    add(h, "DY_*", [1, 1, 1])
    assert process(build(h), "dy").nominal == (1, 1, 1)


@pytest.mark.parametrize("value", [3.0, np.nan, -1.0])
def test_flow_bins_need_a_decision(value):
    h = filled()
    h.fill(dataset="top", m=[value], weight=2.0)
    with pytest.raises(hsl.InputError, match='overflow = "fold"'):
        build(h)
    assert sum(process(build(h, overflow="fold"), "top").nominal) == pytest.approx(19.5)
    assert sum(process(build(h, overflow="drop"), "top").nominal) == pytest.approx(17.5)


def test_unknown_errors_are_not_guessed(tmp_path):
    weighted = filled(storage="double")
    by_hand = hist.Hist(*weighted.axes)
    by_hand[...] = weighted.values()
    whole = hist.Hist(*weighted.axes)
    for dataset, (entries, _) in FILLS.items():
        add(whole, dataset, entries, 1.0 if dataset == "data" else 2.0)
    (tmp_path / "h.json").write_text(json.dumps(whole, default=uhi.io.json.default))
    for source in (weighted, by_hand, tmp_path / "h.json"):
        with pytest.raises(hsl.InputError, match="no sums of squared weights"):
            build(source)
    assert build(weighted, mc_statistics=False) == build(filled(), mc_statistics=False)


def test_what_the_filling_hid_is_refused():
    fixed = filled(first=hist.axis.StrCategory(list(FILLS)[:-1], name="dataset"))
    nan, scaled, negative, renamed = filled(), filled() * 2, filled(), filled("systematic")
    add(nan, "top", [1, 0, 0], np.nan)
    add(negative, "top", [0, 0, 1], -9.0)
    add(renamed, "run2", [1, 1, 1], systematic="none")
    profile = hist.Hist(category("dataset"), storage="mean")
    for source, options, message in (
        (fixed, {}, "into a hidden bin"),
        (nan, {}, "top holds a NaN"),
        (scaled, {}, "weighted or scaled"),
        (negative, {}, "bin 2: the expected background is negative"),
        (renamed, {"data": "run2", "ignore": "none"}, "Fill the data as 'nominal'"),
        (profile, {}, "It is a profile"),
    ):
        with pytest.raises(hsl.InputError, match=message):
            build(source, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backgrounds": {"dy": "DY_*", "low": "*_low"}}, "'DY_low' would count in both"),
        ({"backgrounds": "*"}, "would count in both"),
        ({"signal": "Zp_M{mass}"}, "No sample matches"),
        ({"sample_axis": "sample"}, "'dataset' has categories but no role"),
        ({"nominal": "nom"}, "There is no variation 'nom'"),
        ({"regions": "CR"}, "No region matches 'CR'"),
        ({"bins": [0, 0.7, 3]}, "no bin edge at 0.7"),
        ({"systematics": {"k": {"norm": "4%", "samples": "dyy"}}}, "Did you mean 'dy'"),
        ({"systematics": {"k": {"nrom": "4%"}}}, "norm"),
        ({"scale": {"data": 2}}, "must stay raw counts"),
        ({"overflow": "keep"}, "overflow"),
    ],
)
def test_wrong_requests_are_named(options, message):
    with pytest.raises(hsl.InputError, match=message):
        build(filled("region", "systematic"), **options)


def test_pickles_and_oversized_files_are_not_opened(tmp_path):
    for call in (build, hsl.load):
        with pytest.raises(hsl.InputError, match="is a pickle"):
            call(tmp_path / "output.coffea")
    content = json.loads(json.dumps(filled(), default=uhi.io.json.default))
    content["axes"][1]["bins"] = 10**9
    (tmp_path / "h.json").write_text(json.dumps(content))
    with pytest.raises(hsl.InputError, match="over 100,000,000 bins"):
        build(tmp_path / "h.json")
