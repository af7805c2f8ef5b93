"""Open ROOT files with uproot, and turn each way that can fail into a cause and a cure."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import uproot

from hepstatlim.model.errors import InputError, nearest

_COPY_AGAIN = "Copy it again, or rerun the job that wrote it."
_HEADER = 100  # bytes, which hold the file's length and unique ID


Location = Path | str
"""A local file, or a URL."""


@contextmanager
def open_root(path: Location) -> Iterator[Any]:
    """Yield the top directory of a ROOT file."""
    with ExitStack() as stack:
        if isinstance(path, Path):
            file = _local(path, stack)
        else:
            with reaching(path):
                file = uproot.ReadOnlyFile(path, array_cache=None)
        stack.enter_context(file)
        with reading(path):
            directory = file.root_directory
        yield directory


def _local(path: Path, stack: ExitStack) -> Any:
    try:
        stream = stack.enter_context(path.open("rb"))
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}. Check the path.") from None
    size = path.stat().st_size
    if not size:
        raise InputError(f"{path} is empty. {_COPY_AGAIN}")
    if stream.read(4) != b"root":
        raise InputError(f"{path} is not a ROOT file. Name one that ROOT or uproot wrote.")
    with reading(path):
        file = uproot.ReadOnlyFile(stream, array_cache=None)
    if size < file.fEND:
        raise InputError(
            f"{path} is truncated: it has {size} of its {file.fEND} bytes. {_COPY_AGAIN}"
        )
    return file


def remote_files(pattern: str) -> list[str]:
    """Return the URLs that match a pattern in the part after the host. Others stay as they are."""
    prefix, wanted = re.split(r"(?<=[^/:])(?=/)", pattern + "/", maxsplit=1)
    if "*" not in wanted and "[" not in wanted.partition("?")[0]:  # ? may start a query
        return [pattern]
    import fsspec  # type: ignore[import-untyped]

    with reaching(pattern):
        system, inside = fsspec.core.url_to_fs(pattern)
        found = sorted(system.glob(inside))
    start = pattern.removesuffix(inside) if pattern.endswith(inside) else prefix
    return [name if "://" in name else start + name for name in found]


def stamp(path: Location) -> str:
    """Return what tells a ROOT file from any other, and from its own earlier states."""
    if isinstance(path, Path):
        with reaching(path), path.open("rb") as stream:
            status, header = path.stat(), stream.read(_HEADER)
        return f"{path.resolve()} {status.st_size} {status.st_mtime_ns} {header.hex()}"
    with open_root(path) as directory:
        return f"uuid:{directory.file.uuid} bytes:{directory.file.fEND}"


@contextmanager
def reaching(path: Location) -> Iterator[None]:
    """Report a failure to get at a file."""
    try:
        yield
    except ImportError as error:
        cure = "pip install fsspec-xrootd xrootd" if str(path).startswith("root") else error
        raise InputError(f"{path} needs a package for its protocol: {cure}") from None
    except Exception as error:  # noqa: BLE001, as each protocol's library has errors of its own
        raise InputError(
            f"Cannot open {path} ({_cause(error)}). Check the name, and your access to it."
        ) from None


def fetch(directory: Any, key: str, path: Location) -> Any:
    """Return the object stored under a key, or offer the nearest keys."""
    with reading(path):
        try:
            return directory[key]
        except uproot.KeyInFileError:
            known = directory.keys(cycle=False)
            raise InputError(f"{path} holds no {key!r}. {nearest(key, known)}") from None


def class_name(stored: Any) -> str:
    """Return the ROOT class of something that `fetch` gave."""
    return str(getattr(stored, "classname", "directory"))


@contextmanager
def reading(path: Location) -> Iterator[None]:
    """Report a failure inside uproot as a fault of the file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    # Damaged bytes surface as almost any exception, from uproot or from a decompressor.
    except Exception as error:  # noqa: BLE001
        if "b'CS'" in str(error):
            raise InputError(
                f"{path} uses ROOT's old CS compression, which uproot cannot read. "
                f"Rewrite it with ROOT: hadd -f101 new.root {Path(path).name}"
            ) from None
        if not isinstance(path, Path):
            raise InputError(
                f"Cannot read {path} ({_cause(error)}). Try again, or copy it."
            ) from None
        raise InputError(
            f"{path} is damaged or truncated ({_cause(error)}). {_COPY_AGAIN}"
        ) from None


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:120] or type(error).__name__
