from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of outside reference data. Tests that need it skip where it is absent."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the outside reference data are not beside this checkout")
    return SHARED
