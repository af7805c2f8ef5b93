"""A user's function as a method."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hepstatlim.methods.method import Ends, Method, Pieces, limit_pieces
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import InputError
from hepstatlim.model.results import Interval, UpperLimit


class UsersMethod(Method):
    """Wraps ``f(model, cl)``, which returns an upper limit, a pair of ends or a result."""

    steps = False  # unknown, so the differences find out

    def pieces(self, model: Model, cl: float) -> Pieces:
        """Call the function and check what it returns."""
        assert callable(self.options.method)
        found = self.options.method(model, cl)
        if isinstance(found, Interval):
            return found.pieces
        if isinstance(found, UpperLimit):
            found = {"ok": found.value, "empty": 0.0, "unbounded": np.inf}.get(found.status)
        ends = _ends(found)
        if ends is None or (np.size(found) == 2 and ends[0] > ends[1]):
            raise InputError(
                f"The method returned {found!r:.60} for {model!r}, which is no limit. "
                "Return a number, or the lower and the upper end."
            )
        return (ends,) if np.size(found) == 2 else limit_pieces(ends[1])

    def derivatives(self, model: Model, cl: float) -> Mapping[str, Ends]:
        """Return the slopes from the function's own ``derivatives``, if it has that attribute."""
        given: Mapping[str, Any] = getattr(self.options.method, "derivatives", lambda *_: {})(
            model, cl
        )
        return {name: ends for name, slope in given.items() if (ends := _ends(slope))}


def _ends(found: Any) -> Ends | None:
    try:
        numbers = np.array(found, dtype=float).ravel()
    except (TypeError, ValueError):
        return None
    if isinstance(found, str) or numbers.size not in (1, 2) or np.isnan(numbers).any():
        return None
    return float(numbers[0]) if numbers.size == 2 else 0.0, float(numbers[-1])
