"""The fit without numba, far from the nominal values, against minimisations in one dimension."""

import numpy as np
import pytest
from made_workspaces import histosys, normsys, sample, signal, workspace
from scipy.optimize import brentq, minimize_scalar
from scipy.special import kl_div

import hepstatlim as hsl
from hepstatlim.fit.plain import expectations

RATE = np.log(1.2)


def scaled(name):
    return normsys(name, 1 / 1.2, 1.2)


def fitted_count(n, b, factors):
    """Equal log-normal factors share the pull."""

    def slope(t):
        return RATE * (b * np.exp(factors * RATE * t) - n) + t

    return b * np.exp(factors * RATE * brentq(slope, -200, 200))


def loaded(**channels):
    samples = (each for channel in channels.values() for each in channel[1:])
    names = {m["name"] for each in samples for m in each["modifiers"]} - {"mu"}
    return hsl.load(workspace([{"name": n, "bounds": [[-500, 500]]} for n in names], **channels))


@pytest.mark.parametrize("factors", [1, 3])
@pytest.mark.parametrize(("n", "b"), [(0, 1e6), (0, 1e9), (3, 1e6), (10_000, 1e6), (0, 300)])
def test_a_deep_deficit(n, b, factors):
    model = loaded(sr=([n], signal([1.0]), sample("b", [b], *map(scaled, "xyz"[:factors]))))
    found = expectations(model)["count in sr"]
    assert found == pytest.approx(fitted_count(n, b, factors), rel=1e-3)


@pytest.mark.parametrize(("n", "b"), [(1e8, 1e6), (5000, 2), (0, 1e6)])
def test_a_control_region_far_from_its_prediction_beside_a_huge_signal(n, b):
    search = [1e7], signal([1e-6], scaled("e")), sample("b", [10.0], scaled("y"))
    found = expectations(loaded(sr=search, cr=([n], sample("b", [b], scaled("x")))))
    assert found["count in sr"] == pytest.approx(1e7, rel=1e-4)
    assert found["count in cr"] == pytest.approx(fitted_count(n, b, 1), rel=1e-3)


def test_a_yield_stops_at_zero_in_a_bin_without_events():
    empty = [0], signal([1.0]), sample("b", [1e6], histosys("x", [8e5], [1.2e6]))
    found = expectations(loaded(sr=empty, cr=([4], sample("b", [10.0], scaled("x")))))
    wanted = minimize_scalar(
        lambda x: 2e6 * (1 + x / 5) + 2 * kl_div(4, 10 * 1.2**x) + x * x, bounds=(-5, 0)
    )
    assert found["count in sr"] == pytest.approx(0, abs=0.01)
    assert found["count in cr"] == pytest.approx(10 * 1.2**wanted.x, rel=1e-3)
