"""Neyman's construction for any distribution, and its fast special cases."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from hepstatlim.api.preparing import announced, prepared
from hepstatlim.methods.catalogue import method_for, resolved
from hepstatlim.methods.method import Ends, Pieces
from hepstatlim.methods.neyman.binomial import BINOMIAL_METHODS, binomial_pieces
from hepstatlim.methods.neyman.construction import Ordering
from hepstatlim.methods.neyman.family import Family, Statistic
from hepstatlim.methods.neyman.feldman_cousins import gaussian_ends
from hepstatlim.methods.neyman.orderings import ORDERINGS
from hepstatlim.model.belt_results import Belt, Sensitivity
from hepstatlim.model.binned import Model
from hepstatlim.model.checks import choice, finite, probability, whole
from hepstatlim.model.counting import Counting, Quantity
from hepstatlim.model.errors import InputError
from hepstatlim.model.results import Interval
from hepstatlim.studies.belt_inversion import BeltStudy, wants_error
from hepstatlim.studies.observation_error import continuous_errors, count_errors
from hepstatlim.studies.sensitivity import mean_limit

_MOST_TOYS, _MOST_TRIALS = 2**22, 10**12
_SYNONYMS = {"feldman-cousins": "likelihood-ratio", "mode-centred": "probability"}


def neyman(
    distribution: Callable[..., Any],
    cl: float = 0.6827,
    *,
    ordering: Ordering = "likelihood-ratio",
    bounds: tuple[float | None, float | None] = (None, None),
    statistic: Statistic | None = None,
    ancillary: Statistic | None = None,
    toys: int | None = None,
    seed: int = 0,
) -> Belt:
    """Return the confidence belt for one parameter of any distribution.

    Parameters
    ----------
    distribution
        ``f(mu)``, giving a SciPy distribution (discrete, continuous or multivariate) or a list of
        independent ones; ``f(mu, a)``, giving that of the statistic when the ancillary is a; or a
        sampler ``f(mu, rng, size)``, giving a number or a row for each experiment.
    cl
        The confidence level.
    ordering
        ``"likelihood-ratio"``, ``"central"``, ``"upper"`` or ``"lower"`` (the limit that
        results), ``"probability"``, ``"shortest"``, or ``f(x, mu)``, whose highest enter first.
    bounds
        The physical range of the parameter. None leaves a side open.
    statistic, ancillary
        Functions of an array with a row for each experiment. The belt is built over the first,
        among the experiments that share the observed value of the second.
    toys, seed
        The size and the seed of a sample, where one stands for the distribution.

    Examples
    --------
    >>> from scipy import stats
    >>> neyman(lambda mu: stats.norm(mu, 2.0), ordering="central").interval(5.0)
    [3.0 ± 2.0, 7.0 ± 2.0] at 68.27% CL
    """
    if not callable(ordering):
        spelt = _hyphenated(ordering)
        ordering = choice(_SYNONYMS.get(spelt, spelt), ORDERINGS, "ordering")
    for name, function in (("statistic", statistic), ("ancillary", ancillary)):
        if function is not None and not callable(function):
            raise InputError(
                f"{name} must be a function of the observations, not {function!r:.40}."
            )
    if toys is not None and (toys := whole(toys, "toys", least=10_000)) > _MOST_TOYS:
        raise InputError(f"toys must be at most {_MOST_TOYS}, not {toys}.")
    cl, ends = probability(cl, "cl"), _bounds(bounds)
    family = Family(distribution, statistic, ancillary, toys, whole(seed, "seed"))
    study = BeltStudy(family, ordering, cl, ends)
    return Belt(
        cl=cl,
        ordering=study.name,
        bounds=ends,
        conditional=ancillary is not None,
        invert=study.invert,
        region=study.region,
        locate=study.locate,
        is_discrete=study.is_discrete,
    )


def gaussian_interval(
    x: float,
    sigma: float = 1.0,
    cl: float = 0.6827,
    *,
    bound: float = 0.0,
    error: str | None = "linear",
) -> Interval:
    """Return the Feldman-Cousins interval for a Gaussian's mean, which is at least ``bound``.

    >>> gaussian_interval(0.5, cl=0.9)
    [0.00 ± 0.11, 2.1 ± 1.0] at 90% CL
    """
    x, sigma, bound = finite(x, "x"), finite(sigma, "sigma"), finite(bound, "bound")
    cl = probability(cl, "cl")
    if sigma <= 0 or not abs(x - bound) < 1e12 * sigma:
        raise InputError(f"sigma must be above 0, and 1e-12 of |x - bound| or more, not {sigma:g}.")

    def pieces_of(at: Any) -> Pieces:
        low, high = gaussian_ends((float(at) - bound) / sigma, cl)
        return ((bound + sigma * low, bound + sigma * high),)

    recorded: dict[str, Any] = {"cl": cl, "method": "feldman-cousins", "calculator": "exact"}
    if not wants_error(error):
        return Interval.of(pieces_of(x), **recorded)
    errors = continuous_errors(pieces_of, np.array(x), np.array(sigma**2))
    return Interval.of(pieces_of(x), errors, error_method="linear", **recorded)


def binomial_interval(
    k: int,
    n: int,
    cl: float = 0.6827,
    *,
    method: str = "clopper-pearson",
    error: str | None = "linear",
) -> Interval:
    """Return an interval on an efficiency, from k successes in n trials.

    ``method`` is ``"clopper-pearson"`` or ``"feldman-cousins"``, which always cover, or
    ``"wilson"``, ``"agresti-coull"``, ``"mid-p"`` or ``"jeffreys"``, which do so on average.

    >>> binomial_interval(8, 20)
    [0.275 ± 0.098, 0.54 ± 0.11] at 68.27% CL
    """
    k, n, cl = whole(k, "k"), whole(n, "n", least=1), probability(cl, "cl")
    if not k <= n <= _MOST_TRIALS:
        raise InputError(f"Give k successes in n trials with k <= n <= 1e12, not {k} in {n}.")
    method = choice(_hyphenated(method), BINOMIAL_METHODS, "method")

    def pieces_of(count: float) -> Pieces:
        return binomial_pieces(method, count, n, cl)

    prior = "jeffreys" if method == "jeffreys" else None
    recorded: dict[str, Any] = {"cl": cl, "method": method, "calculator": "exact", "prior": prior}
    if not wants_error(error):
        return Interval.of(pieces_of(k), **recorded)
    variance = k * (n - k) / n
    step = 1.0 if method == "feldman-cousins" or not variance else 1e-3 * math.sqrt(variance)
    errors = count_errors(pieces_of, k, variance, (0, n), step)
    return Interval.of(pieces_of(k), errors, error_method="linear", **recorded)


def sensitivity(model: Model | Quantity, cl: float = 0.95, **options: Any) -> Sensitivity:
    """Return the mean upper limit of experiments that see only background.

    ``model`` has one bin, whose observed count is ignored, or it is the background alone. The
    options are those of `upper_limit`, with ``method="feldman-cousins"`` by default.

    >>> sensitivity(3.0, cl=0.9)
    Sensitivity 4.4 ± 2.2 at 90% CL
    """
    given = model if isinstance(model, Model) else Counting(0, model)
    if (bins := len(given.bin_names)) > 1:
        raise InputError(
            f"The sensitivity is a sum over one count, and the model has {bins} bins. Merge them, "
            "or take the median from upper_limit(...).expected."
        )
    given, chosen = prepared(given, {"method": "feldman-cousins", "cl": cl, **options})
    typical = given.with_counts(np.round(given.background_yields).tolist())
    method = method_for(typical, resolved([typical], chosen))
    with method.running():
        value, error = mean_limit(method, typical, chosen.cl)
        recorded = method.assumptions(typical) | {"ensemble": "background only"}
    named: dict[str, Any] = {"method": chosen.method_name, "unit": given.unit} | recorded
    return announced(Sensitivity(cl=chosen.cl, value=value, error=error, **named))


def _hyphenated(name: object) -> str:
    return str(name).strip().lower().replace("_", "-").replace(" ", "-")


def _bounds(given: Any) -> Ends:
    pair = list(given) if isinstance(given, tuple | list | np.ndarray) else []
    if len(pair) == 2 and all(end is None or isinstance(end, Real) for end in pair):
        low = -math.inf if pair[0] is None else float(pair[0])
        high = math.inf if pair[1] is None else float(pair[1])
        if low < high:
            return low, high
    raise InputError(f"bounds must be (low, high) in rising order or None, not {given!r:.40}.")
