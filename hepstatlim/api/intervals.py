"""Two-sided intervals, each end with its error."""

from dataclasses import replace
from typing import Any

from hepstatlim.api.loading import Source
from hepstatlim.api.preparing import announced, prepared
from hepstatlim.methods.catalogue import method_for, resolved
from hepstatlim.model.results import Interval
from hepstatlim.studies.errors import end_errors, joined


def interval(model: Source, cl: float = 0.6827, **options: Any) -> Interval:
    """Return an interval on the signal strength, with the error of each end.

    Parameters
    ----------
    model
        A `Counting`, a model from `load`, or anything that `load` opens.
    cl
        The confidence level.
    **options
        Those of `upper_limit`, with ``method`` one of ``"feldman-cousins"`` (default),
        ``"central"``, ``"probability"``, ``"shortest"``, ``"root-n"``, ``"likelihood"``,
        ``"bayes"``, or a function ``f(model, cl)`` that gives both ends. ``shortest=True`` asks for
        the shortest Bayesian interval in place of the central one.
    """
    model, chosen = prepared(model, {"method": "feldman-cousins", "cl": cl, **options})
    chosen = resolved([model], replace(chosen, two_sided=True))
    recorded: dict[str, Any] = {
        "method": chosen.method_name,
        "cl": chosen.cl,
        "unit": model.unit,
        "conventions": model.conventions,
    }
    if model.blind:
        return Interval(status="blind", **recorded)
    method = method_for(model, chosen)
    with method.running():
        pieces = method.pieces(model, chosen.cl)
        errors: Any = (None, None)
        how: dict[str, Any] = {}
        if pieces:
            errors, how = end_errors(method, model, (pieces[0][0], pieces[-1][1]))
        recorded |= joined(method.assumptions(model), how)
    return announced(Interval.of(pieces, errors, **recorded))
