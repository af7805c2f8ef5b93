"""The significance of a count against a background that a control region measures."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from hepstatlim.methods import on_off
from hepstatlim.model.array_checks import broadcast, positive_array


def z_bi(n_on: ArrayLike, n_off: ArrayLike, tau: ArrayLike) -> Any:
    """Return the exact significance Z_Bi, a number or an array.

    Its p-value is P(K >= n_on) for K binomial in n_on + n_off trials of probability 1 / (1 + tau),
    where the off region expects ``tau`` times the background of the on region. A deficit gives a
    negative Z, and n_on = 0, for which p is 1, gives minus infinity.

    Examples
    --------
    >>> round(z_bi(140, 100, 1.2), 2)
    3.93
    """
    return _elementwise(on_off.binomial, {"n_on": n_on, "n_off": n_off, "tau": tau}, "tau")


def z_li_ma(n_on: ArrayLike, n_off: ArrayLike, alpha: ArrayLike) -> Any:
    """Return the significance of Li and Ma (1983, eq. 17), signed as n_on - alpha n_off.

    ``alpha`` is t_on / t_off, which is 1 / tau. The formula is asymptotic: at a few events it
    overstates an excess, and `z_bi` does not.

    Examples
    --------
    >>> round(z_li_ma(2, 0, 0.05), 3)  # the root of 4 ln 21
    3.49
    """
    return _elementwise(on_off.li_ma, {"n_on": n_on, "n_off": n_off, "alpha": alpha}, "alpha")


def z_asimov(s: ArrayLike, b: ArrayLike, sigma_b: ArrayLike = 0.0) -> Any:
    """Return the median significance of a signal s on a background b ± sigma_b.

    It is `z_li_ma` at the expected counts, with an off region of (b / sigma_b)^2 events. For a
    known background, Z^2 = 2 [(s + b) ln(1 + s / b) - s].

    Examples
    --------
    >>> z_asimov([1, 10], 1e4).round(4).tolist()  # s / sqrt(b)
    [0.01, 0.1]
    """
    return _elementwise(on_off.asimov, {"s": s, "b": b, "sigma_b": sigma_b}, "b")


def _elementwise(formula: Callable[..., Any], given: dict[str, Any], above_zero: str) -> Any:
    arrays = broadcast({k: positive_array(v, k, or_zero=k != above_zero) for k, v in given.items()})
    z = formula(*(array.ravel() for array in arrays)).reshape(arrays[0].shape)
    return z if z.ndim else float(z)
