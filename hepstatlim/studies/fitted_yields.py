"""The yields before and after a fit, with the errors that the parameters give them."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from hepstatlim.fit.cells import cell_yields
from hepstatlim.fit.compiled import BinnedLikelihood
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.yield_results import ChannelYields, FittedYields, Predicted, Stack
from hepstatlim.studies.diagnosis import Diagnosis, Fitted, prefit_width

_TANGENT = 1e-4  # a step, in standard deviations, over which the yields are straight
_CURVED = 1.2  # how much a whole step may add to the post-fit error of a bin's total


class _Spread(NamedTuple):
    """Parameters in a likelihood's order, with how they fluctuate."""

    x: Floats
    covariance: Floats
    flat: Floats


def fitted_yields(diagnosis: Diagnosis, edges: Mapping[str, tuple[float, ...]]) -> FittedYields:
    """Return the yields. While blind, the fit is that of the control regions without signal."""
    model = diagnosis.model
    likelihood = BinnedLikelihood(model)
    before = _stacks(model, likelihood, _prefit(likelihood), 1.0)
    fit = diagnosis.visible_fit if diagnosis.visible else None
    after = _postfit(model, likelihood, fit) if fit else [None] * len(before)
    shown = model if diagnosis.hidden else diagnosis.filled
    channels = {
        channel.name: ChannelYields(
            observed=channel.observed,
            signals=tuple(s.name for s in channel.samples if model.is_signal(s)),
            prefit=prefit,
            postfit=postfit,
            edges=edges.get(channel.name, channel.edges),
            variable=channel.variable,
        )
        for channel, prefit, postfit in zip(shown.channels, before, after, strict=True)
    }
    return FittedYields(
        channels=channels,
        poi=fit.mu if fit and model.has_signal else None,
        **diagnosis.record(*(fit.warnings if fit else ()), visible=True),
    )


def _prefit(likelihood: BinnedLikelihood) -> _Spread:
    x = likelihood.starts(None)
    x[likelihood.pois] = 1.0
    widths = [0.0 if p.fixed else prefit_width(p) or 0.0 for p in likelihood.parameters]
    return _Spread(x, np.diag(np.square(widths)), np.zeros((0, x.size)))


def _postfit(model: Model, likelihood: BinnedLikelihood, fit: Fitted) -> list[Stack]:
    """Step by whole standard deviations, unless curvature then undoes what correlations cancel."""
    # The likelihood of the control regions alone keeps the parameters in an order of its own.
    named = {p.name for p in model.parameters}
    here = [i for i, p in enumerate(likelihood.parameters) if p.name in named]
    there = [fit.index[likelihood.parameters[i].name] for i in here]
    x, found = likelihood.starts(None), fit.covariance
    spread = _Spread(x, np.zeros((x.size, x.size)), np.zeros((len(found.flat), x.size)))
    spread.x[here], spread.flat[:, here] = fit.best.x[there], found.flat[:, there]
    spread.covariance[np.ix_(here, here)] = found.matrix[np.ix_(there, there)]
    both = zip(*(_stacks(model, likelihood, spread, s) for s in (1.0, _TANGENT)), strict=True)
    return [whole if _sound(whole.total, tangent.total) else tangent for whole, tangent in both]


def _sound(whole: Predicted, tangent: Predicted) -> bool:
    """Whether the errors are near the linear ones, and no more than a bin's own count allows."""
    linear, poisson = np.array(tangent.errors), np.sqrt(np.abs(tangent.values))
    return bool((whole.errors <= np.clip(poisson, 1.01 * linear, _CURVED * linear)).all())


def _stacks(
    model: Model, likelihood: BinnedLikelihood, spread: _Spread, step: float
) -> list[Stack]:
    """Return each channel's yields, with slopes from central differences over ``step`` sigma."""
    x, sigma = spread.x, np.sqrt(np.diag(spread.covariance))
    moving = np.flatnonzero((sigma > 0) | spread.flat.any(axis=0))
    sigma = np.where(sigma > 0, sigma, abs(spread.flat).max(axis=0, initial=0.0))[moving]
    lower, upper = np.array([(p.lower, p.upper) for p in likelihood.parameters])[moving].T
    ends = [np.clip(x[moving] + sign * step * sigma, lower, upper) for sign in (-1, 1)]
    linear = (moving == likelihood.pois[0]) | (ends[0] == ends[1])  # a fit may have other bounds
    rows = np.tile(x, (2, moving.size, 1))
    for side, sign in enumerate((-1, 1)):
        ends[side][linear] = (x[moving] + sign * step * sigma)[linear]
        rows[side, np.arange(moving.size), moving] = ends[side]
    slopes = cell_yields(likelihood, rows[1]) - cell_yields(likelihood, rows[0])
    slopes /= (ends[1] - ends[0])[:, None]
    cells = np.vstack([cell_yields(likelihood, x[None]), slopes])
    covariance, flat = spread.covariance[np.ix_(moving, moving)], spread.flat[:, moving]
    return list(_by_channel(model, cells, covariance, flat))


def _by_channel(model: Model, cells: Floats, covariance: Floats, flat: Floats) -> Iterator[Stack]:
    """Yield the stacks from the yields in the first row, and their slopes in the others."""
    starts = np.cumsum([len(c.samples) * c.size for c in model.channels])[:-1]
    for channel, own in zip(model.channels, np.split(cells, starts, axis=1), strict=True):
        own = own.reshape(len(own), len(channel.samples), channel.size)
        background = own[:, [not model.is_signal(sample) for sample in channel.samples]]
        own = np.concatenate([own, background.sum(1)[:, None], own.sum(1)[:, None]], axis=1)
        own = np.concatenate([own, own.sum(2)[..., None]], axis=2)
        used = np.flatnonzero(own[1:].any(axis=(1, 2)))
        slopes, directions = own[1 + used], flat[:, used]
        variances = (slopes * np.tensordot(covariance[np.ix_(used, used)], slopes, 1)).sum(axis=0)
        drift = abs(np.tensordot(directions, slopes, 1))
        unmeasured = (drift > 1e-3 * np.tensordot(abs(directions), abs(slopes), 1) + 1e-6).any(0)
        errors = np.where(unmeasured, np.inf, np.sqrt(np.maximum(variances, 0.0)))
        *samples, background_sum, total = (
            Predicted(values=tuple(y[:-1]), errors=tuple(e[:-1]), sum=y[-1], sum_error=e[-1])
            for y, e in zip(own[0].tolist(), errors.tolist(), strict=True)
        )
        by_name = dict(zip((sample.name for sample in channel.samples), samples, strict=True))
        yield Stack(samples=by_name, background=background_sum, total=total)
