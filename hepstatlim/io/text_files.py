"""Read a small text file."""

from pathlib import Path

from hepstatlim.model.errors import InputError


def read_text(path: Path, max_bytes: int) -> str:
    """Return the text of a UTF-8 file, with or without a byte-order mark."""
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path} is over the limit of {max_bytes:,} bytes. Check the path.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
