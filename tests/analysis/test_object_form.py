import hashlib

import hist
import numpy as np
import pytest
import uproot

import hepstatlim as hsl
from hepstatlim.io import checksums
from hepstatlim.model.errors import InputError
from hepstatlim.model.modifiers import Linear, Norm
from hepstatlim.model.parameters import Constraint

GENERAL = '[analysis]\nluminosity = "100 /pb"\nblind = false\n'
COUNTING = GENERAL + '[regions.SR]\nobserved = 3\nefficiency = "in.root:graph"\n'
TEMPLATE = (
    GENERAL
    + """[signal]
masses = [100]
[regions.SR]
observed = "in.root:dir/data"
background = "in.root:background"
efficiency = "in.root:eff_{mass}"
"""
)


def histogram(values, errors, edges):
    filled = hist.Hist(hist.axis.Variable(edges), storage=hist.storage.Weight())
    filled[...] = np.column_stack([values, np.square(errors)])
    return filled


@pytest.fixture(autouse=True)
def objects(tmp_path):
    edges = np.array([0.0, 1.0, 3.0])
    with uproot.recreate(tmp_path / "in.root") as file:
        file["graph"] = uproot.as_TGraph({"x": [200.0, 100.0], "y": [0.4, 0.2]})
        file["uncertain"] = histogram([0.2, 0, 0.4], [0.02, 0, 0.02], [75, 125, 175, 225])
        file["dir/data"] = np.array([4.0, 7.0]), edges
        file["background"] = histogram([5, 2], [0.5, 0], edges)
        file["exact"] = np.array([5.5, 2.0]), edges
        file["shifted"] = np.array([5.0, 2.0]), edges + 1
        file["eff_100"] = histogram([0.1, 0.3], [0.01, 0.06], edges)
        file["overflowing"] = hist.Hist(hist.axis.Variable(edges)).fill([-1, 0.5, 2, 5, 6])
        file["labelled"] = hist.Hist(hist.axis.StrCategory(["all", "cut"])).fill(
            ["all"] * 5 + ["cut"]
        )


def widths(model):
    return {p.name: p.constraint.variance**0.5 for p in model.nuisances}


def test_masses_are_those_of_the_graph(read):
    models = read(COUNTING).models
    assert {m: model.signal_yields[0] for m, model in models.items()} == {100: 20, 200: 40}
    assert (models[100].unit, models[100].nuisances) == ("pb", [])


def test_unit_of_the_limit_scales_signal_and_theory(read):
    tables = '[theory]\ncross_section = ["2 pb", "1 nb"]\n[limit]\nunit = "fb"\ncl = 0.9'
    analysis = read(COUNTING + tables)
    assert analysis.models[100].signal_yields == pytest.approx([0.02])
    assert analysis.theory.values == pytest.approx((2e3, 1e6))
    assert analysis.models[100].defaults == {"cl": 0.9}


def test_efficiency_errors_are_independent_between_simulated_masses(read):
    text = COUNTING.replace("graph", "uncertain") + "[signal]\nmasses = [100, 125]"
    simulated, between = read(text).models.values()
    light = Norm(
        "efficiency in SR at 100", pytest.approx(1 / 1.1), pytest.approx(1.1), "exponential"
    )
    assert simulated.channels[0].samples[0].modifiers == (Linear("mu"), light)
    low, high = between.channels[0].samples
    assert low.nominal + high.nominal == pytest.approx((15, 10))
    assert low.modifiers[1] == light
    assert high.modifiers[1].parameter == "efficiency in SR at 200"
    assert high.modifiers[1].up == pytest.approx(1.05)


def test_efficiency_error_can_be_dropped(read):
    models = read(COUNTING.replace("graph", "uncertain") + "efficiency_error = false").models
    assert (list(models), models[100].nuisances) == ([100, 200], [])


def test_tefficiency_is_binomial_unless_weighted(read, shared):
    stored = (shared / "data/ntuples/objects/known_objects.root").as_posix()
    text = COUNTING.replace("observed = 3", "observed = 0")
    _, model, _ = read(text.replace("in.root:graph", f"{stored}:eff_cp")).models.values()
    assert model.signal_yields == pytest.approx([70])
    assert model.nuisances[0].constraint == pytest.approx(Constraint.binomial(7, 10))
    model, *_ = read(text.replace("in.root:graph", f"{stored}:eff_weighted")).models.values()
    assert model.channels[0].samples[0].modifiers[1].up == pytest.approx(1 + 0.273861 / 0.5)


def test_numbers_alone_in_several_regions(read):
    model = read(
        GENERAL
        + """[signal]
        masses = [200, 100]
        [regions.ee]
        observed = 2
        background = { value = 0.8, error = "25%" }
        efficiency = ["4%", "2%"]
        [regions.mumu]
        luminosity = "0.05 /fb"
        observed = 1
        background = { value = 0, error = 0.3, distribution = "gaussian" }
        efficiency = 0.1
        [regions.side]
        control = true
        observed = 9
        background = 10
        """
    ).models[100]
    assert model.counts.tolist() == [2, 1, 9]
    assert model.signal_yields == pytest.approx([2, 5, 0])
    assert model.background_yields == pytest.approx([0.8, 0, 10])
    raised = {p.name: 1.0 for p in model.nuisances}
    assert [c.samples[1].yields(raised)[0] for c in model.channels] == pytest.approx([1, 0.3, 10])


def test_limit_is_that_of_the_same_counting_experiment(read):
    text = COUNTING.replace("graph", "uncertain") + "background = { value = 2, error = 0.5 }"
    same = hsl.Counting(3, hsl.Measured(2, 0.5), hsl.Measured(20, 2))
    limit, expected = (
        hsl.upper_limit(m, systematics="hybrid") for m in (read(text).models[100], same)
    )
    assert (limit.value, limit.error) == pytest.approx((expected.value, expected.error), rel=1e-6)


def test_template(read):
    model = read(TEMPLATE).models[100]
    assert model.counts.tolist() == [4, 7]
    assert model.signal_yields == pytest.approx([10, 30])
    assert widths(model) == pytest.approx(
        {
            "MC statistics (signal at 100) in SR[0]": 0.1,
            "MC statistics (signal at 100) in SR[1]": 0.2,
            "MC statistics (background) in SR[0]": 0.1,
        }
    )


def test_histogram_without_stored_errors_is_exact(read):
    model = read(TEMPLATE.replace(":background", ":exact") + "efficiency_error = false").models[100]
    assert (model.background_yields.tolist(), model.nuisances) == ([5.5, 2], [])


def test_bin_counts_from_one_or_is_a_label(read):
    model = read(TEMPLATE + "bin = 2").models[100]
    assert (model.counts[0], model.background_yields[0], model.signal_yields[0]) == (7, 2, 30)
    labelled = COUNTING.replace("= 3", '= "in.root:labelled"\nbin = "cut"')
    assert read(labelled).models[100].counts.tolist() == [1]


@pytest.mark.parametrize(("policy", "counts"), [("fold", [2, 3]), ("drop", [1, 1])])
def test_overflow(read, policy, counts):
    text = TEMPLATE.replace("dir/data", "overflowing") + f'overflow = "{policy}"'
    assert read(text).models[100].counts.tolist() == counts


def test_blind_analysis_never_opens_the_observed_object(read):
    text = TEMPLATE.replace("blind = false", "").replace("in.root:dir/data", "absent.root:data")
    assert read(text).models[100].channels[0].observed is None


def test_labels_and_checksums(read, tmp_path, monkeypatch):
    text = COUNTING.replace('"100 /pb"', '"100pb^-1"\nenergy = "189gev"') + "[plot]\nstatus = 'New'"
    analysis = read(text)
    assert analysis.labels == {"luminosity": "100 /pb", "energy": "189 GeV", "status": "New"}
    content = (tmp_path / "in.root").read_bytes()
    assert analysis.checksums["in.root"] == "sha256:" + hashlib.sha256(content).hexdigest()
    monkeypatch.setattr(checksums, "MAX_WHOLE_HASH", 1000)
    monkeypatch.setattr(checksums, "HASHED_END", 100)
    ends = hashlib.sha256(content[:100] + content[-100:]).hexdigest()
    assert read(text).checksums["in.root"] == "sha256-ends:" + ends


def test_theory_from_a_table_or_a_histogram(read, tmp_path):
    (tmp_path / "theory.csv").write_text("200,1,0.5,2\n100,4,3,6\n")
    theory = read(COUNTING + '[theory]\nfile = "theory.csv"\nunit = "nb"').theory
    assert (theory.masses, theory.lower, theory.upper) == ((100, 200), (3e3, 500), (6e3, 2e3))
    theory = read(COUNTING + '[theory]\nfile = "in.root:uncertain"\nunit = "pb"').theory
    assert theory.lower == pytest.approx((0.18, 0.38))


def test_unknown_mass_offers_the_known_ones(read):
    with pytest.raises(InputError, match=r"no mass 150\. Choose from 100, 200"):
        read(COUNTING, masses=[150])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing yet", "analysis: This key is required"),
        (COUNTING + "backgruond = 1", "regions.SR: Unknown key 'backgruond'. .* 'background'"),
        (COUNTING + "[limits]", "Did you mean 'limit'"),
        (COUNTING + "[limit]\nmethod = 'clasical'", "limit: .*Did you mean 'classical'"),
        (COUNTING + "[limit]\nblind = false", r"limit: Set blind under \[analysis\]"),
        (COUNTING + '[plot]\ny_label = "$\\tau$"', "plot.y_label: .*single quotes"),
        (COUNTING + '[plot]\ny_label = "$\\sigma$"', "line 8.*single quotes"),
        pytest.param("a = " + "[" * 100_000, "nested too deeply", id="deep"),
        (COUNTING.replace("100 /pb", "100 pb"), "analysis.luminosity: .*with its unit"),
        (COUNTING.replace("= 3", "= 2.5"), "regions.SR.observed: 2.5 is not a number of events"),
        (COUNTING.replace("= 3", "= 3\nbin = 2"), "There is no bin 2"),
        (COUNTING.replace("= 3", '= "in.root:dir/data"'), "region has 2 bins. Pick one"),
        (COUNTING.replace(":graph", ":exact"), "efficiency: It is 5.5 at 0.5"),
        (COUNTING.replace(":graph", ""), "names no object"),
        (COUNTING + "[signal]\nmasses = [250]", "known from 100 to 200, and not at 250"),
        (COUNTING + "[systematics]\na = { norm = 1.04 }", "systematics.a.norm: .*not a percentage"),
        (COUNTING + "[systematics]\na = { norm = ['6%', '4%'] }", "two signed percentages"),
        (COUNTING + "[systematics]\nmu = { norm = '6%' }", "name of the signal strength"),
        (COUNTING + "[systematics]\na = { norm = '6%', samples = 'sig' }", "mean 'signal'"),
        (COUNTING + "[theory]\nfile = 'in.root:graph'", "theory: Add the unit"),
        (COUNTING + "[theory]\ncross_section = ['1 pb']", "1 cross sections for 2 masses"),
        (TEMPLATE + "bin = 0", "from 1 to 2"),
        (TEMPLATE.replace(":background", ":shifted"), "background: Its bin edges"),
        (TEMPLATE.replace("dir/data", "background"), "weighted or scaled"),
        (TEMPLATE.replace("dir/data", "overflowing"), "1 below its bins and 2 above"),
    ],
    ids=lambda value: value[-25:],
)
def test_refusal_names_the_file_in_one_line(read, text, message):
    with pytest.raises(InputError, match=f"analysis.toml: .*{message}") as caught:
        read(text)
    assert "\n" not in str(caught.value)
