import awkward as ak
import numpy as np
import pytest

import hepstatlim as hsl
from hepstatlim.io import ntuples
from hepstatlim.model.errors import InputError
from hepstatlim.model.modifiers import Linear, Norm

FILE = """
[analysis]
luminosity = "2 /fb"
blind = false
cuts = "good"
[define]
good = "n > 0"
[simulation]
weights = { gen = "w" }
[data]
files = "data_*.root"
[signal]
masses = [200, 87.5]
files = "signal_{mass}.root"
generated = [20, 10]
[backgrounds.top]
files = "top.root"
cross_section = "0.05 pb"
generated = 50
[regions.SR]
cuts = "n == 1"
variable = "x"
bins = [0, 1, 2]
[regions.CR]
control = true
cuts = ["n >= 2"]
"""


@pytest.fixture(autouse=True)
def events(ntuple):
    ntuple("data_a.root", n=[0, 1, 1, 2], x=[0.5, 0.5, 1.5, 9.0])
    ntuple("data_b.root", n=[1, 3], x=[1.0, 0.0])
    ntuple("top.root", n=[1, 1, 1, 2, 0], x=[0.1, 0.2, 1.9, 5, 1], w=[3, -1, 0.5, 4, 7])
    ntuple("signal_87.5.root", n=[1, 1], x=[0.5, 0.5], w=[1.0, 2.0])
    ntuple("signal_200.root", n=[1, 2], x=[1.5, 0.5], w=[4.0, 1.0])


def widths(model):
    return {p.name: p.constraint.variance**0.5 for p in model.nuisances if p.constraint}


def test_yields_are_normalised_to_the_luminosity(read, monkeypatch):
    monkeypatch.setattr(ntuples, "CHUNK_EVENTS", 2)
    analysis = read(FILE)
    assert (list(analysis.models), analysis.unit) == ([87.5, 200], "fb")
    light, heavy = analysis.models.values()
    assert light.counts.tolist() == [1, 2, 2]
    assert light.background_yields == pytest.approx([4, 1, 8])  # 100 produced, 50 generated
    assert light.signal_yields == pytest.approx([0.6, 0, 0])
    assert heavy.signal_yields == pytest.approx([0, 0.4, 0.1])


def test_mc_statistics_are_shared_by_backgrounds_and_separate_for_the_signal(read, ntuple):
    ntuple("fakes.root", n=[1], x=[0.5], w=[-1.0])
    model = read(FILE + '[backgrounds.fakes]\nfiles = "fakes.root"').models[87.5]
    assert model.background_yields == pytest.approx([3, 1, 8])
    assert widths(model) == pytest.approx(
        {
            "MC statistics (signal at 87.5) in SR[0]": 5**0.5 / 3,
            "MC statistics (background) in SR[0]": (6**2 + 2**2 + 1) ** 0.5 / 3,
            "MC statistics (background) in SR[1]": 1,
            "MC statistics (background) in CR": 1,
        }
    )


@pytest.mark.parametrize(("setting", "left"), [("false", 0), ('"backgrounds"', 3)])
def test_mc_statistics_switch(read, setting, left):
    text = FILE.replace("[analysis]", f"[analysis]\nmc_statistics = {setting}")
    assert len(read(text).models[200].nuisances) == left


def test_parts_inherit_and_add_up(read):
    parts = """free = true
    parts = [{ files = "top.root", cuts = "w < 0", weights = { gen = 1 }, k_factor = 1.5 },
             { files = ["top.root", "to?.root"], cross_section = "25 fb", weights = "x" }]"""
    model = read(FILE.replace('files = "top.root"', parts)).models[200]
    assert model.background_yields == pytest.approx([3 + 0.1, 0.95, 20])
    assert all(Linear("top normalisation") in c.samples[1].modifiers for c in model.channels)


@pytest.mark.filterwarnings("ignore:Too few events")  # judged before the fit scales them up
def test_control_region_fixes_a_free_background_while_blind(read, ntuple):
    ntuple("data_c.root", n=np.full(798, 2), x=np.zeros(798))  # 800 in all, where 8 are simulated
    text = FILE.replace("blind = false", "mc_statistics = false")
    text += '[limit]\ncalculator = "asymptotic"'
    free, scaled = (
        hsl.upper_limit(read(text.replace("generated = 50", keys)).models[87.5]).expected
        for keys in ("generated = 50\nfree = true", "generated = 50\nfree = true\nk_factor = 100")
    )
    assert free == pytest.approx(scaled, rel=1e-4)


def test_override_changes_one_mass(read):
    override = '[[signal.override]]\nmass = 200\nfiles = "top.root"\ngenerated = 2'
    light, heavy = read(FILE + override).models.values()
    assert light.signal_yields == pytest.approx([0.6, 0, 0])
    assert heavy.signal_yields == pytest.approx([2, 0.5, 4])


def test_signal_cuts_can_pick_a_mass_from_one_file(read, ntuple):
    ntuple("all.root", n=[1, 1], x=[0.5, 1.5], w=[1.0, 1.0], m=[87.5, 200])
    text = FILE.replace('"signal_{mass}.root"', '"all.root"\ncuts = "m == {mass}"')
    assert read(text).models[200].signal_yields == pytest.approx([0, 0.1, 0])


def test_signal_weights_that_are_expected_events(read):
    text = FILE.replace("generated = [20, 10]", 'cross_section = ["1 pb", "4 fb"]')
    assert read(text).models[87.5].signal_yields == pytest.approx([0.75, 0, 0])


def test_systematics_reach_the_named_samples_and_regions(read):
    table = """[systematics]
    lumi = { norm = "2%" }
    scale = { norm = ["+6%", "-4%"], samples = "t*", regions = "SR" }"""
    model = read(FILE + table).models[200]
    norms = [
        [m for m in sample.modifiers if isinstance(m, Norm)]
        for channel in model.channels
        for sample in channel.samples
    ]
    lumi = Norm("lumi", 1 / 1.02, 1.02, "exponential")
    assert norms == [[lumi], [lumi, Norm("scale", 0.96, 1.06)], [lumi], [lumi]]


def test_one_mass_reads_no_other_signal(read, tmp_path):
    (tmp_path / "signal_200.root").unlink()
    analysis = read(FILE, masses=[87.5])
    assert list(analysis.models) == [87.5]
    assert set(analysis.checksums) == {path.name for path in tmp_path.iterdir()}


def test_blind_by_default_and_no_error_tells_of_the_signal_region(read, ntuple):
    ntuple("data_c.root", n=[1, 1], x=[np.nan, 50])
    model = read(FILE.replace("blind = false", "")).models[200]
    assert [channel.observed for channel in model.channels] == [None, (2,)]


def test_blind_without_control_regions_opens_no_data(read, tmp_path):
    (tmp_path / "data_a.root").write_text("junk")
    model = read(FILE.replace("blind = false", "").replace("control = true", "")).models[200]
    assert [channel.observed for channel in model.channels] == [None, None]


def test_events_outside_the_bins_need_a_policy(read, ntuple):
    ntuple("data_c.root", n=[1, 1, 1], x=[-1.0, 2.0, 7.0])
    with pytest.raises(
        InputError, match=r"For 3 of the events in .*data_c.root.* outside the bins"
    ):
        read(FILE)
    for policy, counts in (("fold", [2, 4, 2]), ("drop", [1, 2, 2])):
        text = FILE.replace("[regions.SR]", f'[regions.SR]\noverflow = "{policy}"')
        assert read(text).models[200].counts.tolist() == counts


@pytest.mark.parametrize(("branch", "key"), [("n", "cuts"), ("x", "variable"), ("w", "weights")])
def test_nan_is_an_error_only_where_it_matters(read, ntuple, branch, key):
    branches = {"n": [1.0, 0.0], "x": [0.5, np.nan], "w": [1.0, np.nan]}
    branches[branch][0] = np.nan
    ntuple("signal_200.root", **branches)
    with pytest.raises(InputError, match=f"signal at 200: For 1 of the events in .*{key}"):
        read(FILE)


def test_sums_are_in_double_precision(read, ntuple):
    size, weight = 10**6, np.float32(0.1)
    ntuple("top.root", n=np.ones(size, "i1"), x=np.zeros(size, "f4"), w=np.full(size, weight))
    model = read(FILE.replace("blind = false", "").replace("control = true", "")).models[200]
    assert model.background_yields[0] == pytest.approx(2 * size * float(weight), rel=1e-10)
    assert widths(model)["MC statistics (background) in SR[0]"] == pytest.approx(1e-3, rel=1e-10)


def test_unsigned_branches_do_not_wrap(read, ntuple):
    ntuple("data_c.root", n=np.array([2], np.uint32), x=[0.0])
    assert read(FILE.replace('"n >= 2"', '"n >= 2", "n - 5 < 0"')).models[200].counts[2] == 3


def test_empty_tree_adds_nothing(read, ntuple):
    ntuple("data_c.root", n=np.zeros(0), x=np.zeros(0))
    assert read(FILE).models[200].counts.tolist() == [1, 2, 2]


def test_list_as_a_variable_is_refused(read, ntuple):
    ntuple("data_c.root", n=[1, 1], x=ak.Array([[0.5], [1.0, 1.5]]))
    with pytest.raises(InputError, match="a list of values per event"):
        read(FILE)


def test_negative_total_names_the_bin(read, ntuple):
    ntuple("top.root", n=[1, 1, 2], x=[0.5, 1.5, 0], w=[1.0, -1.0, 1.0])
    with pytest.raises(InputError, match="'SR', bin 1: the expected background is negative"):
        read(FILE)
    analysis = read(FILE.replace("[analysis]", '[analysis]\nnegative_bins = "floor"\nfloor = 0.5'))
    assert analysis.models[200].background_yields == pytest.approx([2, 0.5, 2])
    assert widths(analysis.models[200])["MC statistics (background) in SR[1]"] == pytest.approx(4)
    assert "Floored in SR at 200: bins [1]" in analysis.notes


def test_empty_bin_is_kept_refused_or_floored(read, ntuple):
    ntuple("top.root", n=[1, 2], x=[0.5, 0], w=[1.0, 1.0])

    def background(policy):
        text = FILE.replace("[analysis]", f'[analysis]\nempty_bins = "{policy}"')
        return read(text, [200]).models[200].background_yields.tolist()

    assert (background("keep"), background("floor")) == ([2, 0, 2], [2, 1e-3, 2])
    with pytest.raises(InputError, match="'SR', bin 1: the expected background is 0"):
        background("error")


def test_data_streams_and_samples_can_keep_to_some_regions(read):
    streams = """parts = [{ files = "data_a.root", regions = "SR" },
                          { files = "data_b.root", regions = "CR" }]"""
    text = FILE.replace('files = "data_*.root"', streams)
    text += (
        '[backgrounds.fakes]\nfiles = "data_a.root"\ninherit = false\nscale = 0.25\nregions = "CR"'
    )
    model = read(text).models[200]
    assert model.counts.tolist() == [1, 1, 1]
    assert model.background_yields == pytest.approx([4, 1, 8.25])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("n >= 2", "n >= 1", "both regions 'SR' and 'CR'"),
        ('"n > 0"', '"nn > 0"', "define.good 'nn > 0' uses 'nn'.*Did you mean 'n'"),
        ('gen = "w"', 'gen = "w * {mass}"', "backgrounds.top: .*same at every mass"),
        ("[analysis]", '[analysis]\nhistogram = "h"', "define is for ntuples"),
        ('"top.root"', '["top.root", "tpo*.root"]', "backgrounds.top: .*Did you mean 'top.root'"),
        ("signal_{mass}", "signal_200", "would have the same events"),
        ("[20, 10]", "[20]", "signal: generated has 1 entries for 2 masses"),
        ("generated = [20, 10]", "", "signal at 87.5: Give generated"),
        ("generated = 50", "", "backgrounds.top: Give both"),
        ("0.05 pb", "0.05", "backgrounds.top.cross_section: .*with its unit"),
        ("bins = [0, 1, 2]", "", "regions.SR: Give both variable and bins"),
        ("[0, 1, 2]", "[20, 0, 2]", "regions.SR.bins: List the rising edges"),
        ("[analysis]", '[analysis]\ntree = "Events"', "holds no 'Events'. Did you mean 'events'"),
        ('[data]\nfiles = "data_*.root"', "", r"Add \[data\]"),
    ],
)
def test_refusal(read, old, new, message):
    with pytest.raises(InputError, match=f"analysis.toml: .*{message}"):
        read(FILE.replace(old, new))
