import pickle

import numpy as np
import pytest
from scipy import integrate, stats

import hepstatlim as hsl
from hepstatlim import Counting, Measured


def test_counted_inputs_move_their_count():
    model = Counting(3, Measured.sideband(8, 4), Measured.efficiency(8, 20, times=5))
    inputs = model.inputs()
    assert inputs["background"][:2] == pytest.approx((2, 8 / 16))
    assert inputs["sensitivity"][:2] == pytest.approx((0.4, 0.4 * 0.6 / 20))
    moved = model.with_inputs({"background": 0, "sensitivity": 1})
    assert moved.background == Measured.sideband(0, 4)
    assert moved.sensitivity == Measured.efficiency(20, 20, times=5)
    assert repr(moved.sensitivity) == "Measured.efficiency(20, 20, times=5)"
    assert pickle.loads(pickle.dumps(moved)) == moved


@pytest.mark.parametrize("count", [0, 5])
def test_the_hybrid_averages_a_sideband_with_a_flat_prior(count):
    limit = hsl.upper_limit(Counting(2, Measured.sideband(count, 3)), method="classical").value
    background = stats.nbinom(count + 1, 3 / 4).pmf(np.arange(3))
    assert background @ stats.poisson.cdf([2, 1, 0], limit) == pytest.approx(0.05, rel=1e-5)


@pytest.mark.parametrize("passed", [0, 8, 20])
def test_the_hybrid_averages_an_efficiency_with_a_flat_prior(passed):
    limit = hsl.upper_limit(Counting(2, 0, Measured.efficiency(passed, 20, times=3))).value
    prior = stats.beta(passed + 1, 21 - passed)
    tail, _ = integrate.quad(lambda e: prior.pdf(e) * stats.poisson.cdf(2, 3 * e * limit), 0, 1)
    assert tail == pytest.approx(0.05, rel=1e-4)


def test_counts_merge_where_their_sum_is_a_count():
    sidebands = [Measured.sideband(0, 2), Measured.sideband(9, 2)]
    shared = [Measured.efficiency(8, 20, times, name="e") for times in (1, 3)]
    merged = Counting([1, 2], sidebands, shared).merged()
    assert merged.background == Measured.sideband(9, 2)
    assert repr(merged.sensitivity) == "Measured.efficiency(8, 20, times=4, name='e')"
    for other in (Measured.sideband(4, 3), 1.0):
        with pytest.raises(hsl.InputError, match="no single count"):
            Counting([1, 2], [sidebands[1], other]).merged()


@pytest.mark.parametrize(
    ("make", "arguments", "message"),
    [
        (Measured.sideband, (-1, 2), "whole number"),
        (Measured.sideband, (2.5, 2), "whole number"),
        (Measured.sideband, (3, 0), "tau must be above 0"),
        (Measured.efficiency, (5, 4), "cannot pass"),
        (Measured.efficiency, (0, 0), "total must be a whole number of 1"),
        (Measured.efficiency, (1, 4, 0), "times must be above 0"),
    ],
)
def test_bad_counts_are_refused(make, arguments, message):
    with pytest.raises(hsl.InputError, match=message):
        make(*arguments)
