"""Flat branches of a TTree or an RNTuple, read in chunks."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from hepstatlim.io.root_files import class_name, fetch, open_root, reading
from hepstatlim.model.errors import InputError, nearest

CHUNK_EVENTS = 250_000
TREE_CLASSES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")


class Chunk(NamedTuple):
    """Consecutive events of one file."""

    start: int
    size: int
    columns: dict[str, NDArray[Any]]
    """Each branch as float64, or as bool where it is a flag."""


def read_chunks(path: Path, tree: str | None, branches: Mapping[str, str]) -> Iterator[Chunk]:
    """Yield the events of a tree, or of the file's only tree.

    ``branches`` maps each name to what needs it, for error messages. Branches are fetched one by
    one, because uproot runs the names given to ``arrays`` as Python, and drops them for an RNTuple.
    """
    with open_root(path) as directory, reading(path):
        name = tree or _only_tree(directory, path)
        events = fetch(directory, name, path)
        if class_name(events) not in TREE_CLASSES:
            raise InputError(f"{path}:{name} is a {class_name(events)}. Name a TTree or RNTuple.")
        known = [key.rpartition("/")[2] for key in events.keys()]  # noqa: SIM118
        for branch in sorted(branches.keys() - known):
            raise InputError(
                f"{branches[branch]} uses {branch!r}, which is no branch of {path}:{name} "
                f"and is not under [define]. {nearest(branch, known)}"
            )
        for start in range(0, events.num_entries, CHUNK_EVENTS):
            stop = min(start + CHUNK_EVENTS, events.num_entries)
            columns = {
                branch: _flat(
                    events[branch].array(entry_start=start, entry_stop=stop),
                    f"{user} uses {branch!r} of {path}",
                )
                for branch, user in branches.items()
            }
            yield Chunk(start, stop - start, columns)


def _only_tree(directory: Any, path: Path) -> str:
    classes = directory.classnames(cycle=False)
    trees = [key for key, kind in classes.items() if kind in TREE_CLASSES]
    if len(trees) != 1:
        held = f"the trees {', '.join(trees)}" if trees else "no TTree or RNTuple"
        raise InputError(f'{path} holds {held}. Name the events with tree = "..." in [analysis].')
    return str(trees[0])


def _flat(array: Any, where: str) -> NDArray[Any]:
    if not isinstance(array.type.content, ak.types.NumpyType):
        raise InputError(
            f"{where}, which holds {array.type.content} in each event. Only branches with one "
            "number per event can be read: store the number that you need as its own branch."
        )
    values: NDArray[Any] = ak.to_numpy(array)
    if values.dtype == bool:
        return values
    numbers = values.astype(float, copy=False)
    if values.dtype.kind in "iu" and values.itemsize == 8 and np.abs(numbers).max() >= 2.0**53:
        raise InputError(f"{where}, whose integers are too long for float64. Store a shorter one.")
    return numbers
