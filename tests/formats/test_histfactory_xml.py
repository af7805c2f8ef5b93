"""HistFactory XML, against values recorded from ROOT 6.38.04 and from pyhf."""

import csv
import warnings
from collections import defaultdict

import numpy as np
import pytest
import uproot
from made_workspaces import ASYMPTOTIC, Peer

import hepstatlim as hsl

pytestmark = pytest.mark.filterwarnings("ignore:.* for the asymptotic formulae")

BAND = ["CLs_exp_m2", "CLs_exp_m1", "CLs_exp", "CLs_exp_p1", "CLs_exp_p2"]


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


@pytest.mark.filterwarnings("ignore:Parameter 'alpha_xsec' ends on its bound")
@pytest.mark.parametrize("name", ["plain", "fixed", "gamma", "lognormal", "uniform", "free"])
def test_likelihood_is_that_of_hist2workspace(top_xml, matches_root, name):
    matches_root(hsl.load(top_xml, measurement=name), name)


def test_likelihood_is_that_of_pyhf_on_request(top_xml, twice_nll):
    edit(top_xml, ">r</ParamSetting>", ">alpha_xsec</ParamSetting>")
    for name in ("sr.xml", "cr.xml", "side.xml"):  # pyhf's modifiers inherit no folder
        folder, path = name.removesuffix(".xml"), top_xml.with_name(name)
        text = path.read_text().replace(f' HistoPath="{folder}/"', "")
        for key in ("HistoName", "HistoNameHigh", "HistoNameLow"):
            text = text.replace(f'{key}="', f'{key}="{folder}/')
        path.write_text(text)
    edit(top_xml, "r Lumi gamma_stat_SR_bin_2", "Lumi")
    with warnings.catch_warnings(action="ignore"):
        from pyhf import readxml

        peer = Peer(readxml.parse(top_xml, top_xml.parent))
        readxml.clear_filecache()
    model, rng = hsl.load(top_xml, conventions="pyhf"), np.random.default_rng(1)
    assert {p.name for p in model.parameters} == set(peer.names)
    point = {p.name: p.start + (not p.fixed) * rng.uniform(0, 0.2) for p in model.parameters}
    assert twice_nll(model, point) == pytest.approx(peer.twice_nll(point), rel=1e-10)


def test_values_that_pyhf_computed(shared, twice_nll):
    folder, rows = shared / "data" / "histfactory_xml", defaultdict(dict)
    with (folder / "expected.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            rows[row["file"], row["patch"]][row["quantity"]] = float(row["value"])
    lower = set()
    for (file, measurement), expected in rows.items():
        model = hsl.load(folder / file, measurement=measurement, conventions="pyhf")
        fit = hsl.fit(model, minos=False)
        found = {
            "n_parameters": len(model.parameters),
            "n_bins": len(model.bin_names),
            "twice_nll_init": twice_nll(model),
            "twice_nll_min": fit.twice_nll,
            "mu_hat": fit.poi,
        }
        if "q0" in expected:
            found["q0"] = hsl.significance(model, **ASYMPTOTIC).z ** 2
        if "CLs_obs" in expected:
            test = hsl.hypotest(model, 1.0, **ASYMPTOTIC)
            found |= dict(zip(["CLs_obs", *BAND], [test.cls, *test.expected], strict=True))
        if fit.twice_nll < expected["twice_nll_min"] - 1e-3:
            lower.add(file.partition("/")[0])
            for quantity in ("twice_nll_min", "mu_hat", "CLs_obs"):
                del expected[quantity]
        for quantity, value in expected.items():
            limits = {"abs": 1e-4} if "nll" in quantity or quantity == "mu_hat" else {"rel": 1e-3}
            assert found[quantity] == pytest.approx(value, **limits), (file, quantity)
    # One model has two minima, and pyhf stops in the higher. test_pyhf_workspaces.py scans it.
    assert lower == {"multichan_coupledhistosys_histfactory", "xmlimport_input2"}


def test_paths_start_at_the_nearest_folder_above_that_has_them(top_xml, tmp_path, monkeypatch):
    moved = tmp_path / "config" / "deep" / "top.xml"
    moved.parent.mkdir(parents=True)
    moved.write_text(top_xml.read_text())
    other = tmp_path / "other"
    other.mkdir()
    for name in ("sr.xml", "cr.xml", "side.xml"):
        (other / name).write_text("another model's file")
    monkeypatch.chdir(other)
    assert hsl.load(moved) == hsl.load(top_xml)


def test_a_product_of_functions_may_be_the_signal_strength(top_xml):
    plain = hsl.load(top_xml)
    functions = "".join(
        f'<Function Name="{name}" Expression="sqrt(mu)" Dependents="mu[1,0,20]"/>' for name in "ab"
    )
    edit(top_xml, "<Input>sr.xml", functions + "<Input>sr.xml")
    edit(top_xml.with_name("sr.xml"), '<NormFactor Name="mu"', '<NormFactor Name="a"')
    with pytest.raises(hsl.InputError, match="not proportional to the signal strength"):
        hsl.load(top_xml)
    second = '<NormFactor Name="b" Val="1" Low="0" High="1"/><NormFactor Name="a"'
    edit(top_xml.with_name("sr.xml"), '<NormFactor Name="a"', second)
    assert hsl.load(top_xml).channels == plain.channels


def test_two_dimensions_count_their_bins_along_x_first(tmp_path):
    counts = np.array([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
    with uproot.recreate(tmp_path / "h.root") as file:
        file["h"] = counts, np.arange(3.0), np.arange(4.0)
    (tmp_path / "c.xml").write_text(
        '<Channel Name="c" InputFile="h.root"><Data HistoName="h"/><Sample Name="s" HistoName="h">'
        '<NormFactor Name="mu" Val="1" Low="0" High="9"/></Sample></Channel>'
    )
    (tmp_path / "top.xml").write_text(
        '<Combination><Input>c.xml</Input><Measurement Name="m" Lumi="1" LumiRelErr="0">'
        "<POI>mu</POI></Measurement></Combination>"
    )
    assert hsl.load(tmp_path / "top.xml").counts.tolist() == [1, 4, 2, 5, 3, 6]


def test_what_root_ignores_or_caps_is_recorded(top_xml):
    edit(top_xml, ">r</ParamSetting>", ">r alpha_jse</ParamSetting>")
    assert "alpha_jse" in hsl.load(top_xml).conventions["ignored, as in ROOT"]
    edit(top_xml, 'RelativeUncertainty="0.4"', 'RelativeUncertainty="0.2"')
    with pytest.warns(hsl.StatisticsWarning, match="peaks at 0.4, not at 1"):
        hsl.load(top_xml, measurement="gamma")


def test_a_channel_without_data_is_blind(top_xml):
    edit(top_xml.with_name("sr.xml"), '<Data HistoName="data"/>', "")
    assert hsl.load(top_xml).blind


@pytest.mark.parametrize(
    ("doctype", "name"),
    [
        ('<!DOCTYPE Channel [<!ENTITY a "SR"><!ENTITY b "&a;&a;">]>', "&b;"),
        ('<!DOCTYPE Channel [<!ENTITY b SYSTEM "name.txt">]>', "SR"),
        ('<!DOCTYPE Channel SYSTEM "own.dtd">', "&b;"),
    ],
)
def test_entities_are_refused(top_xml, doctype, name):
    top_xml.with_name("name.txt").write_text("SR")
    top_xml.with_name("own.dtd").write_text('<!ENTITY b "SR">')
    edit(top_xml.with_name("sr.xml"), "<!DOCTYPE Channel SYSTEM 'HistFactorySchema.dtd'>", doctype)
    edit(top_xml.with_name("sr.xml"), 'Name="SR"', f'Name="{name}"')
    with pytest.raises(hsl.InputError, match="entities are not expanded"):
        hsl.load(top_xml)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("sr.xml", "<OverallSys", "<OverAllSys", r"sr.xml, line 7.*Did you mean 'OverallSys'"),
        ("sr.xml", 'Low="0.97"', 'Low="0,97"', "Low is '0,97'. Give a number"),
        ("sr.xml", 'Low="0.97"', 'low="0.97"', "Did you mean 'Low'"),
        ("sr.xml", 'Low="0.97"', 'Low="-0.1"', "must be above 0"),
        ("sr.xml", 'Activate="True"', 'Activate="true"', "Did you mean 'True'"),
        ("sr.xml", '"top_up"', '"top_upp"', "Did you mean 'sr/top_up'"),
        ("sr.xml", 'Val="1" Low="0"', 'Val="30" Low="0"', "Val must lie between"),
        ("sr.xml", 'HistoName="rare"', 'HistoPath="cr" HistoName="top"', r"has \[2\] bins"),
        ("sr.xml", '"rare_shape"', '"fake_rate"', "'fake_rate' have other errors elsewhere"),
        ("sr.xml", "</Channel>", "", "not valid XML"),
        ("sr.xml", "input.root", "lost.root", "Cannot open .*lost.root"),
        ("top.xml", "cr.xml", "lost.xml", "names the channel file lost.xml"),
        ("top.xml", "<POI>mu<", "<POI>mue<", "Did you mean 'mu'"),
        ("top.xml", "sqrt(k", "system(k", "'system' is no function"),
        ("top.xml", "k[1,0.1,5]", "k[1,0.1,5,6]", "Write Dependents as"),
    ],
)
def test_faults_are_named(top_xml, file, old, new, message):
    edit(top_xml.with_name(file), old, new)
    with pytest.raises(hsl.InputError, match=message):
        hsl.load(top_xml)


def test_wrong_requests_are_named(top_xml):
    for path, options, message in (
        (top_xml.with_name("sr.xml"), {}, "Give the top-level file"),
        (top_xml, {"measurement": "plane"}, "Did you mean 'plain'"),
        (top_xml, {"mass": 100}, "mass has no meaning"),
        (top_xml, {"conventions": "combine"}, "Unknown conventions"),
    ):
        with pytest.raises(hsl.InputError, match=message):
            hsl.load(path, **options)
