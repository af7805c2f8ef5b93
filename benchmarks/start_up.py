"""Time whole commands, each in a new process."""

import os
import subprocess
import sys
import tempfile
from functools import partial

from timing import duration, print_table, timed, use_one_core


def run(*arguments: str, cache: str) -> None:
    """Run Python with its own folder for compiled kernels."""
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)


if __name__ == "__main__":
    use_one_core()
    with tempfile.TemporaryDirectory() as folder:
        python = partial(run, cache=f"{folder}/kernels")
        command = partial(python, "-m", "hepstatlim")
        command("example", "d0-top", folder)
        numbers = ["--n", "51", "--background", "50+-3"]
        binned = partial(command, "limit", *numbers, "--calculator", "asymptotic")
        works = {
            "`import hepstatlim`": partial(python, "-c", "import hepstatlim"),
            "`hepstatlim --help`": partial(command, "--help"),
            "An exact counting limit": partial(command, "limit", *numbers),
            "The DØ scan, with its plots": partial(
                command, "scan", f"{folder}/analysis.toml", "-o", f"{folder}/limits"
            ),
            "The first asymptotic limit, which compiles": binned,
            "Each later one": binned,
        }
        rows = ([name, duration(timed(work, budget=5)[1])] for name, work in works.items())
        print_table(["Command", "Time"], rows)
