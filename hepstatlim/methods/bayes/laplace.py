"""A rough marginal likelihood from fits: the profile times the volume left to the nuisances.

It guides the sampler, and stands in for it in the far tails, where no draw lands.
"""

import math

import numpy as np
from scipy.interpolate import PchipInterpolator

from hepstatlim.fit.likelihood import Minimum
from hepstatlim.fit.posterior import PosteriorLikelihood
from hepstatlim.fit.profile import Profile, explored
from hepstatlim.methods.bayes.credible import FAR
from hepstatlim.methods.bayes.marginal import NEGLIGIBLE, SPAN
from hepstatlim.methods.bayes.prior import Prior
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import FitError

_FITTED = math.log(3e3)  # past this times the start a power law stands in for ill-conditioned fits
_DEEP = 25.0  # a fall past which a failed fit means that nothing is there


class Laplace:
    """A `Marginal` without scores, and the fits behind it."""

    names, noise = (), None

    def __init__(self, likelihood: PosteriorLikelihood, data: Floats, prior: Prior) -> None:
        self._likelihood, self._prior, poi = likelihood, prior, likelihood.pois[0]
        minima = minima_up_to(likelihood, data, prior.top)
        best = minima[0]
        self.profile = Profile(likelihood, data, poi, best.x)
        self.profile.rivals = [fit.x for fit in minima[:3]] * (len(minima) > 1)
        sigma = min(math.sqrt(abs(inverse(likelihood.information(best))[-1, -1])), prior.top)
        if best.gradient[poi] > 0:  # on the bound, the likelihood falls as an exponential
            sigma = min(sigma, 2 / best.gradient[poi])
        start = math.log(min(max(best.x[poi], sigma / 2), prior.top / 1.001))
        width = min(sigma / math.exp(start), 1.0) / 2
        self._values = {start: self._at(start)}
        top = math.log(prior.top) if prior.top < math.inf else start + math.log(100 * FAR)
        self._march(start, width, top)
        self._march(start, -width, start - SPAN)
        self.edges, values = np.array(sorted(self._values.items())).T
        self._curve = PchipInterpolator(self.edges, values)

    def log_likelihood(self, mu: Floats) -> Floats:
        """Return ln L, up to a constant."""
        return self._curve(np.clip(np.log(mu), self.edges[0], self.edges[-1]))

    def scores(self, mu: Floats) -> Floats:
        """Return no scores."""
        return np.zeros((mu.size, 0))

    def _at(self, log_mu: float) -> float:
        fit = self.profile.at(math.exp(log_mu))
        likelihood = self._likelihood
        volume = -np.linalg.slogdet(likelihood.information(fit)[:-1, :-1])[1] / 2
        measure = np.log(np.maximum(fit.x[likelihood.coordinates][likelihood.log_uniform], 1e-300))
        return float(volume - measure.sum() - fit.deviance / 2)

    def _march(self, start: float, step: float, end: float) -> None:
        sign, at, slope = math.copysign(1.0, step), start, 0.0
        ceiling = self._prior.ceiling(start, end)
        while at != end:
            known, values = np.array(list(self._values.items())).T
            peak = (values + known + self._prior.log(np.exp(known))).max()
            bound = ceiling(at, self._values[at])
            if bound <= peak - NEGLIGIBLE and at != start:
                return
            if sign * (at - start) > _FITTED:
                self._values[end] = self._values[at] + slope * (end - at)
                return
            to = end if sign * (end - at) < 1.2 * abs(step) else at + step
            try:
                self._values[to] = self._at(to)
            except FitError:
                if bound > peak - _DEEP:
                    raise
                return
            slope = (self._values[to] - self._values[at]) / (to - at)
            allowed = 1.0 + (values.max() - self._values[at]) / 2
            at, step = to, sign * min(1.6 * abs(step), allowed / max(abs(slope), 1e-9), 1.5)


def minima_up_to(likelihood: PosteriorLikelihood, data: Floats, top: float) -> list[Minimum]:
    """Return the best fit with a signal strength from 0 to ``top``, and then its rivals."""
    allowed, start = (
        dict.fromkeys(likelihood.pois, (0.0, top)),
        likelihood.starts(data if top else None),
    )
    return explored(likelihood, likelihood.minimize(data, start, allowed), allowed)


def inverse(matrix: Floats) -> Floats:
    """Return the inverse of a positive matrix whose rows have any units."""
    scale = np.outer(*[np.diag(matrix) ** -0.5] * 2)
    return np.linalg.inv(matrix * scale + 1e-13 * np.eye(len(matrix))) * scale
