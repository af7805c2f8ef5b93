"""What ROOT's HistFactory makes of each modifier, whether it comes from XML or from HS3."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError, nearest
from hepstatlim.model.modifiers import Form, Modifier, Shape
from hepstatlim.model.parameters import Constraint, Parameter
from hepstatlim.model.samples import Sample

GAUSSIAN, POISSON = "gaussian", "poisson"
CONSTRAINT_TYPES = {"Gaussian": GAUSSIAN, "Gauss": GAUSSIAN, "Poisson": POISSON, "Pois": POISSON}


def alpha(name: str, sigma: float = 1.0) -> Parameter:
    """Return the parameter of an OverallSys or a HistoSys."""
    return Parameter(name, 0.0, -5.0, 5.0, Constraint.gaussian(0.0, sigma), stated_bounds=True)


def free_gamma(name: str, group: str) -> Parameter:
    """Return one bin's parameter of a ShapeFactor."""
    return Parameter(name, 1.0, 0.0, 1000.0, group=group)


def gamma(name: str, group: str, sigma: float, kind: str, threshold: float = 0.0) -> Parameter:
    """Return one bin's parameter of a ShapeSys or a StatError, for a relative error."""
    if not 1e-50 < sigma < 1e50:
        return Parameter(name, 1.0, 0.0, 10.0, fixed=True, group=group)
    tau = sigma**-2
    constraint = Constraint.poisson(tau, tau) if kind == POISSON else Constraint.gaussian(1, sigma)
    return Parameter(name, 1.0, 0.0, 1 + 5 * sigma, constraint, sigma < threshold, group=group)


def auxiliary_scale(constraint: Constraint) -> float:
    """Return ROOT's nom_ value for a centre of 1. It keeps that of a Poisson term as a count."""
    return constraint.weight if constraint.support[0] == 0 else 1.0


def shared_errors(values: ArrayLike, errors: ArrayLike) -> list[float]:
    """Return the relative error of the sum of some samples (rows), or 0 unless it is positive."""
    total: Floats = np.sum(np.asarray(values), axis=0)
    error = np.sqrt(np.square(errors).sum(axis=0))
    return np.divide(error, total, out=np.zeros(total.shape), where=total > 0).tolist()


def sample(name: str, nominal: Sequence[float], modifiers: Iterable[Modifier]) -> Sample:
    """Return a sample. ROOT floors it at 0 if it interpolates between histograms."""
    listed, values = list(modifiers), tuple(nominal)
    interpolated = any(isinstance(m, Shape) for m in listed)
    kept = [m for m in listed if not (isinstance(m, Shape) and m.down == m.up == values)]
    if interpolated and (min(values, default=0) < 0 or any(isinstance(m, Shape) for m in kept)):
        kept.insert(0, Form("floored"))
    return Sample(name, values, tuple(kept))


def signal_strength(parameters: Mapping[str, Parameter], poi: str) -> str:
    """Return the name of the parameter of interest, which must be a free factor."""
    if poi not in parameters:
        free = [name for name, p in parameters.items() if not p.constraint and not p.group]
        raise InputError(f"No sample depends on the signal strength {poi!r}. {nearest(poi, free)}")
    if parameters[poi].constraint or parameters[poi].group:
        raise InputError(f"The signal strength {poi!r} must be a NormFactor. Name one.")
    return poi
