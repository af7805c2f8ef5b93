"""The denominators of a likelihood ratio, from a table of log probabilities."""

import numpy as np

from hepstatlim.methods.neyman.orderings import NEVER
from hepstatlim.model.arrays import Floats

_POINTS = 5


def peaks(parameters: Floats, table: Floats) -> Floats:
    """Return the maximum of each column, from a polynomial through the rows round the largest."""
    tops, best = table.argmax(axis=0), table.max(axis=0)
    if parameters.size < _POINTS:
        return best
    for top in np.flatnonzero(np.bincount(tops)).tolist():
        first = min(max(top - _POINTS // 2, 0), parameters.size - _POINTS)
        nodes = parameters[first : first + _POINTS] - parameters[top]
        nodes /= nodes[-1] - nodes[0]
        low, high = nodes[max(top - first - 1, 0)], nodes[min(top - first + 1, _POINTS - 1)]
        columns = np.flatnonzero(tops == top)
        near = table[first : first + _POINTS, columns] - best[columns]
        c4, c3, c2, c1, _ = np.linalg.inv(np.vander(nodes)) @ near
        at = np.zeros(columns.size)
        for _ in range(4):
            slope = ((4 * c4 * at + 3 * c3) * at + 2 * c2) * at + c1
            bend = (12 * c4 * at + 6 * c3) * at + 2 * c2
            at = np.clip(at - slope / np.minimum(bend, -1e-100), low, high)
        gain = (((c4 * at + c3) * at + c2) * at + c1) * at
        best[columns] += np.where(near.min(axis=0) > NEVER / 2, np.maximum(gain, 0.0), 0.0)
    return best
