"""The probability that background alone gives, at any mass, as large a q0 as the data do."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp, owens_t

from hepstatlim.fit.kernels.compiling import running_kernels
from hepstatlim.methods.toys.experiment import Experiment, Fitter
from hepstatlim.methods.toys.statistics import Statistic
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import FitError
from hepstatlim.model.hypothesis_results import Significance
from hepstatlim.model.options import Options
from hepstatlim.parallel import generator, spread
from hepstatlim.progress import announce
from hepstatlim.studies.shared_data import SharedData, Split

PRECISION = 0.05
"""The default, relative on the global p-value. It gives Z to 0.02."""

_STREAM = 2010  # apart from the streams of each mass's own toys
_GROUPS = 20
_FIRST_TOYS, _MOST_TOYS = 1000, 200_000
_BUDGET, _LONG = 300.0, 15.0  # seconds on one core
_FEWEST_BEYOND = 25  # toys beyond the data that a given number must promise
_LEVEL = 1.0  # the q0 at which upcrossings are counted
_TIE = 1e-4
_DEEPEST_Z = 35.0  # beyond it the tails underflow
_ANGLES = np.linspace(0.0, 1.5, 600)
# The first columns of a tally. The toys above the level at each mass, and its crossings, follow.
_TOYS, _FAILED, _HERE, _ELSEWHERE = range(4)


class GlobalP(NamedTuple):
    """The global p-value, and how it was found."""

    p: float
    z: float
    mc_error: float
    trial_factor: float
    extrapolated: bool
    toys: int
    failed: int
    asimov: str
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class _Tally:
    """Draws a batch of toys, fits it at every mass, and counts what it shows."""

    data: SharedData
    fitters: list[Fitter]
    peak: int
    threshold: float
    seed: int

    def __call__(self, batch: tuple[int, int]) -> Floats:
        index, size = batch
        drawn = self.data.draw(generator(self.seed, _STREAM, index), size)
        fits = np.array([fit(data)[..., 0] for fit, data in zip(self.fitters, drawn, strict=True)])
        fits = fits[:, np.isfinite(fits).all(axis=(0, 2))]
        q0 = np.maximum(fits[..., 0] - fits[..., 1], 0.0)
        beyond, above = q0 >= self.threshold - _TIE, q0 > _LEVEL
        here, good = beyond[self.peak], q0.shape[1]
        totals = good, size - good, here.sum(), (beyond.any(axis=0) & ~here).sum()
        return np.concatenate([totals, above.sum(axis=1), np.diff(above, axis=0).sum(axis=1)])


def global_p(
    models: Mapping[float, Model], local: list[Significance], options: Options, split: Split | None
) -> GlobalP:
    """Return the global p-value of models at rising masses, whose local results are given.

    The chance at the mass of the largest q0 is its local p-value, so toys need only give that of
    an excess elsewhere. Where they are too few, upcrossings give it.
    """
    tally = _tally(models, options, split)
    cost = sum(1e-7 * (150 + len(m.nuisances) ** 2 + 5 * len(m.bin_names)) for m in models.values())
    toys = _Toys(tally, options, cost)
    z_local, z_peak = max(x.z or 0.0 for x in local), local[tally.peak].z or 0.0
    p_local, p_peak = float(ndtr(-z_local)), float(ndtr(-z_peak))

    def trials(counts: Floats) -> float:
        return _upcrossing_trials(counts, z_local)

    def direct() -> tuple[float, float]:
        counts = toys.tallies.sum(axis=0)
        rest = counts[_TOYS] - counts[_HERE]
        share = counts[_ELSEWHERE] / rest if rest else 1.0
        noise = math.sqrt((counts[_ELSEWHERE] + 1) * (1 - share)) / max(rest, 1)
        return p_peak + (1 - p_peak) * share, (1 - p_peak) * noise

    toys.grow(options.toys or _FIRST_TOYS)
    # The budget rests on the model's size, not on a clock, so every machine decides alike.
    affordable = min(max(_BUDGET / cost, 2 * _FIRST_TOYS), _MOST_TOYS)
    reach = _FEWEST_BEYOND / options.toys if options.toys else PRECISION**-2 / affordable
    extrapolated = p_local * trials(toys.tallies.sum(axis=0)) < reach

    def relative_noise() -> float:
        if extrapolated:
            return toys.relative_noise(trials)
        p, noise = direct()
        return noise / p

    most, warnings = 2 * affordable * max(PRECISION / options.precision, 1.0) ** 2, []
    while options.toys is None and (ratio := relative_noise() / options.precision) > 1:
        if toys.size >= most:
            warnings.append(f"After {toys.size} toys the global p-value still lacks its precision.")
            break
        toys.grow(math.ceil(min(toys.size * max(1.1 * ratio**2, 1.2), most)), step=8)

    counts, noise = toys.tallies.sum(axis=0), relative_noise()
    p = min(p_local * trials(counts), 1.0) if extrapolated else direct()[0]
    if counts[_FAILED] > max(noise, 0.01) * toys.size * (
        ndtr(-(_LEVEL**0.5)) if extrapolated else p
    ):
        raise _too_many_failed(int(counts[_FAILED]), toys.size)
    if extrapolated:
        factor = trials(counts) if p < 1 else 1 / p_local
        z = -ndtri_exp(min(log_ndtr(-z_local) + math.log(factor), 0.0))
    else:
        factor, z = p / p_local, -ndtri(p)
    # A local p-value from toys of its own has noise too.
    anchor = max(local, key=lambda x: x.z or 0.0) if extrapolated else local[tally.peak]
    of_local = (anchor.mc_error or 0.0) * math.exp(-((anchor.z or 0.0) ** 2) / 2) / math.tau**0.5
    return GlobalP(
        p=float(p),
        z=max(float(z), 0.0),
        mc_error=math.hypot(noise * p, of_local * (factor if extrapolated else 1 - p)),
        trial_factor=float(factor),
        extrapolated=bool(extrapolated),
        toys=toys.size,
        failed=int(counts[_FAILED]),
        asimov=tally.data.asimov,
        warnings=tuple(warnings),
    )


class _Toys:
    """A growing number of toys, with a tally for each batch."""

    def __init__(self, tally: _Tally, options: Options, cost: float) -> None:
        self._tally, self._options, self._cost, self._announced = tally, options, cost, False
        self._rows: list[Floats] = []
        self.size = 0

    def grow(self, size: int, step: int | None = None) -> None:
        """Add toys up to a size, but multiply their number by no more than a step."""
        options, more = self._options, size - self.size
        if more * self._cost > _LONG and not self._announced:
            self._announced = True
            announce(
                f"Fitting about {more} toys at every mass, which takes {more * self._cost:.0f} s "
                "on one core. A larger precision= is quicker."
            )
        more = min(more, (step - 1) * self.size) if step else more
        count = min(max(_GROUPS, math.ceil(more / min(max(0.5 / self._cost, 50), 500))), more)
        sizes = np.diff(np.arange(count + 1) * more // count).tolist()
        self._rows += spread(
            self._tally,
            enumerate(sizes, start=len(self._rows)),
            workers=options.workers,
            executor=options.executor,
            threads=options.minimizer == "newton",
            label="Shared toys",
        )
        self.size, self.tallies = self.size + more, np.array(self._rows)
        if (failed := int(self.tallies[:, _FAILED].sum())) > 0.1 * self.size:
            raise _too_many_failed(failed, self.size)

    def relative_noise(self, function: Callable[[Floats], float]) -> float:
        """Return that of a function of the summed tallies, by the jackknife."""
        total, groups = self.tallies.sum(axis=0), min(_GROUPS, len(self.tallies))
        values = [function(total - self.tallies[i::groups].sum(axis=0)) for i in range(groups)]
        return float(np.std(values)) * math.sqrt(groups - 1) / function(total)


def _tally(models: Mapping[float, Model], options: Options, split: Split | None) -> _Tally:
    with running_kernels():
        experiments = {mass: Experiment(model, options) for mass, model in models.items()}
        data = SharedData(experiments, split)
        pilots = data.draw(generator(options.seed, _STREAM), 150)
        fitters, observed = [], []
        for experiment, pilot in zip(experiments.values(), pilots, strict=True):
            statistic = Statistic("q0", experiment, [0.0])
            held, free = statistic.observed_fits()[0, :, 0]
            observed.append(max(held - free, 0.0))
            fitter = statistic.fitter()
            assert fitter
            fitters.append(experiment.piloted(fitter, pilot))
    return _Tally(data, fitters, int(np.argmax(observed)), max(observed), options.seed)


def _upcrossing_trials(counts: Floats, z: float) -> float:
    """Return 1 plus the mean number of upcrossings of a level z, over the local p-value.

    This is the bound of Gross and Vitells (arXiv:1005.1891) on a grid of masses. Between Gaussian
    neighbours, upcrossings have the rate 2 T(z, a), with Owen's T and an a that their correlation
    sets. On a fine grid that falls as their exp(-z^2 / 2). The rate at a low level gives a.
    """
    above, crossings = np.array_split(counts[_ELSEWHERE + 1 :] / counts[_TOYS], 2)
    levels = ndtri(np.clip((above[1:] + above[:-1]) / 2, 1e-9, 0.5))
    slopes = np.tan(_ANGLES)
    fitted = [
        np.interp(rate / 2, 2 * owens_t(level, slopes), slopes) if level > -5 else 1.0
        for rate, level in zip(crossings, levels, strict=True)
    ]  # masses at which no toy rises are taken as independent
    z = min(z, _DEEPEST_Z)
    return 1 + float(2 * owens_t(z, np.array(fitted)).sum() / ndtr(-z))


def _too_many_failed(failed: int, size: int) -> FitError:
    return FitError(
        f"The fits of {failed} of {size} toys failed, also in MIGRAD. That can move the global "
        "p-value. Check the model for variations that make a yield negative."
    )
