"""The histograms in a ROOT or CSV file. Each is decoded once, however many cards ask for it."""

import csv
from collections import defaultdict
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hepstatlim.io.combine.card import WORKSPACE, number
from hepstatlim.io.text_files import read_text
from hepstatlim.model.errors import InputError, nearest

MAX_CSV_BYTES = 200_000_000
_REMEMBERED_FILES = 64


class Histogram(NamedTuple):
    """The bins inside the axis."""

    values: NDArray[np.float64]
    errors: NDArray[np.float64]
    """Not checked, since only autoMCStats reads them."""


class _Contents:
    """What is known of one version of a file."""

    def __init__(self) -> None:
        self.names: set[str] | None = None
        self.histograms: dict[str, Histogram] = {}


@lru_cache(_REMEMBERED_FILES)
def _remembered(path: Path, *version: int) -> _Contents:
    return _Contents()


class HistogramFiles(ExitStack):
    """Opens a file when something in it is first needed, and closes all of them at the end."""

    def __init__(self) -> None:
        super().__init__()
        self._contents: dict[Path, _Contents] = {}
        self._directories: dict[Path, Any] = {}

    def names(self, path: Path) -> set[str]:
        """Return the names of the objects in a file."""
        contents = self._contents_of(path)
        if contents.names is None and path.suffix.lower() == ".csv":
            contents.histograms = _read_csv(path)
            contents.names = set(contents.histograms)
        elif contents.names is None:
            from hepstatlim.io.root_files import reading

            with reading(path):
                contents.names = set(self._directory(path).keys(cycle=False))
        return contents.names

    def histogram(self, path: Path, name: str) -> Histogram:
        """Return a histogram, or offer the nearest names."""
        names = self.names(path)
        histograms = self._contents_of(path).histograms
        if name not in histograms:
            if name not in names:
                raise InputError(f"{path} holds no {name!r}. {nearest(name, names)}")
            histograms[name] = _read_root(self._directory(path), name, path)
        return histograms[name]

    def _contents_of(self, path: Path) -> _Contents:
        if path not in self._contents:
            try:
                status = path.stat()
            except OSError as error:
                raise InputError(f"Cannot open {path}: {error.strerror}. Check the path.") from None
            if path.suffix.lower() in (".pkl", ".json", ".html", ".xlsx", ".h5", ".parquet"):
                raise InputError(f"{path} cannot give templates. Save the table as CSV.")
            version = status.st_mtime_ns, status.st_ctime_ns, status.st_size
            self._contents[path] = _remembered(path.resolve(), *version)
        return self._contents[path]

    def _directory(self, path: Path) -> Any:
        from hepstatlim.io.root_files import open_root

        if path not in self._directories:
            self._directories[path] = self.enter_context(open_root(path))
        return self._directories[path]


def _read_root(directory: Any, name: str, path: Path) -> Histogram:
    from hepstatlim.io.root_files import reading

    with reading(path):
        kind = directory.classname_of(name)
        if kind == "RooWorkspace":
            raise InputError(f"{path}:{name} is {WORKSPACE}")
        if not kind.startswith("TH1"):
            raise InputError(f"{path}:{name} is a {kind}. A datacard's templates must be TH1.")
        stored = directory[name]
        values = np.array(stored.values(), float)
        squares = np.array(stored.member("fSumw2"), float)[1:-1]
    # Without stored errors ROOT takes the root of the content, and so does Combine.
    return _checked(values, squares if squares.size else abs(values), f"{path}:{name}")


def _read_csv(path: Path) -> dict[str, Histogram]:
    """Read rows of labels, a bin, a sum of weights and one of their squares, under a heading."""
    bins: dict[str, dict[str, list[float]]] = defaultdict(dict)
    reader = csv.reader(read_text(path, MAX_CSV_BYTES).splitlines(), skipinitialspace=True)
    try:
        heading, *rows = [(reader.line_num, row) for row in reader if any(row)] or [(0, [])]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}.") from None
    for line, row in rows:
        where = f"{path}, line {line}"
        if len(row) != len(heading[1]) or len(row) < 4:
            raise InputError(
                f"{where}: give the columns of the heading, with commas between them, as in "
                "channel,process,systematic,bin,sum_w,sum_ww."
            )
        *labels, place, content, variance = (cell.strip() for cell in row)
        if place in (own := bins[":".join(labels)]):
            raise InputError(f"{where} repeats a bin. Remove one of the two.")
        own[place] = [number(cell, f"{where}: a sum") for cell in (content, variance)]
    histograms, first_seen = {}, dict[frozenset[str], list[str]]()
    for name, own in bins.items():
        order = first_seen.setdefault(frozenset(own), list(own))
        values, variances = np.array([own[place] for place in order]).T
        histograms[name] = _checked(values, variances, f"{path}:{name}")
    return histograms | {n.removesuffix(":nominal"): found for n, found in histograms.items()}


def _checked(values: NDArray[np.float64], variances: NDArray[np.float64], where: str) -> Histogram:
    if not (abs(values) < 1e100).all():
        raise InputError(f"{where} holds a NaN or an infinity. Check the weights that filled it.")
    return Histogram(values, np.sqrt(variances))
