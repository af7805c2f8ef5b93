import numpy as np
import pytest
import uproot

from hepstatlim.analysis.reading import read_analysis


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """The folder of the cache, which is new for each test."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("HEPSTATLIM_CACHE", str(folder))
    return folder


@pytest.fixture
def read(tmp_path):
    """Read an analysis file with the given text."""

    def read_text(text, masses=None, **options):
        path = tmp_path / "analysis.toml"
        path.write_text(text, encoding="utf-8")
        return read_analysis(path, masses, **options)

    return read_text


@pytest.fixture(params=["TTree", "RNTuple"])
def ntuple(request, tmp_path):
    """Write a file of events, so that a test runs once on each kind of tree."""

    def write(name, **branches):
        columns = {k: np.array(v) if isinstance(v, list) else v for k, v in branches.items()}
        with uproot.recreate(tmp_path / name) as file:
            (file.mktree if request.param == "TTree" else file.mkrntuple)("events", columns)

    return write


@pytest.fixture
def write(tmp_path):
    """Write a ROOT file of histograms, and of TTrees given as tables of branches."""

    def write_file(name, **objects):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        with uproot.recreate(tmp_path / name) as file:
            for key, content in objects.items():
                if isinstance(content, dict):
                    plain = {k: np.array(v) for k, v in content.items() if isinstance(v, list)}
                    file.mktree(key, content | plain)
                else:
                    file[key] = content

    return write_file
