"""The histograms in a ROOT or CSV file. Each is decoded once, however many cards ask for it."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hepstatlim.io.axis_titles import Axis
from hepstatlim.io.combine.card import WORKSPACE
from hepstatlim.io.combine.template_table import read_templates
from hepstatlim.io.input_limits import BINS
from hepstatlim.io.text_files import file_status
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError, nearest

_REMEMBERED_FILES = 64


class Histogram(NamedTuple):
    """The bins inside the axis."""

    values: Floats
    errors: Floats
    """Not checked, since only autoMCStats reads them."""


@dataclass
class _Contents:
    """What is known of one version of a file."""

    names: set[str] | None = None
    histograms: dict[str, Histogram] = field(default_factory=dict)
    axes: dict[str, Axis] = field(default_factory=dict)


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
            contents.histograms = {
                name: _checked(values, variances, f"{path}:{name}")
                for name, (values, variances) in read_templates(path).items()
            }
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

    def axis(self, path: Path, name: str) -> Axis:
        """Return the axis of a histogram that has been read."""
        axes = self._contents_of(path).axes
        if name not in axes and path.suffix.lower() != ".csv":
            from hepstatlim.io.root_arrays import x_axis_of
            from hepstatlim.io.root_files import key_of, reading

            with reading(path):
                axes[name] = x_axis_of(key_of(self._directory(path), name, path))
        return axes.get(name, Axis())

    def _contents_of(self, path: Path) -> _Contents:
        if path not in self._contents:
            status = file_status(path)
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
    from hepstatlim.io.root_arrays import bins_of
    from hepstatlim.io.root_files import key_of, reading

    with reading(path):
        key = key_of(directory, name, path)
        if key.fClassName == "RooWorkspace":
            raise InputError(f"{path}:{name} is {WORKSPACE}")
        if not key.fClassName.startswith("TH1"):
            raise InputError(
                f"{path}:{name} is a {key.fClassName}. A datacard's templates must be TH1."
            )
        values, squares = bins_of(key)
    # Without stored errors ROOT takes the root of the content, and so does Combine.
    squares = abs(values) if squares is None else squares
    return _checked(values[1:-1], squares[1:-1], f"{path}:{name}")


def _checked(values: Floats, variances: Floats, where: str) -> Histogram:
    BINS.check(values.size, where)
    if not (abs(values) < 1e100).all():
        raise InputError(f"{where} holds a NaN or an infinity. Check the weights that filled it.")
    return Histogram(values, np.sqrt(variances))
