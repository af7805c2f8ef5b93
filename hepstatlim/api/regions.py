"""Confidence regions in two parameters."""

from collections.abc import Mapping, Sequence
from typing import Any

from hepstatlim.api.loading import Source, as_model
from hepstatlim.methods.regions.contours import find_region, reach_of
from hepstatlim.methods.regions.throwing import toys_per_point
from hepstatlim.methods.regions.yield_plane import YieldPlane
from hepstatlim.model.checks import choice
from hepstatlim.model.errors import InputError, nearest
from hepstatlim.model.options import Options
from hepstatlim.model.region_results import Region
from hepstatlim.model.yield_model import YieldModel
from hepstatlim.parallel import one_blas_thread

_TOY_OPTIONS = ("precision", "toys", "seed")
_OPTIONS = (*_TOY_OPTIONS, "workers", "executor")


def region(
    model: YieldModel | Source,
    cl: float = 0.95,
    *,
    method: str = "feldman-cousins",
    parameters: Sequence[str] | Mapping[str, Sequence[Any] | None] | None = None,
    **options: Any,
) -> Region:
    """Return the confidence region of two parameters, with the error of its contours.

    The statistic is the rise of -2 ln L above its lowest minimum, with the nuisances profiled.

    Parameters
    ----------
    model
        A `YieldModel`, a model from `load`, or anything that `load` opens.
    cl
        The confidence level.
    method
        ``"feldman-cousins"`` takes the critical rise at each point from toys (Phys. Rev. D 57
        (1998) 3873). ``"likelihood"`` takes it from the chi-square of two degrees of freedom.
    parameters
        For a binned model, two names. A mapping also gives each a physical range, or None.
    **options
        ``precision`` (0.02) is the relative noise allowed on the root of the critical rise, and so
        about that on the region's size. ``toys`` sets the number at each point instead. ``seed``,
        ``workers`` and ``executor`` are as for `upper_limit`.
    """
    method = choice(method, ("feldman-cousins", "likelihood"), "method for a region")
    for name in options:
        if name not in _OPTIONS:
            raise InputError(f"A region has no option {name!r}. {nearest(name, _OPTIONS)}")
        if method == "likelihood" and name in _TOY_OPTIONS:
            raise InputError(f'method="likelihood" throws no toys. Leave {name} out.')
    chosen = Options.parse({"cl": cl, "method": method, **options})
    if method == "feldman-cousins":
        toys_per_point(chosen)  # refuses too many before any fit
    if isinstance(model, YieldModel):
        if parameters is not None:
            raise InputError("A YieldModel names its own parameters. Leave parameters out.")
        with one_blas_thread():
            return find_region(YieldPlane(model), chosen)
    from hepstatlim.fit.kernels.compiling import running_kernels
    from hepstatlim.methods.regions.binned_plane import BinnedPlane

    binned = as_model(model)
    with running_kernels():
        plane = BinnedPlane(binned, parameters, reach_of(chosen.cl))
        return find_region(plane, chosen, conventions=binned.conventions)
