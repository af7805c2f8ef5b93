"""The intervals of one count that are continuous in it: central, and N ± sqrt(N)."""

import math

from scipy.special import ndtri

from hepstatlim.methods.averaged import Averaged
from hepstatlim.methods.bins import Bin
from hepstatlim.methods.method import Pieces
from hepstatlim.methods.neyman.inversion import accepted_pieces
from hepstatlim.methods.neyman.spread import Spread
from hepstatlim.methods.poisson import central_means, log_at_least, log_at_most
from hepstatlim.model.binned import Model


def central_pieces(model: Model, cl: float) -> Pieces:
    """Return the strengths that leave over (1 - cl) / 2 in each tail, averaged over the priors."""
    count, tail, spread = float(model.counts[0]), (1 - cl) / 2, Spread(model)
    if not model.nuisances and count < 1e5:  # beyond, SciPy's far tails are not exact
        return _physical(spread, *central_means(count, tail))
    centre = spread.strength(count)
    scale = spread.width(centre) / spread.signal
    # At a strength of 0 the signal's uncertainties have no effect, and would get no axis.
    averaged = Averaged(Bin.all_of(model)[0], centre or scale, None)
    level = math.log(tail)

    def margin(mu: float) -> float:
        # Only the tail on the far side of the mean can be small, unless the level is low.
        far = log_at_least if mu < centre else log_at_most
        tails = (log_at_least, log_at_most) if cl < 0.6 else (far,)
        return min(averaged.log_mean(f, count, mu, level - 3) for f in tails) - level

    return accepted_pieces(margin, centre, scale, steps=False)


def root_n_pieces(model: Model, cl: float) -> Pieces:
    """Return N ± z sqrt(N) as a signal strength, with any systematics added in quadrature."""
    count, spread = float(model.counts[0]), Spread(model)
    score = 1.0 if abs(cl - 0.6827) < 2e-5 else -ndtri((1 - cl) / 2)
    half = score * math.hypot(math.sqrt(count), spread.systematic(spread.strength(count)))
    return _physical(spread, count - half, count + half)


def _physical(spread: Spread, lowest_mean: float, highest_mean: float) -> Pieces:
    if highest_mean < spread.background:
        return ()
    return ((float(spread.strength(lowest_mean)), float(spread.strength(highest_mean))),)
