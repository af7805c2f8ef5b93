"""The profile-likelihood intervals of Rolke, Lopez and Conrad, as ROOT's TRolke defines them."""

from dataclasses import replace
from typing import Any

from hepstatlim.methods.profiled.rolke import Rolke
from hepstatlim.model.checks import non_negative, positive, whole
from hepstatlim.model.counting import Counting
from hepstatlim.model.errors import InputError
from hepstatlim.model.measured import Measured
from hepstatlim.model.options import Options
from hepstatlim.model.results import Interval
from hepstatlim.studies.errors import end_errors


def rolke(
    x: int,
    cl: float = 0.9,
    *,
    y: int | None = None,
    tau: float | None = None,
    b: float | None = None,
    sigma_b: float | None = None,
    z: int | None = None,
    m: int | None = None,
    eff: float | None = None,
    sigma_eff: float | None = None,
    bounded: bool = False,
    error: str | None = "linear",
) -> Interval:
    """Return TRolke's interval on s, for x ~ Poisson(efficiency * s + background).

    Parameters
    ----------
    x, cl
        The observed count and the confidence level.
    y, tau, b, sigma_b
        The background: a sideband count y ~ Poisson(tau * background), or b, known or with the
        Gaussian error sigma_b. By default it is 0.
    z, m, eff, sigma_eff
        The efficiency: z passing of m, or eff, known or with the Gaussian error sigma_eff. By
        default it is 1.
    bounded
        Take the minimum of -2 ln L over s >= 0, and not over all s.
    error
        As for `upper_limit`.

    Notes
    -----
    Gaussian nuisances are not cut at 0. At x = 0 the upper end is 2 U(1) - U(2). Where it is not
    positive, x is raised until it is.

    Examples
    --------
    >>> round(rolke(5, y=10, tau=5, z=85, m=100).upper, 2)
    9.11
    """
    if (y is None) != (tau is None) or (y is not None and (b, sigma_b) != (None, None)):
        raise InputError("Give the background as y and tau, or else as b and perhaps sigma_b.")
    if (z is None) != (m is None) or (z is not None and (eff, sigma_eff) != (None, None)):
        raise InputError("Give the efficiency as z and m, or else as eff and perhaps sigma_eff.")
    if y is not None and tau is not None:
        background = Measured.sideband(y, tau)
    else:
        background = _gaussian(0.0 if b is None else b, sigma_b, "b")
    if z is not None and m is not None:
        efficiency = Measured.efficiency(z, m)
    else:
        efficiency = _gaussian(positive(1.0 if eff is None else eff, "eff"), sigma_eff, "eff")
    model = _uncut(Counting(whole(x, "x"), background, efficiency))
    given = {"cl": cl, "method": "likelihood", "bounded": bounded, "error": error}
    options = Rolke.resolved([model], replace(Options.parse(given), two_sided=True))
    method = Rolke(options)
    ends = method(model, options.cl)
    errors, how = end_errors(method, model, ends)
    recorded: dict[str, Any] = how | method.assumptions(model)
    return Interval.of([ends], errors, method="rolke", cl=options.cl, **recorded)


def _gaussian(value: float, error: float | None, name: str) -> Measured:
    sigma = non_negative(0.0 if error is None else error, f"sigma_{name}")
    return Measured(non_negative(value, name), sigma, "gaussian")


def _uncut(model: Counting) -> Counting:
    """Let the Gaussian nuisances go below 0. The expected count still cannot."""
    return model.with_parameters(
        p._replace(lower=p.constraint.support[0]) if p.constraint else p for p in model.parameters
    )
