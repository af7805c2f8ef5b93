"""Find the files that an analysis names, and keep a checksum of each."""

import glob
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from hepstatlim.model.errors import InputError, nearest

# A fill may read a hundredth of a large ntuple, so hashing all of it would take longer than that.
MAX_WHOLE_HASH = 100_000_000
HASHED_END = 1_000_000


def mass_text(mass: float) -> str:
    """Write a mass as it stands for {mass} in names: 90, or 87.5."""
    return f"{mass:.12g}"


def at_mass(pattern: str, mass: float) -> str:
    """Put a mass in place of {mass}."""
    return pattern.replace("{mass}", mass_text(mass))


class Inputs:
    """The files of one analysis. Their names are relative to the analysis file."""

    def __init__(self, analysis_file: Path) -> None:
        self._folder = analysis_file.parent
        self._used = {analysis_file.name: analysis_file}

    def file(self, name: str) -> Path:
        """Return the path of one file."""
        path = self._path(name)
        if not os.path.isfile(path):  # noqa: PTH113, as Path.is_file raises on an overlong name
            raise InputError(f"There is no file {path}. {self._advice(name)}")
        self._used[Path(name).as_posix()] = path
        return path

    def files(self, patterns: Iterable[str]) -> list[Path]:
        """Return the files that match some patterns, each once. Every pattern must match."""
        found: dict[Path, Path] = {}
        for pattern in patterns:
            wanted = os.path.expanduser(pattern)  # noqa: PTH111
            names = glob.glob(wanted, root_dir=self._folder, recursive=True)  # noqa: PTH207
            for name in sorted(names) or [pattern]:
                path = self.file(name)
                found.setdefault(path.resolve(), path)
        return list(found.values())

    def stored_object(self, reference: str) -> tuple[Path, str]:
        """Split "file.root:key" into a path and a key."""
        name, found, key = reference.partition(".root:")
        name, _, key = (name + ".root", "", key) if found else reference.rpartition(":")
        if not (name and key.strip()):
            raise InputError(f'{reference!r} names no object. Write it as "file.root:name".')
        return self.file(name), key.strip()

    def checksums(self) -> dict[str, str]:
        """Return a checksum of every file used so far."""
        return {name: _checksum(path) for name, path in self._used.items()}

    def _path(self, name: str) -> Path:
        if "://" in name:
            raise InputError(f"{name} is not a local file. Copy or mount it, and give that path.")
        return self._folder / os.path.expanduser(name)  # noqa: PTH111, which never raises

    def _advice(self, name: str) -> str:
        folder = glob.escape(str(Path(name).parent))
        beside = glob.glob(f"{folder}/*", root_dir=self._folder)  # noqa: PTH207
        others = {str(Path(other)) for other in beside} - {str(Path(name))}
        return nearest(name, others) if others else "Paths are relative to the analysis file."


def _checksum(path: Path) -> str:
    size = path.stat().st_size
    with path.open("rb") as stream:
        if size <= MAX_WHOLE_HASH:
            return f"sha256:{hashlib.file_digest(stream, 'sha256').hexdigest()}"
        # A ROOT file starts with its length and unique ID, and ends with its keys.
        start = stream.read(HASHED_END)
        stream.seek(-HASHED_END, os.SEEK_END)
        return f"sha256-ends:{hashlib.sha256(start + stream.read()).hexdigest()}"
