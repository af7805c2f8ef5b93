"""Systematics by moving each nuisance by its error, and adding the moves in quadrature.

The moves of the estimate widen its statistical error by a factor k. An end U then goes to
estimate + k (U - estimate), which adds the moves in quadrature to the half-width. A method that
feels the bound at 0 (CLs, Feldman-Cousins) is run with the estimate divided by k, and its end is
multiplied by k. That is the same away from the bound, and exact for a Gaussian near it too.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hepstatlim.methods import catalogue
from hepstatlim.methods.method import EMPTY, Ends, Method, Pieces
from hepstatlim.methods.yields import yields_at
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.densities import GAUSSIAN
from hepstatlim.model.differences import difference
from hepstatlim.model.errors import InputError
from hepstatlim.model.modifiers import Linear
from hepstatlim.model.options import Options
from hepstatlim.model.parameters import Parameter
from hepstatlim.model.samples import Channel, Sample

_KEPT = 8  # results without systematics, which a model's record and its errors ask for again


class Shifted(Method):
    """Any method at the nominal nuisances, with its ends moved outwards."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._plain = replace(options, systematics=None)
        self._contexts = ExitStack()
        self._inner: Method | None = None
        self._found: dict[Any, Ends] = {}

    @classmethod
    def resolved(cls, models: Sequence[Model], options: Options) -> Options:
        """Settle the options of the method without systematics."""
        for free in (p.name for model in models for p in model.nuisances if not p.constraint):
            raise InputError(
                f'systematics="shift" moves each nuisance by its error, and the free parameter '
                f'{free!r} has none. Use systematics="profile".'
            )
        known = [_known(model, model.signal_yields, model.background_yields) for model in models]
        plain = catalogue.resolved(known, replace(options, systematics=None))
        return replace(plain, systematics="shift")

    def pieces(self, model: Model, cl: float) -> Pieces:
        """Return one range, between the outer ends."""
        moves = _Moves(model)
        if not moves.signal.any():
            return ((0.0, math.inf),)
        lower, upper = self._ends(moves, 1.0, cl)
        if lower:
            lower = min(self._ends(moves, moves.widening(lower), cl)[0], lower)
        if upper < math.inf:
            upper = max(self._ends(moves, moves.widening(upper), cl)[1], upper)
        return ((lower, upper),) if upper else ()

    def expected(self, model: Model, cl: float) -> Sequence[float]:
        """Return the band without systematics, with each edge widened."""
        moves = _Moves(model)
        if not moves.signal.any():
            return [math.inf] * len(self.options.quantiles)
        known = moves.known(1.0)
        band = self._method(known).expected(known, cl)
        return [edge * moves.widening(edge) if edge < math.inf else edge for edge in band]

    def expectations(self, model: Model) -> Mapping[str, float]:
        """Return the counts' expectations at the nominal nuisances."""
        known = _known(model, model.signal_yields, model.background_yields)
        found = self._method(known).expectations(known)
        return {name: found[name] for name in model.count_inputs if name in found}

    def assumptions(self, model: Model) -> dict[str, Any]:
        """Return those of the method, and how far the systematics moved each end."""
        known, moves = _known(model, model.signal_yields, model.background_yields), _Moves(model)
        recorded = self._method(known).assumptions(known) | {"systematics": "shift"}
        if model.blind or not moves.signal.any():
            return recorded
        before, after = self._ends(moves, 1.0, self.options.cl), self(model, self.options.cl)
        if after == EMPTY or after[1] == math.inf:
            return recorded
        first = not self.options.two_sided
        parts = {
            "statistical only": " to ".join(f"{end:.5g}" for end in before[first:]),
            "moved by systematics": " and ".join(
                f"{move:+.3g}" for move in np.subtract(after, before)[first:]
            ),
        }
        return recorded | {"conventions": {**model.conventions, **parts}}

    def running(self) -> AbstractContextManager[Any]:
        """Return the context that the inner method's joins, once a model has named that method."""
        return self._contexts

    def _ends(self, moves: "_Moves", widening: float, cl: float) -> Ends:
        known = moves.known(widening)
        if (key := (known.channels, cl)) not in self._found:
            self._found = dict([*self._found.items()][:_KEPT])
            self._found[key] = self._method(known)(known, cl)
        lower, upper = self._found[key]
        return widening * lower, widening * upper

    def _method(self, known: Model) -> Method:
        if self._inner is None:
            self._inner = catalogue.method_for(known, self._plain)
            self._contexts.enter_context(self._inner.running())
        return self._inner


class _Moves:
    """A model's nominal yields, and what one error of each nuisance does to them."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.signal, self._background = self._yields(model.poi, 1.0)
        self._moves = np.array([self._move(p) for p in model.nuisances])

    def widening(self, mu: float) -> float:
        """Return the total error of the estimate over its statistical error, if mu is true."""
        weights = self._weights(mu)
        moves = (mu * self._moves[:, 0] + self._moves[:, 1]) @ weights
        return math.sqrt(1 + moves @ moves / (weights @ self.signal))

    def known(self, widening: float) -> Model:
        """Return the model without nuisances, with its estimate divided by a factor."""
        background = self._background
        if widening != 1:
            excess, estimate = self._model.counts - background, 0.0
            for _ in range(20 if excess.size > 1 else 1):
                weights = self._weights(max(estimate, 0.0))
                estimate = weights @ excess / (weights @ self.signal)
            background = np.maximum(background + (1 - 1 / widening) * estimate * self.signal, 0)
        return _known(self._model, self.signal, background)

    def _weights(self, mu: float) -> Floats:
        """Return the weight of each count in the estimate. No variance is below one event's."""
        variance = mu * self.signal + self._background
        return self.signal / np.maximum(variance, abs(self.signal) / abs(self.signal).sum())

    def _move(self, p: Parameter) -> Floats:
        assert p.constraint
        one_event = (p.constraint.kind != GAUSSIAN) / p.constraint.weight
        sigma = math.sqrt(p.constraint.variance) or one_event
        return sigma * difference(
            partial(self._yields, p.name), p.nominal, sigma, (p.lower, p.upper)
        )

    def _yields(self, name: str, value: float) -> Floats:
        """Return the signal and the background in each bin, with one parameter moved."""
        return np.array(yields_at(self._model, {name: value}))


def _known(model: Model, signal: Floats, background: Floats) -> Model:
    """Return a model of the same bins and data, with these yields and no nuisance."""
    channels, first = [], 0
    for channel in model.channels:
        bins, first = slice(first, first + channel.size), first + channel.size
        samples = (
            Sample("signal", tuple(signal[bins].tolist()), (Linear(model.poi),)),
            Sample("background", tuple(background[bins].tolist())),
        )
        channels.append(Channel(channel.name, samples, channel.observed))
    return Model(tuple(channels), (Parameter(model.poi, lower=0.0),), model.poi)
