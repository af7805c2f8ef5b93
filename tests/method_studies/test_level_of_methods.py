"""The level that each method truly has, over every true value from 0 to 20 (Prosper)."""

import math

import pytest
from scipy import stats

import hepstatlim as hsl

CONSTRUCTIONS = ["cls", "classical", "central", "feldman-cousins", "probability", "shortest"]


@pytest.mark.parametrize(("background", "cl"), [(0, 0.6827), (3, 0.9), (0.5, 0.9999994)])
@pytest.mark.parametrize("method", CONSTRUCTIONS)
def test_a_construction_never_covers_less_than_its_level(method, background, cl):
    found = hsl.coverage(hsl.Counting(0, background), [0, 1, 5, 20], cl, method=method)
    assert found.minimum_between
    assert found.minimum >= cl - 1e-11


def test_root_n_fails():
    found = hsl.coverage(hsl.Counting(0), [0, 0.5, 20], method="root-n")
    assert found.probability[1] == pytest.approx(stats.poisson.pmf(1, 0.5))  # 2 - sqrt(2) > 0.5
    assert found.minimum < 1e-5


def test_a_method_of_both_forms_gives_intervals_unless_told():
    model = hsl.Counting(0)
    assert hsl.coverage(model, [0], method="bayes").probability[0] == 0  # central: never holds 0
    limits = hsl.coverage(model, [0], method="bayes", two_sided=False)
    assert (limits.probability[0], limits.width[0]) == pytest.approx((1, math.log(20)), 1e-4)
    assert "flat" in limits.assumptions["prior"]
