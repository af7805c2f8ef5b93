"""From a systematic's varied histograms to the modifiers of a sample."""

from collections.abc import Mapping

import numpy as np

from hepstatlim.analysis.sample_schema import MIRROR
from hepstatlim.analysis.yields import Varied
from hepstatlim.model.arrays import Floats
from hepstatlim.model.modifiers import Norm, Shape

# Past this ratio of the totals, a factor's polynomial can turn negative. A shift is used alone.
_LARGEST_FACTOR = 5.0
_ROUNDING = 1e-12


def completed(nominal: Floats, sides: Mapping[str, Floats | str]) -> Varied:
    """Return both sides of a variation, of which one may be "mirror" or "nominal".

    >>> completed(np.array([4.0, 1.0]), {"up": np.array([5.0, 3.0]), "down": "mirror"}).down
    array([3., 0.])
    """

    def side(own: Floats | str, other: Floats | str) -> Floats:
        if not isinstance(own, str):
            return own
        if own != MIRROR or isinstance(other, str):
            return nominal
        return np.maximum(2 * nominal - other, np.where(nominal >= 0, 0.0, -np.inf))

    return Varied(side(sides["down"], sides["up"]), side(sides["up"], sides["down"]))


def envelope(nominal: Floats, members: list[Floats]) -> Varied:
    """Return the lowest and highest content of each bin, the nominal one included."""
    return Varied(np.min([nominal, *members], axis=0), np.max([nominal, *members], axis=0))


def with_total(values: Floats, total: float) -> Floats:
    """Return a histogram scaled to a total. One without a total of that sign stays as it is."""
    return values * (total / values.sum()) if values.sum() * total > 0 else values


def smoothed(nominal: Floats, varied: Floats) -> Floats:
    """Average the relative shift over each bin and its neighbours (1:2:1), keeping the total."""
    shift, size = (np.convolve(v, [1, 2, 1])[1:-1] for v in (varied - nominal, np.abs(nominal)))
    ratio = np.divide(shift, size, out=np.zeros_like(shift), where=size > 0)
    return with_total(nominal + np.abs(nominal) * ratio, varied.sum())


def modifiers(
    name: str, nominal: Floats, varied: Varied, prune: float
) -> tuple[list[Norm | Shape], list[str]]:
    """Split a variation into a factor and a change of shape, and say which of them is pruned."""
    total = float(nominal.sum())
    ratios = [float(side.sum()) / total if total else 0.0 for side in varied]
    if not all(1 / _LARGEST_FACTOR < ratio < _LARGEST_FACTOR for ratio in ratios):
        ratios = [1.0, 1.0]
    down, up = (side / ratio for side, ratio in zip(varied, ratios, strict=True))
    kept: list[Norm | Shape] = []
    pruned = []
    for part, modifier, shifts, size in (
        ("normalisation", Norm(name, ratios[0], ratios[1]), np.subtract(ratios, 1), 1.0),
        (
            "shape",
            Shape(name, tuple(down.tolist()), tuple(up.tolist())),
            np.array([down, up]) - nominal,
            np.abs(nominal),
        ),
    ):
        if (np.abs(shifts) > max(prune, _ROUNDING) * size).any():
            kept.append(modifier)
        elif (np.abs(shifts) > _ROUNDING * size).any():
            pruned.append(part)
    return kept, pruned
