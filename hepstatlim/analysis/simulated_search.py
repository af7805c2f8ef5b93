"""The invented events of the example ntuple-search, with the branch names of NanoAOD."""

from collections.abc import Iterator
from typing import Any

import awkward as ak
import numpy as np

from hepstatlim.model.arrays import Floats
from hepstatlim.parallel import generator

SEED = 1
MASSES = (400, 600, 800, 1000, 1200, 1500)
LUMINOSITY = 100_000  # per pb
DRELL_YAN, TOP = 0.08, 0.04  # pb, for pairs above 250 GeV

Trees = dict[str, dict[str, Any]]


def simulated_files() -> Iterator[tuple[str, Trees]]:
    """Yield each file's name and trees. The data hold no signal, and 10% more top than stated."""
    rng = generator(SEED)

    def falling(size: int, power: float) -> Floats:
        return 250 * (1 + rng.pareto(power, size))

    for run in "AB":
        dy, top = rng.poisson(np.array([DRELL_YAN, 1.1 * TOP]) * LUMINOSITY / 2)
        masses = np.concatenate([falling(dy, 2.8), falling(top, 4)])
        yield f"data/Run{run}.root", {"Events": _events(rng, masses, np.arange(dy + top) >= dy)}
    for index in (1, 2):
        yield f"mc/DY_{index}.root", _simulation(rng, falling(25_000, 2.8), top=False)
    yield "mc/TT.root", _simulation(rng, falling(20_000, 4), top=True)
    for mass in MASSES:
        yield f"mc/Zprime_M{mass}.root", _simulation(rng, rng.normal(mass, 0.04 * mass, 3_000))


def _events(rng: np.random.Generator, masses: Floats, top: Any) -> dict[str, Any]:
    """Return two back-to-back muons of each mass, and jets that are b jets if from top."""
    size = masses.size
    half_gap, boost = np.arctanh(rng.uniform(-0.95, 0.95, size)), rng.normal(0, 0.7, size)
    pt, phi = masses / (2 * np.cosh(half_gap)), rng.uniform(0, np.pi, size)
    muons = {"pt": [pt, pt], "eta": [boost + half_gap, boost - half_gap], "phi": [phi, phi - np.pi]}
    flat = {name: np.column_stack(pair).ravel() for name, pair in muons.items()}
    found = np.abs(flat["eta"]) < 2.4
    counts = rng.poisson(np.where(top, 3.0, 0.8), size)
    from_top = np.repeat(np.broadcast_to(top, size), counts)
    tagged = rng.random(from_top.size) < np.where(from_top, 0.6, 0.02)
    jets = {
        "pt": 20 + rng.exponential(60, tagged.size),
        "btag": (rng.random(tagged.size) + tagged) / 2,
    }
    return {
        "HLT_Mu50": (pt > 50) & (rng.random(size) < 0.95),
        "Muon": _lists({k: v[found] for k, v in flat.items()}, found.reshape(-1, 2).sum(axis=1)),
        "Jet": _lists(jets, counts),
    }


def _simulation(rng: np.random.Generator, masses: Floats, *, top: bool = False) -> Trees:
    weights = np.where(rng.random(masses.size) < 0.05, -1, 1).astype("f4")
    shift = 0.02 * masses / 1000
    factors = {"muonSF": 0.98 + 0 * shift, "muonSFUp": 0.98 + shift, "muonSFDown": 0.98 - shift}
    scales = 1 + np.outer(np.log(masses / 250), [-0.05, -0.02, 0, 0.02, 0.05])
    events = _events(rng, masses, top) | {name: f.astype("f4") for name, f in factors.items()}
    events["LHEScaleWeight"] = ak.from_regular(ak.Array(scales.astype("f4")))
    runs = {"genEventSumw": np.array([weights.sum(dtype=float)])}
    return {"Events": events | {"genWeight": weights}, "Runs": runs}


def _lists(fields: dict[str, Floats], counts: Any) -> Any:
    return ak.unflatten(ak.zip({name: v.astype("f4") for name, v in fields.items()}), counts)
