import numpy as np
import pytest
import uproot

from hepstatlim.analysis.reading import read_analysis


@pytest.fixture
def read(tmp_path):
    """Read an analysis file with the given text."""

    def read_text(text, masses=None):
        path = tmp_path / "analysis.toml"
        path.write_text(text, encoding="utf-8")
        return read_analysis(path, masses)

    return read_text


@pytest.fixture(params=["TTree", "RNTuple"])
def ntuple(request, tmp_path):
    """Write a file of events, so that a test runs once on each kind of tree."""

    def write(name, **branches):
        columns = {k: np.array(v) if isinstance(v, list) else v for k, v in branches.items()}
        with uproot.recreate(tmp_path / name) as file:
            (file.mktree if request.param == "TTree" else file.mkrntuple)("events", columns)

    return write
