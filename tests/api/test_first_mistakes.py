"""What a new user is likely to try is accepted, or refused with the right cure."""

import json
from dataclasses import replace

import boost_histogram as bh
import pytest
import uhi.io.json
from iminuit.cost import NormalConstraint
from matplotlib.figure import Figure

import hepstatlim as hsl
from hepstatlim.analysis.reading import read_analysis
from hepstatlim.io.uhi_json import read_uhi

MODELS = {100: hsl.Counting(n=0, sensitivity=6.0), 200: hsl.Counting(n=0, sensitivity=1.5)}
COST = NormalConstraint("mu", 1.0, 2.0)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mc").mkdir()
    (tmp_path / "t.xlsx").write_bytes(b"PK\x03\x04\xff")
    (tmp_path / "fb.csv").write_text(",Mass,xsec (fb)\n0,100,2000\n1,200,500\n")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hsl.scan(MODELS, mass=200), "masses=200"),
        (lambda: hsl.p_values("card.txt", mass=200), "masses=200"),
        (lambda: hsl.upper_limit(MODELS[100], masses=200), "masses is for a scan"),
        (lambda: hsl.scan(MODELS, "t.xlsx"), "Export it as CSV"),
        (lambda: hsl.draft_analysis("mc"), r'is a folder.*"mc/\*\.root"'),
        (lambda: hsl.scan("analysis.tom"), "No such file"),
        (lambda: hsl.upper_limit(COST), "CostModel"),
        (lambda: hsl.scan({1: COST}), "CostModel"),
        (lambda: hsl.upper_limit(MODELS[100], level=0.05), r"cl=0\.95"),
        (lambda: hsl.scan(MODELS, alpha=0.05), r"cl=0\.95"),
    ],
)
def test_the_message_names_the_cure(call, message):
    with pytest.raises(hsl.InputError, match=message):
        call()


@pytest.mark.filterwarnings("ignore::hepstatlim.StatisticsWarning")
def test_one_number_is_a_list_of_masses():
    assert hsl.scan(MODELS, masses=200, workers=1).masses == (200,)


def test_a_table_is_converted_from_the_unit_of_its_heading():
    theory = hsl.scan(MODELS, "fb.csv", unit="pb", workers=1).theory
    assert theory.values == pytest.approx([2, 0.5])


def test_an_analysis_file_takes_the_unit_of_a_heading_unless_it_declares_another(tmp_path):
    text = """
        [analysis]
        luminosity = "10 /pb"
        [signal]
        masses = [100, 200]
        [regions.all]
        observed = 0
        efficiency = [0.5, 0.5]
        [theory]
        file = "fb.csv"
    """
    (path := tmp_path / "a.toml").write_text(text)
    analysis = read_analysis(path, 100)
    assert (analysis.unit, analysis.theory.values) == ("fb", (2000, 500))
    path.write_text(text + 'unit = "pb"')
    with pytest.raises(hsl.InputError, match="given as 'pb'"):
        read_analysis(path)


def test_the_correlations_keep_the_case_of_a_label():
    found = hsl.correlations(hsl.Counting(12, hsl.Measured(10, 2, "gaussian"), 4))
    axes = hsl.plot.correlations(replace(found, point="M = 1 GeV"), ax=Figure().subplots())
    assert "M = 1 GeV" in axes.child_axes[0].get_ylabel()


@pytest.mark.parametrize(("key", "value"), [("bins", 4.0), ("bins", None), ("lower", "0")])
def test_a_fault_in_uhi_json_names_the_histogram_and_the_key(tmp_path, key, value):
    histogram = bh.Histogram(bh.axis.Regular(4, 0, 1))
    content = json.loads(json.dumps(histogram, default=uhi.io.json.default))
    content["axes"][0][key] = value
    (path := tmp_path / "h.json").write_text(json.dumps({"SR": {"tt": content}}))
    with pytest.raises(hsl.InputError, match=f"'SR/tt'.*'{key}' of axis 1 must be"):
        read_uhi(path)
