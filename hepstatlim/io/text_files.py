"""Read a local file that an input names."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hepstatlim.io.checksums import note_input
from hepstatlim.io.input_limits import Limit
from hepstatlim.model.errors import InputError


def file_status(path: Path) -> os.stat_result:
    """Return the status of a plain file. A device or a pipe might never end, and is refused."""
    if ":/" in path.as_posix()[2:] and not os.path.lexists(path):
        raise InputError(f"{path} is a URL, which this file cannot open. Name a local copy.")
    try:
        status = path.stat()
    except (OSError, ValueError) as error:  # the second for a NUL in the name
        raise unopened(path, error) from None
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"Cannot open {path}: It is a folder, a device or a pipe. Name a file.")
    note_input(path)
    return status


def unopened(path: Path, error: Exception) -> InputError:
    """Return the error for a file that the system would not open."""
    return InputError(f"Cannot open {path}: {getattr(error, 'strerror', error)}. Check the path.")


@contextmanager
def opening(path: Path, limit: Limit) -> Iterator[None]:
    """Refuse a file that is empty or too large, and explain a failure to read it."""
    limit.check(size := file_status(path).st_size, path)
    if not size:
        raise InputError(f"{path} is empty. Save or copy it again.")
    try:
        yield
    except OSError as error:
        raise unopened(path, error) from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_text(path: Path, limit: Limit) -> str:
    """Return the text of a UTF-8 file, with or without a byte-order mark, and any line ends."""
    with opening(path, limit):
        text = path.read_text(encoding="utf-8-sig")
    if "\0" in text:
        raise InputError(f"{path} is no plain text. Save it as UTF-8.")
    return text
