"""Whether quadrature can serve a model. That rests on its structure and expected yields alone."""

import math

from hepstatlim.methods.bayes.averaging import groups_of, shared_among
from hepstatlim.methods.bayes.window import MOST_AXES
from hepstatlim.methods.bins import Bin, obstacle_to_bins
from hepstatlim.methods.reach import strength_for
from hepstatlim.model.binned import Model

# Nodes at one signal strength: `auto` takes a few seconds at most, `exact` up to minutes.
_MOST_WORK = {"auto": 60_000, "exact": 2_000_000}
_PER_AXIS, _PER_BIN = 22, 1000


def obstacle(model: Model, calculator: str) -> str | None:
    """Say why quadrature cannot serve a model, if it cannot."""
    if free := [p.name for p in model.nuisances if p.constraint is None]:
        return f"{free[0]!r} is a free parameter"
    if reason := obstacle_to_bins(model):
        return reason
    if (model.signal_yields < 0).any():
        return "its signal is negative in some bin"
    if not model.nuisances:
        return None
    work: float = _PER_BIN * len(model.bin_names)
    if work > _MOST_WORK[calculator]:
        return "it has too many bins"
    bins, mu = Bin.all_of(model), strength_for(model, 2.5) if model.has_signal else 0.0
    for group in groups_of(bins):
        spreads = [bins[i].spreads(mu) for i in group]
        shared = shared_among([set(spread) for spread in spreads])
        if len(shared) > MOST_AXES:
            return "its bins share too many nuisances"
        for spread in spreads:
            axes = len(shared) + min(len(spread.keys() - shared), MOST_AXES)
            sharpness = math.hypot(1.0, *spread.values()) if axes > 2 else 1.0
            work += _PER_AXIS**axes * sharpness
    return "its nuisances are too many or too large" if work > _MOST_WORK[calculator] else None
