import csv

import hist
import numpy as np
import pytest
import uproot

import hepstatlim as hsl

FILE = """
[analysis]
luminosity = "10 /pb"
histogram = "{region}_{sample}"
blind = false
[data]
files = "all.root"
[signal]
masses = [5]
files = "all.root"
histogram = "{region}_m{mass}"
generated = 100
[backgrounds]
top = { files = "all.root", cross_section = "2 pb", generated = 40, scale = 3 }
fakes = { files = "all.root" }
[regions.SR]
overflow = "fold"
"""


def line(values, variances=None, edges=(0, 1, 2, 4)):
    histogram = hist.Hist.new.Var(edges).Weight()
    histogram[...] = np.column_stack([values, variances or values])
    return histogram


@pytest.fixture(autouse=True)
def objects(write):
    stored = {
        "SR_data": line([1, 5, 6, 7, 2]),
        "SR_m5": line([0, 10, 20, 0, 0]),
        "SR_top": line([0, 2, 4, 2, 2]),
        "SR_top_up": line([0, 3, 4, 1, 2]),
        "SR_fakes": line([0, 0.5, -0.25, 0, 0], [0, 1, 2, 0, 0]),
    }
    write("all.root", **stored)
    return stored


def test_samples_are_scaled_and_summed(read):
    model = read(FILE).models[5]
    assert model.counts.tolist() == [6, 6, 9]
    assert model.signal_yields == pytest.approx([1, 2, 0])
    assert model.background_yields == pytest.approx([3.5, 5.75, 6])
    widths = [p.constraint.variance**0.5 for p in model.nuisances if "background" in p.name]
    assert widths == pytest.approx([5.5**0.5 / 3.5, 11**0.5 / 5.75, 0.5])


def test_bins_merge_and_cut_the_axis(read):
    assert read(FILE + "bins = [1, 4]").models[5].counts.tolist() == [21]
    assert read(FILE.replace("fold", "drop") + "bins = [0, 2]").models[5].counts.tolist() == [11]


def test_variation_from_another_histogram(read):
    entry = 'jes = { histogram = { up = "{nominal}_up", down = "mirror" }, samples = "top" }'
    top = read(FILE + "[systematics]\n" + entry).models[5].channels[0].samples[1]
    assert top.yields({"jes": 1}) == pytest.approx([4.5, 6, 4.5])
    assert top.yields({"jes": -1}) == pytest.approx([1.5, 6, 7.5])


def test_th2_is_unrolled_with_its_variances(read, write, objects):
    plane = hist.Hist.new.Reg(2, 0, 2).Reg(3, 0, 3).Weight()
    counts = plane.copy().fill([0, 1, 9], [1, 2, -1])
    plane.fill([0, 1, 9, 1], [1, 2, -1, 2], weight=[1, 2, 3, 4])
    write("all.root", **dict.fromkeys(objects, plane) | {"SR_data": counts})
    model = read(FILE).models[5]
    assert model.counts.tolist() == [0, 1, 0, 1, 0, 1]
    assert model.signal_yields == pytest.approx([0, 0.1, 0, 0.3, 0, 0.6])
    (last,) = (p for p in model.nuisances if p.name == "MC statistics (signal at 5) in SR[5]")
    assert last.constraint.variance == pytest.approx(20 / 36)


def test_blind_data_are_not_opened(read, write, objects):
    del objects["SR_data"]
    write("all.root", **objects)
    assert read(FILE.replace("blind = false", "")).models[5].blind


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('overflow = "fold"', "", "1 below its bins and 2 above"),
        ('"fold"', '"fold"\nbins = [0, 2.5]', "no bin edge at 2.5. The nearest is 2"),
        ('"fold"', '"fold"\ncuts = "x > 1"', "regions.SR.cuts is for ntuples"),
        ("{region}_{sample}", "{region}_data", "is backgrounds.top already"),
        ("{region}_m{mass}", "SR_n{mass}", "holds no 'SR_n5'. Did you mean 'SR_m5'"),
        ("[data]", '[data]\nhistogram = "SR_fakes"', "not a number of events"),
        ("[5]", "[5]\nregions = 'CR'", "No region matches 'CR'"),
    ],
)
def test_refusal(read, old, new, message):
    with pytest.raises(hsl.InputError, match=message):
        read(FILE.replace(old, new))


def test_other_binning_is_refused(read, write, objects):
    write("all.root", **objects | {"SR_top": line([0, 1, 1, 1, 0], edges=(0, 1, 2, 3))})
    with pytest.raises(hsl.InputError, match="SR_top differ"):
        read(FILE)


def test_cms_four_leptons_as_shipped(shared, read):
    folder, channels = shared / "data/ntuples/cms4l", ("4mu", "4e", "2mu2e")
    with (folder / "samples.csv").open() as table:
        rows = list(csv.DictReader(table))
    tables = {"data": [], "signal": [], "background": []}
    totals = {role: np.zeros((2, 3, 37)) for role in tables}
    for row in rows:
        keys, weight = f'files = "{folder / row["file"]}"\nregions = {row["channels"].split()}', 1
        if row["role"] != "data":
            keys += f"\ngenerated = {row['generated_events']}\nscale = {row['scale_factor']}"
            weight = 11580 * float(row["scale_factor"]) / float(row["generated_events"])
        if row["role"] == "background":
            keys = f"[backgrounds.{row['file'][:-5]}]\n{keys}"
            keys += f'\ncross_section = "{row["cross_section_pb"]} pb"'
            weight *= float(row["cross_section_pb"])
        tables[row["role"]].append(keys)
        with uproot.open(folder / row["file"]) as file:
            for channel in row["channels"].split():
                counts = file[f"demo/mass{channel}_8TeV_low"].values().astype(float)
                totals[row["role"]][:, channels.index(channel)] += np.outer(
                    [weight, weight**2], counts
                )
    lines = [
        '[analysis]\nluminosity = "11580 /pb"\nblind = false',
        'histogram = "demo/mass{region}_8TeV_low"',
        *(f"[[data.parts]]\n{keys}" for keys in tables["data"]),
        f"[signal]\nmasses = [125]\n{tables['signal'][0]}",
        *tables["background"],
        *(f'[regions.{channel}]\noverflow = "drop"' for channel in channels),
    ]
    model = read("\n".join(lines) + "\n[limit]\nunit = 'pb'").models[125]
    assert model.counts.tolist() == totals["data"][0].ravel().tolist()
    assert model.signal_yields == pytest.approx(totals["signal"][0].ravel(), rel=1e-12)
    background, variances = totals["background"].reshape(2, -1)
    assert model.background_yields == pytest.approx(background, rel=1e-12)
    widths = [p.constraint.variance for p in model.nuisances if "background" in p.name]
    assert widths == pytest.approx(variances / background**2)
    # The data hold the Higgs boson, whose cross section times branching ratio is 0.0065 pb.
    fit = hsl.fit(model)
    assert fit.values["mu"] == pytest.approx(0.0065, abs=fit.errors["mu"])
