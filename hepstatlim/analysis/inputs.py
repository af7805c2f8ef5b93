"""Find the files that an analysis names, and keep a checksum of each."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from hepstatlim.io import checksums
from hepstatlim.io.root_files import Location, remote_files, stamp
from hepstatlim.model.errors import InputError, nearest

MASS = "{mass}"


def mass_text(mass: float) -> str:
    """Write a mass as it stands for {mass} in names: 90, or 87.5."""
    return f"{mass:.12g}"


def at_mass(pattern: str, mass: float) -> str:
    """Put a mass in place of {mass}."""
    return pattern.replace(MASS, mass_text(mass))


class Inputs:
    """The files of one analysis. Their names are relative to the analysis file."""

    def __init__(self, analysis_file: Path) -> None:
        self._folder = analysis_file.parent
        self._used: dict[str, Location] = {analysis_file.name: analysis_file}
        self.known: dict[Location, str] = {}
        """Checksums that were taken while filling, or that the cache holds."""

    def __len__(self) -> int:
        """Return the number of files used so far."""
        return len(self._used)

    def file(self, name: str) -> Path:
        """Return the path of one local file."""
        path = self._path(name)
        if os.path.isdir(path):  # noqa: PTH112
            raise InputError(f"{path} is a folder. Name a file in it.")
        if not os.path.isfile(path):  # noqa: PTH113, as Path.is_file raises on an overlong name
            raise InputError(f"There is no file {path}. {self._advice(name)}")
        self._used[Path(name).as_posix()] = path
        return path

    def files(self, patterns: Iterable[str]) -> list[Location]:
        """Return the files that match some patterns, each once. Every pattern must match."""
        found: dict[Location, Location] = {}
        for pattern in patterns:
            if "://" in pattern:
                if not (urls := remote_files(pattern)):
                    raise InputError(f"No file matches {pattern}. Check the pattern.")
                found |= {url: self._url(url) for url in urls}
                continue
            wanted = os.path.expanduser(pattern)  # noqa: PTH111
            names = glob.glob(wanted, root_dir=self._folder, recursive=True)  # noqa: PTH207
            for name in sorted(names) or [pattern]:
                if os.path.isdir(folder := self._path(name)):  # noqa: PTH112
                    within = (Path(name) / "*.root").as_posix()
                    raise InputError(f'{folder} is a folder. Give its files, as in "{within}".')
                path = self.file(name)
                found.setdefault(path.resolve(), path)
        return list(found.values())

    def stored_object(self, reference: str) -> tuple[Location, str]:
        """Split "file.root:key" into a path and a key."""
        name, found, key = reference.partition(".root:")
        name, _, key = (name + ".root", "", key) if found else reference.rpartition(":")
        if not (name and key.strip()):
            raise InputError(f'{reference!r} names no object. Write it as "file.root:name".')
        return self._url(name) if "://" in name else self.file(name), key.strip()

    def checksums(self) -> dict[str, str]:
        """Return a checksum of every file used so far."""
        return {name: self.known.get(path) or checksum(path) for name, path in self._used.items()}

    def _url(self, name: str) -> str:
        self._used[name] = name
        return name

    def _path(self, name: str) -> Path:
        if "://" in name:
            raise InputError(f"{name} is not a local file. Copy or mount it, and give that path.")
        return self._folder / os.path.expanduser(name)  # noqa: PTH111, which never raises

    def _advice(self, name: str) -> str:
        folder = glob.escape(str(Path(name).parent))
        beside = glob.glob(f"{folder}/*", root_dir=self._folder)  # noqa: PTH207
        others = {str(Path(other)) for other in beside} - {str(Path(name))}
        return nearest(name, others) if others else "Paths are relative to the analysis file."


def checksum(path: Location) -> str:
    """Return a hash of a local file, or the unique ID of a remote one."""
    return checksums.checksum(path) if isinstance(path, Path) else stamp(path)
