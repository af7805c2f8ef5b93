from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of outside reference data. Tests that need it skip where it is absent."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the outside reference data are not beside this checkout")
    return SHARED


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Keep filled histograms out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HEPSTATLIM_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
