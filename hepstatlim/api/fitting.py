"""The maximum-likelihood fit."""

from collections.abc import Iterable, Mapping

from hepstatlim.api.loading import AnySource
from hepstatlim.api.preparing import announced, prepared
from hepstatlim.fit.kernels.compiling import running_kernels
from hepstatlim.methods.fitting import fit_model
from hepstatlim.model.binned import Model
from hepstatlim.model.checks import as_list
from hepstatlim.model.cost import checked_bounds
from hepstatlim.model.errors import InputError, nearest
from hepstatlim.model.fit_results import Fit
from hepstatlim.studies.fit_errors import with_true_errors


def fit(
    model: AnySource,
    *,
    minos: bool | str | Iterable[str] | None = None,
    poi_bounds: tuple[float | None, float | None] | None = None,
    minimizer: str = "newton",
    fix: str | Iterable[str] | Mapping[str, float] | None = None,
    inject: float | None = None,
    mask: str | Iterable[str] | None = None,
) -> Fit:
    """Return the best fit of all parameters, with their errors.

    Parameters
    ----------
    model
        A `Counting`, a `CostModel`, a model from `load`, or anything that `load` opens.
    minos
        The parameters that get profile errors: by default the signal strength, True for all.
    poi_bounds
        The range of the signal strength, with None for no end. By default the file's, else >= 0.
    minimizer
        ``"newton"``, or ``"minuit"`` to have MIGRAD do every step.
    fix, inject, mask
        As for `upper_limit`.
    """
    options = {"minimizer": minimizer, "fix": fix, "inject": inject, "mask": mask}
    given = {name: value for name, value in options.items() if value is not None}
    model, chosen = prepared(model, given, needs_signal=False)
    names = [p.name for p in model.parameters]
    if minos is None or isinstance(minos, bool):
        wanted = [name for name in names if minos or (minos is None and name == model.poi)]
    else:
        wanted = as_list(minos)
    for name in set(wanted) - set(names):
        raise InputError(f"minos: the model has no parameter {name!r}. {nearest(name, names)}")
    bounds = None if poi_bounds is None else checked_bounds(poi_bounds, "poi_bounds")
    with running_kernels():
        found = fit_model(model, wanted, bounds, chosen.minimizer)
        return announced(
            with_true_errors(found, model, bounds) if isinstance(model, Model) else found
        )
