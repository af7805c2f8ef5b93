"""Time the reading of datacards, and an asymptotic limit with its band and its error.

Usage: python benchmarks/datacards.py FOLDER, with FOLDER the data/ of Combine's repository.
"""

import sys
import warnings
from functools import partial
from pathlib import Path

from timing import duration, print_table, timed, use_one_core

import hepstatlim as hsl
from hepstatlim.io.combine import histogram_files
from hepstatlim.io.combine.reading import read_datacards

CARDS = {
    "tutorials/counting/realistic-counting-experiment.txt": None,
    "tutorials/htt/125/htt_tt.txt": 125,
    "tutorials/longexercise/part4/200/combined.txt": 200,
    "tutorials/model_building_2024/keywords/htt_tt_9_13TeV.txt": "all",
}


def read(path: Path, mass: float | str | None) -> list[hsl.Model]:
    """Return a card's models, with nothing remembered of its files."""
    histogram_files._remembered.cache_clear()
    return list(read_datacards(path).values()) if mass == "all" else [hsl.load(path, mass=mass)]


def row(path: Path, mass: float | str | None) -> list[str]:
    """Time one card."""
    models, reading = timed(partial(read, path, mass))
    hsl.fit(models[0])
    _, limits = timed(lambda: [hsl.upper_limit(m, calculator="asymptotic") for m in models])
    sizes = len(models), len(models[0].bin_names), len(models[0].parameters)
    return [path.name, *map(str, sizes), duration(reading), duration(limits)]


if __name__ == "__main__":
    use_one_core()
    warnings.simplefilter("ignore", hsl.StatisticsWarning)
    rows = (row(Path(sys.argv[1]) / card, mass) for card, mass in CARDS.items())
    print_table(["Card", "Masses", "Bins", "Parameters", "Reading", "Limits"], rows)
