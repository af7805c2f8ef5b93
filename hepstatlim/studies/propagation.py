"""Linear propagation of errors through any function (Raja, eq. 10)."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hepstatlim.model.array_checks import finite_array
from hepstatlim.model.arrays import Floats
from hepstatlim.model.differences import difference
from hepstatlim.model.errors import InputError
from hepstatlim.model.fit_results import Propagated

_SMALL_STEP = 0.02  # in standard deviations
_SHARES = (1.0, 0.618, 0.281)
_SMOOTH = 0.01


def propagate(
    function: Callable[[Floats], ArrayLike],
    inputs: ArrayLike | Mapping[str, float],
    covariance: ArrayLike,
) -> Propagated:
    """Return a function's value and its covariance, E = T' V T, with T found numerically.

    Parameters
    ----------
    function
        Maps the vector of inputs to a number or a vector.
    inputs
        The vector, or a mapping whose keys then name the components.
    covariance
        The matrix V of the inputs, or a vector of their variances.

    Examples
    --------
    >>> propagate(lambda x: x[0] * x[1], [2.0, 3.0], [0.1**2, 0.2**2])
    6.00 ± 0.50
    """
    names = list(inputs) if isinstance(inputs, Mapping) else None
    x = _numbers(list(inputs.values()) if isinstance(inputs, Mapping) else inputs, "inputs").ravel()
    matrix = _covariance_matrix(covariance, x.size)
    value = _numbers(function(x.copy()), "The function's value")
    sigmas = np.sqrt(np.diag(matrix))
    transfer = np.zeros((x.size, value.size))
    for i in np.flatnonzero(sigmas).tolist():

        def along(moved: float, i: int = i) -> Floats:
            point = x.copy()
            point[i] = moved
            return np.array(function(point), dtype=float).ravel()

        transfer[i] = slope(along, x[i], value.ravel(), sigmas[i], str(names[i] if names else i))
    outputs = transfer.T @ matrix @ transfer

    def shaped(vector: Floats) -> Any:
        return vector.reshape(value.shape) if value.ndim else float(vector[0])

    parts = [shaped(row) for row in abs(transfer) * sigmas[:, None]]
    return Propagated(
        value=shaped(value.ravel()),
        error=shaped(np.sqrt(np.maximum(np.diag(outputs), 0.0))),
        covariance=outputs,
        components=dict(zip(names, parts, strict=True)) if names else np.array(parts),
        transfer=transfer,
    )


def slope(
    function: Callable[[float], Floats], at: float, value: Floats, sigma: float, name: str
) -> Floats:
    """Return the derivative of a black box, or for one that steps its slope over ±1 sigma.

    A function counts as smooth if it moves and three small steps agree. Where it fails on one side,
    as below a count of 0, the other side is used.
    """

    def over(step: float) -> Floats | None:
        known = {at: value} | {end: _attempt(function, end) for end in (at - step, at + step)}
        usable = [end for end, found in known.items() if np.isfinite(found).all()]
        if len(usable) == 1:
            return None
        return difference(known.__getitem__, at, step, (min(usable), max(usable)))

    step = _SMALL_STEP * (min(sigma, abs(at)) if abs(at) > 1e-3 * sigma else sigma)
    # The steps are in no simple ratio, so that a staircase cannot line up with them all.
    small = [found for share in _SHARES if (found := over(step * share)) is not None]
    smooth, closest = np.zeros(value.size, bool), small[-1] if small else None
    if len(small) == len(_SHARES):
        # Extrapolate to a step of 0 from each pair (Richardson). A smooth function gives one value.
        first, closest = (
            (small[i + 1] - small[i] * (_SHARES[i + 1] / _SHARES[i]) ** 2)
            / (1 - (_SHARES[i + 1] / _SHARES[i]) ** 2)
            for i in (0, 1)
        )
        size = np.abs(small).max(axis=0)
        smooth = (abs(first - closest) <= _SMOOTH * size) & (np.abs(small).min(axis=0) > 0)
        if smooth.all():
            return closest
    if (wide := over(sigma)) is not None:
        return wide if closest is None else np.where(smooth, closest, wide)
    if closest is None:
        raise InputError(f"The function has no finite value on either side of input {name}.")
    return closest


def _attempt(function: Callable[[float], Floats], at: float) -> Floats:
    try:
        with np.errstate(all="ignore"):
            return function(at)
    except (ValueError, ArithmeticError):
        return np.array([np.nan])


def _numbers(values: Any, what: str) -> Floats:
    if not (array := finite_array(values, what)).size:
        raise InputError(f"{what} must hold at least one number.")
    return array


def _covariance_matrix(covariance: ArrayLike, size: int) -> Floats:
    matrix = _numbers(covariance, "covariance")
    matrix = np.diag(matrix.ravel()) if matrix.ndim < 2 else matrix
    if matrix.shape != (size, size):
        raise InputError(f"covariance must be {size} variances or a {size} x {size} matrix.")
    sigmas = np.sqrt(abs(np.diag(matrix)))
    correlation = matrix / np.maximum(np.outer(sigmas, sigmas), 1e-300)
    if (
        not np.allclose(correlation, correlation.T, atol=1e-6)
        or np.linalg.eigvalsh(correlation)[0] < -1e-6
    ):
        raise InputError(
            "covariance must be symmetric, with no negative variance in any direction."
        )
    return matrix
