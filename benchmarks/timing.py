"""What the benchmarks share: one core, a clock and a table."""

import os
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any


def use_one_core() -> None:
    """Keep this process, its threads and its children on one core."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def timed(work: Callable[[], Any], budget: float = 3.0) -> tuple[Any, float]:
    """Return a function's result and its median wall time, repeating it for ``budget`` seconds."""
    seconds: list[float] = []
    while sum(seconds) < budget and len(seconds) < 200:
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return result, statistics.median(seconds)


def duration(seconds: float) -> str:
    """Write a time in its natural unit."""
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1e3 * seconds:.3g} ms"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print("|", " | ".join(header), "|")
    print("|", " | ".join("---" for _ in header), "|")
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)
