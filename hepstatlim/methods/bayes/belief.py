"""The posterior of one model, with all that follows from it."""

from collections.abc import Callable

from hepstatlim.methods.bayes.credible import USUAL_LEVEL, Credible, ImproperError
from hepstatlim.methods.bayes.marginal import Marginal, posterior_of
from hepstatlim.methods.bayes.prior import Prior
from hepstatlim.model.options import Options


def upper_level(options: Options, cl: float) -> float:
    """Return the quantile out to which the posterior must be known well."""
    return max((1 + cl) / 2 if options.two_sided else cl, USUAL_LEVEL)


class Belief(Credible):
    """The credible set that the options ask for, from a likelihood and a prior."""

    def __init__(self, marginal: Marginal, prior: Prior, options: Options, cl: float) -> None:
        self.marginal, self.prior = marginal, prior
        density = posterior_of(marginal, prior)
        super().__init__(density, prior, cl, options.two_sided, options.shortest)


def limit_if_proper(belief: Callable[[], Belief]) -> float:
    """Return the upper end of a posterior, or 0 or infinity for an improper one."""
    try:
        return belief().pieces[-1][1]
    except ImproperError as error:
        return error.limit
