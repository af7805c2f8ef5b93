"""How often a method's interval holds the true value, and how wide it is (Prosper, lecture 2)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hepstatlim.methods.catalogue import method_for
from hepstatlim.methods.yields import yields_at
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.options import Options
from hepstatlim.studies.count_law import CountLaw, expected_counts
from hepstatlim.studies.ensembles import MOST_COUNTS, TAIL, Ensemble, ensemble_at
from hepstatlim.studies.method_results import Coverage
from hepstatlim.studies.remeasuring import NEGLIGIBLE
from hepstatlim.studies.repeating import RARE, Repetitions, failure_warnings

# How far outside an end its coverage is taken, relative to it. Nearer, the rounding of two ends
# that should coincide would leave a gap.
_OUTSIDE = 1e-6
_MOST_ADDED = {"fixed": MOST_COUNTS, "drawn": 300}


def coverage_of(model: Model, truths: Sequence[float], options: Options) -> Coverage:
    """Return the coverage of resolved options, with the nuisances truly nominal or drawn."""
    true_values = {p.name: p.nominal for p in model.nuisances}
    signal, background = yields_at(model, true_values)
    model = model.with_counts(np.rint(expected_counts(truths[0], signal, background)).tolist())
    assumed = _assumptions(model, options)
    ensemble = ensemble_at(model, truths, true_values, options)
    filled = _gaps_filled(ensemble, _MOST_ADDED[options.ensemble])
    ensemble = filled or ensemble
    repetitions = Repetitions(model, ensemble.inputs, ensemble.outcomes, options)
    columns = [_at(mu, repetitions, *own) for mu, own in zip(truths, ensemble.shares, strict=True)]
    probability, width, empty, lost = map(_frozen, zip(*columns, strict=True))
    lowest = min(zip(probability.tolist(), truths, strict=True))
    if filled:
        law = CountLaw(model, true_values, drawn=options.ensemble == "drawn")
        between = _lowest_between(law, model, ensemble, repetitions, (min(truths), max(truths)))
        lowest = min(lowest, between or lowest)
        filled = between and filled
    toys = ensemble.toys
    return Coverage(
        method=options.method_name,
        cl=options.cl,
        two_sided=options.two_sided,
        truths=_frozen(truths),
        probability=probability,
        mc_error=_frozen(_binomial_error(probability, toys)) if toys else None,
        width=width,
        empty=empty,
        minimum=lowest[0],
        minimum_at=lowest[1],
        minimum_between=bool(filled),
        ensemble=options.ensemble,
        evaluation=ensemble.calculator,
        toys=toys,
        seed=options.seed if toys else assumed.get("seed"),
        outcomes=len(ensemble.outcomes),
        unit=model.unit,
        assumptions={k: v for k, v in assumed.items() if isinstance(v, str) and k != "method"},
        warnings=failure_warnings(lost.max()),
    )


def _at(truth: float, repetitions: Repetitions, *share: Any) -> tuple[float, float, float, float]:
    """Return the coverage, the mean width, and the chances of an empty set and of a failure."""
    which, weights, lost = repetitions.successes(*share)
    widths = repetitions.widths[which]
    bounded = np.isfinite(widths)
    width = weights[bounded] @ widths[bounded] if weights[~bounded].sum() <= RARE else math.inf
    covered = min(float(weights @ repetitions.contain(truth, which)), 1.0)
    return covered, float(width), float(weights @ repetitions.empty[which]), lost


def _gaps_filled(ensemble: Ensemble, most_added: int) -> Ensemble | None:
    """Return the sum over one count with every count between its first and last, if affordable."""
    if ensemble.calculator != "exact" or len(ensemble.inputs) > 1:
        return None
    counts = ensemble.outcomes[:, 0]
    if counts[-1] - counts[0] + 1 > min(len(counts) + most_added, 2 * most_added):
        return None
    position = (counts - counts[0]).astype(np.intp)
    return ensemble._replace(
        outcomes=np.arange(counts[0], counts[-1] + 1)[:, None],
        shares=[(position[which], weights) for which, weights in ensemble.shares],
    )


def _lowest_between(
    law: CountLaw,
    model: Model,
    ensemble: Ensemble,
    repetitions: Repetitions,
    span: tuple[float, float],
) -> tuple[float, float] | None:
    """Return the lowest coverage of one count within a span, and where it is.

    The coverage falls only where the truth leaves some count's interval, and between such ends it
    is a sum of neighbouring Poisson terms, which has no minimum inside.
    """
    lower, upper = repetitions.edges.reshape(-1, 2).T
    one_event = 1 / abs(model.signal_yields[0])
    outside = np.unique([lower * (1 - _OUTSIDE), upper * (1 + _OUTSIDE)])
    outside[outside == 0] = _OUTSIDE * one_event
    first, last = ensemble.outcomes[[0, -1], 0]
    lowest = (math.inf, span[0])
    for truth in outside[(span[0] < outside) & (outside < span[1])].tolist():
        listed = law.listed(truth, NEGLIGIBLE if model.nuisances else TAIL, MOST_COUNTS)
        if listed is None or listed.thinned:
            return None
        which = (listed.counts[:, 0].clip(first, last) - first).astype(np.intp)
        lowest = min(lowest, (_at(truth, repetitions, which, listed.probabilities)[0], truth))
    return lowest


def _assumptions(model: Model, options: Options) -> dict[str, Any]:
    """Return what the method rests on. It refuses at once if it cannot do a typical outcome."""
    method = method_for(model, options)
    with method.running():
        method.pieces(model, options.cl)
        return method.assumptions(model)


def _binomial_error(fractions: Floats, toys: int) -> Floats:
    """Return the error of a fraction. It is that of one toy where all agree."""
    return np.sqrt(np.maximum(fractions * (1 - fractions), 1 / toys) / toys)


def _frozen(values: Any) -> Floats:
    array = np.array(values, float)
    array.flags.writeable = False
    return array
