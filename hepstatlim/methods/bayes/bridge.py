"""The integral of a sampled density, by bridge sampling.

Meng and Wong, Statistica Sinica 6 (1996) 831. The other end of the bridge is a Gaussian.
"""

import math

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import brentq
from scipy.special import expit

from hepstatlim.fit.kernels.hamiltonian import energies
from hepstatlim.fit.posterior import PosteriorLikelihood
from hepstatlim.methods.bayes.chains import BATCHES, Chains
from hepstatlim.methods.priors import prior_values
from hepstatlim.model.arrays import Floats
from hepstatlim.model.densities import constraint_deviance


def log_integral(chains: Chains, rng: np.random.Generator) -> tuple[float, float]:
    """Return the logarithm of the integral of exp(-energy), and its noise."""
    draws = chains.draws
    half, root = len(draws.energy) // 2, np.linalg.cholesky(chains.covariance)
    centre = draws.position[:half].mean(axis=0)  # from other chains than those that are compared
    scale = np.log(np.diag(root)).sum() + len(root) * math.log(2 * math.pi) / 2

    def log_ratio(points: Floats, found: Floats) -> Floats:
        white = solve_triangular(root, (points - centre).T, lower=True)
        return scale + (white**2).sum(axis=0) / 2 - found

    proposed = centre + rng.standard_normal((4 * half, len(root))) @ root.T
    theirs = log_ratio(proposed, energies(chains.target, proposed))
    ours = log_ratio(draws.position[half:], draws.energy[half:])

    def balance(guess: float) -> float:
        return float(expit(theirs - guess).mean() - expit(guess - ours).mean())

    reach = np.ptp(ours) + 700
    found = float(brentq(balance, ours.min() - reach, ours.max() + reach))
    crossing = expit(theirs - found)
    batches = expit(found - ours).reshape(BATCHES // 2, -1).mean(axis=1)
    variance = crossing.var() / crossing.size + batches.var(ddof=1) / batches.size
    return found, math.sqrt(variance) / max(float(crossing.mean()), 1e-300)


def log_prior_size(likelihood: PosteriorLikelihood) -> float:
    """Return the logarithm of the integral of the nuisances' priors as the sampler has them."""
    total = -math.log(2) * int(likelihood.squared.sum())
    for index in set(likelihood.coordinates) - set(likelihood.pois):
        p = likelihood.parameters[index]
        if p.constraint is None:
            total += math.log(p.upper - p.lower)
            continue
        # The normalised density at the median follows from the quantiles beside it.
        low, median, high = prior_values(p, np.array([-1e-4, 0.0, 1e-4])).tolist()
        kind, centre, weight, log_uniform = p.constraint
        total += math.log((high - low) / 2e-4 * math.sqrt(2 * math.pi))
        total -= weight * constraint_deviance(kind, centre, median)[0] / 2
        total -= math.log(median) if log_uniform else 0.0
    return total
