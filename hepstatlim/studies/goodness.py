"""The saturated goodness of fit (Baker and Cousins, Nucl. Instrum. Meth. 221 (1984) 437)."""

import math
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from scipy.special import chdtrc, xlogy

from hepstatlim.fit.compiled import BinnedLikelihood
from hepstatlim.fit.likelihood import Ranges
from hepstatlim.fit.toys import ToyFitter
from hepstatlim.methods.toys.ensembles import Frequentist, Source
from hepstatlim.methods.toys.experiment import Experiment
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.diagnostic import NotApplicableError
from hepstatlim.model.errors import FitError, InputError
from hepstatlim.model.options import Options
from hepstatlim.model.statistic_results import GoodnessOfFit, share
from hepstatlim.parallel import generator, spread
from hepstatlim.studies.diagnosis import Diagnosis, Fitted

_ENOUGH = 10  # events in every bin, from which the chi-square's p-value is right to about 0.01
# The worst toys are refitted from more starts, until this many in a row fall by less than this.
_STARTS, _STANDING, _MATTERS = 5, 12, 0.3
_BATCH, _TIE, _MOST_FAILED = 50, 1e-5, 0.02


def goodness_of_fit(diagnosis: Diagnosis, calculator: str, toys: int) -> GoodnessOfFit:
    """Return the p-value of the deviance at the best fit to the visible data."""
    options = diagnosis.options
    if calculator == "exact":
        raise InputError('The goodness of fit has no exact sum. Use calculator="toys".')
    fit, model = diagnosis.visible_fit, diagnosis.visible
    assert model
    counts, expected = model.counts, fit.best.expected[: len(model.bin_names)]
    if impossible := np.flatnonzero((expected == 0) & (counts > 0)).tolist():
        raise InputError(
            f"Bin {model.bin_names[impossible[0]]} has events where the fit allows none. "
            "Give it a background, or leave its channel out with mask."
        )
    by_bin = 2 * (expected - counts + xlogy(counts, counts / np.where(counts > 0, expected, 1.0)))
    starts = np.cumsum([0, *(channel.size for channel in model.channels)])[:-1]
    parts = np.maximum(np.add.reduceat(by_bin, starts), 0.0).tolist()
    statistic = _deviance(fit)
    filled = (model.background_yields != 0) | (expected > 0)
    free = sum(p.constraint is None for p in model.nuisances) + (fit.span[0] < fit.span[1])
    ndf = max(int(filled.sum()) - free + len(fit.parabola.flat), 0)
    asymptotic = float(chdtrc(ndf, statistic)) if ndf else None
    doubt = _against_chi_square(fit, expected[filled], ndf)
    warnings = list(fit.warnings)
    found: dict[str, Any] = {"p": asymptotic, "calculator": "asymptotic"}
    if calculator == "toys" or (doubt and calculator == "auto"):
        found = _by_toys(model, options, fit, statistic, options.toys or toys)
    elif asymptotic is None:
        raise InputError('The fit leaves no degree of freedom. Use calculator="toys".')
    elif doubt:
        warnings.append(f'{doubt} for the chi-square distribution. Try calculator="toys".')
    return GoodnessOfFit(
        statistic=statistic,
        ndf=ndf,
        asymptotic=asymptotic,
        parts=dict(zip((channel.name for channel in model.channels), parts, strict=True)),
        from_constraints=max(statistic - sum(parts), 0.0),
        **found | diagnosis.record(*warnings, visible=True),
    )


def needs_scatter(diagnosis: Diagnosis) -> Diagnosis:
    """Refuse data that the fit describes exactly, by construction."""
    if _deviance(diagnosis.visible_fit) < _TIE:
        raise NotApplicableError("The fit passes through every count, so there is nothing to test.")
    return diagnosis


def _deviance(fit: Fitted) -> float:
    """Return the deviance without the constraints of fixed parameters, which no data move."""
    data, parameters = fit.best.data.copy(), fit.likelihood.parameters
    fixed = [i for i, p in enumerate(parameters) if p.fixed and p.constraint]
    data[data.size - len(parameters) :][fixed] = fit.best.x[fixed]
    return max(fit.likelihood.minimize(data, fit.best.x, fit.ranges).deviance, 0.0)


def _against_chi_square(fit: Fitted, expected: Floats, ndf: int) -> str | None:
    # Each bin of mean m adds about 1 / (6 m) to the statistic, whose width is sqrt(2 ndf).
    if not ndf or expected.min() < _ENOUGH or np.sum(1 / (6 * expected)) > 0.03 * ndf**0.5:
        return "Too few events"
    return "The fit is too near a bound" if fit.covariance.pressing.any() else None


def _by_toys(
    model: Model, options: Options, fit: Fitted, statistic: float, toys: int
) -> dict[str, Any]:
    experiment = Experiment(model, replace(options, asimov="postfit"))
    data = Frequentist(experiment).draw(Source(fit.mu), generator(options.seed), toys).data
    start = experiment.generating.at(fit.mu).x
    fitter = ToyFitter.of(
        experiment.model,
        experiment.likelihood,
        options.minimizer,
        np.array([fit.span]),
        start[None],
    )
    fits = spread(
        fitter,
        [data[first : first + _BATCH] for first in range(0, toys, _BATCH)],
        workers=options.workers,
        executor=options.executor,
        threads=options.minimizer == "newton",
        label="Toys",
    )
    values = np.concatenate(fits)[:, 0, 0]
    # A fit that misses the lowest minimum lands in the tail, where it would raise the p-value.
    standing = 0
    for toy in np.argsort(-values).tolist():
        if values[toy] < statistic - _TIE or standing == _STANDING:
            break
        again = _refitted(experiment.likelihood, data[toy], start, {experiment.poi: fit.span})
        standing = 0 if again < values[toy] - _MATTERS else standing + 1
        values[toy] = min(values[toy], again)
    values = np.maximum(values[np.isfinite(values)], 0.0)
    if values.size < (1 - _MOST_FAILED) * toys:
        raise FitError(
            f"The fits of {toys - values.size} of {toys} toys failed. "
            "Check the model for variations that make a yield negative."
        )
    # The data count as one more toy, so that p is never 0.
    p, noise = share(int(np.count_nonzero(values >= statistic - _TIE)) + 1, values.size + 1)
    edges = statistic_edges(values, statistic)
    return {
        "p": p,
        "mc_error": noise,
        "calculator": "toys",
        "toys": values.size,
        "failed": toys - values.size,
        "seed": options.seed,
        "edges": tuple(edges.tolist()),
        "counts": binned(values, edges),
    }


def _refitted(likelihood: BinnedLikelihood, data: Floats, truth: Floats, ranges: Ranges) -> float:
    """Return a toy's lowest deviance from the parameters that made it, and a few other starts."""
    first = likelihood.attempt(data, truth, ranges)
    starts = islice(likelihood.other_starts(first), _STARTS) if first else ()
    fits = [first, *(likelihood.attempt(data, start, ranges) for start in starts)]
    return min((found.deviance for found in fits if found), default=math.inf)


def statistic_edges(values: Floats, observed: float | None) -> Floats:
    """Return up to 25 round bins from 0 that span nearly all toys, and any data nearby."""
    top = max(float(np.quantile(values, 0.998)), 1.0)
    top = max(top, min(1.05 * (observed or 0.0), 2 * top))
    decade = 10 ** np.floor(np.log10(top / 25))
    width = next(step * decade for step in (1, 2, 2.5, 5, 10) if 25 * step * decade >= top)
    return np.round(width * np.arange(np.ceil(top / width) + 1), 9)


def binned(values: Floats, edges: Floats) -> tuple[int, ...]:
    """Return a histogram whose last bin holds the overflow too."""
    return tuple(np.histogram(np.minimum(values, edges[-1]), edges)[0].tolist())
