"""How an end found with toys moves with the data, from the same toys and with no differences.

Moving the observed data moves the edge of the tail. That is as if the toys had moved the other
way, which only reweights them (Stein's identity). The generating point moves too, and reweights
them again.
"""

import math

import numpy as np
from scipy.special import logsumexp, ndtri, softmax

from hepstatlim.methods.toys.crossing import Target
from hepstatlim.methods.toys.ensembles import Frequentist
from hepstatlim.methods.toys.pool import Pool
from hepstatlim.model.arrays import Flags, Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.modifiers import Linear, Norm

_GROUPS = 12
_HYBRID_STEP = 0.2


def end_slopes(pool: Pool, target: Target, mu: float, model: Model) -> dict[str, float]:
    """Return the derivative of an end in each count and auxiliary measurement of the model."""
    ensemble, bins = pool.ensemble, pool.ensemble.experiment.laws.bins
    direction = pool.statistic.observed_slopes(mu)
    along = pool.toys.data @ direction  # the statistic, to first order
    reaching = pool.in_tail(mu)
    inside, near, far_edge = reaching, 1.0, 0.0
    if pool.statistic.two_sided:
        inside = reaching & ~pool.fitted_above(mu)
        near, far_edge = _far_tail(pool, mu, reaching, inside)
    # Hybrid weights follow the Poisson noise, which a wide prior dwarfs: a tangent would be noisy.
    step = mu * (1e-3 if isinstance(ensemble, Frequentist) else _HYBRID_STEP)
    rise = np.diff([logsumexp(pool.log_weights(at)[inside]) for at in (mu - step, mu + step)])
    in_mu, groups = near * float(rise[0]) / (2 * step), np.arange(pool.size) % _GROUPS
    in_mu += far_edge * (pool.observed(mu + step) - pool.observed(mu - step)) / (2 * step)
    in_data, parts = far_edge * direction, np.zeros((_GROUPS, direction.size))
    for at, sign in ((mu, near), (0.0, -1.0))[: 1 + target.ratio]:
        weights = softmax(np.where(inside, pool.log_weights(at), -np.inf))
        if isinstance(ensemble, Frequentist):
            edge = _edge_slope(float(weights @ along), *ensemble.cumulants(direction, at))
        else:
            edge = _edge_secant(pool, direction, weights, at)
        in_data[:bins] += sign * edge * direction[:bins]
        for group in range(_GROUPS):
            parts[group] += sign * ensemble.data_slopes(pool.toys, weights * (groups == group), at)
    # Hundreds of terms that are only noise would add up in quadrature, so they are dropped.
    reweighted, noise = parts.sum(axis=0), parts.std(axis=0, ddof=1) * math.sqrt(_GROUPS)
    in_data += np.where(abs(reweighted) > 2 * noise, reweighted, 0.0)
    names = ensemble.experiment.likelihood.input_names
    slopes = dict(zip(names, (-in_data / in_mu).tolist(), strict=False))
    return slopes | {name: slopes[name] * move for name, move in _rescalings(model).items()}


def _far_tail(pool: Pool, mu: float, reaching: Flags, near: Flags) -> tuple[float, float]:
    """Return the near side's share of a tail, and what the far side adds to d ln P / d threshold.

    The far side of a two-sided statistic is taken as Gaussian, since its edge moves with mu.
    """
    weights = softmax(pool.log_weights(mu))
    far, whole = weights[reaching & ~near].sum(), weights[reaching].sum()
    if far == 0:
        return 1.0, 0.0
    z = max(-float(ndtri(far)), 0.5)
    return 1 - far / whole, -math.exp(-z * z / 2) / math.sqrt(8 * math.pi) / z / whole


def _edge_slope(in_tail: float, mean: float, variance: float, third: float) -> float:
    """Return d ln P / d threshold of an upper tail, from its mean and the whole's cumulants.

    For a Gaussian it is minus the tail's offset over the variance. A skewed variable is taken as a
    Poisson count, for which P(N <= n) has the slope ln((mean + 1/2) / (tail's mean + 1/2)).
    """
    if variance <= 0:
        return 0.0
    event, offset = third / variance, in_tail - mean
    if abs(event * offset) < 1e-6 * variance:
        return -offset / variance
    half = 0.5 * (event < 0)
    count = variance / event**2 + half
    return math.log(count / max(count + offset / event, 0.5)) / event


def _edge_secant(pool: Pool, direction: Floats, tail: Floats, mu: float) -> float:
    """Return the same from the tails some whole events to either side.

    An average over priors has no simple law, but its statistic is linear in the counts, or nearly.
    """
    experiment = pool.ensemble.experiment
    along, observed = pool.toys.data @ direction, float(experiment.observed.data @ direction)
    event = abs(float(direction[: experiment.laws.bins] @ experiment.model.signal_shares))
    width = math.sqrt(tail @ (along - tail @ along) ** 2)
    step, logs = event * max(round(0.7 * width / event), 1), pool.log_weights(mu)
    moves = [move for move in (-step, 0.0, step) if (along >= observed + move - 1e-6 * event).any()]
    tails = [logsumexp(logs[along >= observed + move - 1e-6 * event]) for move in moves]
    return float(tails[-1] - tails[0]) / (moves[-1] - moves[0])


def _rescalings(model: Model) -> dict[str, float]:
    """Return the move of an auxiliary measurement that acts as one sigma of each rescaling."""
    parameters = {p.name: p for p in model.parameters}
    moves: dict[str, float] = {}
    for sample in (sample for channel in model.channels for sample in channel.samples):
        for name, width in model.relative_widths(sample):
            factor = next(
                m for m in sample.modifiers if isinstance(m, Linear | Norm) and m.parameter == name
            )
            low, high = factor.at(
                [parameters[name].nominal - 1e-3, parameters[name].nominal + 1e-3]
            )
            if high != low:
                moves.setdefault(name, width * 1e-3 * (high + low) / (high - low))
    return moves
