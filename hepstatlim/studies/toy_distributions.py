"""The distributions of a test statistic in toys, beside those of arXiv:1007.1727."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from hepstatlim.fit.profile import Profile
from hepstatlim.methods import formulae
from hepstatlim.methods.asymptotic import Asymptotic
from hepstatlim.methods.reach import strength_for
from hepstatlim.methods.selection import check_statistic
from hepstatlim.methods.toys.ensembles import Source
from hepstatlim.methods.toys.experiment import Experiment
from hepstatlim.methods.toys.study import Study
from hepstatlim.model.diagnostic import NotApplicableError
from hepstatlim.model.errors import FitError
from hepstatlim.model.options import Options
from hepstatlim.model.statistic_results import Distribution, StatisticDistributions, share
from hepstatlim.studies.diagnosis import Diagnosis
from hepstatlim.studies.goodness import binned, statistic_edges


def statistic_distributions(
    diagnosis: Diagnosis, statistic: str | None, mu: float | None, toys: int
) -> StatisticDistributions:
    """Return frequentist toys under both hypotheses, by default for the signal at the limit."""
    diagnosis.needs_signal()
    options = replace(diagnosis.options, statistic=statistic, systematics="profile")
    check_statistic(options, ("q-tilde", "q0"), "a comparison with the formulae")
    model, discovery = diagnosis.model, options.statistic == "q0"
    mu = mu or _at_the_limit(diagnosis, options)
    study = Study(model, options, "q-tilde")
    tested, toys = 0.0 if discovery else mu, options.toys or toys
    pool = study.pool(np.array([tested]), {Source(mu): 1.0, Source(0.0): 1.0})
    pool.grow(2 * toys)  # it keeps the toys in the order of their sources
    samples = [values[np.isfinite(values)] for values in pool.values(tested).reshape(2, toys)]
    if not all(sample.size for sample in samples):
        raise FitError("The fits of all toys failed. Check the model for negative yields.")
    observed = None if model.blind else round(pool.observed(tested), 9)  # a tie with 0 is one
    reached = () if model.blind else pool.in_tail(tested).reshape(2, toys).sum(axis=1)
    edges = statistic_edges(np.concatenate(samples), observed)
    q_asimov = _asimov_statistic(study.experiment, mu if discovery else 0.0, tested)

    def tail(q: float, side: int) -> float:
        if q <= 0:
            return 1.0
        if discovery:
            return float(ndtr((1 - side) * math.sqrt(q_asimov) - math.sqrt(q)))
        return math.exp(formulae.log_tails(q, q_asimov)[side])

    def distribution(side: int) -> Distribution:
        size = samples[side].size
        beyond = [tail(edge, side) for edge in edges[:-1].tolist()]
        return Distribution(
            toys=size,
            counts=binned(samples[side], edges),
            asymptotic=tuple((-np.diff([*beyond, 0.0])).tolist()),
            tail=None if model.blind else share(int(reached[side]), size),
            asymptotic_tail=None if observed is None else tail(observed, side),
        )

    return StatisticDistributions(
        statistic=study.assumptions["statistic"],
        mu=mu,
        edges=tuple(edges.tolist()),
        observed=observed,
        signal=distribution(0),
        background=distribution(1),
        asimov=options.asimov,
        seed=options.seed,
        failed=pool.failed,
        **diagnosis.record(visible=True),
    )


def _at_the_limit(diagnosis: Diagnosis, options: Options) -> float:
    """Return the asymptotic limit, or the median expected one while blind."""
    model, alpha = diagnosis.model, 1 - options.cl
    calculator = Asymptotic(model, prefit=options.asimov == "prefit", minimizer=options.minimizer)
    if model.blind:
        (limit,) = calculator.expected_limits(alpha, [0.5], ratio=True)
    else:
        limit = calculator.limit(alpha, ratio=True)
    if not 0 < limit < math.inf:
        raise NotApplicableError(
            "The model has no limit at which to throw toys. Give a signal strength, such as "
            f"mu={strength_for(model, 2.0):.2g}."
        )
    return limit


def _asimov_statistic(experiment: Experiment, truth: float, tested: float) -> float:
    source = experiment.generating.at(truth)
    profile = Profile(experiment.likelihood, source.expected, experiment.poi, source.x)
    return max(profile.at(tested).deviance - profile.at(truth).deviance, 0.0)
