"""Fill 3 regions with 10 weight variations from 5 million events, on one core.

Usage: python benchmarks/filling.py FOLDER [--root PYTHON] [--cabinetry PYTHON]

FOLDER receives a file of 320 MB, which is kept for the next run. Each PYTHON is an interpreter that
has that program. Every run is a new process, and all programs must give the same totals.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import print_table, use_one_core

EVENTS, BASKET = 5_000_000, 100_000
REGIONS = {
    "SR": ["njet >= 2", "met > 60", "btag > 0.5"],
    "CR1": ["njet >= 2", "met > 60", "btag <= 0.5"],
    "CR2": ["njet < 2", "met > 30"],
}
EDGES = np.linspace(0, 500, 51)
SYSTEMATICS = [f"sf{i}" for i in range(5)]
WEIGHTS = ["w"] + [f"w * {name}_{side}" for name in SYSTEMATICS for side in ("up", "down")]
BRANCHES = ["njet", "met", "btag", "mass", "w", *(weight[4:] for weight in WEIGHTS[1:])]


def write_events(path, events, seed):
    """Write a flat TTree of 20 branches, of which 15 are used."""
    import uproot

    rng = np.random.default_rng(seed)
    with uproot.recreate(path) as file:
        for start in range(0, events, BASKET):
            size = min(BASKET, events - start)
            columns = {name: rng.normal(1, 0.05, size) for name in [*BRANCHES[4:], *"abcde"]}
            columns |= {"met": rng.exponential(60, size), "btag": rng.random(size)}
            columns["mass"] = rng.gamma(4, 45, size)
            columns = {name: values.astype("f4") for name, values in columns.items()}
            columns["njet"] = rng.poisson(2.5, size).astype("i4")
            if start:
                file["events"].extend(columns)
            else:
                file.mktree("events", columns)


def uproot_reading(path):
    """Read the branches, and do nothing with them."""
    import uproot

    yield
    for _ in uproot.iterate({path: "events"}, BRANCHES, step_size=500_000, library="np"):
        pass
    yield None


def hepstatlim(path, copies=1):
    """Go from an analysis file to its model. The copies are other names of the same file."""
    import hepstatlim.analysis.from_samples  # noqa: F401, so that the clock starts after it
    from hepstatlim.analysis.reading import read_analysis

    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        for copy in range(copies):
            os.link(path, Path(scratch, f"events{copy}.root"))
        lines = [
            'analysis = { luminosity = "1 /pb" }',
            'simulation.weights = { gen = "w" }',
            'signal = { masses = [1], files = "../signal.root", generated = 1000 }',
            'backgrounds.all = { files = "events*.root" }',
        ]
        for name, cuts in REGIONS.items():
            keys = f'cuts = {cuts}, variable = "mass", bins = {EDGES.tolist()}, overflow = "drop"'
            lines.append(f"regions.{name} = {{ {keys} }}")
        for name in SYSTEMATICS:
            keys = f'weight = "gen", up = "w * {name}_up", down = "w * {name}_down"'
            lines.append(f"systematics.{name} = {{ {keys} }}")
        (analysis := Path(scratch, "analysis.toml")).write_text("\n".join(lines))
        yield
        model = read_analysis(analysis, workers=1, cache=False).models[1]
    pulls = [{}] + [{name: side} for name in SYSTEMATICS for side in (1, -1)]
    total = sum(c.samples[1].yields(pull).sum() for c in model.channels for pull in pulls)
    yield total / copies


def hepstatlim_ten_times(path):
    """Fill 50 million events."""
    return hepstatlim(path, copies=10)


def rdataframe(path):
    """Book every histogram, and fill them in one loop."""
    import ROOT

    frame = ROOT.RDataFrame("events", str(path))
    yield
    for index, weight in enumerate(WEIGHTS):
        frame = frame.Define(f"weight{index}", f"(double) {weight}")
    selected = [frame.Filter(" && ".join(cuts)) for cuts in REGIONS.values()]
    booked = [
        region.Histo1D(("", "", 50, 0, 500), "mass", f"weight{index}")
        for region in selected
        for index in range(len(WEIGHTS))
    ]
    yield sum(histogram.Integral() for histogram in booked)


def cabinetry(path):
    """Build the templates."""
    import cabinetry

    with tempfile.TemporaryDirectory() as scratch:
        filters = {n: " & ".join(f"({cut})" for cut in cuts) for n, cuts in REGIONS.items()}
        config = {
            "General": {"HistogramFolder": scratch, "InputPath": str(path)},
            "Regions": [
                {"Name": name, "Variable": "mass", "Filter": cut, "Binning": EDGES.tolist()}
                for name, cut in filters.items()
            ],
            "Samples": [{"Name": "all", "Tree": "events", "Weight": "w"}],
            "Systematics": [
                {"Name": name, "Type": "NormPlusShape"}
                | {side: {"Weight": f"w * {name}_{side.lower()}"} for side in ("Up", "Down")}
                for name in SYSTEMATICS
            ],
        }
        yield
        cabinetry.templates.build(config)
        yield sum(np.load(saved)["yields"].sum() for saved in Path(scratch).glob("*.npz"))


PROGRAMS = {
    "uproot, reading only": uproot_reading,
    "hepstatlim": hepstatlim,
    "hepstatlim, 50 million events": hepstatlim_ten_times,
    "RDataFrame": rdataframe,
    "cabinetry": cabinetry,
}


def run(name, path):
    """Run one program here. Each yields once when it is loaded, and then its total."""
    stages = PROGRAMS[name](path)
    next(stages)
    loaded = time.process_time()
    total = next(stages)
    end, peak = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(json.dumps({"fill": end - loaded, "whole": end, "peak": peak, "total": total}))


def main():
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--root")
    parser.add_argument("--cabinetry")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--run", help=argparse.SUPPRESS)
    given = parser.parse_args()
    path = given.folder.absolute() / "events.root"
    if given.run:
        return run(given.run, path)
    use_one_core()
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_events(path.with_name("signal.root"), 1000, seed=1)
        write_events(path, EVENTS, seed=2)
    pythons = dict.fromkeys(PROGRAMS, sys.executable)
    pythons |= {"RDataFrame": given.root, "cabinetry": given.cabinetry}
    runs = {name: [] for name, python in pythons.items() if python}
    for _ in range(given.repeats):  # in turns, so that a busy spell hits every program
        for name, own in runs.items():
            command = [pythons[name], __file__, given.folder, "--run", name]
            own.append(json.loads(subprocess.check_output(command).splitlines()[-1]))
    totals = [own[0]["total"] for own in runs.values() if own[0]["total"]]
    np.testing.assert_allclose(totals, totals[0], rtol=1e-6)
    columns = {"fill": "Filling, CPU s", "whole": "With imports, CPU s", "peak": "Peak MB"}
    rows = (
        [name, *(f"{statistics.median(one[key] for one in own):.4g}" for key in columns)]
        for name, own in runs.items()
    )
    return print_table(["Program", *columns.values()], rows)


if __name__ == "__main__":
    main()
