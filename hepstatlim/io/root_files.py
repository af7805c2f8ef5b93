"""Open ROOT files with uproot, and turn each way that can fail into a cause and a cure."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import uproot

from hepstatlim.model.errors import InputError, nearest

_COPY_AGAIN = "Copy it again, or rerun the job that wrote it."


@contextmanager
def open_root(path: Path) -> Iterator[Any]:
    """Yield the top directory of a ROOT file."""
    try:
        stream = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}. Check the path.") from None
    with stream:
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
            directory = file.root_directory
        with directory:
            yield directory


def fetch(directory: Any, key: str, path: Path) -> Any:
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
def reading(path: Path) -> Iterator[None]:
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
                f"Rewrite it with ROOT: hadd -f101 new.root {path.name}"
            ) from None
        cause = str(error).strip().partition("\n")[0][:120] or type(error).__name__
        raise InputError(f"{path} is damaged or truncated ({cause}). {_COPY_AGAIN}") from None
