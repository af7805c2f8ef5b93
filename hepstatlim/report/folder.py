"""Writing into the output folder, so that no failure leaves a part that looks like the whole."""

import os
import shutil
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from hepstatlim.io.drafts import replacing
from hepstatlim.model.errors import InputError
from hepstatlim.report.ownership import Owner, Written, digest, read_record, record_text, superseded

KEPT = "kept"
"""The sub-folder for a user's files that were in the way of ours."""

_PRIVATE = ".hepstatlim"
_RECORD = "written.json"
_STAGING = ".writing-"


def check_writable(folder: Path) -> None:
    """Refuse a folder before the work whose results it is to hold, and leave nothing behind."""
    with _explained(folder):
        missing = [path for path in (folder, *folder.absolute().parents) if not path.exists()]
        probe = missing[-1] if missing else folder / f"{_STAGING}{os.getpid()}"
        with suppress(FileExistsError):  # another run has just made it
            probe.mkdir()
            with suppress(OSError):
                probe.rmdir()


@contextmanager
def locked(folder: str | PathLike[str]) -> Iterator[None]:
    """Wait until no other run writes into a folder, and keep others out. Uses may be nested."""
    from filelock import FileLock

    folder = Path(folder)
    with _explained(folder):
        _check_inside(folder, [f"{_PRIVATE}/lock"])
        (folder / _PRIVATE).mkdir(parents=True, exist_ok=True)
        held = FileLock((folder / _PRIVATE).resolve() / "lock", is_singleton=True).acquire()
    with held:
        yield


def write_file(path: Path, content: bytes) -> None:
    """Write one file that is no part of a result, whole or not at all."""
    with _explained(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            _write(draft, content)


def write_files(
    folder: Path, files: Mapping[str, bytes], *, owner: Owner, made_from: bytes | None = None
) -> list[Path]:
    """Write every file in full, then move them into place in their order.

    They take the place of an earlier result. Its files go before any new one comes, the last
    written first. So two results never mix, and a result's last file vouches for the rest.
    ``made_from`` is the ``limits.json`` that the files stay current with.
    """
    source = None if made_from is None else digest(made_from)
    new = {name: Written(owner, [digest(content)], source) for name, content in files.items()}
    with locked(folder), _explained(folder):
        private = folder / _PRIVATE
        for abandoned in private.glob(f"{_STAGING}*"):  # by a run that was killed
            shutil.rmtree(abandoned, ignore_errors=True)
        record = {n: w for n, w in read_record(private / _RECORD).items() if _inside(folder, n)}
        old = superseded(record, new)
        _check_inside(folder, files)
        after = {name: entry for name, entry in record.items() if name not in old} | new
        during = {name: entry for name, entry in record.items() if name not in new} | {
            name: Written(owner, entry.digests + record.get(name, entry).digests, None)
            for name, entry in new.items()
        }
        records = {".during": record_text(during), ".after": record_text(after)}
        with TemporaryDirectory(dir=private, prefix=_STAGING) as scratch:
            staging = Path(scratch)
            for name, content in {**files, **records}.items():
                _write(staging / name, content)
            (staging / ".during").replace(private / _RECORD)
            # Unrecorded files go first, as the last of them may vouch for the recorded ones.
            names = [*(name for name in reversed(new) if name not in record), *old]
            kept = _clear(folder, {name: during[name] for name in names})
            written = _move(files, staging, folder)
            (staging / ".after").replace(private / _RECORD)
    if kept:
        moved = ", ".join(str(path.relative_to(folder)) for path in kept)
        message = (
            f"Files that you wrote or changed in {folder} were in the way, and are now {moved}."
        )
        warnings.warn(message, stacklevel=2)
    return written


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = "it is a file" if os.path.isfile(folder) else error.strerror or error  # noqa: PTH113
        raise InputError(f"Cannot write into {folder}: {cause}. Choose another folder.") from None


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())  # a network file system reports a full disk only now


def _move(names: Iterable[str], staging: Path, folder: Path) -> list[Path]:
    written = []
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        written.append((staging / name).replace(folder / name))
    return written


def _clear(folder: Path, files: Mapping[str, Written]) -> list[Path]:
    """Remove the files that are as we wrote them. Move any other aside, and return where to."""
    kept = []
    for name, entry in files.items():
        path = folder / name
        if path.is_file() and not path.is_symlink() and digest(path.read_bytes()) in entry.digests:
            path.unlink()
        elif os.path.lexists(path):
            aside = _free_name(folder, name)
            aside.parent.mkdir(parents=True, exist_ok=True)
            kept.append(path.rename(aside))
    for parent in {(folder / name).parent for name in files} - {folder}:
        with suppress(OSError):  # it holds something else
            parent.rmdir()
    return kept


def _free_name(folder: Path, name: str) -> Path:
    places = (f"{KEPT}{f'-{n}' * (n > 1)}/{name}" for n in count(1))
    return next(
        folder / place
        for place in places
        if _inside(folder, place) and not os.path.lexists(folder / place)
    )


def _inside(folder: Path, name: str) -> bool:
    """Whether a name leads down from the folder, through no link and no plain file."""
    path = Path(name)
    above = (folder / parent for parent in path.parents[:-1])
    downwards = bool(path.parts) and not path.anchor and ".." not in path.parts
    return downwards and not any(p.is_symlink() or p.is_file() for p in above)


def _check_inside(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        if not _inside(folder, name):
            raise InputError(
                f"Cannot write {name} into {folder}: {Path(name).parent} is not a plain folder "
                "there. Move it away, or choose another folder."
            )
