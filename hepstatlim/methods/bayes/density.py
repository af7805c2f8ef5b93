"""A density on the positive axis, held as polynomials in the logarithm of its variable."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError

_NODES, _WEIGHTS = legendre.leggauss(12)
_TO_SERIES = np.linalg.inv(legendre.legvander(_NODES, _NODES.size - 1)).T
_TOLERANCE, _NEGLIGIBLE = 1e-9, 1e-30
_DEEPEST, _MOST_CELLS = 36, 4000
_LEVEL = 1e-3  # a power of mu that cannot be told from 0


class Density:
    """The normalised form of ``exp(log_density(mu))`` between the first and the last of ``edges``.

    The edges are values of ln mu. Below the first the density goes on as a power of mu.
    """

    def __init__(self, log_density: Callable[[Floats], Floats], edges: Floats) -> None:
        self._starts, self._halves, values, peak = _cells(log_density, edges)
        self.edges = np.exp(np.append(self._starts, edges[-1]))
        self.nodes = np.exp(self._starts[:, None] + self._halves[:, None] * (_NODES + 1))
        masses = values * _WEIGHTS * self._halves[:, None]
        first = float(legendre.legval(-1.0, values[0] @ _TO_SERIES))
        self._power = _power(self.nodes[0], values[0]) if first > _NEGLIGIBLE else 1.0
        self.diverges_at_zero = self._power < _LEVEL
        below = max(first, 0.0) / max(self._power, _LEVEL)
        total = below + masses.sum()
        self.log_integral = peak + math.log(total)
        self.masses = masses / total
        """The probability that each of `nodes` stands for."""
        self._values = values / total
        self._series = self._values @ _TO_SERIES
        self._remaining = -legendre.legint(self._series, lbnd=1, axis=1) * self._halves[:, None]
        in_cells = self.masses.sum(axis=1)
        self._below = np.cumsum([below / total, *in_cells])
        self._above = np.append(np.cumsum(in_cells[::-1])[::-1], 0.0)

    @property
    def heights(self) -> Floats:
        """The density at `nodes`."""
        return self._values / self.nodes

    def pdf(self, mu: ArrayLike) -> Any:
        """Return the density."""
        at = np.asarray(mu, float)
        inside = np.clip(at, self.edges[0], self.edges[-1])
        value = np.maximum(self._polynomial(self._series, inside)[1], 0.0) / inside
        if abs(self._power - 1) > _LEVEL:
            with np.errstate(divide="ignore"):
                value = value * np.clip(at / self.edges[0], 0, 1) ** (self._power - 1)
        return np.where((at < 0) | (at > self.edges[-1] * (1 + 1e-12)), 0.0, value)[()]

    def sf(self, mu: ArrayLike) -> Any:
        """Return the probability above a value."""
        at = np.asarray(mu, float)
        cell, rest = self._polynomial(self._remaining, np.clip(at, self.edges[0], self.edges[-1]))
        return np.clip(self._above[cell + 1] + rest + self._below[0] - self._lowest(at), 0, 1)[()]

    def cdf(self, mu: ArrayLike) -> Any:
        """Return the probability below a value."""
        at = np.asarray(mu, float)
        cell, rest = self._polynomial(self._remaining, np.clip(at, self.edges[0], self.edges[-1]))
        value = np.where(at <= self.edges[0], self._lowest(at), self._below[cell + 1] - rest)
        return np.clip(value, 0, 1)[()]

    def quantile(self, level: float) -> float:
        """Return the value below which this much probability lies."""
        if level <= self._below[0]:
            return float(self.edges[0] * (level / self._below[0]) ** (1 / self._power))
        if level < 0.5:
            cell = int(np.searchsorted(self._below, level)) - 1
            beyond = self._below[cell + 1] - level
        else:
            cell = max(int(np.searchsorted(-self._above, level - 1)) - 1, 0)
            beyond = 1 - level - self._above[cell + 1]

        def excess(x: float) -> float:
            return float(legendre.legval(x, self._remaining[cell])) - beyond

        x = -1.0 if excess(-1.0) <= 0 else 1.0 if excess(1.0) >= 0 else brentq(excess, -1, 1)
        return math.exp(self._starts[cell] + self._halves[cell] * (x + 1))

    def integral(self, function: Callable[[Floats], Floats], top: float = math.inf) -> Any:
        """Return the integral up to ``top`` of the density times a function's rows."""
        lowest, top = min(top, self.edges[0]), min(max(top, self.edges[0]), self.edges[-1])
        cell = max(int(np.searchsorted(self.edges, top)) - 1, 0)
        half = max(math.log(top) - self._starts[cell], 0.0) / 2
        part = np.exp(self._starts[cell] + half * (_NODES + 1))
        nodes = np.concatenate([[self.edges[0]], self.nodes[:cell].ravel(), part])
        masses = [self.cdf(lowest)], self.masses[:cell].ravel()
        return np.concatenate([*masses, self.pdf(part) * part * _WEIGHTS * half]) @ function(nodes)

    def tail(self) -> tuple[float, float]:
        """Return the density of ln mu at the last edge, and the power of mu that it follows."""
        last = float(self.pdf(self.edges[-1]) * self.edges[-1])
        return last, _power(self.nodes[-1], self._values[-1]) if last else -math.inf

    def _lowest(self, at: Floats) -> Floats:
        return self._below[0] * np.clip(at / self.edges[0], 0, 1) ** max(self._power, _LEVEL)

    def _polynomial(self, series: Floats, at: Floats) -> tuple[Any, Any]:
        cell = np.clip(np.searchsorted(self.edges, at) - 1, 0, self._starts.size - 1)
        x = np.clip((np.log(at) - self._starts[cell]) / self._halves[cell] - 1, -1, 1)
        return cell, legendre.legval(x, np.moveaxis(series[cell], -1, 0), tensor=False)


def _power(nodes: Floats, values: Floats) -> float:
    low, high = np.log(np.maximum(values[[0, -1]], 1e-300))
    return float((high - low) / math.log(nodes[-1] / nodes[0]))


def _cells(
    log_density: Callable[[Floats], Floats], edges: Floats
) -> tuple[Floats, Floats, Floats, float]:
    """Halve cells until a polynomial fits each. Return starts, half widths, values, log scale."""
    starts, halves, settled = edges[:-1], np.diff(edges) / 2, -math.inf
    # The cell's ends are probed too, or a step beyond its outermost node would go unseen.
    probes = np.concatenate([_NODES, [-1 + 1e-9, 1 - 1e-9]])
    at_ends = _TO_SERIES @ legendre.legvander(probes[-2:], _NODES.size - 1).T
    done = []
    for depth in range(_DEEPEST + 1):
        at = starts[:, None] + halves[:, None] * (probes + 1)
        logs = log_density(np.exp(at)) + at
        if (peak := max(settled, float(logs.max()))) == -math.inf:
            raise InputError("The prior is 0 wherever the data allow a signal strength. Widen it.")
        values = np.exp(logs - peak)
        misfit = abs(values[:, :-2] @ at_ends - values[:, -2:]).max(axis=1)
        largest = values.max(axis=1)
        rough = misfit > _TOLERANCE * largest**0.8 + _NEGLIGIBLE
        rough |= np.isinf(logs).any(axis=1) & np.isfinite(logs).any(axis=1)
        rough &= depth < _DEEPEST and rough.sum() < _MOST_CELLS
        done.append((starts[~rough], halves[~rough], logs[~rough, :-2]))
        settled = max(settled, float(logs[~rough].max(initial=-math.inf)))
        if not rough.any():
            break
        starts = np.concatenate([starts[rough], starts[rough] + halves[rough]])
        halves = np.tile(halves[rough] / 2, 2)
    starts, halves, logs = map(np.concatenate, zip(*done, strict=True))
    order = np.argsort(starts)
    return starts[order], halves[order], np.exp(logs[order] - peak), peak
