"""Grids over nuisances that follow an integrand as the signal strength moves it.

Far out in a posterior's tail the integrand is a narrow peak deep in the prior of the sensitivity.
So each axis, a trapezoid rule in a normal score, zooms in on the peak and slides with it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from hepstatlim.methods.quadrature import Grid, Sobol, Trapezoid
from hepstatlim.model.arrays import Floats
from hepstatlim.model.parameters import Parameter

MOST_AXES = 3
_EDGE_SHARE, _RIPPLE = 1e-9, 1e-3  # the rule's error is about the fifth power of the ripple
_ROUGH_RIPPLE = 0.03
_FREQUENCY = 0.9 * math.pi
_DEPTH = 30.0
_ROOMY = 96  # an axis with more nodes than this is worth trimming
_SOBOL = 512


class Window:
    """A product grid over nuisances. Many are rotated as in `Grid`, but for those ``apart``."""

    def __init__(
        self,
        parameters: Sequence[Parameter],
        spreads: Mapping[str, float],
        apart: Sequence[str] = (),
    ) -> None:
        self._parameters, self._swapped = parameters, False
        many = len(spreads) > MOST_AXES
        own = {name: size for name, size in spreads.items() if name in apart or not many}
        self.axes = [axis for axis in Grid.for_spreads(own).axes if isinstance(axis, Trapezoid)]
        self._rotated: Grid | None = None
        if rest := {name: size for name, size in spreads.items() if name not in own}:
            names = sorted(rest, key=lambda name: -abs(rest[name]))
            joint = math.hypot(*rest.values())
            (axis,) = Grid.for_spreads({names[0]: joint}).axes
            assert isinstance(axis, Trapezoid)
            self.axes.append(axis)
            size = max(_SOBOL, 2 ** (len(names).bit_length() + 4))
            direction = tuple(rest[name] / joint for name in names)
            self._rotated = Grid((axis, Sobol(tuple(names[1:]), size)), direction)

    @property
    def size(self) -> int:
        """The number of nodes."""
        return Grid(tuple(self.axes)).size * (self._rotated.axes[1].size if self._rotated else 1)

    def nodes(self) -> tuple[dict[str, Floats], Floats]:
        """Return each nuisance's values and the log weights, with one dimension per axis."""
        if self._rotated is None:
            values, weights = Grid(tuple(self.axes)).nodes(self._parameters)
            return values, weights if self.axes else weights.reshape(())
        turned = replace(self._rotated, axes=(self.axes[-1], self._rotated.axes[1]))
        values, weights = turned.nodes(self._parameters)
        if self.axes[:-1]:
            own, own_weights = Grid(tuple(self.axes[:-1])).nodes(self._parameters)
            values |= {name: value[..., None, None] for name, value in own.items()}
            weights = weights + own_weights[..., None, None]
        return values, weights

    def resolves(self, terms: Floats, shares: Floats, first: int, *, rough: bool) -> bool:
        """Return whether an integrand is resolved, and else change an axis.

        ``terms`` are the logarithms of ``shares``, give or take a constant. The window's
        dimensions begin at ``first``. The axes are taken in turn, the longest first, since the sum
        over one smooths the integrand for the next.
        """
        self._thinner = list(self.axes)
        for i in sorted(range(len(self.axes)), key=lambda i: -self.axes[i].size):
            axis, along = self.axes[i], first + i
            lines, logs = np.moveaxis(shares, along, -1), np.moveaxis(terms, along, -1)
            in_lines = lines.sum(axis=-1)
            if better := _widened(axis, lines, logs, in_lines) or _refined(
                axis, lines, logs, rough
            ):
                self.axes[i] = better
                if better.step < axis.step and better.size > _ROOMY:
                    self._swap_for(i)
                return False
            if axis.size > _ROOMY:
                self._thinner[i] = _thinned(axis, lines, logs, in_lines)
            shares = np.expand_dims(in_lines, along)
            with np.errstate(divide="ignore"):
                terms = np.log(shares)
        return True

    def thin(self) -> bool:
        """Drop what the last resolved integrand had no use for. Return whether there was any."""
        changed, self.axes = self._thinner != self.axes, self._thinner
        self._swapped = False
        return changed

    def _swap_for(self, i: int) -> None:
        """Let an axis that stays rough resolve the count, in place of a far longer one.

        The sum over a prior that is cut off is not smooth, though the integrand is in its score.
        """
        longest = max(range(len(self.axes)), key=lambda j: self.axes[j].size)
        if not self._swapped and self.axes[longest].size > 3 * self.axes[i].size:
            self._swapped = True
            while self.axes[longest].size > _ROOMY / 2:
                self.axes[longest] = _coarser(self.axes[longest])


def _ripple(lines: Floats, frequency: float) -> float:
    """Return the lines' Fourier amplitude, at a frequency per node."""
    phases = frequency * np.arange(lines.shape[-1])
    return float(np.hypot(lines @ np.cos(phases), lines @ np.sin(phases)).sum())


def _relevant(in_lines: Floats) -> np.ndarray:
    """Return the lines that matter and their neighbours, whose peaks may lie outside the window."""
    found = np.atleast_1d(in_lines > _EDGE_SHARE / 1000)
    for along in range(found.ndim):
        view = np.moveaxis(found, along, 0)
        view[1:] |= view[:-1].copy()
        view[:-1] |= view[1:].copy()
    return found.reshape(in_lines.shape)


def _widened(axis: Trapezoid, lines: Floats, logs: Floats, in_lines: Floats) -> Trapezoid | None:
    edges = [float(lines[..., end].sum()) for end in (0, -1)]
    grow = [share > _EDGE_SHARE for share in edges]
    if not any(grow) and axis.step < 0.05:
        peaks = logs.max(axis=-1)
        chosen = _relevant(in_lines) & (peaks > -np.inf)
        grow = [bool((chosen & (logs[..., end] == peaks)).any()) for end in (0, -1)]
    if not any(grow):
        return None
    lost = max(edges) > 0.3
    more = axis.size if lost else axis.size // 4 + 1
    wider = axis._replace(first=axis.first - more * grow[0], last=axis.last + more * grow[1])
    smooth = lost or _ripple(lines, 0.4 * _FREQUENCY) < _RIPPLE
    return _coarser(wider) if smooth and wider.size > _ROOMY else wider


def _refined(axis: Trapezoid, lines: Floats, logs: Floats, rough: bool) -> Trapezoid | None:
    if _ripple(lines, _FREQUENCY) < (_ROUGH_RIPPLE if rough else _RIPPLE):
        return None
    if axis.size > _ROOMY or axis.step > 1:
        axis = _trimmed(axis, logs.reshape(-1, axis.size), 2)
    return axis._replace(step=axis.step / 2, first=2 * axis.first, last=2 * axis.last)


def _thinned(axis: Trapezoid, lines: Floats, logs: Floats, in_lines: Floats) -> Trapezoid:
    needed = _trimmed(axis, logs[_relevant(in_lines)], axis.size // 8)
    axis = needed if needed.size < 0.6 * axis.size else axis
    return _coarser(axis) if _ripple(lines, 0.4 * _FREQUENCY) < _RIPPLE / 100 else axis


def _trimmed(axis: Trapezoid, logs: Floats, margin: int) -> Trapezoid:
    kept = np.flatnonzero((logs > logs.max(axis=1, keepdims=True) - _DEPTH).any(axis=0))
    first, last = max(int(kept[0]) - margin, 0), min(int(kept[-1]) + margin, axis.size - 1)
    return axis._replace(first=axis.first + first, last=axis.first + last)


def _coarser(axis: Trapezoid) -> Trapezoid:
    return axis._replace(step=2 * axis.step, first=axis.first // 2, last=-(-axis.last // 2))
