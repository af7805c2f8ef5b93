"""The data and the constants of a fit, in each form that a user may give them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hepstatlim.methods.distribution_costs import NONE, Sample
from hepstatlim.methods.poisson import error_bars
from hepstatlim.model.array_checks import finite_array, positive_array
from hepstatlim.model.arrays import Floats
from hepstatlim.model.checks import finite, non_negative, whole
from hepstatlim.model.errors import InputError
from hepstatlim.model.estimates import Estimates
from hepstatlim.model.measured import Measured

Constants = Mapping[str, float | Measured | tuple[float, float]] | Estimates

_MOST_BINS = 100_000


def is_histogram(data: Any) -> bool:
    """Whether data are a `hist.Hist` or the like, or the pair that `numpy.histogram` gives."""
    pair = isinstance(data, tuple) and len(data) == 2 and np.ndim(data[0]) > 0
    return pair or hasattr(data, "variances")


def from_histogram(data: Any, method: str) -> Sample:
    """Return the bins, without underflow and overflow."""
    if isinstance(data, tuple):
        counts, variances, edges = data[0], data[0], data[1]
    elif len(data.axes) != 1 or data.axes[0].traits.discrete or data.kind != "COUNT":
        raise InputError(
            "The histogram must hold counts on one continuous axis. Project it on one."
        )
    else:
        counts, variances, edges = data.values(), data.variances(), data.to_numpy()[1]
    if variances is None:
        raise InputError("The histogram has weights but no variances. Fill it with Weight storage.")
    counts, edges = finite_array(counts, "The counts"), _edges(edges, "The edges")
    variances = positive_array(variances, "The counts", or_zero=True)
    if counts.shape != (edges.size - 1,):
        raise InputError(f"{counts.size} counts need {counts.size + 1} edges, not {edges.size}.")
    if method == "full":
        raise InputError('method="full" needs the events. Use method="binned" for a histogram.')
    if method != "neyman" and not np.array_equal(counts, variances):
        raise InputError('Weighted counts are not Poisson. Use method="neyman", or raw counts.')
    if not variances.any():
        raise InputError("The histogram is empty, so there is nothing to fit.")
    return Sample(NONE, edges, counts, variances)


def from_events(data: Any, method: str, bins: Any, span: Any) -> Sample:
    """Return the events within the range, and their histogram if there are bins."""
    events = finite_array(data, "data")
    if events.ndim != 1 or not events.size:
        raise InputError("data must be a list of one or more values, or a histogram.")
    edges = None if span is None else _edges(span, "range")
    if edges is not None and edges.size != 2:
        raise InputError(f"range must be (lower, upper), not {span!r:.60}.")
    if np.ndim(bins):
        if edges is not None:
            raise InputError("The edges in bins already give the range. Leave range out.")
        edges = _edges(bins, "bins")
    elif bins is not None:
        if edges is None or whole(bins, "bins", least=1) > _MOST_BINS:
            raise InputError(f"bins must be edges, or a number up to {_MOST_BINS} beside range.")
        edges = np.linspace(edges[0], edges[1], int(bins) + 1)
    elif method != "full":
        raise InputError(f"method={method!r} needs bins: their edges, or their number and a range.")
    if edges is None:
        return Sample(events, None)
    events = events[(events >= edges[0]) & (events <= edges[-1])]
    if not events.size:
        raise InputError(f"No value lies between {edges[0]:g} and {edges[-1]:g}. Change the range.")
    counts = NONE if bins is None else np.histogram(events, edges)[0].astype(float)
    return Sample(events, edges, counts, counts)


def as_points(sample: Sample) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Return edges, centres, counts per narrowest bin, and errors down and up (Garwood's)."""
    events, edges, counts, variances = sample
    if edges is None or not counts.size:
        span = None if edges is None else (edges[0], edges[-1])
        filled, edges = np.histogram(events, min(round(2 * events.size**0.4), 60), span)
        counts = variances = filled.astype(float)
    below = above = np.sqrt(variances)
    if np.array_equal(counts, variances):
        below, above = error_bars(counts)
    scale = np.diff(edges).min() / np.diff(edges)
    return edges, (edges[1:] + edges[:-1]) / 2, counts * scale, below * scale, above * scale


def read_constants(given: Constants | None) -> tuple[dict[str, float], Floats]:
    """Return the constants' values and their covariance."""
    if isinstance(given, Estimates):
        return dict(given.values), given.covariance + given.systematic_covariance
    if not isinstance(given := {} if given is None else given, Mapping):
        raise InputError('constants go by name, as {"eta": hsl.Measured(0.4, 0.02)}.')
    values, errors, sources = {}, [], []
    for name, constant in given.items():
        source: object = (name,)
        if isinstance(constant, Measured):
            source, constant = constant.name or source, (constant.value, constant.error)
        value, error = (
            constant if isinstance(constant, tuple) and len(constant) == 2 else (constant, 0)
        )
        values[name] = finite(value, f"The constant {name}")
        errors.append(non_negative(error, f"The error of {name}"))
        sources.append(source)
    together = np.array([[one == other for other in sources] for one in sources])
    return values, np.outer(errors, errors) * together.reshape(len(errors), len(errors))


def _edges(given: Any, what: str) -> Floats:
    edges = finite_array(given, what)
    if edges.ndim != 1 or edges.size < 2 or (np.diff(edges) <= 0).any():
        raise InputError(f"{what} must be two or more rising numbers, not {given!r:.60}.")
    return edges
