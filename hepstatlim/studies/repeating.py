"""A method's result in each repetition of an experiment."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hepstatlim.methods.catalogue import method_for
from hepstatlim.methods.method import Method, Pieces, limit_pieces
from hepstatlim.model.arrays import Flags, Floats, Positions
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import FitError, InputError
from hepstatlim.model.options import Options
from hepstatlim.parallel import spread
from hepstatlim.studies.remeasuring import LEAST_SCALE

RARE = 1e-6
"""Unbounded or failed outcomes that together are rarer than this are ignored."""

_MOST_FAILED = 0.01
_TASKS, _MOST_IN_TASK = 100, 100

Failure = InputError | FitError


class Repetitions:
    """The accepted set of each outcome. An empty one has both ends at 0."""

    def __init__(
        self, model: Model, inputs: Sequence[str], outcomes: Floats, options: Options
    ) -> None:
        # Interleaved, so that the first tasks tell how long the rest will take.
        count = max(min(_TASKS, len(outcomes)), len(outcomes) // _MOST_IN_TASK)
        done = spread(
            partial(_run, model, inputs, replace(options, executor=None)),
            [outcomes[first::count] for first in range(count)],
            workers=options.workers,
            executor=options.executor,
            label="Repeating the experiment",
        )
        found = [done[index % count][index // count] for index in range(len(outcomes))]
        self._inputs, self._outcomes = inputs, outcomes
        self._failures = {i: why for i, why in enumerate(found) if isinstance(why, Exception)}
        sets = [() if isinstance(own, Exception) else own for own in found]
        self.edges = np.full((len(sets), max(1, *map(len, sets)), 2), np.nan)
        """The ends of each outcome's pieces, filled up with NaN."""
        for edges, pieces in zip(self.edges, sets, strict=True):
            edges[: len(pieces)] = np.reshape(pieces, (-1, 2))
        self.failed = np.isin(np.arange(len(sets)), list(self._failures))
        self.empty = np.isnan(self.edges[:, 0, 0])
        self.ends = np.array([(own[0][0], own[-1][1]) if own else (0.0, 0.0) for own in sets])
        self.widths = np.nansum(self.edges[..., 1] - self.edges[..., 0], axis=1)

    def contain(self, truth: float, which: Positions) -> Flags:
        """Return whether the sets of some outcomes hold a value."""
        edges = self.edges[which]
        return np.asarray(((edges[..., 0] <= truth) & (truth <= edges[..., 1])).any(axis=1))

    def successes(self, which: Positions, weights: Floats) -> tuple[Positions, Floats, float]:
        """Return the outcomes that have a result, their weights, and the weight of the others."""
        failed = self.failed[which]
        if (lost := float(weights[failed].sum())) > _MOST_FAILED:
            likeliest = int(which[np.argmax(weights * failed)])
            why = self._failures[likeliest]
            raise type(why)(
                f"The method has no result in {lost:.0%} of the repeated experiments, as for "
                f"{self._described(likeliest)}: {why}"
            )
        return which[~failed], weights[~failed] / weights[~failed].sum(), lost

    def _described(self, index: int) -> str:
        pairs = list(zip(self._inputs, self._outcomes[index], strict=True))
        return ", ".join(f"{name} = {x:.4g}" for name, x in pairs[:4]) + ", ..." * (len(pairs) > 4)


def failure_warnings(lost: float) -> tuple[str, ...]:
    """Return a warning if outcomes without a result were not rare."""
    message = f"The method failed in {100 * lost:.2g}% of the experiments, which are left out."
    return (message,) if lost > RARE else ()


def repeatable(model: Any) -> Model:
    """Return a model whose experiment can be repeated, or refuse it."""
    if not isinstance(model, Model):
        raise InputError(
            "A cost function does not say how to repeat its experiment, so it has no coverage "
            'and no error="ensemble". Bin the data, and use a Counting model.'
        )
    return model


def _run(
    model: Model, inputs: Sequence[str], options: Options, outcomes: Floats
) -> list[Pieces | Failure]:
    method = method_for(model, options)
    no_signal = 10 * LEAST_SCALE * abs(model.signal_yields).sum()
    found: list[Pieces | Failure] = []
    with method.running():
        for row in outcomes.tolist():
            repeated = model.with_inputs(dict(zip(inputs, row, strict=True)))
            try:
                sensitive = abs(repeated.signal_yields).sum() > no_signal
                found.append(_accepted(method, repeated) if sensitive else ((0, math.inf),))
            except (InputError, FitError) as failure:
                found.append(failure.with_traceback(None))
    return found


def _accepted(method: Method, model: Model) -> Pieces:
    """Return the method's set. A limit is only its upper end, and accepts all below."""
    cl = method.options.cl
    return (
        method.pieces(model, cl) if method.options.two_sided else limit_pieces(method(model, cl)[1])
    )
