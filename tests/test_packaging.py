import subprocess
import sys
import tomllib
from importlib.resources import files
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[1]
CONFIG = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))


def test_the_wheel_lists_every_package():
    folders = {path.parent.relative_to(ROOT) for path in (ROOT / "hepstatlim").rglob("*.py")}
    found = {".".join(folder.parts) for folder in folders} | {"hepstatlim.data"}
    assert set(CONFIG["tool"]["setuptools"]["packages"]) == found


def test_the_examples_inputs_are_installed():
    assert (files("hepstatlim.data") / "d0_top" / "analysis.toml").is_file()


def test_the_lock_meets_every_requirement():
    pins = [*map(Requirement, (ROOT / "requirements.lock").read_text().splitlines())]
    groups = CONFIG["dependency-groups"]
    for line in CONFIG["project"]["dependencies"] + groups["test"] + groups["lint"]:
        wanted = Requirement(line)
        name = canonicalize_name(wanted.name)
        versions = [exact.version for pin in pins if pin.name == name for exact in pin.specifier]
        assert versions, f"{name} is not in requirements.lock"
        assert all(version in wanted.specifier for version in versions), line


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, hepstatlim; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "numba", "matplotlib", "uproot"} & set(modules)
