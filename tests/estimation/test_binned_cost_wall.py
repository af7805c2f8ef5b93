"""iminuit cuts the bins of a CDF at 0, which must not let a free background cancel the signal."""

import math

import numpy as np
import pytest
from iminuit.cost import ExtendedBinnedNLL

import hepstatlim as hsl


def cdf(x, s, b):
    return np.interp(x, [0, 1, 2], [0, s + b, s + 3 * b])


def density(x, s, b):
    return np.where(x < 1, s + b, 2 * b)


@pytest.mark.parametrize(("model", "use_pdf"), [(cdf, ""), (density, "approximate")])
def test_a_background_without_limits_stays_above_zero(model, use_pdf):
    def limit(counts):
        cost = ExtendedBinnedNLL(counts, [0, 1, 2], model, use_pdf=use_pdf)
        return hsl.upper_limit(hsl.CostModel(cost, poi="s", start={"b": 1}), workers=1, error=None)

    assert limit([0, 0]).value == pytest.approx(math.log(20), rel=1e-3)
    found = limit([2, 1])
    summed = hsl.upper_limit(hsl.Counting(2, hsl.Measured.sideband(1, 2)), systematics="profile")
    assert found.value == pytest.approx(summed.value, abs=3 * found.mc_error)
