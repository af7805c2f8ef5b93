"""The error of a limit or of an interval's ends, of the kind that the options ask for."""

from collections.abc import Mapping, Sequence
from typing import Any

from hepstatlim.methods.method import Ends, Method
from hepstatlim.model.binned import Model
from hepstatlim.model.results import EndError
from hepstatlim.studies.linear_error import linear_errors


def end_errors(
    method: Method, model: Model, ends: Ends
) -> tuple[Sequence[EndError | None], dict[str, Any]]:
    """Return the error of each end, and what a result must record of how they were found."""
    options = method.options
    if options.error == "none":
        return (None, None), {}
    if options.error == "linear":
        return linear_errors(method, model, options.cl, ends), {"error_method": "linear"}
    from hepstatlim.studies.ensemble_error import ensemble_errors

    errors, recorded = ensemble_errors(method, model)
    return errors, {"error_method": "ensemble", **recorded}


def joined(assumptions: Mapping[str, Any], recorded: Mapping[str, Any]) -> dict[str, Any]:
    """Return a method's assumptions with the record of its error, where both may speak of toys."""
    both = {**recorded, **assumptions}
    both["warnings"] = (*assumptions.get("warnings", ()), *recorded.get("warnings", ()))
    if assumptions.get("ensemble") and "ensemble" in recorded:
        both["ensemble"] += f", and {recorded['ensemble']} for the error"
    return both
