"""The triangles between the points of a grid, divided finely enough to carry smooth lines."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay

from hepstatlim.limit.interpolation import in_equal_ratios
from hepstatlim.model.arrays import Flags, Floats, Positions

Spot = tuple[int, int]
"""Where the height is 0 between a node below and one above. A node given twice is that node."""

_TRIANGLES, _MOST_STEPS = 15_000, 16  # the fine triangles aimed at, and steps along one side
_STRIP = 0.9  # the correlation of the two masses from which the points count as a diagonal strip
_FLAT, _OBTUSE, _LONG = math.cos(math.radians(160)), math.cos(math.radians(120)), 3.0


def logarithmic_axes(coordinates: Sequence[Sequence[float]]) -> list[bool]:
    """Return, for each axis, whether its values span a wide range in roughly equal ratios."""
    return [in_equal_ratios(np.unique(values)) for values in np.transpose(coordinates)]


class Mesh:
    """Covers the area that the points enclose. It has no triangle if they lie on one line."""

    def __init__(self, coordinates: Sequence[Sequence[float]]) -> None:
        self._logarithmic = logarithmic_axes(coordinates)
        points = np.array(coordinates, float)
        points[:, self._logarithmic] = np.log(points[:, self._logarithmic])
        even = _evened(points)
        self.even = points if even is None else even
        """The points in units in which distances along both axes count alike."""
        self.coarse = np.empty((0, 3), np.intp) if even is None else _triangulated(even)
        self._corners, self._weights, self.triangles = _divided(self.coarse)
        self._nodes = self.linear(points)
        self.at_point = self._weights.max(axis=1, initial=0) == 1
        """Whether each node is one of the grid's points."""

    @property
    def nodes(self) -> Floats:
        """The two masses of each node."""
        return self._as_masses(self._nodes.copy())

    def linear(self, values: Floats) -> Floats:
        """Interpolate to the nodes. They are NaN in each triangle with a corner that is."""
        return np.einsum("nc,nc...->n...", self._weights, values[self._corners])

    def complete(self, heights: Floats) -> Positions:
        """Return the fine triangles that have a height at every node."""
        return self.triangles[~np.isnan(heights[self.triangles]).any(axis=1)]

    def pointless(self, heights: Floats) -> Flags:
        """Return the nodes of each connected patch of one sign that holds no point of the grid."""
        first, second = _sides(self.complete(heights)).T
        joined = (heights[first] < 0) == (heights[second] < 0)
        links = np.ones(joined.sum()), (first[joined], second[joined])
        graph = coo_array(links, shape=(heights.size, heights.size))
        patch = connected_components(graph, directed=False)[1]
        return ~np.isin(patch, patch[self.at_point]) & ~np.isnan(heights)

    def lines(self, heights: Floats) -> tuple[Floats, ...]:
        """Return the lines of height 0, with the negative side on their left.

        One that ends where it starts is closed. Any other ends where the heights do.
        """
        return self._traced(heights, self._crossings(heights))

    def outlines(self, heights: Floats) -> tuple[Floats, ...]:
        """Return closed lines with the area below 0 on their left. They also follow its edge."""
        below, steps = heights < 0, self._crossings(heights)
        sides = _sides(self.complete(heights))
        keys, turned = sides @ [heights.size, 1], sides @ [1, heights.size]
        for a, b in sides[~np.isin(keys, turned) & below[sides].any(axis=1)].tolist():
            steps.append(((a, a) if below[a] else (b, a), (b, b) if below[b] else (a, b)))
        return self._traced(heights, steps)

    def band(self, wide: Floats, narrow: Floats) -> tuple[Floats, ...]:
        """Return the `outlines` of the area in which only the first heights are below 0."""
        unknown = 0 * (wide + narrow)
        outer, inner = (self.outlines(heights + unknown) for heights in (wide, narrow))
        if len(outer) == len(inner) and all(map(np.array_equal, outer, inner)):
            return ()
        return *outer, *(ring[::-1] for ring in inner)

    def _crossings(self, heights: Floats) -> list[tuple[Spot, Spot]]:
        """Return where height 0 enters and leaves each triangle."""
        below, triangles = heights < 0, self.complete(heights)
        sides = _sides(triangles[below[triangles].sum(axis=1) % 3 > 0])
        entered = sides[below[sides[:, 0]] & ~below[sides[:, 1]]].tolist()
        left = sides[~below[sides[:, 0]] & below[sides[:, 1]]].tolist()
        return [((a, b), (d, c)) for (a, b), (c, d) in zip(entered, left, strict=True)]

    def _traced(self, heights: Floats, steps: Sequence[tuple[Spot, Spot]]) -> tuple[Floats, ...]:
        following: dict[Spot, list[Spot]] = defaultdict(list)
        for start, end in steps:
            following[start].append(end)
        ends, lines = {end for _, end in steps}, []
        for start in sorted(following, key=ends.__contains__):  # the open lines first
            path = [start]
            while following[path[-1]]:
                path.append(following[path[-1]].pop())
            if path[1:]:
                low, high = np.transpose(path)
                share = heights[low] / np.where(low == high, np.inf, heights[low] - heights[high])
                first, last = self._nodes[low], self._nodes[high]
                lines.append(self._as_masses(first + share[:, None] * (last - first)))
        return tuple(lines)

    def _as_masses(self, points: Floats) -> Floats:
        points[:, self._logarithmic] = np.exp(points[:, self._logarithmic])
        return points


def _evened(points: Floats) -> Floats | None:
    """Scale each axis to its spread, and stand a diagonal strip upright. A line gives None."""
    if not np.ptp(points, axis=0).all():
        return None
    shares = (points - points.mean(axis=0)) / np.ptp(points, axis=0)
    x, y = (shares / shares.std(axis=0)).T
    if abs(correlation := (x * y).mean()) > _STRIP:
        y = y - correlation * x
    return np.transpose([x, y / y.std()]) if y.std() > 1e-9 else None


def _triangulated(points: Floats) -> Positions:
    """Return Delaunay's triangles, less the slivers that bridge a bay in the grid's edge."""
    delaunay = Delaunay(points)
    corners, across = delaunay.simplices, delaunay.neighbors
    kept = np.append(np.ones(len(corners), bool), False)  # -1 stands for the outside
    on_edge = set(delaunay.convex_hull.ravel().tolist())
    legs = [points[np.roll(corners, shift, axis=1)] - points[corners] for shift in (1, 2)]
    first, second, opposite = (np.linalg.norm(v, axis=2) for v in (*legs, legs[0] - legs[1]))
    cosine = (legs[0] * legs[1]).sum(axis=2) / (first * second)
    sliver = (cosine < _FLAT) | ((cosine < _OBTUSE) & (opposite > _LONG * np.fmin(first, second)))
    while True:
        outer = np.argwhere(sliver & kept[:-1, None] & ~kept[across])
        # A corner that is on the edge already would leave the area pinched, or lose a point.
        exposed = [(t, c) for t, c in outer.tolist() if corners[t, c] not in on_edge]
        if not exposed:
            return corners[kept[:-1]].astype(np.intp)
        triangle, corner = max(exposed, key=lambda at: opposite[at])
        kept[triangle] = False
        on_edge.add(corners[triangle, corner])


def _divided(coarse: Positions) -> tuple[Positions, Floats, Positions]:
    """Return the three points behind each node, their weights, and the fine triangles."""
    n = min(max(math.isqrt(_TRIANGLES // (len(coarse) or 1)), 2), _MOST_STEPS)
    lattice = [(i, j) for i in range(n + 1) for j in range(n + 1 - i)]
    number = {at: k for k, at in enumerate(lattice)}
    small = [((i, j), (i + 1, j), (i, j + 1)) for i, j in lattice if i + j < n]
    small += [((i + 1, j), (i + 1, j + 1), (i, j + 1)) for i, j in lattice if i + j < n - 1]
    steps = np.array([(n - i - j, i, j) for i, j in lattice])
    # Neighbours give a node on their common side the same key.
    keys = np.where(steps > 0, coarse[:, None] * (n + 1) + steps, 0).reshape(-1, 3)
    keys, node = np.unique(np.sort(keys, axis=1), axis=0, return_inverse=True)
    corners, weights = np.divmod(keys, n + 1)
    fine = node.reshape(-1, len(lattice))[:, [[number[at] for at in each] for each in small]]
    return np.where(weights > 0, corners, corners[:, -1:]), weights / n, fine.reshape(-1, 3)


def _sides(triangles: Positions) -> Positions:
    """Return the three sides of each triangle in turn, anticlockwise."""
    return triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
