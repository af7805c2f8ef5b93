"""Blinding, refusals, degenerate models, figures and the command."""

import io
import json
import math
import os
import subprocess
import sys
from itertools import pairwise

import matplotlib as mpl
import numpy as np
import pytest
from made_workspaces import modifier, normsys, sample, signal, two_bins, workspace
from matplotlib.figure import Figure
from scipy.optimize import brentq

import hepstatlim as hsl
from hepstatlim.cli.app import main
from hepstatlim.plot.diagnostics import figures
from hepstatlim.plot.figure import offscreen

QUICK = {"toys": 30, "workers": 1}
CARD = """bin sr
observation 130
bin sr sr
process sig bkg
process 0 1
rate 20 100
norm rateParam * bkg 1 {bounds}
"""


def regions(seen):
    factors = modifier("normfactor", "k"), normsys("xs", 0.9, 1.1)
    return workspace(
        cr=([90, 60], sample("b", [50, 50], factors[0])),
        sr=(seen, signal([4, 2]), sample("b", [10, 6], *factors)),
    )


def card(tmp_path, bounds=""):
    (path := tmp_path / "card.txt").write_text(CARD.format(bounds=bounds))
    return path


@pytest.fixture(scope="module")
def everything():
    return hsl.diagnose(regions([21, 8]), **QUICK)


@pytest.mark.parametrize("control", [[], ["cr"]])
def test_blind_results_do_not_depend_on_the_signal_region(control):
    first, second = (
        hsl.diagnose(regions(seen), blind=True, control=control, **QUICK)
        for seen in ([21, 8], [0, 777])
    )
    assert len(first) == 10 + len(control)
    for name, result in first.items():
        assert result.blind
        assert (result.to_dict(), str(result)) == (second[name].to_dict(), str(second[name]))
    assert first["yields"].channels["sr"].observed is None
    assert first["cls_curve"].cls is first["statistic_distributions"].observed is None


def test_blind_yields_are_the_control_regions_fit_carried_over():
    found = hsl.yields(regions([21, 8]), blind=True, control="cr").channels["sr"].postfit.total
    assert found.values == pytest.approx([15, 9])
    assert found.errors[0] == pytest.approx(15 * math.hypot(0.1, 150**-0.5), rel=1e-4)


def test_every_table_is_rectangular_and_strict_json(everything):
    assert len(everything) == 11
    for result in everything.values():
        columns = result.columns()
        assert len({len(cells) for cells in columns.values()}) == 1
        json.dumps([columns, result.to_dict()], allow_nan=False)
        assert all(heading in str(result) for heading in columns)


def test_what_does_not_apply_is_left_out():
    found = hsl.diagnose(workspace(sr=([30, 45], sample("b", [35, 38], normsys("a", 0.9, 1.1)))))
    assert list(found) == ["yields", "goodness_of_fit", "pulls"]
    with pytest.warns(hsl.StatisticsWarning, match="No pulls: The model has no nuisance"):
        assert not hsl.diagnose(hsl.Counting(3, 1), only="pulls")


def test_names_stay_text():
    name = "<b>$x_"
    model = workspace(sr=([30], signal([3]), sample(name, [28], normsys(name + "$", 0.9, 1.1))))
    results = hsl.diagnose(model, only=["yields", "pulls"])
    assert all("<b>" not in result._repr_html_() for result in results.values())
    for _, ax in figures(results):
        ax.figure.savefig(io.BytesIO(), dpi=20)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: hsl.pulls(m, cl=0.9), "cl plays no part"),
        (lambda m: hsl.pulls(m, maks="cr"), "Did you mean 'mask'"),
        (lambda m: hsl.impacts(m, on="limits"), "Did you mean 'limit'"),
        (
            lambda m: hsl.impacts(m, on="limit", method="feldman-cousins", calculator="toys"),
            "noise",
        ),
        (lambda m: hsl.yields(m, edges={"sr": [0, 2, 1]}), "3 rising edges"),
        (lambda m: hsl.likelihood_scan(m, "xz"), "no parameter 'xz'"),
        (lambda m: hsl.likelihood_scan(m, values=[-1, 1]), "poi_bounds"),
        (lambda m: hsl.cls_curve(m, method="bayes"), 'needs method="cls"'),
        (lambda m: hsl.goodness_of_fit(m, blind=True), "Every channel is blind"),
        (lambda m: hsl.breakdown(m, groups={"Jets": "JET*"}), "no parameter 'JET"),
        (lambda m: hsl.projection(m, 0), "above 0"),
        (lambda m: hsl.projection(m, scaling={"k": "sqrt"}), "'k' is free"),
        (lambda m: hsl.diagnose(m, only="puls"), "Did you mean 'pulls'"),
        (lambda m: hsl.plot.pulls(hsl.fit(m)), "Pulls"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(hsl.InputError, match=message):
        call(regions([21, 8]))


def test_a_degenerate_signal_has_no_upper_error_and_no_impacts(tmp_path):
    with pytest.warns(hsl.StatisticsWarning) as caught:
        assert hsl.fit(card(tmp_path)).minos["r"][1] == math.inf
    assert any("do not bound 'r'" in str(warning.message) for warning in caught)
    with pytest.raises(hsl.InputError, match="Nothing measures 'r'"):
        hsl.impacts(card(tmp_path))
    after = hsl.yields(card(tmp_path)).channels["sr"].postfit
    assert after.background.sum_error == math.inf
    assert after.total.sum_error == pytest.approx(math.sqrt(130), rel=1e-4)


def test_a_degenerate_pair_leaves_a_constrained_nuisance_its_error(tmp_path):
    with pytest.warns(hsl.StatisticsWarning, match="degenerate.*'r', 'norm'"):
        fit = hsl.fit(card(tmp_path, "[0,5]\nlumi lnN 1.05 -"))
    assert fit.errors == pytest.approx({"r": math.inf, "norm": math.inf, "lumi": 1})
    assert fit.rows()["norm"].endswith("± inf")


def test_a_uniform_nuisance_is_no_wider_than_its_range(tmp_path):
    (path := tmp_path / "card.txt").write_text(CARD.split("norm")[0] + "u lnU - 1.1")
    fit = hsl.fit(path, minos=True)
    background = 100 * 1.1 ** fit.values["u"]
    on_r = math.hypot(math.sqrt(130), background * math.log(1.1)) / 20
    assert fit.errors == pytest.approx({"r": on_r, "u": 1}, rel=1e-4)
    assert np.add(fit.minos["u"], fit.values["u"]) == pytest.approx((-1, 1))
    assert hsl.pulls(path).parameters["u"].error == pytest.approx(1)
    # The signal makes up for whatever the background loses.
    impact = hsl.impacts(path).parameters["u"].postfit
    assert impact == pytest.approx(np.subtract(100, [100 / 1.1, 110]) / 20, rel=0.02)


@pytest.mark.parametrize(("kappa", "error"), [(1.01, 1), (1.5, 1000**-0.5 / math.log(1.5))])
def test_a_measured_uniform_nuisance_keeps_an_error_that_fits_in_its_range(tmp_path, kappa, error):
    text = "bin sr cr\nobservation 30 1000\nbin sr sr cr\nprocess s b c\nprocess 0 1 2\n"
    (path := tmp_path / "card.txt").write_text(text + f"rate 20 5 1000\nu lnU - - {kappa}")
    assert hsl.fit(path).errors["u"] == pytest.approx(error, rel=1e-4)


def test_an_error_that_crosses_the_files_bound_is_still_the_profiles():
    model = workspace([{"name": "mu", "bounds": [[0, 10]]}], sr=([9], signal([1])))
    up = brentq(lambda mu: 2 * (mu - 9 + 9 * math.log(9 / mu)) - 1, 9, 20) - 9
    assert hsl.fit(model).minos["mu"][1] == pytest.approx(up, rel=1e-4)
    assert hsl.fit(model, poi_bounds=(0, 10)).minos["mu"][1] == pytest.approx(1)


def test_every_figure_draws_and_leaves_the_settings_alone(everything):
    before, names = dict(mpl.rcParams), []
    for name, ax in figures(everything, {"experiment": "CMS"}):
        assert "CMS" in [text.get_text() for text in ax.texts]
        names.append(name)
    assert all(any(name.startswith(key) for name in names) for key in everything)
    assert len(set(names)) == len(names)
    assert dict(mpl.rcParams) == before


def test_distributions_use_real_edges_on_the_callers_axes():
    found, ax = hsl.yields(two_bins(), edges={"sr": [100, 150, 300]}), Figure().subplots()
    assert hsl.plot.distributions(found, ax=ax) is ax
    assert ax.get_xlim() == (100, 300)
    assert ax.containers[0].lines[0].get_xydata() == pytest.approx(np.array([[125, 51], [225, 16]]))
    assert ax.figure.axes[-1].get_ylabel() == "Data / fit"


def test_names_never_overlap_with_300_nuisances_in_30_channels():
    def channel(c):
        factors = (normsys(f"uncertainty_{c}_{k}", 0.97, 1.03) for k in range(10))
        return [100 + c], signal([5]), sample("b", [100], *factors)

    model = workspace(**{f"a_long_channel_name_{c}": channel(c) for c in range(30)})
    yields, pulls = hsl.diagnose(model, only=["yields", "pulls"]).values()
    with offscreen():
        rows, columns = hsl.plot.pulls(pulls), hsl.plot.yields(yields).child_axes[0]
    boxes = [label.get_window_extent() for label in rows.get_yticklabels()]
    assert not any(a.overlaps(b) for a, b in pairwise(boxes))
    labels = columns.get_xticklabels()
    across = 72 * columns.bbox.width / columns.figure.dpi / len(labels)
    assert len(labels) == 30
    assert 10 < labels[0].get_fontsize() < across * math.sin(math.radians(labels[0].get_rotation()))


def test_the_command_prints_tables_and_writes_figures(tmp_path, capsys):
    line = "diagnose --n 9 --background 5+-1:gaussian --only pulls projection --factors 4"
    main([*line.split(), "--scaling", "background=sqrt", "-o", str(tmp_path)])
    assert "Constraint" in capsys.readouterr().out
    stored = json.loads((tmp_path / "diagnostics.json").read_text())
    expected = hsl.upper_limit(hsl.Counting(0, hsl.Measured(20, 2, "gaussian"), 4)).expected
    assert stored["projection"]["expected"][0] == pytest.approx(expected, rel=1e-4)
    assert {path.name for path in tmp_path.glob("*.p??")} == {
        f"{name}.{kind}" for name in stored for kind in ("pdf", "png")
    }


def test_a_closed_pipe_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "hepstatlim", "limit", "--n", "3"]
    ended = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (141, b"")
