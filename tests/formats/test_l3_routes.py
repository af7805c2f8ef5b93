"""The L3 search gives one set of limits, by whichever route it comes."""

import csv
import warnings

import hist
import numpy as np
import pytest
from made_workspaces import ASYMPTOTIC

import hepstatlim as hsl
from hepstatlim.analysis.reading import read_analysis

pytestmark = pytest.mark.filterwarnings("ignore:.* for the asymptotic formulae")

PICOBARNS = {85: 0.094, 90: 0.0667, 95: 0.0333}
# The observed and median limits that cabinetry and pyhf give without the signal's MC statistics.
REFERENCE = {85: (0.64638, 0.95640), 90: (0.93936, 1.57735), 95: (2.25749, 3.35414)}
NORMS = {"*": 1, "signal": 4, "qq": 15, "ww": 10, "zz": 5, "wen": 20}


def models_of(histograms, **options):
    return hsl.from_hist(
        histograms,
        data="data",
        signal="higgs_{mass}",
        backgrounds=["qq", "ww", "zz", "zee", "wen", "eeqq"],
        may_be_empty="eeqq",
        systematics={
            f"norm of {name}": {"norm": [f"+{size}%", f"-{size}%"], "samples": name}
            for name, size in NORMS.items()
        },
        **options,
    )


def limits(models, per={}):  # noqa: B006
    found = {mass: hsl.upper_limit(model, **ASYMPTOTIC) for mass, model in models.items()}
    return np.array(
        [np.array([x.value, x.error, *x.expected]) / per.get(m, 1) for m, x in found.items()]
    )


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "data" / "ntuples"


@pytest.fixture(scope="module")
def from_ntuples(folder):
    return read_analysis(folder / "l3.toml", cache=False, workers=1).models


def test_uhi_templates(folder, from_ntuples):
    path = folder / "l3" / "templates_uhi.json"
    assert limits(models_of(path)) == pytest.approx(limits(from_ntuples, PICOBARNS), rel=1e-6)
    found = limits(models_of(path, mc_statistics="backgrounds"))[:, [0, 4]]
    assert found == pytest.approx(np.array(list(REFERENCE.values())), abs=1e-5)


def test_export_to_pyhf(from_ntuples, pyhf_cls):
    exported = {m: hsl.convert(model, exact=True).workspace for m, model in from_ntuples.items()}
    ours = limits(from_ntuples)
    assert np.delete(limits(exported), 1, 1) == pytest.approx(np.delete(ours, 1, 1), rel=1e-6)
    assert pyhf_cls(exported[90], ours[1, 0]) == pytest.approx(0.05, rel=1e-4)


def test_uhi_templates_in_an_analysis_file(folder, from_ntuples, tmp_path):
    lines = [
        '[analysis]\nluminosity = "176.773 /pb"\nblind = false',
        'histogram = "{sample}/{region}/nominal"\n[regions.SR]\n[data]\nfiles = "FILE"',
        '[signal]\nmasses = [85, 90, 95]\nfiles = "FILE"\nhistogram = "higgs_{mass}/SR/nominal"',
        'cross_section = ["0.094 pb", "0.0667 pb", "0.0333 pb"]\n[backgrounds]',
        *(f'{name} = {{ files = "FILE" }}' for name in ("qq", "ww", "zz", "zee", "wen")),
        "[systematics]",
        *(
            f'n{size} = {{ norm = ["+{size}%", "-{size}%"], samples = "{name}" }}'
            for name, size in NORMS.items()
        ),
    ]
    path = tmp_path / "analysis.toml"
    path.write_text("\n".join(lines).replace("FILE", str(folder / "l3" / "templates_uhi.json")))
    assert limits(read_analysis(path).models) == pytest.approx(limits(from_ntuples), rel=1e-6)


def test_coffea_processor(folder, from_ntuples):
    with warnings.catch_warnings(action="ignore"):
        processor = pytest.importorskip("coffea.processor")
        from coffea.nanoevents import BaseSchema

    class Selection(processor.ProcessorABC):
        def process(self, events):
            passed = events[
                (events.btag1 + events.btag2 > 0.75)
                & (events.mmis > 75)
                & (events.acop < 3)
                & (events.acthm < 0.875)
            ]
            h = (
                hist.Hist.new.StrCat([], growth=True, name="dataset")
                .Variable([50, 78, 82, 86, 89, 92, 95, 100], name="fmvis")
                .Weight()
            )
            return {"fmvis": h.fill(dataset=events.metadata["dataset"], fmvis=passed.fmvis)}

        def postprocess(self, accumulator):
            return accumulator

    with (folder / "samples.csv").open(encoding="utf-8") as file:
        rows = {row["name"]: row for row in csv.DictReader(file)}
    files = {name: [str(folder / row["file"])] for name, row in rows.items()}
    run = processor.Runner(
        processor.IterativeExecutor(status=False), schema=BaseSchema, chunksize=20000
    )
    with warnings.catch_warnings(action="ignore"):
        output = run(files, treename="h20", processor_instance=Selection())
    scale = {
        name: 176.773 * float(row["cross_section_pb"]) / float(row["generated_events"])
        for name, row in rows.items()
        if name != "data"
    }
    found = limits(models_of(output["fmvis"], scale=scale))
    assert found == pytest.approx(limits(from_ntuples, PICOBARNS), rel=1e-6)
