"""Rounding, labels, and the LaTeX, CSV and ROOT files."""

import csv
import math
import re
from dataclasses import replace
from io import BytesIO, StringIO

import numpy as np
import pytest
import uproot
from hypothesis import given, settings
from hypothesis import strategies as st
from made_reports import HOSTILE, files_of, submission
from made_scans import made_limit, made_scan

from hepstatlim import Theory
from hepstatlim.io.tex import literal
from hepstatlim.limit.grid_assembly import assemble_grid
from hepstatlim.limit.grid_theory import grid_theory
from hepstatlim.limit.yields import Yields, yields_of
from hepstatlim.model.binned import Model
from hepstatlim.model.formatting import pdg_rounded
from hepstatlim.model.modifiers import Linear, Norm, PerBin, Shape
from hepstatlim.model.parameters import UNIT_GAUSSIAN, Constraint, Parameter
from hepstatlim.model.samples import Channel, Sample
from hepstatlim.report.labels import as_html, as_latex, as_root, as_text
from hepstatlim.report.latex import latex_table
from hepstatlim.report.root_file import root_content
from hepstatlim.report.table import Column, Table, csv_text, written

TEX = st.lists(
    st.sampled_from(
        [*"${}^_%&#~<>\"' a1\n", "\\", r"\input", r"\mu", r"\bar", r"\text", "^^", "中"]
    )
).map("".join)
SAFE_COMMANDS = {"mu", "bar", "text", "ensuremath", "textbackslash", "textless", "textgreater"}


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ((0.827, 0.119), r"0.83 \pm 0.12"),  # these two are the PDG's own examples
        ((0.827, 0.367), r"0.8 \pm 0.4"),
        ((0.827, 0.3549), r"0.83 \pm 0.35"),
        ((0.827, 0.355), r"0.8 \pm 0.4"),
        ((12.27, 0.949), r"12.3 \pm 0.9"),
        ((12.27, 0.95), r"12.3 \pm 1.0"),
        ((123456.0, 960.0), r"123500 \pm 1000"),
        ((-0.004, 0.5), r"0.0 \pm 0.5"),
        ((1.066e-5, 3.4e-6), r"(1.07 \pm 0.34) \times 10^{-5}"),
        ((90.47, 2.6, 12.0), "90.5^{+2.6}_{-12.0}"),
        ((2.5, math.inf), "2.50"),
        (0.099996, "0.100"),
        (12349.0, "12349"),
        (math.inf, r"\infty"),
    ],
)
def test_the_rule_of_the_pdg(cell, text):
    assert written(cell) == f"${text}$"


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.floats(-1e3, 1e3), st.floats(1e-3, 1e3), st.integers(-200, 200))
def test_rounding_moves_nothing_by_much_of_the_error(value, error, power):
    shown, (size,), exponent = pdg_rounded(value * 10.0**power, error * 10.0**power)
    scale = 10.0 ** (exponent - power)
    assert float(size) * scale == pytest.approx(error, rel=0.15)
    assert float(shown) * scale == pytest.approx(value, abs=0.15 * error)


def test_a_physicists_label_is_typeset():
    label = r"$\sigma(p\bar p \to Z^\prime)$ at DØ, $m_H$"
    assert as_latex(label) == label
    assert as_root(label) == "#sigma(p#bar{p} #rightarrow Z^{'}) at DØ, m_{H}"
    assert re.sub("</?i>", "", as_html(label)).endswith("at DØ, m<sub>H</sub>")


@settings(max_examples=150, derandomize=True, deadline=None)
@given(TEX)
def test_no_label_becomes_markup_or_a_command(label):
    assert not re.search("[<>]", re.sub(r'</?(i|su[bp]|span( class="pair")?)>', "", as_html(label)))
    bare = re.sub(r"\\[#$%&_{}]|\\textascii(tilde|circum)", "", as_latex(label))
    assert set(re.findall(r"\\([a-zA-Z]+)", bare)) <= SAFE_COMMANDS
    assert not re.search(r"[#%&~\n中]|\^\^", bare)
    assert bare.count("$") % 2 == bare.count("{") - bare.count("}") == 0
    assert as_text(literal(label)) == label


def test_csv_holds_full_numbers_and_no_formula():
    names = ["=1+1", " @SUM(A1)", "-x", "a;=b"]
    cells = [(-1 / 3, 0.1), 2, None, math.nan]
    table = Table("t", "T", "", [Column("+name", names)], [Column("x", cells, "pb")])
    assert list(csv.reader(StringIO(text := csv_text(table)))) == [
        ["'+name", "x [pb]", "x [pb] error"],
        ["'=1+1", repr(-1 / 3), "0.1"],
        ["' @SUM(A1)", "2", ""],
        ["'-x", "", ""],
        ["a;=b", "", ""],
    ]
    assert '"a;=b"' in text


def test_a_wide_table_is_cut_into_parts_that_keep_the_keys():
    wide = [Column(f"channel{i}", [(100.0 + i, 2.0)]) for i in range(30)]
    text = latex_table(Table("t", "T", "All.", [Column("Sample", ["tt_bar"])], wide))
    rows = [line for line in text.splitlines() if line.startswith(r"tt\_bar & ")]
    assert 3 <= len(rows) == text.count(r"\begin{longtable}") <= 6
    assert re.findall(r"\$(\d+)\.0 \\pm 2\.0\$", "".join(rows)) == [str(100 + i) for i in range(30)]


def test_many_channels_become_rows():
    channels = [Column(literal(f"$SR{i}$"), [float(i), 10.0 + i]) for i in range(9)]
    table = Table("t", "T", "", [Column("Mass", [1.5, 2.0], "TeV")], channels).upright("Channel")
    lines = csv_text(table).splitlines()
    assert (lines[0], lines[-1]) == ('"Channel","1.5 TeV","2 TeV"', '"$SR8$",8.0,18.0')


def test_a_hostile_label_stays_text_in_every_file(tmp_path):
    name = f"../{HOSTILE}"
    events = {
        name: Yields(observed=(3.0,), signal=(2.0,), backgrounds={HOSTILE: (1.0,), "b": (1.0,)})
    }
    limit = made_limit(0.5, components={HOSTILE: 0.1}, method=HOSTILE)
    labels = dict.fromkeys(
        ("experiment", "mass_label", "mass_unit", "luminosity", "energy"), HOSTILE
    )
    theory = Theory(masses=(1, 2), values=(2, 0.1), label=HOSTILE)
    texts = {"labels": labels, "warnings": (HOSTILE,), "checksums": {HOSTILE: HOSTILE}}
    files = files_of(made_scan({1.0: limit, 2.0: limit}, theory, yields=(events,) * 2, **texts))
    assert all(re.fullmatch(r"(\w+/)?\w+(\.\w+)+", name) for name in files)
    assert b"<script" not in files["report.html"] + files["hepdata/submission.yaml"]
    assert b"&lt;script&gt;" in files["report.html"]
    for name, content in files.items():
        if name.endswith(".tex") and name != "latex/all.tex":
            assert rb"\input" not in content
        if name.endswith(".csv"):
            assert not any(
                c.startswith("=") for row in csv.reader(StringIO(content.decode())) for c in row
            )
    assert "Yields" in submission(files, tmp_path)
    with uproot.open(BytesIO(files["limits.root"])) as file:
        assert all(re.fullmatch(r"[\w/]+", key) for key in file.keys(cycle=False))


def test_the_root_file_of_a_scan():
    events = {
        "SR": Yields(observed=(3.0, 4.0), signal=(2.0, 1.0), backgrounds={"data": (1.5, 2.5)})
    }
    scan = made_scan({1.0: 0.5, 2.0: 2.0, 3.0: "unbounded"}, yields=(events,) * 3)
    with uproot.open(BytesIO(files_of(scan)["limits.root"])) as file:
        assert np.array(file["observed"].values()).tolist() == [[1, 2], [0.5, 2]]
        assert file["expected_plus_2_sigma"].values("y").tolist() == [1, 4]
        assert file["error_band"].values("y") == pytest.approx([0.4, 1.6, 2.4, 0.6, 0.4])
        assert file["limit"].errors() == pytest.approx([0.1, 0.4])
        assert file["covariance"].values().ravel() == pytest.approx([0.01, 0.04, 0.04, 0.16])
        assert file["yields/SR/data"].values().tolist() == [3, 4]
        assert file["yields/SR/data_2"].values().tolist() == [1.5, 2.5]
        assert file["yields/SR/signal"].title == (
            "signal in SR at Mass = 1 GeV, for a signal strength of 1, nominal, errors unknown"
        )


def test_the_samples_in_the_root_file_have_their_errors():
    lumi, jes = Norm("lumi", 0.9, 1.1), Shape("jes", (97.0, 41.0), (103.0, 39.0))
    samples = (
        Sample("ggH", (10.0, 20.0), (Linear("mu"), lumi, Norm("qcd", 0.8, 1.2))),
        Sample("VBF", (5.0, 0.0), (Linear("mu"), lumi)),
        Sample("top", (100.0, 40.0), (jes, PerBin(("g", None)))),
        Sample("fakes", (9.0, 9.0)),
    )
    parameters = (
        Parameter("mu", lower=0.0),
        Parameter("g", constraint=Constraint.gaussian(1.0, 0.04)),
        *(Parameter(name, 0.0, constraint=UNIT_GAUSSIAN) for name in ("lumi", "qcd", "jes")),
    )
    model = Model((Channel("SR", samples, (121.0, 49.0)),), parameters, unit="pb")
    events = yields_of(model, blind=False, signal_scale=1e-3)
    scan = made_scan({1.0: 0.5}, yields=(events,), models=(model,))
    scan = replace(scan, limits=tuple(replace(x, unit="fb") for x in scan.limits))
    expected = {
        "data": [11, 7],
        "signal": [1e-3 * math.hypot(1 + 0.5, 2), 1e-3 * math.hypot(2, 4)],
        "top": [math.hypot(3, 4), 1],
        "fakes": [0, 0],
    }
    with uproot.open(BytesIO(root_content(scan, 0))) as file:
        for name, errors in expected.items():
            assert file[f"yields/SR/{name}"].errors() == pytest.approx(errors)


def test_the_root_file_of_a_blind_scan_has_no_observed_object():
    events = {"SR": Yields(observed=None, signal=(2.0,), backgrounds={"data": (1.5,)})}
    scan = made_scan({1.0: "blind", 2.0: "blind"}, yields=(events,) * 2)
    with uproot.open(BytesIO(files_of(scan)["limits.root"])) as file:
        keys = set(file.keys(cycle=False))
    assert "expected" in keys
    assert not keys & {"observed", "error_band", "limit", "covariance", "yields/SR/data"}


def test_the_root_file_of_a_grid():
    places = [(x, y) for x in (0.0, 1.0, 3.0) for y in (0.0, 10.0)]
    limits = [made_limit(math.exp(x - 1.5)) for x, _ in places]
    grid = assemble_grid(("m1", "m2"), places, limits, grid_theory(1.0, places))
    with uproot.open(BytesIO(files_of(grid)["limits.root"])) as file:
        assert file["contours/observed_1"].values("x") == pytest.approx(1.5, abs=0.01)
        assert file["observed"].axis(0).edges().tolist() == [-0.5, 0.5, 2, 4]
        assert file["observed"].values()[:, 1] == pytest.approx(np.exp([-1.5, -0.5, 1.5]))
