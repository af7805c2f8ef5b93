"""The likelihood averaged over the nuisances' priors by quadrature, one signal strength at a time.

Bins that share no nuisance form separate groups. Within a group, each bin's own nuisances are
summed at every node of the shared ones.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hepstatlim.methods.bayes.marginal import FarTailError, constraint_scores, count_score
from hepstatlim.methods.bayes.window import MOST_AXES, Window
from hepstatlim.methods.bins import Bin
from hepstatlim.methods.poisson import log_pmf
from hepstatlim.methods.quadrature import Trapezoid
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.densities import GAUSSIAN
from hepstatlim.model.errors import FitError

_FADED, _FAR_OUT = 9.0, 30.0  # a fall in the logarithm of mu L, and a multiple of its peak's mu
_MOST_NODES, _MOST_ROUGH_NODES, _MOST_CHANGES = 6_000_000, 150_000, 400


class Average:
    """Returns ln L with all its constants, followed by the score of each of `names`."""

    def __init__(self, model: Model, typical_mu: float, *, scores: bool) -> None:
        self.names = list(model.inputs()) if scores else []
        self._counts, self._count_inputs = model.counts, model.count_inputs
        self._constant = float(log_pmf(self._counts, self._counts).sum())
        bins = Bin.all_of(model)
        rescaled = {
            p.name: Bin.all_of(model.with_inputs({p.name: 1.0}))
            for p in model.nuisances
            if p.rescales and scores
        }
        self._peak = -math.inf, typical_mu
        self._faded = math.inf  # where the far tail begins, which needs less accuracy
        self._certain = [i for i, counted in enumerate(bins) if not counted.nuisances]
        self._yields = model.signal_yields[self._certain], model.background_yields[self._certain]
        self._groups = [
            _Group(model, bins, rescaled, group, typical_mu) for group in groups_of(bins)
        ]

    def __call__(self, mu: float) -> Floats:
        """Return ln L and the scores at a signal strength."""
        expected = mu * self._yields[0] + self._yields[1]
        total = self._constant + float(_log_ratio(self._counts[self._certain], expected).sum())
        scores = dict.fromkeys(self.names, 0.0)
        if self.names:
            names = (self._count_inputs[i] for i in self._certain)
            scores.update(zip(names, count_score(expected).tolist(), strict=True))
        for group in self._groups:
            total += group.log_mean(
                mu, scores, rough=mu > min(self._faded, _FAR_OUT * self._peak[1])
            )
        if mu:
            self._peak = max(self._peak, (total + math.log(mu), mu))
            if mu > self._peak[1] and total + math.log(mu) < self._peak[0] - _FADED:
                self._faded = min(self._faded, mu)
        return np.array([total, *scores.values()])


class _Nodes(NamedTuple):
    """One bin on its grid."""

    values: dict[str, Floats]
    log_weights: Floats
    signal: Floats
    background: Floats
    rescaled: dict[str, tuple[Floats, Floats]]


class _Group:
    def __init__(
        self,
        model: Model,
        bins: Sequence[Bin],
        rescaled: Mapping[str, Sequence[Bin]],
        members: Sequence[int],
        mu: float,
    ) -> None:
        self._parameters = {p.name: p for i in members for p in bins[i].nuisances}
        self._bins, self._counts = [bins[i] for i in members], model.counts[members].tolist()
        self._inputs = [model.count_inputs[i] for i in members]
        self._rescaled = [
            {p.name: rescaled[p.name][i] for p in bins[i].nuisances if p.name in rescaled}
            for i in members
        ]
        with_signal = np.flatnonzero(model.signal_yields).tolist()
        self._only_signal = [[i] == with_signal for i in members]
        spreads = [counted.spreads(mu) for counted in self._bins]
        names = sorted(shared_among([set(spread) for spread in spreads]))
        joint = {n: math.hypot(*(s.get(n, 0.0) for s in spreads)) for n in names}
        self._shared = Window(model.parameters, {n: min(size, 3.0) for n, size in joint.items()})
        self._served: dict[float, list[list[Trapezoid]]] = {}
        self._own, self._affordable = [], _MOST_ROUGH_NODES
        for counted, spread in zip(self._bins, spreads, strict=True):
            own = {name: size for name, size in spread.items() if name not in joint}
            self._own.append(Window(model.parameters, own, _vanishing(counted, own)))
        self._lay_out()

    def log_mean(self, mu: float, scores: dict[str, float], *, rough: bool) -> float:
        """Return ln L less its constants, and add to the scores if there are any."""
        self._recall(mu)
        for _ in range(_MOST_CHANGES):
            own = [self._own_terms(i, mu) for i in range(len(self._bins))]
            terms = self._outer_weights + sum(log_sum for _, _, log_sum in own)
            if (peak := float(terms.max())) == -math.inf:
                break
            shares = np.exp(terms - peak)
            shares /= (total := float(shares.sum()))
            first, in_bins, resolved = terms.ndim, [], True
            for window, (logs, weights, log_sum) in zip(self._own, own, strict=True):
                padding = (..., *[None] * (logs.ndim - first))
                in_bins.append(weights * shares[padding])
                others = (terms - np.maximum(log_sum, -1e300))[padding]
                resolved &= window.resolves(
                    logs + others if first else logs, in_bins[-1], first, rough=rough
                )
            if resolved and self._shared.resolves(terms, shares, 0, rough=rough):
                if scores:
                    self._add_scores(mu, shares, in_bins, scores)
                if sum(window.thin() for window in (self._shared, *self._own)):
                    self._lay_out()
                self._served[mu] = [list(window.axes) for window in (self._shared, *self._own)]
                return peak + math.log(total)
            self._check_size(rough=rough)
            self._lay_out()
        raise FitError('The average over the nuisances did not converge. Use calculator="toys".')

    def _check_size(self, *, rough: bool) -> None:
        size = self._shared.size * max(window.size for window in self._own)
        if not rough:
            self._affordable = min(max(self._affordable, 3 * size), _MOST_NODES)
        elif size > self._affordable:
            raise FarTailError
        if size > _MOST_NODES:
            raise FitError('The quadrature needs too many points. Use calculator="toys".')

    def _recall(self, mu: float) -> None:
        """Go back to the grids that served the nearest signal strength."""
        windows = self._shared, *self._own
        if self._served:
            known = np.fromiter(self._served, float)
            nearest = self._served[known[abs(np.log(known / mu)).argmin()]]
            if nearest != [window.axes for window in windows]:
                for window, axes in zip(windows, nearest, strict=True):
                    window.axes = list(axes)
                self._lay_out()

    def _own_terms(self, i: int, mu: float) -> tuple[Floats, Floats, Floats]:
        """Return a bin's log terms, their shares at each shared node, and their sum there."""
        nodes = self._nodes[i]
        logs = _log_ratio(self._counts[i], mu * nodes.signal + nodes.background) + nodes.log_weights
        inner = tuple(range(self._outer_weights.ndim, logs.ndim))
        peak = np.maximum(logs.max(axis=inner, keepdims=True), -1e300)
        weights = np.asarray(logs - peak)  # reused, since a large new array costs more than exp
        np.exp(np.maximum(weights, -600.0, out=weights), out=weights)  # underflow is slow
        total = weights.sum(axis=inner, keepdims=True)
        weights /= np.maximum(total, 1.0)
        log_sum = np.where(peak > -1e300, peak + np.log(total), -np.inf)
        return logs, weights, log_sum.squeeze(inner)

    def _lay_out(self) -> None:
        self._outer, self._outer_weights = self._shared.nodes()
        self._nodes = []
        for i, counted in enumerate(self._bins):
            own, log_weights = self._own[i].nodes()
            padding = (..., *[None] * log_weights.ndim)
            values = own | {name: value[padding] for name, value in self._outer.items()}
            signal, background = counted.yields(values)
            if not values:  # no nuisance has any effect
                signal, background = signal[0, ...], background[0, ...]
            log_weights = log_weights.reshape((1,) * self._outer_weights.ndim + log_weights.shape)
            if self._only_signal[i] and not signal.all():  # a sensitivity is cut at 0
                log_weights = np.where(signal > 0, log_weights, -np.inf)
            moved = {name: other.yields(values) for name, other in self._rescaled[i].items()}
            changes = {n: (s - signal, b - background) for n, (s, b) in moved.items()}
            self._nodes.append(_Nodes(own, log_weights, signal, background, changes))

    def _add_scores(
        self, mu: float, shares: Floats, in_bins: list[Floats], scores: dict[str, float]
    ) -> None:
        def add_priors(values: Mapping[str, Floats], weights: Floats) -> None:
            for parameter, value in values.items():
                for name, score in constraint_scores(self._parameters[parameter], value).items():
                    scores[name] += float((weights * score).sum())

        add_priors(self._outer, shares)
        for i, (nodes, weights) in enumerate(zip(self._nodes, in_bins, strict=True)):
            add_priors(nodes.values, weights)
            expected = mu * nodes.signal + nodes.background
            scores[self._inputs[i]] = float((weights * count_score(expected)).sum())
            for name, (signal, background) in nodes.rescaled.items():
                pull = weights * (self._counts[i] / np.maximum(expected, 1e-200) - 1)
                scores[name] += float((pull * (mu * signal + background)).sum())


def _log_ratio(count: float | Floats, expected: Floats) -> Floats:
    """Return ln P(n | expected) - ln P(n | n), without the cancellation of large terms."""
    if not np.any(count):
        return -expected
    logs = np.asarray(expected / np.where(count, count, 1.0))
    with np.errstate(divide="ignore"):
        np.log(logs, out=logs, where=True if np.all(count) else count != 0)
    logs *= count
    logs -= expected
    logs += count
    return logs


def _vanishing(counted: Bin, spreads: Mapping[str, float]) -> list[str]:
    """Return the nuisance that can most easily take the signal to 0, which sets the far tail."""
    if len(spreads) <= MOST_AXES:
        return []
    sizes = {}
    for p in counted.nuisances:
        assert p.constraint
        bounded = p.lower > -math.inf or p.constraint.kind != GAUSSIAN
        if p.name in spreads and bounded:
            raised, lowest = p.nominal + p.constraint.variance**0.5, max(p.lower, -1e3)
            values = np.array([p.nominal, raised, max(lowest, p.constraint.support[0])])
            signal = np.broadcast_to(counted.yields({p.name: values})[0], 3)
            if signal[1] > 1.12 * signal[0] and signal[2] < 0.01 * signal[0]:
                sizes[p.name] = signal[1]
    return sorted(sizes, key=sizes.__getitem__)[-1:]


def shared_among(used: Sequence[set[str]]) -> set[str]:
    """Return the names that occur in more than one set."""
    return {name for name, uses in Counter(n for own in used for n in own).items() if uses > 1}


def groups_of(bins: Sequence[Bin]) -> list[list[int]]:
    """Return the bins with nuisances, in sets that have none in common."""
    groups: list[tuple[set[str], list[int]]] = []
    for i, counted in enumerate(bins):
        if names := {p.name for p in counted.nuisances}:
            linked = [group for group in groups if group[0] & names]
            groups = [group for group in groups if not group[0] & names]
            members = [member for _, found in linked for member in found]
            groups.append((names.union(*(found for found, _ in linked)), [*members, i]))
    return [members for _, members in groups]
