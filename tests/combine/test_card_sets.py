"""Datacards in scans and combinations."""

import json
import math

import boost_histogram as bh
import numpy as np
import pytest
import uproot

import hepstatlim as hsl
from hepstatlim.cli import scans
from hepstatlim.cli.source import Source
from hepstatlim.model.effects import total_and_shifts

pytestmark = pytest.mark.filterwarnings("ignore::hepstatlim.StatisticsWarning")

QUICK = {"calculator": "asymptotic", "error": None, "workers": 1}
HISTOGRAMS = {
    "data_obs": [55, 19],
    "sig100": [4, 12],
    "sig150.5": [2, 6],
    "sig200": [1, 3],
    "tt": [40, 12],
    "tt_jesUp": [47, 12.5],
    "tt_jesDown": [36, 13],
    "qcd": [10, 5],
}


def card_text(*channels, file="shapes.root"):
    def row(cells):
        return " ".join([cells] * len(channels))

    return f"""shapes * * {file} $PROCESS $PROCESS_$SYSTEMATIC
shapes sig * {file} sig$MASS
bin {" ".join(channels)}
observation {row("-1")}
bin {" ".join(c for c in channels for _ in range(3))}
process {row("sig tt qcd")}
process {row("0 1 2")}
rate {row("-1 -1 -1")}
lumi lnN {row("1.1 - -")}
jes shape {row("- 1 -")}
k param 1 0.1
square rateParam * qcd @0*@0 k
detector group = lumi jes
* autoMCStats 0
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with uproot.recreate("shapes.root") as file:
        for name, values in HISTOGRAMS.items():
            histogram = bh.Histogram(bh.axis.Regular(2, 0, 1), storage=bh.storage.Weight())
            histogram[...] = np.column_stack([values, np.array(values) / 10])
            file[name] = histogram
    for name in ("a", "b", "ab"):
        (tmp_path / f"{name}.txt").write_text(card_text(*name))
    (tmp_path / "era.txt").write_text(card_text("a", file="$FILE.root"))


def values(scan):
    return [limit.value for limit in scan.limits]


def test_a_card_scans_the_masses_of_its_files():
    scan = hsl.scan("a.txt", **QUICK)
    assert list(scan.masses) == [100, 150.5, 200]
    assert [point["a"].signal for point in scan.yields] == [(4, 12), (2, 6), (1, 3)]
    alone = [hsl.upper_limit(hsl.load("a.txt", mass=m), **QUICK).value for m in scan.masses]
    assert values(scan) == alone
    assert values(hsl.scan("a.txt", masses=[200], **QUICK)) == values(scan)[2:]
    assert values(hsl.scan({100: "a.txt", 200: "b.txt"}, **QUICK)) == values(scan)[::2]


def test_a_path_finds_its_masses(tmp_path):
    for name in ("100", "150.5", "old"):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"m{name}.txt").write_text(card_text("a", file="../$FILE.root"))
    given = {"keywords": {"FILE": "shapes"}, "calculator": "asymptotic", "workers": 1}
    scan = hsl.scan("./{mass}/m{mass}.txt", **given)
    assert values(scan) == values(hsl.scan("a.txt", masses=[100, 150.5], **QUICK))
    assert hsl.p_values("{mass}/m{mass}.txt", look_elsewhere=False, **given).masses == (100, 150.5)
    with pytest.raises(hsl.InputError, match="No file matches"):
        hsl.scan("{mass}/none.txt")


def test_commands_take_keywords_and_a_theory(tmp_path):
    assert Source(mass=100, keyword=["FILE=shapes"]).model(tmp_path / "era.txt") == hsl.load(
        "a.txt", mass=100
    )
    with pytest.raises(hsl.InputError, match="NAME=VALUE"):
        Source(keyword=["FILE"]).model(tmp_path / "era.txt")
    (theory := tmp_path / "theory.csv").write_text("mass,xs (pb),error\n100,4,10\n200,1,10\n")
    with pytest.raises(hsl.InputError, match="--unit pb"):
        hsl.scan("a.txt", theory)
    with pytest.raises(hsl.InputError, match="--theory-band"):
        hsl.scan("a.txt", theory, unit="pb")
    given = {"theory": theory, "theory_band": "percent", "unit": "pb"}
    given["reading"] = scans.Reading(keyword=["FILE=shapes"])
    scans.scan(tmp_path / "era.txt", options=scans.LimitOptions(calculator="asymptotic"), **given)
    stored = json.loads((tmp_path / "era-limits" / "limits.json").read_text())
    assert stored["theory"]["upper"] == pytest.approx([4.4, 1.1])
    assert str(theory) in stored["checksums"]


def test_one_mass_and_a_mass_that_is_not_stored():
    assert hsl.scan("a.txt", masses=200, **QUICK).masses == (200,)
    for call in (lambda: hsl.scan("a.txt", masses=[200, 300]), lambda: hsl.load("a.txt", mass=300)):
        with pytest.raises(hsl.InputError, match=r"mass 300\. .* masses 100, 150\.5, 200"):
            call()


def test_two_cards_joined_equal_the_card_with_both():
    a, b, both = (hsl.load(f"{name}.txt", mass=100) for name in ("a", "b", "ab"))
    joined = hsl.combine(a, b)
    assert joined.channels == both.channels
    assert set(joined.parameters) == set(both.parameters)
    assert joined.groups == both.groups
    found, wanted = (hsl.upper_limit(m, fix="detector", **QUICK).value for m in (joined, both))
    assert found == pytest.approx(wanted, rel=1e-6)
    assert set(hsl.combine(a, b, separate="jes").groups["detector"]) == {"lumi", "0.jes", "1.jes"}


def test_a_merged_card_predicts_the_sum():
    model = hsl.load("ab.txt", mass=100)
    merged = hsl.combine(model, merge=True)
    at = {p.name: p.nominal + 0.3 for p in model.parameters if not p.group}
    total = sum(np.sum(channel.yields(at)) for channel in model.channels)
    assert merged.counts.tolist() == [148]
    assert np.sum(merged.channels[0].yields(at)) == pytest.approx(total)
    (noise,) = (p.name for p in merged.parameters if p.group)
    moved = np.sum(merged.channels[0].yields({noise: 1.0})) - 2 * 83
    assert moved == pytest.approx(math.sqrt(2 * 83 / 10))
    assert hsl.upper_limit(merged, **QUICK).value > hsl.upper_limit(model, **QUICK).value


def test_shifts_of_formulas_and_mc_statistics():
    model = hsl.load("a.txt", mass=100)
    total, shifts = total_and_shifts(model, model.channels[0].samples[1:])
    assert total == pytest.approx(67)
    assert shifts["k"] == pytest.approx(15 * 2 * 0.1)
    assert shifts["prop_bina_bin0"] == pytest.approx(math.sqrt(4 + 1))
