"""Time Neyman intervals, and a table of Feldman-Cousins intervals beside ROOT's."""

import argparse
import statistics
import subprocess
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial

from timing import duration, print_table, use_one_core

import hepstatlim as hsl

COUNTS, BACKGROUNDS = range(11), range(6)

# The loop is compiled, so that none of ROOT's time is Python's.
ROOT_SCRIPT = f"""
import time, ROOT
ROOT.gInterpreter.Declare('''
#include "TFeldmanCousins.h"
void table() {{
    TFeldmanCousins interval(0.9);
    for (int b = 0; b < {len(BACKGROUNDS)}; ++b)
        for (int n = 0; n < {len(COUNTS)}; ++n) interval.CalculateUpperLimit(n, b);
}}''')
ROOT.table()
seconds = []
for _ in range(9):
    start = time.process_time()
    ROOT.table()
    seconds.append(time.process_time() - start)
print(sorted(seconds)[4])
"""


def cpu_time(work: Callable[[], object]) -> float:
    """Return the median of nine runs, as for ROOT."""
    return statistics.median(timeit.repeat(work, timer=time.process_time, number=1, repeat=9))


def table() -> None:
    """Compute the table from plain numbers. Nothing is cached between intervals."""
    for b in BACKGROUNDS:
        for n in COUNTS:
            hsl.interval(hsl.Counting(n, b), cl=0.9, error=None)


def rows(root_python: str | None) -> Iterator[tuple[str, str]]:
    """Yield each job with its time."""
    size = len(COUNTS) * len(BACKGROUNDS)
    ours = cpu_time(table) / size
    yield f"Feldman-Cousins without its error, mean over a table of {size}", duration(ours)
    if root_python:
        output = subprocess.check_output([root_python, "-c", ROOT_SCRIPT], text=True)
        theirs = float(output.split()[-1]) / size
        yield (
            "The same by ROOT's TFeldmanCousins",
            f"{duration(theirs)} ({theirs / ours:.0f} times)",
        )
    yield (
        "n = 10,000, with its error",
        duration(cpu_time(partial(hsl.interval, hsl.Counting(10**4)))),
    )
    for n in (6, 10_000):
        model = hsl.Counting(n, hsl.Measured(n / 2, n / 20), hsl.Measured(1, 0.1))
        for method in ("feldman-cousins", "central", "probability"):
            seconds = cpu_time(partial(hsl.interval, model, 0.9, method=method))
            yield f"`{method}`, n = {n:,}, two uncertain inputs, with its error", duration(seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root-python", help="a Python interpreter that can import ROOT")
    use_one_core()
    print_table(("Job", "CPU time"), rows(parser.parse_args().root_python))
