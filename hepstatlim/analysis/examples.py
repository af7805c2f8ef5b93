"""Write an example's analysis file and ROOT files."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
import uproot

from hepstatlim.analysis.simulated_search import simulated_files
from hepstatlim.io.root_files import open_root, reading
from hepstatlim.io.root_objects import read_bins, read_curve
from hepstatlim.io.units import luminosity
from hepstatlim.model.errors import InputError, nearest

EXAMPLES = {
    "d0-top": "DØ's 1994 search for the top quark: 3 events, and a limit on its mass",
    "d0-1995": "DØ's 1995 observation of the top quark: 17 events in seven channels",
    "ntuple-search": "A dimuon resonance in simulated ntuples, from cuts to a limit plot",
}


class Points(NamedTuple):
    """A quantity against mass. With errors, the masses are evenly spaced."""

    masses: Sequence[float]
    values: Sequence[float]
    errors: Sequence[float] | None = None


Objects = Mapping[str, int | Points | dict[str, Any]]
"""By key: a count, a curve, or the branches of a tree."""


def write_example(name: str, directory: str | PathLike[str]) -> Path:
    """Write an example into a folder, and return the path of its analysis file.

    Files that are there already are left alone, and it is an error if they differ.
    """
    if name not in EXAMPLES:
        raise InputError(f"There is no example {name!r}. {nearest(name, EXAMPLES)}")
    stem = name.replace("-", "_")
    text = _text(stem, "analysis")
    analysis = Path(directory) / "analysis.toml"
    wanted = {analysis.parent / file: contents for file, contents in _root_files(stem)}
    try:
        if analysis.exists() and analysis.read_bytes() != text.encode():
            raise _differs(analysis)
        for path, contents in wanted.items():
            if path.exists() and not _holds(path, contents):
                raise _differs(path)
        for path, contents in wanted.items():
            if not path.exists():
                _write(path, contents)
        if not analysis.exists():
            analysis.write_bytes(text.encode())
    except OSError as error:
        raise InputError(
            f"Cannot write the example into {directory}: {error.strerror}. Choose another folder."
        ) from None
    return analysis


def _text(example: str, name: str) -> str:
    return (files("hepstatlim.data") / example / f"{name}.toml").read_text(encoding="utf-8")


def _root_files(stem: str) -> Iterable[tuple[str, Objects]]:
    if stem == "ntuple_search":
        return simulated_files()
    return [(f"{stem}.root", _d0_top() if stem == "d0_top" else _d0_1995())]


def _write(path: Path, contents: Objects) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x+b") as stream, uproot.recreate(stream) as file:
        for key, content in contents.items():
            if isinstance(content, dict):
                file.mktree(key, content)
            else:
                file[key] = _root_object(content)


def _d0_top() -> Objects:
    analysis, numbers = (tomllib.loads(_text("d0_top", name)) for name in ("analysis", "numbers"))
    per_pb = luminosity(analysis["analysis"]["luminosity"]).per("pb")
    sensitivity, theory = numbers["sensitivity"], numbers["theory"]
    return {
        "observed": numbers["observed"],
        "efficiency": Points(sensitivity["masses"], [a2 / per_pb for a2 in sensitivity["per_pb"]]),
        "theory_low": Points(theory["masses"], theory["pb"]),
    }


def _d0_1995() -> Objects:
    numbers = tomllib.loads(_text("d0_1995", "numbers"))
    objects = {"theory_low": _d0_top()["theory_low"]}
    for name, channel in numbers["channels"].items():
        values, errors = ([x / 100 for x in channel[key]] for key in ("efficiency", "error"))
        objects[f"{name}/observed"] = channel["observed"]
        objects[f"{name}/efficiency"] = Points(numbers["masses"], values, errors)
    return objects


def _differs(path: Path) -> InputError:
    return InputError(f"{path} exists and is not the example's. Move it, or choose another folder.")


def _root_object(content: int | Points) -> Any:
    if isinstance(content, int):
        return np.array([float(content)]), np.array([0.0, 1.0])
    x, y = np.array(content.masses, float), np.array(content.values, float)
    if content.errors is None:
        return uproot.as_TGraph({"x": x, "y": y})
    import hist  # slow to load; a histogram, because uproot cannot write a TGraphErrors

    half = (x[1] - x[0]) / 2
    histogram = hist.Hist.new.Reg(x.size, x[0] - half, x[-1] + half, label="mass").Weight()
    histogram[...] = np.column_stack([y, np.square(content.errors)])
    return histogram


def _branches(tree: Mapping[str, Any]) -> Iterable[tuple[str, Any]]:
    for name, values in tree.items():
        fields = ak.fields(values)
        yield from [(f"{name}_{field}", values[field]) for field in fields] or [(name, values)]


def _holds(path: Path, contents: Objects) -> bool:
    """Compare contents, since the bytes of a ROOT file hold the time at which it was written."""

    def same(key: str, content: int | Points | dict[str, Any]) -> bool:
        if isinstance(content, dict):
            with open_root(path) as directory, reading(path):
                return all(
                    ak.array_equal(directory[key][name].array(), values)
                    for name, values in _branches(content)
                )
        if isinstance(content, int):
            return read_bins(path, key).values.tolist() == [content]
        columns = *content[:2], content.errors or [0.0] * len(content.masses)
        return np.array_equal(read_curve(path, key)[:3], columns)

    try:
        return all(same(key, content) for key, content in contents.items())
    except InputError:
        return False
