"""One search for the background-only minima, for all the signals that share a background."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

import numpy as np

from hepstatlim.fit.compiled import BinnedLikelihood
from hepstatlim.fit.kernels.compiling import running_kernels
from hepstatlim.fit.likelihood import Likelihood
from hepstatlim.fit.profile import explored
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import FitError
from hepstatlim.model.sharing import by_kind

_EFFORT = 3  # times the usual starts, since a minimum that is missed is missed at every point


def with_background_fits(models: Sequence[Model], minimizer: str) -> Iterator[Model]:
    """Yield the models, those in a row with one background knowing its minima without signal.

    Each must still refit from there, since a signal's MC statistics can widen a constraint.
    """
    for _, alike in groupby(models, _background):
        group = list(alike)
        signals = [model for model in group if model.has_signal and not model.blind]
        fits = _minima(signals[len(signals) // 2], minimizer) if len(signals) > _EFFORT else ()
        yield from (model.knowing(fits) if fits else model for model in group)


def background_starts(model: Model, likelihood: Likelihood) -> list[Floats]:
    """Return the minima that a model knows, lowest first, with its signal's parameters nominal."""
    return [
        np.array([fit.get(p.name, p.nominal) for p in likelihood.parameters], float)
        for fit in model.background_fits
    ]


def _background(model: Model) -> object:
    channels = [
        (c.name, c.observed, [s for s in c.samples if not model.is_signal(s)])
        for c in model.channels
    ]
    used = _background_parameters(model)
    return channels, {
        p.name: (p.nominal, p.lower, p.upper, p.fixed) for p in model.parameters if p.name in used
    }


def _background_parameters(model: Model) -> set[str]:
    used: set[str] = set()
    for sample in (s for c in model.channels for s in c.samples if not model.is_signal(s)):
        kinds = by_kind(sample.modifiers)
        used.update(kinds.pulled, sample._replace(modifiers=kinds.others).parameters)
    return used


def _minima(model: Model, minimizer: str) -> tuple[dict[str, float], ...]:
    """Return the competing minima of a model without signal, lowest first."""
    with running_kernels(), suppress(FitError):  # a point's own limit reports that, with its mass
        likelihood = BinnedLikelihood(model, minimizer)
        null = {likelihood.pois[0]: (0.0, 0.0)}
        first = likelihood.minimize(likelihood.observed, likelihood.starts(None), null)
        used = _background_parameters(model)
        index = {p.name: i for i, p in enumerate(likelihood.parameters) if p.name in used}
        return tuple(
            {name: float(fit.x[i]) for name, i in index.items()} | {model.poi: 0.0}
            for fit in explored(likelihood, first, null, effort=_EFFORT)[:3]
        )
    return ()
