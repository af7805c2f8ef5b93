import json
import shutil
import warnings
from dataclasses import replace
from pathlib import Path

import hist
import numpy as np
import pytest
import uproot

import hepstatlim as hsl
from hepstatlim.fit.compiled import BinnedLikelihood

XML = Path(__file__).parent / "xml"

# name: contents, and their errors where they are not the square roots.
HISTOGRAMS = {
    "sr/data": ([31, 17, 9, 2], None),
    "sr/signal": ([1.0, 2.5, 4.0, 2.0], [0.1, 0.2, 0.3, 0.2]),
    "sr/signal_up": ([1.2, 2.6, 3.7, 2.3], None),
    "sr/signal_down": ([0.9, 2.2, 4.1, 1.8], None),
    "sr/top": ([10.0, 5.0, 1.5, 0.0], [0.2, 0.6, 0.5, 0.0]),
    "sr/top_up": ([11.0, 6.0, 3.5, 0.1], None),
    "sr/top_down": ([9.5, 4.0, 0.2, 0.0], None),
    "sr/boson": ([4.0, 2.0, 1.0, 0.0], [0.1, 0.1, 0.1, 0.0]),
    "sr/boson_relative": ([0.02, 0.2, 0.3, 0.0], None),
    "sr/fakes": ([2.0, 1.0, 0.7, 0.6], None),
    "sr/fakes_relative": ([0.3, 0.0, 0.4, 0.5], None),
    "sr/rare": ([0.5, 0.4, 0.0, 0.2], None),
    "sr/rare_relative": ([0.1, 0.2, 0.3, 0.25], None),
    "cr/data": ([210, 120], None),
    "cr/top": ([80.0, 40.0], [1.0, 4.0]),
    "cr/flat": ([10.0, 10.0], None),
    "side/data": ([25, 43], None),
    "side/flat": ([10.0, 10.0], None),
}


def write_xml(folder):
    """Copy the XML files into a folder, and write the histograms that they name."""
    shutil.copytree(XML, folder, dirs_exist_ok=True)
    with uproot.recreate(folder / "input.root") as file:
        for name, (values, errors) in HISTOGRAMS.items():
            made = hist.Hist.new.Reg(len(values), 0, len(values)).Weight()
            made[...] = np.column_stack([values, values if errors is None else np.square(errors)])
            file[name] = made
    return folder / "top.xml"


@pytest.fixture
def top_xml(tmp_path):
    return write_xml(tmp_path)


@pytest.fixture(scope="session")
def twice_nll():
    """A function that gives a model's -2 ln L where some parameters have other values."""

    def at(model, values={}):  # noqa: B006
        moved = tuple(p._replace(start=values.get(p.name, p.start)) for p in model.parameters)
        return BinnedLikelihood(replace(model, parameters=moved)).twice_nll()

    return at


@pytest.fixture(scope="session")
def matches_root(twice_nll):
    """A check of a model against what run_root.py recorded for one measurement of xml/top.xml."""
    recorded = json.loads((XML.parent / "root" / "root_values.json").read_text())

    def check(model, measurement):
        root, start = recorded[measurement], twice_nll(model)
        free = {p.name: [p.start, p.lower, p.upper] for p in model.parameters if not p.fixed}
        assert free == {name: pytest.approx(v) for name, v in root["parameters"].items()}
        for values, rise in root["points"]:
            point = dict(zip(root["parameters"], values, strict=True))
            assert twice_nll(model, point) - start == pytest.approx(rise, rel=1e-6, abs=1e-5)
        fit = hsl.fit(model, minos=False)
        assert start - fit.twice_nll == pytest.approx(root["fall"], abs=1e-4)
        assert fit.poi == pytest.approx(root["poi"], abs=1e-3)

    return check


@pytest.fixture(scope="session")
def pyhf_cls():
    """A function that gives pyhf's asymptotic CLs for a workspace, which it validates first."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # in jsonschema
        import pyhf

    def cls(spec, mu):
        with warnings.catch_warnings(action="ignore"):
            pyhf.set_backend("numpy", pyhf.optimize.scipy_optimizer(tolerance=1e-11))
            workspace = pyhf.Workspace(spec)
            model = workspace.model()
            return float(pyhf.infer.hypotest(mu, workspace.data(model), model))

    return cls
