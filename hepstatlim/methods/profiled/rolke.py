"""The likelihood interval with TRolke's rules for no events and for deep deficits."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from typing import Any

from hepstatlim.methods.likelihood_interval import LikelihoodInterval
from hepstatlim.methods.method import Ends, Pieces
from hepstatlim.model.binned import Model


class Rolke(LikelihoodInterval):
    """Rolke, Lopez and Conrad, NIM A551 (2005) 493. The interval is never empty."""

    def pieces(self, model: Model, cl: float) -> Pieces:
        """Return the interval of the count, or what stands in for it."""
        return self._ruled(model, cl)[0]

    def derivatives(self, model: Model, cl: float) -> Mapping[str, Ends]:
        """Return the likelihood interval's derivatives, unless a rule replaces that interval."""
        rule = self._ruled(model, cl)[1]
        self.steps = rule == "x raised"
        return super().derivatives(model, cl) if rule == "plain" else {}

    def assumptions(self, model: Model) -> dict[str, Any]:
        """Add the rule that gave the interval."""
        conventions = {"gaussians": "not cut at 0", "rule": self._ruled(model, self.options.cl)[1]}
        return super().assumptions(model) | {"conventions": conventions}

    def _ruled(self, model: Model, cl: float) -> tuple[Pieces, str]:
        count, plain = float(model.counts[0]), super().pieces

        def at(other: float) -> Pieces:
            return plain(model.with_counts([other]), cl)

        if count and (pieces := plain(model, cl)):
            return pieces, "plain"
        if not count and (one := at(1)):
            upper = one[0][1] if one[0][1] == math.inf else 2 * one[0][1] - at(2)[0][1]
            if upper > 0:
                return ((0.0, upper),), "extrapolated"
        # A count above the background has a positive upper end.
        raised = range(int(count) + 1, math.ceil(max(model.background_yields[0], count)) + 2)
        return at(raised[bisect_left(raised, True, key=lambda x: bool(at(x)))]), "x raised"
