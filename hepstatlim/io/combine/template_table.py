"""Templates in a CSV file: rows of labels, a bin, a sum of weights and one of their squares."""

import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

from hepstatlim.io.combine.card import number
from hepstatlim.io.input_limits import CARD_BYTES
from hepstatlim.io.text_files import read_text
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError

HEADINGS = ("channel", "process", "systematic", "bin", "sum_w", "sum_ww")


def read_templates(path: Path) -> dict[str, Floats]:
    """Return the two sums (rows) in each bin, by the labels joined with colons."""
    (_, heading), *rows = _rows(path)
    columns = _columns(heading)
    if len(columns) < 4 or not rows:
        raise InputError(f"{path} needs a heading such as {','.join(HEADINGS)}, and rows below it.")
    bins: dict[str, dict[str, list[float]]] = defaultdict(dict)
    for line, row in rows:
        where = f"{path}, line {line}"
        if len(row) <= max(columns) or any(row[len(heading) :]):
            raise InputError(f"{where}: give the columns of the heading, {','.join(heading):.200}.")
        *labels, place, content, variance = (row[column] for column in columns)
        if place in (own := bins[":".join(labels)]):
            raise InputError(f"{where} repeats a bin. Remove one of the two.")
        own[place] = [number(cell, f"{where}: a sum") for cell in (content, variance)]
    templates, first_seen = {}, dict[frozenset[str], list[str]]()
    for name, own in bins.items():
        order = first_seen.setdefault(frozenset(own), list(own))
        templates[name] = np.array([own[place] for place in order]).T
    return templates | {name.removesuffix(":nominal"): sums for name, sums in templates.items()}


def _rows(path: Path) -> list[tuple[int, list[str]]]:
    """Return the rows from the heading on, by line. Any title stands above one that says sum_w."""
    lines = read_text(path, CARD_BYTES).split("\n")
    filled = [index for index, line in enumerate(lines[:100]) if line.strip()] or [0]
    top = next((index for index in filled if "sum_w" in lines[index].lower()), filled[0])
    separator = max(",;\t", key=lines[top].count)
    reader = csv.reader(lines[top:], delimiter=separator, skipinitialspace=True)
    try:
        rows = [(top + reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(f"{path}, line {top + reader.line_num}: {error}.") from None
    return [(line, row) for line, row in rows if any(row)] or [(0, [])]


def _columns(heading: list[str]) -> list[int]:
    """Return the columns to read: by their usual headings if all are there, else in order."""
    names = [name.lower() for name in heading]
    if not set(HEADINGS) <= set(names):
        return [index for index, name in enumerate(names) if name]
    # Any other column ahead of the sums is a label, such as a mass.
    *_, place, content, variance = usual = [names.index(name) for name in HEADINGS]
    labels = [i for i, name in enumerate(names[: min(content, variance)]) if name and i != place]
    return usual if set(labels) <= set(usual) else [*labels, place, content, variance]
