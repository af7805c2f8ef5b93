"""Sums that were filled before, kept as plain arrays under a hash of the file and the plan."""

import hashlib
import os
import zipfile
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_dir

from hepstatlim import __version__
from hepstatlim.analysis.sums import CellSums, Sums
from hepstatlim.analysis.work import CacheOption
from hepstatlim.io.drafts import replacing
from hepstatlim.model.errors import InputError
from hepstatlim.progress import announce

# Raise this whenever the same plan would give other sums.
FORMAT = 2


class Cache:
    """A folder of entries. ``True`` or ``None`` is the user's cache folder, and ``False`` none."""

    def __init__(self, option: CacheOption) -> None:
        self._chosen = isinstance(option, str | PathLike)
        self.folder: Path | None = None
        if isinstance(option, str | PathLike):
            self.folder = Path(option).expanduser()
        elif option not in (True, False, None):
            raise InputError(f"cache must be true, false or a folder, not {option!r:.40}.")
        elif option is not False:
            self.folder = Path(os.environ.get("HEPSTATLIM_CACHE") or user_cache_dir("hepstatlim"))

    @staticmethod
    def key(*parts: object) -> str:
        """Return the name of the entry for some texts."""
        return hashlib.sha256(repr((FORMAT, __version__, parts)).encode()).hexdigest()

    def get(self, key: str) -> tuple[Sums, str] | None:
        """Return the sums and the file's checksum, or None if they are absent or damaged."""
        if self.folder is None:
            return None
        try:
            with (
                (self.folder / f"{key}.npz").open("rb") as stream,
                np.lib.npyio.NpzFile(stream, allow_pickle=False) as entry,
            ):
                cells = CellSums(entry["cell_bins"], entry["cell_sums"])
                generated = float(entry["generated"])
                values, variances, flow = entry["values"], entry["variances"], entry["flow"]
                sums = Sums(values, variances, generated, flow, cells, entry["stored"])
                return sums, str(entry["checksum"])
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return None

    def put(self, key: str, sums: Sums, checksum: str) -> None:
        """Store an entry, which appears whole or not at all."""
        if self.folder is None:
            return
        arrays: dict[str, Any] = sums._asdict() | {"checksum": checksum}
        arrays["cell_bins"], arrays["cell_sums"] = arrays.pop("cells")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with replacing(self.folder / f"{key}.npz") as draft:
                np.savez(draft, **arrays)
        except OSError as error:
            problem = f"Cannot write the cache in {self.folder}: {error.strerror}."
            if self._chosen:
                raise InputError(f"{problem} Choose another folder, or turn it off.") from None
            announce(f"{problem} Going on without it; HEPSTATLIM_CACHE names another folder.")
            self.folder = None
