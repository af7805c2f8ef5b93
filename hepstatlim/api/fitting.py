"""The maximum-likelihood fit."""

import math
from collections.abc import Iterable

from hepstatlim.api.loading import Source, as_model
from hepstatlim.api.preparing import announced
from hepstatlim.fit.kernels.compiling import running_kernels
from hepstatlim.methods.fitting import fit_model
from hepstatlim.model.errors import InputError, nearest
from hepstatlim.model.options import Options
from hepstatlim.model.results import Fit


def fit(
    model: Source,
    *,
    minos: bool | str | Iterable[str] | None = None,
    poi_bounds: tuple[float | None, float | None] | None = None,
    minimizer: str = "newton",
) -> Fit:
    """Return the best fit of all parameters, with their errors.

    Parameters
    ----------
    model
        A `Counting`, a model from `load`, or anything that `load` opens.
    minos
        The parameters that get profile errors: by default the signal strength, True for all.
    poi_bounds
        The range of the signal strength, with None for no end. By default the file's, else >= 0.
    minimizer
        ``"newton"``, or ``"minuit"`` to have MIGRAD do every step.
    """
    model = as_model(model)
    names = [p.name for p in model.parameters]
    if minos is None or isinstance(minos, bool):
        wanted = [name for name in names if minos or (minos is None and name == model.poi)]
    else:
        wanted = (
            list(minos) if isinstance(minos, Iterable) and not isinstance(minos, str) else [minos]
        )
    for name in set(wanted) - set(names):
        raise InputError(f"minos: the model has no parameter {name!r}. {nearest(name, names)}")
    minimizer = Options.parse({"minimizer": minimizer}).minimizer
    with running_kernels():
        return announced(fit_model(model, wanted, _bounds(poi_bounds), minimizer))


def _bounds(given: tuple[float | None, float | None] | None) -> tuple[float, float] | None:
    if given is None:
        return None
    try:
        low, high = given
        bounds = -math.inf if low is None else float(low), math.inf if high is None else float(high)
    except (TypeError, ValueError):
        bounds = math.nan, math.nan
    if not bounds[0] <= bounds[1]:
        raise InputError(f"poi_bounds must be (lower, upper), with None for no end, not {given!r}.")
    return bounds
