"""Systematics and normalisations, against the same sums written with awkward and NumPy."""

import tomllib

import awkward as ak
import hist
import numpy as np
import pytest

import hepstatlim as hsl
from hepstatlim.model.modifiers import Norm, Shape

EDGES = [0, 1, 2, 3]
FILE = """
[analysis]
luminosity = "10 /pb"
tree = "Events"
[define]
jets = "Sum$(pt > 30)"
[simulation]
generated = { tree = "Runs", sum = "sumw" }
weights = { gen = "w", pileup = "pu", jet = "1 + jets / 10" }
[signal]
masses = [1]
files = "signal.root"
[backgrounds.top]
files = "top_?.root"
cross_section = "30 pb"
[regions.SR]
cuts = "jets >= 1"
variable = "x"
bins = [0, 1, 2, 3]
[regions.veto]
cuts = "jets == 0"
[systematics]
"""


@pytest.fixture(autouse=True)
def events(write):
    rng, made = np.random.default_rng(0), {}
    for name, sumw in {"signal": 50, "top_a": 400, "top_b": 200, "tuned": 250}.items():
        counts = rng.poisson(2, 300)
        made[name] = {
            "x": rng.uniform(0, 3, 300),
            "w": rng.choice([-1.0, 1, 1, 1, 2], 300),
            "pu": rng.uniform(0.5, 1.5, 300),
            "pt": ak.unflatten(rng.exponential(40, counts.sum()), counts),
            "scales": rng.uniform(0.5, 1.5, (300, 3)),
        }
        cutflow = hist.Hist.new.StrCat(["skim", "all"]).Double()
        cutflow[...] = [1, sumw]
        write(f"{name}.root", Events=made[name], Runs={"sumw": [sumw - 20.0, 20]}, cutflow=cutflow)
    return made


@pytest.fixture
def expected(events):
    def bins(factor=lambda e: e["pu"], jes=1.0, files=("top_a", "top_b"), generated=600):
        total = np.zeros(4)
        for e in map(events.get, files):
            jets = ak.to_numpy(ak.sum(e["pt"] * jes > 30, axis=1))
            weights = e["w"] * factor(e) * (1 + jets / 10) * 300 / generated
            total[:3] += np.histogram(e["x"][jets > 0], EDGES, weights=weights[jets > 0])[0]
            total[3] += weights[jets == 0].sum()
        return total

    return bins


def top(analysis, **pulls):
    return np.concatenate([c.samples[1].yields(pulls) for c in analysis.models[1].channels])


@pytest.mark.parametrize(
    "generated",
    ['{ tree = "Runs", sum = "sumw" }', '{ histogram = "cutflow", bin = "all" }', "600"],
)
def test_generated_sum_is_over_all_files(read, expected, generated):
    text = FILE.replace('"30 pb"', f'"30 pb"\ngenerated = {generated}')
    assert top(read(text)) == pytest.approx(expected(), rel=1e-12)


def test_generated_sum_of_the_events_themselves(read, expected, events):
    text = FILE.replace('tree = "Runs", sum = "sumw"', 'sum = "w"')
    total = events["top_a"]["w"].sum() + events["top_b"]["w"].sum()
    assert top(read(text)) == pytest.approx(expected(generated=total))


def test_weight_replaces_one_factor(read, expected):
    analysis = read(FILE + 'v = { weight = "pileup", up = "pu * (1 + x / 9)", down = "1" }')
    assert top(analysis, v=1) == pytest.approx(expected(lambda e: e["pu"] * (1 + e["x"] / 9)))
    assert top(analysis, v=-1) == pytest.approx(expected(lambda e: 1))


@pytest.mark.parametrize(("word", "share"), [("mirror", -1), ("nominal", 0)])
def test_one_sided(read, expected, word, share):
    analysis = read(FILE + f'v = {{ weight = "pileup", up = 1, down = "{word}", regions = "SR" }}')
    shift = (expected(lambda e: 1) - expected()) * [1, 1, 1, 0]
    assert top(analysis, v=-1) == pytest.approx(expected() + share * shift)


def test_branches_reach_cuts_definitions_and_weights(read, expected):
    analysis = read(FILE + 'v = { branches = { pt = ["pt * 1.2", "pt * 0.9"] } }')
    assert top(analysis, v=1) == pytest.approx(expected(jes=1.2))
    assert top(analysis, v=-1) == pytest.approx(expected(jes=0.9))


def test_other_files_have_their_own_sum(read, expected):
    analysis = read(
        FILE + 'v = { samples = "top", files = { up = "tuned.root", down = "mirror" } }'
    )
    assert top(analysis, v=1) == pytest.approx(expected(files=["tuned"], generated=250))


def test_envelope_and_shape_only(read, expected):
    entry = 'v = { envelope = "scales", members = [0, 2]%s }'
    members = [expected(lambda e, i=i: e["pu"] * e["scales"][:, i]) for i in (0, 2)]
    highest = np.max([expected(), *members], axis=0)
    analysis = read(FILE + entry % "")
    assert top(analysis, v=1) == pytest.approx(highest)
    assert top(analysis, v=-1) == pytest.approx(np.min([expected(), *members], axis=0))
    shape = highest[:3] * expected()[:3].sum() / highest[:3].sum()
    assert top(read(FILE + entry % ", shape_only = true"), v=1) == pytest.approx(
        [*shape, expected()[3]]
    )


def test_smoothing_keeps_the_total_and_is_reported(read, expected):
    analysis = read(FILE + 'v = { weight = "pileup", up = 1, down = "mirror", smooth = true }')
    nominal, rough = expected()[:3], expected(lambda e: 1)[:3]
    kernel = np.array([[2, 1, 0], [1, 2, 1], [0, 1, 2]])
    smooth = nominal * (kernel @ rough) / (kernel @ nominal)
    assert top(analysis, v=1)[:3] == pytest.approx(smooth * rough.sum() / smooth.sum())
    assert any(note.startswith("Smoothed v on top in SR") for note in analysis.notes)


def test_pruning_drops_only_what_is_small_and_is_reported(read):
    text = FILE + 'v = { weight = "pileup", up = "pu * (1.1 + x / 500)", down = "mirror" }'
    for prune, kinds in ((0, {Norm, Shape}), ('"0.5%"', {Norm}), ('"20%"', set())):
        analysis = read(text.replace("[analysis]", f"[analysis]\nprune = {prune}"))
        modifiers = analysis.models[1].channels[0].samples[1].modifiers
        assert {type(m) for m in modifiers} & {Norm, Shape} == kinds
    assert "Pruned v on top in SR: normalisation and shape" in analysis.notes
    assert analysis.models[1].conventions == {"pruning": "below 20%"}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('weight = "pilup", up = 1, down = 2', "no weight 'pilup'.*Did you mean 'pileup'"),
        ('weight = "pileup", up = 1', '"mirror" or "nominal"'),
        ('weight = "pileup", up = "mirror", down = "mirror"', "Give up and down"),
        ('weight = "pileup", up = "1 / (x > 1)", down = 1', "systematics.v .* is not finite"),
        ('weight = "pileup", up = 1, down = 2, samples = "tops"', "Did you mean 'top'"),
        ('branches = { ptt = ["pt", "pt"] }', "changes nothing. Did you mean 'pt'"),
        ('branches = { pt = ["pt_up", "pt"] }', "systematics.v 'pt_up' uses 'pt_up'"),
        ('files = ["tuned.root", "mirror"]', "one sample without parts"),
        ('envelope = "scales"', "with its members"),
        ('envelope = "scales", members = [3]', r"\(scales\)\[3\]' is not finite"),
        ('norm = "2%", envelope = "scales"', "exactly one of"),
        ('norm = "2%", smooth = true', "smooth has no meaning beside norm"),
    ],
)
def test_refusal(read, entry, message):
    with pytest.raises(hsl.InputError, match=message):
        read(FILE + f"v = {{ {entry} }}")


def test_other_files_do_not_borrow_a_stated_sum(read, expected):
    text = FILE.replace('"30 pb"', '"30 pb"\ngenerated = 600')
    text += 'v = { samples = "top", files = ["tuned.root", "nominal"]%s }'
    with pytest.raises(hsl.InputError, match="their own sum"):
        read(text % "")
    tuned = top(read(text % ", generated = { up = 100 }"), v=1)
    assert tuned == pytest.approx(expected(files=["tuned"], generated=100))


@pytest.mark.filterwarnings("ignore:.*for the asymptotic formulae")  # the example asks for them
def test_every_key_of_the_full_example(shared, read, write, tmp_path):
    rng = np.random.default_rng(1)

    def sample(name, mass):
        size = 200
        pt = np.repeat(rng.uniform(0.5, 1.5, (size, 1)) * mass / 2, 2, axis=1)
        jets = rng.uniform(20, 90, (size, 2))
        branches = {"HLT_IsoMu24": np.ones(size, bool), "nMuon": np.full(size, 2), "Muon_pt": pt}
        branches |= {"Muon_eta": 0 * pt, "Muon_phi": 0 * pt + [0, np.pi], "Jet_eta": 0 * jets}
        branches |= {"Jet_pt": jets, "Jet_btagDeepFlavB": rng.uniform(0, 0.4, (size, 2))}
        if "data" not in name:
            factors = "genWeight puWeight puWeightUp puWeightDown muonSF topPtWeight"
            branches |= {factor: rng.uniform(0.9, 1.1, size) for factor in factors.split()}
            branches |= {"Jet_pt_jesTotalUp": 1.1 * jets, "Jet_pt_jesTotalDown": 0.9 * jets}
            branches["LHEScaleWeight"] = rng.uniform(0.8, 1.2, (size, 9))
        write(f"{name}/1.root", Events=branches, Runs={"genEventSumw": [1e6]})

    for name in ("DY_M200to400", "DY_M400toInf", "TTTo2L2Nu", "TT_TuneUp", "TT_TuneDown"):
        sample(f"mc/{name}", 1000)
    for mass in (400, 600, 800, 1000, "1500_ext1"):
        sample(f"mc/Zprime_M{mass}", int(str(mass)[:4]))
    sample("data/Run2018B", 1000)
    (tmp_path / "theory").mkdir()
    (tmp_path / "theory/ssm.csv").write_text("300,1,0.9,1.1\n900,0.1,0.09,0.11\n1600,0.01,0,0.02")
    analysis = read(text := (shared / "analysis_example.toml").read_text())
    named = {p.name for p in analysis.models[1500].nuisances if not p.group}
    assert named - {"ttbar normalisation"} == set(tomllib.loads(text)["systematics"])
    assert analysis.hepdata == {"reaction": "P P --> ZPRIME X", "location": "Figure 4"}
    assert hsl.scan(tmp_path / "analysis.toml", error=None).limits[0].status == "blind"
