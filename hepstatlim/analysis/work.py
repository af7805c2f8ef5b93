"""Where files are read, and where their sums are kept."""

from concurrent.futures import Executor
from os import PathLike
from typing import NamedTuple

CacheOption = bool | str | PathLike[str] | None


class Work(NamedTuple):
    """The options of `read_analysis` on which no result depends."""

    workers: int | None = None
    executor: Executor | None = None
    cache: CacheOption = True
