"""Grids from mappings, files and patch sets, in Python and by the command."""

import copy
import csv
import json
import math
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import jsonpatch
import numpy as np
import pytest
from made_workspaces import ASYMPTOTIC, modifier, normsys, sample, signal, workspace
from matplotlib.figure import Figure
from scipy.stats import norm

import hepstatlim as hsl
from hepstatlim import parallel
from hepstatlim.api import limits, masses
from hepstatlim.cli.app import main
from hepstatlim.io.pyhf_patches import patched
from hepstatlim.limit.grid import Grid
from hepstatlim.limit.result import Scan

POINTS = list(product((100, 200, 300), (0, 40, 80)))
BACKGROUND = workspace(
    sr=([410, 190], sample("b", [400, 200], modifier("staterror", "mc", [4, 3]))),
    cr=([900], sample("b", [880], normsys("xsec", 0.95, 1.05))),
)


def per_strength(m1, m2):
    return math.log(20) * math.exp((250 - m1 - m2) / 100)


def counting(n=0):
    """Without events, these exclude m1 + m2 < 250."""
    return {at: hsl.Counting(n, sensitivity=per_strength(*at)) for at in POINTS}


def patchset(places=POINTS, labels=("mx", "my")):
    def patch(place):
        size = 100 * math.exp(-sum(place) / 150)
        added = signal([size, 2 * size], modifier("staterror", "mc", [size / 30] * 2))
        operations = [{"op": "add", "path": "/channels/0/samples/0", "value": added}]
        name = "_".join(map(str, ["s", *place]))
        return {"metadata": {"name": name, "values": list(place)}, "patch": operations}

    return {"metadata": {"labels": list(labels)}, "patches": list(map(patch, places))}


def command(folder, *more, **patches):
    (folder / "b.json").write_text(json.dumps(BACKGROUND))
    (folder / "p.json").write_text(json.dumps(patchset(**patches)))
    files = [folder / "b.json", "--patchset", folder / "p.json", "-o", folder / "out"]
    main(["scan", *map(str, files), "--calculator", "asymptotic", *more])
    return json.loads((folder / "out/limits.json").read_text(encoding="utf-8"))


def test_a_mapping_by_pairs_gives_a_grid():
    grid = hsl.scan(counting())
    assert (type(grid), grid.axes, list(grid.coordinates)) == (Grid, ("m1", "m2"), POINTS)
    assert grid.contours["observed"][0].sum(axis=1) == pytest.approx(250, abs=0.1)
    assert list(grid.excluded) == [at for at in POINTS if sum(at) < 250]
    assert grid.covariance.shape == (9, 9)


@pytest.mark.parametrize(
    "theory",
    [
        lambda m1, m2: math.exp(-m1 / 100),
        lambda m1: math.exp(-m1 / 100),
        {at: math.exp(-at[0] / 100) for at in POINTS},
        {m1: math.exp(-m1 / 100) for m1 in (50, 400)},
        ([50, 400], np.exp([-0.5, -4])),
        [math.exp(-m1 / 100) for m1, _ in POINTS[::-1]],
    ],
)
def test_each_form_of_theory(theory):
    grid = hsl.scan(dict(reversed(counting().items())), theory, theory_error=0.1, error=None)
    for name, factor in {"observed": 1, "theory_lower": 0.9, "theory_upper": 1.1}.items():
        wanted = 250 + 100 * math.log(factor)
        assert grid.contours[name][0] @ (2, 1) == pytest.approx(wanted, abs=0.1)


def test_a_patch_set_equals_its_patches_one_by_one():
    before, patches = copy.deepcopy(BACKGROUND), patchset()
    grid = hsl.scan(BACKGROUND, patchset=patches, **ASYMPTOTIC)
    assert (before, patches) == (BACKGROUND, patchset())
    for name, model, limit in zip(grid.names, grid.models, grid.limits, strict=True):
        operations = next(p["patch"] for p in patches["patches"] if p["metadata"]["name"] == name)
        assert model == hsl.load(jsonpatch.apply_patch(BACKGROUND, operations))
        alone = hsl.upper_limit(model, **grid.options)
        numbers = [[x.value, x.error, *x.expected] for x in (limit, alone)]
        assert numbers[0] == pytest.approx(numbers[1], rel=1e-6)
    first, last = (model.channels[1].samples[0].modifiers for model in grid.models[::8])
    assert first is last  # the background is read once


@pytest.mark.parametrize(
    "operations",
    [
        [{"op": "move", "from": "/a/0", "path": "/a/1/x"}],
        [{"op": "copy", "from": "/a/1", "path": "/b"}, {"op": "add", "path": "/b/y", "value": 1}],
        [{"op": "add", "path": "/a/-", "value": []}, {"op": "add", "path": "/a/3/0", "value": 1}],
        [{"op": "remove", "path": "/a/0"}, {"op": "replace", "path": "/a/0/x", "value": 7}],
        [{"op": "test", "path": "/a/0/x", "value": 0}, {"op": "replace", "path": "", "value": 2}],
    ],
)
def test_patching_agrees_with_the_library_and_changes_neither_input(operations):
    document, kept = {"a": [{"x": i} for i in range(3)]}, copy.deepcopy(operations)
    wanted = jsonpatch.apply_patch(document, copy.deepcopy(operations))
    assert patched(document, operations) == wanted
    assert (document, operations) == ({"a": [{"x": i} for i in range(3)]}, kept)


def test_a_patch_cannot_double_the_workspace_without_end():
    with pytest.raises(hsl.InputError, match="bytes to copy"):
        patched({"a": ["x" * 10_000]}, [{"op": "copy", "from": "/a", "path": "/a/-"}] * 40)


def test_one_coordinate_gives_a_scan():
    scan = hsl.scan(BACKGROUND, patchset=patchset([(500,), (100,)], ["mz"]), **ASYMPTOTIC)
    assert (type(scan), scan.masses, scan.names) == (Scan, (100, 500), ("s_100", "s_500"))
    assert 100 < scan.excluded[0].upper.value < 500


def test_three_coordinates_are_sliced():
    places = [(a, b, c) for a, b in POINTS for c in {5, b - 30}]
    models = {at: hsl.Counting(0, sensitivity=sum(at)) for at in places}
    with pytest.raises(hsl.InputError, match=r"--where.*m3=5 \(9 points\) or m2-m3=30 \(9 points"):
        hsl.scan(models)
    grid = hsl.scan(models, where={"m2-m3": 30}, masses=[100, (200, 40)], error=None)
    assert (grid.axes, grid.where) == (("m1", "m2"), {"m2 - m3": 30})
    assert [m.signal_yields[0] for m in grid.models] == [70, 150, 230, 250]
    assert hsl.scan(models, where={"m3": 5, "m1": 200}).masses == (0, 40, 80)
    flat = hsl.scan({(a, 7, b): model for (a, b), model in counting().items()}, error=None)
    assert (flat.axes, flat.where) == (("m1", "m3"), {"m2": 7})


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ({100: hsl.Counting(0), (1, 2): hsl.Counting(0)}, {}, "same number of masses"),
        ({(1, math.nan): hsl.Counting(0)}, {}, "finite number"),
        ({100: hsl.Counting(0)}, {"where": {"m": 1}}, "several coordinates"),
        (counting(), {"where": {"m2": 1}}, "Choose from 0, 40, 80"),
        (counting(), {"where": {"m5": 1}}, "neither a coordinate"),
        (counting(), {"where": {"m1": 100, "m2": 0}}, "every coordinate"),
        (counting(), {"masses": [150]}, "100, 200, 300"),
        (counting(), {"interpolation": "pchip"}, "interpolation of a grid"),
        (counting(), {"theory": [1, 2, 3]}, "each of its 9 points"),
        (counting(), {"theory": {1: 1, 2: 1}}, "no value at any point"),
        (counting(), {"unit": "pb", "theory_error": 0.1}, "needs a theory"),
        (counting(), {"measurement": "m"}, "needs a patchset"),
        (counting(), {"patchset": patchset()}, "background-only"),
        (BACKGROUND, {"patchset": BACKGROUND}, "no patch set"),
        (BACKGROUND, {"patchset": patchset([(1, 2), (1, 2)])}, "same values"),
        (BACKGROUND, {"patchset": patchset([(1,)])}, "a value for each of mx, my"),
        (BACKGROUND | {"channels": []}, {"patchset": patchset()}, "patch 's_100_0'.*does not fit"),
    ],
)
def test_bad_input_is_refused(source, options, message):
    with pytest.raises(hsl.InputError, match=message):
        hsl.scan(source, **options)


def test_a_blind_grid_does_not_depend_on_the_data():
    def blind(counts):
        spec = copy.deepcopy(BACKGROUND)
        spec["observations"][0]["data"] = counts
        return hsl.scan(spec, patchset=patchset(), blind=True, control=["cr"], **ASYMPTOTIC)

    grid = blind([410, 190])
    assert grid.to_dict() == blind([500, 100]).to_dict()
    assert (grid.excluded, grid.covariance, "observed" in grid.contours) == (None, None, False)
    assert all(model.blind for model in grid.models)
    legend = [text.get_text() for text in hsl.plot.contour(grid, ax=new_axes()).legend_.texts]
    assert "95% expected" in legend
    assert "Observed" not in legend


def test_threads_executors_and_resuming_change_nothing(tmp_path, monkeypatch):
    def run(**options):
        return hsl.scan(BACKGROUND, patchset=patchset(), **ASYMPTOTIC, **options).to_dict()

    plain = run(workers=1, resume=tmp_path)
    monkeypatch.setattr(parallel, "_WORTH_THREADS", 0.0)
    monkeypatch.setattr(masses, "_MANY_PARAMETERS", 0)
    with ThreadPoolExecutor(2) as executor:
        assert run(workers=2) == run(executor=executor) == plain
    next(tmp_path.iterdir()).unlink()
    calls, limit = [], limits._limit
    monkeypatch.setattr(limits, "_limit", lambda *point: calls.append(1) or limit(*point))
    assert (run(resume=tmp_path), calls) == (plain, [1])


def test_toys_find_the_exact_contour():
    corners = {at: model for at, model in counting().items() if at[0] != 200 and at[1] != 40}
    grid = hsl.scan(corners, calculator="toys", toys=2000, error=None, workers=1)
    assert {limit.calculator for limit in grid.limits} == {grid.options["calculator"]} == {"toys"}
    assert grid.contours["observed"][0].sum(axis=1) == pytest.approx(250, abs=10)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "bayes", "cl": 0.9},
        {"method": "feldman-cousins", "error": None},
        {"mask": "cr", "inject": 1.0, **ASYMPTOTIC},
        {"blind": True, "control": "cr", **ASYMPTOTIC},
    ],
)
def test_the_kept_models_and_options_repeat_a_limit(options):
    if "method" in options:
        scan = hsl.scan({1: hsl.Counting(2, 1.0), 2: hsl.Counting(3, 1.0)}, **options)
    else:
        scan = hsl.scan(BACKGROUND, patchset=patchset([(1,)], "m"), **options | {"fix": "mc*"})
    assert hsl.upper_limit(scan.models[-1], **scan.options) == scan.limits[-1]


def test_a_path_with_two_masses(tmp_path):
    for patch in patchset(POINTS[:4])["patches"]:
        spec = jsonpatch.apply_patch(BACKGROUND, patch["patch"])
        (tmp_path / "y{1}_x{0}.json".format(*patch["metadata"]["values"])).write_text(
            json.dumps(spec)
        )
    grid = hsl.scan(tmp_path / "y{m2}_x{m1}.json", **ASYMPTOTIC)
    assert (list(grid.coordinates), len(grid.checksums)) == (POINTS[:4], 4)


def test_the_command_writes_a_grid_that_reads_back_though_its_pipe_is_closed(tmp_path, monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as closed:
        monkeypatch.setattr(sys, "stdout", closed)
        places, labels = [(*at, c) for at in POINTS for c in (1, 2)], ("=x", "$y", "z")
        stored = command(
            tmp_path, "--where", "z=1", "--theory-error", "0.1", places=places, labels=labels
        )
    point = stored["points"][1]
    assert "mass" not in point
    assert (point["coordinates"], point["name"]) == ({"=x": 100, "$y": 40}, "s_100_40_1")
    assert len(stored["checksums"]) == 2
    grid = hsl.load_scan(tmp_path / "out")
    assert (grid.to_dict(), grid.models) == (stored, ())
    rows = list(csv.reader((tmp_path / "out/limits.csv").read_text().splitlines()))
    assert rows[0][:4] == ["'=x", "$y", "status", "value"]
    assert float(rows[2][3]) == point["value"]
    assert (tmp_path / "out/limit_curve.png").read_bytes().startswith(b"\x89PNG")


def new_axes():
    return Figure(figsize=(10, 8)).subplots()


def test_the_figure_names_its_bands_and_keeps_the_legend_clear():
    ax = new_axes()
    grid = hsl.scan(BACKGROUND, patchset=patchset(), theory_error=0.1, **ASYMPTOTIC)
    assert hsl.plot.contour(grid, ax=ax) is ax
    legend = [text.get_text() for text in ax.legend_.texts]
    assert {"Error of the contour (linear)", "68% expected", "Theory uncertainty"} < set(legend)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("mx [GeV]", "my [GeV]")
    assert ax.lines[0].get_xydata()[:-1] == pytest.approx(grid.contours["observed"][0])
    box = ax.legend_.get_window_extent().transformed(ax.transData.inverted())
    assert box.y0 > 80


def test_without_a_theory_the_figure_shows_the_limits():
    ax = hsl.plot.contour(hsl.scan(counting(), unit="fb", error=None), ax=new_axes())
    wanted = [math.log(20) / per_strength(*at) for at in POINTS]
    assert ax.collections[0].get_array().tolist() == pytest.approx(wanted)


def distances(points, lines):
    """Return how far each point lies from the nearest of some lines."""
    starts = np.concatenate([line[:-1] for line in lines])
    steps, offsets = np.concatenate([np.diff(x, axis=0) for x in lines]), points[:, None] - starts
    shares = ((offsets * steps).sum(axis=2) / (steps**2 + 1e-30).sum(axis=1)).clip(0, 1)
    return np.linalg.norm(offsets - shares[..., None] * steps, axis=2).min(axis=1)


@pytest.mark.filterwarnings("ignore::hepstatlim.StatisticsWarning")
def test_1lbb_agrees_with_the_harvest(shared):
    folder = shared / "data/pyhf/1Lbb"
    grid = hsl.scan(folder / "BkgOnly.json", patchset=folder / "patchset.json.gz", **ASYMPTOTIC)
    harvest = json.loads((folder / "harvest.json").read_text())
    for key, name, excluded in [
        ("CLs", "observed", grid.excluded),
        ("CLsexp", "expected", grid.expected_excluded),
    ]:
        x, y, cls = np.array([(point["x"], point["y"], point[key]) for point in harvest]).T
        assert set(excluded) == set(zip(x[cls < 0.05], y[cls < 0.05], strict=True))
        theirs = new_axes().tricontour(x, y, norm.isf(cls), [norm.isf(0.05)]).allsegs[0]
        for one, other in [(theirs, grid.contours[name]), (grid.contours[name], theirs)]:
            gev = distances(np.concatenate(one), other)
            assert gev.mean() < 7  # the points are 50 to 100 GeV apart
            assert gev.max() < 30


def test_the_published_sbottom_patch_set_says_how_to_slice_it(shared):
    folder = shared / "data/pyhf/sbottom/RegionB"
    with pytest.raises(hsl.InputError, match=r"mn1=60 \(\d+ points\) or mn2-mn1=130"):
        hsl.scan(folder / "BkgOnly.json", patchset=folder / "patchset.json.gz")


def test_a_background_is_searched_once_however_many_signals_it_has(monkeypatch):
    from hepstatlim.fit import profile
    from hepstatlim.methods import background

    searches, explored = [], profile.explored

    def counted(likelihood, fit, ranges, **options):
        searches.append(ranges[likelihood.pois[0]])
        return explored(likelihood, fit, ranges, **options)

    for module in (profile, background):
        monkeypatch.setattr(module, "explored", counted)
    hsl.scan(BACKGROUND, patchset=patchset(), workers=1, **ASYMPTOTIC)
    assert searches.count((0, 0)) == 1


@pytest.mark.filterwarnings("ignore::hepstatlim.StatisticsWarning")
def test_a_published_signal_that_its_variations_cancel_stops_no_grid(shared):
    folder, points = shared / "data/pyhf/sbottom/RegionB", [(600, 131), (600, 580), (700, 680)]
    given = {"patchset": folder / "patchset.json.gz", "where": {"mn2-mn1": 130}, "masses": points}
    grid = hsl.scan(folder / "BkgOnly.json", **given, **ASYMPTOTIC)
    assert [limit.status for limit in grid.limits] == ["unbounded", "ok", "ok"]
