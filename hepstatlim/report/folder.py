"""Writing into the output folder without leaving a file half written."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from hepstatlim.model.errors import InputError


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder inside the output folder, from which a rename is atomic."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder, prefix=".writing-") as staging:
            yield Path(staging)
    except OSError as error:
        cause = "it is a file" if folder.is_file() else error.strerror
        raise InputError(f"Cannot write into {folder}: {cause}. Choose another folder.") from None


def check_writable(folder: Path) -> None:
    """Refuse a folder before the work whose results it is to hold, and create nothing."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    with _staging(existing):
        pass


def write_files(folder: Path, files: Mapping[str, bytes]) -> list[Path]:
    """Write every file in full, then move them into place in their order."""
    with _staging(folder) as staging:
        for name, content in files.items():
            (staging / name).write_bytes(content)
        return [(staging / name).replace(folder / name) for name in files]


def remove_if_signed(path: Path, signature: str) -> None:
    """Remove a file that an earlier run wrote. Any other file of that name is the user's."""
    if path.is_file() and signature.encode() in path.read_bytes():
        path.unlink()
