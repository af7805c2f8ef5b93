"""Write a file whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which then takes a file's place."""
    with TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        yield (draft := Path(scratch, path.name))
        draft.replace(path)
