"""Write an example's analysis file and ROOT files."""

import tomllib
from collections.abc import Mapping
from importlib.resources import files
from os import PathLike
from pathlib import Path

import numpy as np
import uproot

from hepstatlim.io.root_objects import read_bins, read_curve
from hepstatlim.io.units import luminosity
from hepstatlim.model.errors import InputError, nearest

EXAMPLES = {"d0-top": "DØ's 1994 search for the top quark: 3 events, and a limit on its mass"}

Graphs = Mapping[str, tuple[list[float], list[float]]]


def write_example(name: str, directory: str | PathLike[str]) -> Path:
    """Write an example into a folder, and return the path of its analysis file.

    Files that are there already are left alone, and it is an error if they differ.
    """
    if name not in EXAMPLES:
        raise InputError(f"There is no example {name!r}. {nearest(name, EXAMPLES)}")
    source = files("hepstatlim.data") / "d0_top"
    text = (source / "analysis.toml").read_text(encoding="utf-8")
    numbers = tomllib.loads((source / "numbers.toml").read_text(encoding="utf-8"))
    per_pb = luminosity(tomllib.loads(text)["analysis"]["luminosity"]).per("pb")
    sensitivity, theory = numbers["sensitivity"], numbers["theory"]
    graphs = {
        "efficiency": (sensitivity["masses"], [a2 / per_pb for a2 in sensitivity["per_pb"]]),
        "theory_low": (theory["masses"], theory["pb"]),
    }
    analysis, objects = Path(directory) / "analysis.toml", Path(directory) / "d0_top.root"
    try:
        if analysis.exists() and analysis.read_bytes() != text.encode():
            raise _differs(analysis)
        if objects.exists() and not _holds(objects, numbers["observed"], graphs):
            raise _differs(objects)
        analysis.parent.mkdir(parents=True, exist_ok=True)
        if not objects.exists():
            _write(objects, numbers["observed"], graphs)
        if not analysis.exists():
            analysis.write_bytes(text.encode())
    except OSError as error:
        raise InputError(
            f"Cannot write the example into {directory}: {error.strerror}. Choose another folder."
        ) from None
    return analysis


def _differs(path: Path) -> InputError:
    return InputError(f"{path} exists and is not the example's. Move it, or choose another folder.")


def _write(path: Path, observed: int, graphs: Graphs) -> None:
    with path.open("x+b") as stream, uproot.recreate(stream) as file:
        file["observed"] = np.array([float(observed)]), np.array([0.0, 1.0])
        for key, (x, y) in graphs.items():
            file[key] = uproot.as_TGraph({"x": np.array(x, float), "y": np.array(y, float)})


def _holds(path: Path, observed: int, graphs: Graphs) -> bool:
    """Compare contents, since the bytes of a ROOT file hold the time at which it was written."""
    try:
        return read_bins(path, "observed").values.tolist() == [observed] and all(
            np.array_equal(read_curve(path, key)[:2], points) for key, points in graphs.items()
        )
    except InputError:
        return False
