"""`load` on pyhf workspaces, patches and patch sets."""

import copy
import gzip
import json
import math

import pytest
from made_workspaces import (
    Peer,
    histosys,
    modifier,
    normsys,
    random_workspace,
    sample,
    signal,
    simple,
    workspace,
)

import hepstatlim as hsl

BACKGROUND = workspace(sr=([21, 11], sample("background", [20, 12], normsys("a", 0.9, 1.1))))


def adding(yields):
    return [{"op": "add", "path": "/channels/0/samples/0", "value": signal(yields)}]


PATCHSET = {
    "metadata": {"labels": ["m1", "m2"]},
    "patches": [
        {"metadata": {"name": f"point_{m}", "values": [m, 50]}, "patch": adding([m / 100, 1])}
        for m in (300, 400)
    ],
}


def written(path, content):
    text = json.dumps(content).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


@pytest.mark.parametrize("suffix", [".json", ".json.gz"])
@pytest.mark.parametrize("patch", ["point_400", (400, 50)])
def test_a_patch_is_chosen_by_name_or_by_values(tmp_path, suffix, patch):
    patchset = written(tmp_path / f"patchset{suffix}", PATCHSET)
    path = written(tmp_path / f"background{suffix}", BACKGROUND)
    assert hsl.load(str(path), patchset=patchset, patch=patch).signal_yields.tolist() == [4, 1]


def test_patches_apply_in_order(tmp_path):
    first = written(tmp_path / "signal.json", adding([1, 2]))
    second = [{"op": "replace", "path": "/channels/0/samples/0/data/1", "value": 7}]
    assert hsl.load(BACKGROUND, patch=first).signal_yields.tolist() == [1, 2]
    assert hsl.load(BACKGROUND, patch=[first, second]).signal_yields.tolist() == [1, 7]


def test_loading_alters_nothing_that_it_is_given():
    given = BACKGROUND, PATCHSET, random_workspace(0)
    before = copy.deepcopy(given)
    hsl.load(BACKGROUND, patchset=PATCHSET, patch="point_300")
    hsl.load(given[2])
    assert given == before


def test_a_file_with_a_byte_order_mark_is_read(tmp_path):
    (path := tmp_path / "w.json").write_text(json.dumps(BACKGROUND), encoding="utf-8-sig")
    assert hsl.load(path).counts.tolist() == [21, 11]


def test_a_measurement_sets_the_signal_strength_and_the_fixed_parameters():
    spec = simple([30], [5], [20], modifier("normfactor", "k"))
    config = {"poi": "k", "parameters": [{"name": "mu", "inits": [0.4], "fixed": True}]}
    spec["measurements"].append({"name": "other", "config": config})
    assert hsl.load(spec).poi == "mu"
    assert hsl.fit(hsl.load(spec, measurement="other")).poi == pytest.approx(28 / 20)


@pytest.mark.parametrize(
    "setting",
    [
        {"name": "a", "auxdata": [0.7]},
        {"name": "a", "inits": [0.5], "fixed": True},
        {"name": "mc", "auxdata": [1.1, 0.9], "sigmas": [0.2, 0.05]},
        {"name": "side", "auxdata": [30.0, 7.0]},
        {"name": "side", "auxdata": [30.0, 7.0], "factors": [28.0, 9.0]},
    ],
    ids=str,
)
def test_a_measurements_settings_are_read_as_pyhf_reads_them(setting):
    errors = modifier("staterror", "mc", [2, 1]), modifier("shapesys", "side", [4, 4])
    spec = simple([31, 11], [5, 4], [20, 12], normsys("a", 0.9, 1.1), *errors, parameters=[setting])
    fit = hsl.fit(spec, minos=False)
    assert fit.twice_nll == pytest.approx(Peer(spec).twice_nll(fit.values), abs=1e-9)


def test_conventions_are_recorded():
    assert hsl.load(BACKGROUND, conventions="pyhf") == hsl.load(BACKGROUND)
    model = hsl.load(simple([3], [1], [2]), conventions={"staterror": "poisson"})
    recorded = hsl.upper_limit(model).conventions
    assert (recorded["staterror"], recorded["histosys"]) == ("poisson", "smooth")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"patchset": PATCHSET}, "Name the patch"),
        ({"patchset": PATCHSET, "patch": "point_40"}, "Did you mean 'point_400'"),
        ({"patchset": BACKGROUND, "patch": "x"}, "no patch set"),
        ({"patch": PATCHSET}, "Give a patch set as patchset"),
        ({"patch": [{"op": "remove", "path": "/channels/4"}]}, "does not fit"),
        ({"patch": [{"op": "add", "path": "/channels/4/samples/0", "value": 1}]}, "does not fit"),
        ({"patch": [{"path": "/channels"}]}, "does not fit"),
        ({"measurement": "n"}, "no measurement 'n'"),
        ({"conventions": {"histosys": "code0"}}, "Unknown convention for histosys"),
        ({"conventions": {"histsys": "linear"}}, "Did you mean 'histosys'"),
        ({"mass": 300}, "with patch"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(hsl.InputError, match=message):
        hsl.load(BACKGROUND, **options)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("w.json", None, "Cannot read"),
        ("w.json", b"", "not valid JSON at line 1"),
        ("w.json", b'{"channels":\n[,]}', "not valid JSON at line 2"),
        ("w.json", b"[]", "must be a JSON object"),
        ("w.json", b"[" * 200_000, "nested too deeply"),
        ("w.json", gzip.compress(b"{}"), "must end in .gz"),
        ("w.json.gz", b"{}", "Cannot read"),
        ("w.json.gz", gzip.compress(b"{}" * 99)[:-9], "Cannot read"),
    ],
    ids=range(8),
)
def test_unreadable_files_are_named(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(hsl.InputError, match=f"(?=.*{name}).*{message}"):
        hsl.load(tmp_path / name)


def with_modifiers(*modifiers, parameters=()):
    return simple([21, 11], [5, 4], [20, 12], *modifiers, parameters=parameters)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (simple([21], [5, 4], [20, 12]), "'sr', observed data has 1 bins"),
        (simple([21, -1], [5, 4], [20, 12]), "'sr', bin 1: the observed count is -1"),
        (simple([21, 11], [5, 4], [20]), "sample 'background' has 1 bins"),
        (simple([21, 11], [5, 4], [20, math.nan]), "sample 'background', bin 1: nan"),
        (simple([21, 11], [5, 4], [20, "12"]), "sample 'background' needs a list of numbers"),
        (simple([21, 0], [5, 4], [20, -0.4]), "bin 1: the expected background is negative"),
        (simple([21, 1], [5, 0], [20, 0]), "bin 1: events are observed"),
        (workspace(sr=([1], sample("b", [1]), sample("b", [2]))), "two samples named 'b'"),
        (with_modifiers(modifier("normsis", "a")), "Did you mean 'normsys'"),
        (with_modifiers(normsys("a", -0.1, 0.1)), "Both must be positive"),
        (with_modifiers(modifier("normsys", "a", {"hi": 1.1})), "'lo' and 'hi'"),
        (with_modifiers(normsys("a", 0.9, 1.1), normsys("a", 0.8, 1.2)), "'a' twice"),
        (with_modifiers(normsys("mu", 0.9, 1.1)), "'mu' is a normsys here and a normfactor"),
        (with_modifiers(histosys("a", [18], [22, 13])), "variation 'a' has 1 bins"),
        (with_modifiers(histosys("a", [18, math.inf], [22, 13])), "variation 'a', bin 1: inf"),
        (with_modifiers(histosys("a", [18, -math.inf], [22, math.inf])), "variation 'a', bin 1"),
        (with_modifiers(modifier("staterror", "a", [1, -1])), "2 errors of 0 or more"),
        (with_modifiers(modifier("shapesys", "a", [1])), "2 errors of 0 or more"),
        (with_modifiers(modifier("lumi", "lumi")), "needs 'auxdata' and 'sigmas'"),
        (with_modifiers(parameters=[{"name": "mu", "bound": [[0, 1]]}]), "Did you mean 'bounds'"),
        (with_modifiers(parameters=[{"name": "mu", "bounds": [[2, 1]]}]), r"\[lower, upper\]"),
        (with_modifiers(parameters=[{"name": "mu", "inits": [-1]}]), "outside its bounds"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_workspaces_are_refused_by_place(spec, message):
    with pytest.raises(hsl.InputError, match=message):
        hsl.load(spec)


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def test_no_wrong_value_anywhere_gives_a_traceback():
    spec = with_modifiers(
        normsys("a", 0.9, 1.1),
        histosys("a", [18, 11], [22, 13]),
        modifier("staterror", "mc", [2, 1]),
        modifier("shapesys", "side", [4, 4]),
        modifier("lumi", "lumi"),
        parameters=[
            {"name": "lumi", "auxdata": [1], "sigmas": [0.1], "bounds": [[0, 2]], "inits": [1]}
        ],
    )
    outcomes = set()
    for holder, key in list(places(spec)):
        right = holder[key]
        for holder[key] in (None, "x", [], {}, [[]], True, -1, 0, math.nan, 1e200, 1e-200):
            try:
                hsl.load(spec)
                outcomes.add("read")
            except hsl.InputError:
                outcomes.add("refused")
            except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
                outcomes.add(f"{key!r} = {holder[key]!r}: {error!r}")
        holder[key] = right
    assert outcomes == {"read", "refused"}
