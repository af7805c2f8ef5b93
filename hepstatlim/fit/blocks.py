"""Plain matrices from the blocks in which the kernels keep the Hessian."""

import numpy as np

from hepstatlim.fit.kernels.arrays import Curvature, Tables
from hepstatlim.model.arrays import Floats, Positions


def local_bins(tables: Tables) -> Positions:
    """Return the bin of each local parameter."""
    return np.repeat(np.arange(tables.block_start.size - 1), np.diff(tables.block_start))


def dense_hessian(tables: Tables, work: Curvature, indices: Positions) -> Floats:
    """Return the Hessian of some parameters, from its blocks."""
    blocks, shared = work.hessian, work.bending.size
    order = np.argsort(indices)
    wide, local = np.split(indices[order], [np.count_nonzero(indices < shared)])
    local -= shared
    dense = np.zeros((indices.size, indices.size))
    lower, cross = (
        block.take(rows, 0).take(wide, 1)
        for block, rows in ((blocks.shared, wide), (blocks.cross, local))
    )
    dense[: wide.size, : wide.size] = np.where(np.tri(wide.size, dtype=bool), lower, lower.T)
    dense[wide.size :, : wide.size], dense[: wide.size, wide.size :] = cross, cross.T
    first = tables.block_start[local_bins(tables)[local]]
    for back in range(min(blocks.local.shape[1], local.size)):
        rows = np.flatnonzero(first[back:] == first[: first.size - back]) + back
        entries = blocks.local[local[rows], local[rows - back] - first[rows]]
        here, there = wide.size + rows, wide.size + rows - back
        dense[here, there] = dense[there, here] = entries
    if (np.diff(indices) < 0).any():
        dense[np.ix_(order, order)] = dense.copy()
    return dense
