"""The samples' factors and shifts, sorted into runs of one parameter and one kind."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from hepstatlim.fit.kernels.arrays import Indices
from hepstatlim.model import interpolation
from hepstatlim.model.arrays import Floats
from hepstatlim.model.modifiers import Linear
from hepstatlim.model.samples import Sample
from hepstatlim.model.sharing import Modifiers, by_kind, once, shape_sides


class Shifts(NamedTuple):
    """The parts of `Tables` that describe the shifts, and each cell's largest shift."""

    runs: Indices
    steepness: Floats
    cell: Indices
    odd: Floats
    even: Floats
    largest: Floats


def factor_tables(
    samples: Sequence[Sample], index: Mapping[str, int]
) -> tuple[Indices, Indices, Floats]:
    """Return the runs, each factor's parameter, kind and sample, and its coefficients."""
    rows = [_factor_rows(s.modifiers) for s in samples]
    parameter = [index[name] for names, _ in rows for name in names]
    kind, first, second = np.concatenate([numbers for _, numbers in rows]).T
    owner = np.repeat(np.arange(len(rows)), [len(names) for names, _ in rows])
    keys = np.array([parameter, kind, owner], np.uint32)
    order = np.lexsort(keys[1::-1])
    keys = np.ascontiguousarray(keys[:, order])
    first, second = first[order], second[order]
    linear = keys[1] == interpolation.LINEAR
    down, up = np.where(linear, 1.0, first), np.where(linear, 1.0, second)
    steepness = np.where(keys[1] == interpolation.BLENDED, interpolation.BLEND_STEEPNESS, 1.0)
    table = np.empty((order.size, interpolation.COEFFICIENTS + 2))
    table[:, :-2] = interpolation.norm_coefficients(down, up)
    table[:, -2] = steepness * ((up + down) / 2 - 1)
    table[:, -1] = ((up**3 + down**3) / 2 - 1) / 9
    table[linear, 0], table[linear, 1] = first[linear], second[linear]
    return _runs(keys[:2], np.arange(order.size + 1))[0], keys, table


@once
def _factor_rows(modifiers: Modifiers) -> tuple[list[str], Floats]:
    """Return each factor's parameter, and its kind with its two numbers."""
    norms, _, others, _ = by_kind(modifiers)
    lines = [m for m in others if type(m) is Linear]
    rows = [(interpolation.NORM_KINDS[m.interpolation], m.down, m.up) for m in norms]
    rows += [(interpolation.LINEAR, m.offset, m.slope) for m in lines]
    numbers = np.fromiter(chain.from_iterable(rows), float).reshape(-1, 3)
    return [m.parameter for m in norms] + [m.parameter for m in lines], numbers


def shift_tables(
    samples: Sequence[Sample], index: Mapping[str, int], cell_start: Indices, nominal: Floats
) -> Shifts:
    """Return an entry for each bin of each shift."""
    rows = [by_kind(s.modifiers).shapes for s in samples]
    shapes = list(chain.from_iterable(rows))
    keys = np.array(
        [
            [index[m.parameter] for m in shapes],
            [interpolation.SHAPE_KINDS[m.interpolation] for m in shapes],
            [m.steepness for m in shapes],
        ],
        float,
    )
    order = np.lexsort(keys[::-1])
    owner = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
    lengths = np.diff(cell_start.astype(int))[owner]
    owner, sizes = owner[order], lengths[order]
    starts = np.concatenate([[0], np.cumsum(sizes, dtype=int)])
    cell = np.arange(starts[-1], dtype=np.uint32)
    cell += np.repeat((cell_start[owner] - starts[:-1]).astype(np.uint32), sizes)
    # The samples' own arrays are kept, so that the points of a grid convert a background once.
    unsorted = np.cumsum(np.append(0, lengths))[order]
    entry = np.repeat(unsorted - starts[:-1], sizes)
    entry += np.arange(entry.size)
    sides = zip(*(shape_sides(s.modifiers) for s in samples), strict=True)
    even, odd = (np.concatenate(side)[entry] / 2 for side in sides)
    del entry  # it may have tens of millions of elements
    odd, even = odd - even, odd + even - nominal[cell]
    largest = np.zeros(nominal.size)
    np.maximum.at(largest, cell, abs(odd) + abs(even))
    logarithmic = np.array([sample.form == "logarithmic" for sample in samples])
    for i in np.flatnonzero(logarithmic[owner]).tolist():
        own = slice(starts[i], starts[i + 1])
        odd[own], even[own] = samples[owner[i]].shift_parts(shapes[order[i]])
    runs, firsts = _runs(keys[:, order], starts)
    return Shifts(runs, keys[2, order[firsts]], cell, odd, even, largest)


def _runs(keys: np.ndarray, starts: np.ndarray) -> tuple[Indices, np.ndarray]:
    """Return parameter, kind, first entry and end of each run of equal keys, and its first key."""
    firsts = np.flatnonzero(np.diff(keys.astype(float), prepend=-1.0).any(axis=0))
    edges = starts[np.append(firsts, keys.shape[1])]
    runs = np.column_stack([*keys[:2, firsts], edges[:-1], edges[1:]])
    return runs.astype(np.uint32, order="C"), firsts
