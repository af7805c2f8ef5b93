"""Where a quantity that a fit gives with its slope crosses a threshold."""

import math
from collections.abc import Callable

from hepstatlim.fit.likelihood import Minimum
from hepstatlim.fit.profile import Profile
from hepstatlim.model.errors import FitError

_ROUNDS = 5
_LEVEL = 1e-4  # the root of a rise below which a slope is only rounding


def rising_root(
    function: Callable[[float], tuple[float, float]], guess: float, ceiling: float, tolerance: float
) -> tuple[float, float]:
    """Return where a function, given with its slope, rises through 0 on the positive axis.

    Newton's steps are kept inside a bracket. The second number is the last point evaluated, within
    ``tolerance`` (relative) of the root. The root is 0 if the function is never negative, and
    infinite if it is still negative at the ceiling.
    """
    low, high, at, last_step = 0.0, math.inf, min(guess, ceiling), math.inf
    for _ in range(200):
        value, slope = function(at)
        if value < 0 and at >= ceiling:
            return math.inf, at
        if value > 0 and at < 1e-9 * guess:
            return 0.0, at
        low, high = (at, high) if value < 0 else (low, at)
        step = -value / slope if 0 < slope < math.inf else math.inf
        if abs(step) <= tolerance * at:
            return at + step, at
        if high - low <= 1e-7 * at:
            return at, at
        if high == math.inf:
            step = min(step, 9 * at, ceiling - at)
        elif not (low < at + step < high and abs(step) < 0.7 * last_step):
            step = (math.sqrt(low * high) if low else high / 8) - at
        at, last_step = at + step, abs(step) if high < math.inf and low else math.inf
    raise FitError("The search for the end of the interval did not converge.")


def distance_to_rise(
    profile: Profile, best: Minimum, rise: float, bound: float, guess: float
) -> float:
    """Return the signed move towards a bound that gives this rise, or else that to the bound."""
    origin = best.x[profile.index]
    sign, room = math.copysign(1.0, bound - origin), abs(bound - origin)
    if room == 0:
        return 0.0

    def excess(distance: float) -> tuple[float, float]:
        try:
            fit = profile.at(origin + sign * distance)
        except FitError:  # some yield would have to be negative there
            return math.inf, 0.0
        root = math.sqrt(max(fit.deviance - best.deviance, 0.0))
        slope = sign * fit.gradient[profile.index] / (2 * root) if root > _LEVEL else 0.0
        return root - math.sqrt(rise), slope

    for _ in range(_ROUNDS):
        distance, last = rising_root(excess, min(guess, 0.9 * room), min(room, 1e6 * guess), 1e-5)
        if profile.smooth(origin + sign * last):
            break
    return sign * min(distance, room)
