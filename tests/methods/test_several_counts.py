"""Exact tests of several channels, against a list of every outcome."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats
from scipy.special import pdtr

import hepstatlim as hsl
from hepstatlim import Counting, Measured

SCORES, WEIGHTS = np.polynomial.hermite_e.hermegauss(40)
WEIGHTS = WEIGHTS / WEIGHTS.sum()


class Enumeration:
    """All outcomes up to 29 events each, with log-normal errors: one shared, one per background."""

    def __init__(self, n, b, s, on_signal=0.0, on_background=0.0):
        self.n, self.b, self.s = map(np.array, (n, b, s))
        self.kappas = 1 + on_signal, 1 + on_background
        self.outcomes = np.array(list(itertools.product(range(30), repeat=len(n))))
        self.model = Counting(
            n,
            [Measured(v, v * on_background) for v in b],
            [Measured(v, v * on_signal, name="lumi") for v in s],
        )

    def probabilities(self, mu):
        signal, background = (kappa**SCORES for kappa in self.kappas)
        joint = WEIGHTS[:, None]
        for s, b, counts in zip(self.s, self.b, self.outcomes.T, strict=True):
            mean = mu * s * signal[:, None] + b * background
            joint = joint * (WEIGHTS @ stats.poisson.pmf(np.arange(30), mean[..., None]))[:, counts]
        return joint.sum(axis=0)

    def tails(self, mu, n=None):
        weights = np.log1p(mu * self.s / self.b)
        within = self.outcomes @ weights <= (self.n if n is None else n) @ weights + 1e-9
        return tuple(self.probabilities(at)[within].sum() for at in (mu, 0))

    def cls(self, mu, n=None):
        return np.divide(*self.tails(mu, n))

    def expected_cls(self, mu):
        order = np.argsort(self.outcomes @ np.log1p(mu * self.s / self.b))
        ranks = np.searchsorted(
            np.cumsum(self.probabilities(0)[order]), stats.norm.cdf(range(-2, 3))
        )
        return [self.cls(mu, self.outcomes[order[rank]]) for rank in ranks]


CASES = {
    "two": ([2, 1], [1.5, 0.4], [1.0, 0.7]),
    "three": ([0, 3, 1], [0.3, 2.2, 1.1], [0.9, 0.5, 1.3]),
    "ties": ([1, 0, 2], [0.5, 1.0, 1.5], [1.0, 2.0, 3.0]),
    "deficit": ([0, 1], [4.0, 6.0], [1.0, 2.0]),
    "shared signal error": ([2, 1], [1.5, 0.4], [1.0, 0.7], 0.2),
    "both errors": ([4, 1], [2.5, 0.8], [1.0, 0.7], 0.15, 0.3),
}


@pytest.mark.parametrize("case", CASES)
def test_tails_and_band(case):
    listed = Enumeration(*CASES[case])
    test = hsl.hypotest(listed.model, 1.7)
    assert test.calculator == "exact"
    assert (test.clsb, test.clb) == pytest.approx(listed.tails(1.7), rel=1e-5)
    assert test.expected == pytest.approx(listed.expected_cls(1.7), rel=1e-5)


@pytest.mark.parametrize("case", CASES)
def test_the_limit_is_the_last_crossing(case):
    listed = Enumeration(*CASES[case])
    limit = hsl.upper_limit(listed.model, error=None)
    assert listed.cls(limit.value * (1 - 1e-4)) > 0.05
    assert max(listed.cls(limit.value * f) for f in np.geomspace(1 + 1e-4, 1.3, 12)) < 0.05
    assert list(limit.expected) == sorted(limit.expected)


def test_channels_of_equal_purity_give_the_limit_of_their_sum():
    model = Counting(
        [1, 0, 4], [0.5, 1.0, 1.5], [Measured(s, 0.1 * s, name="x") for s in (1, 2, 3)]
    )
    apart, merged = (hsl.upper_limit(m, error=None) for m in (model, model.merged()))
    assert apart.value == pytest.approx(merged.value, rel=1e-5)
    assert apart.expected == pytest.approx(merged.expected, rel=1e-5)
    assert hsl.significance(model).p == pytest.approx(stats.poisson.sf(4, 3), rel=1e-6)


def test_channels_without_any_background_give_the_limit_of_their_sum():
    limit = hsl.upper_limit(Counting([2, 1, 0], 0, [1.0, 2.0, 4.0]), method="classical")
    assert limit.value == pytest.approx(stats.gamma.isf(0.05, 4) / 7, rel=1e-4)


def test_a_channel_without_signal_changes_nothing():
    test = hsl.hypotest(Counting([3, 9], [2, 5], [1, 0]), 4.0)
    assert test.cls == pytest.approx(pdtr(3, 6) / pdtr(3, 2))


def test_no_events_in_any_channel():
    limit = hsl.upper_limit(Counting([0] * 5, [0.1, 0, 2, 0.5, 1], [1, 2, 3, 4, 5]))
    assert limit.value == pytest.approx(math.log(20) / 15, rel=1e-6)


@pytest.mark.parametrize("n", [(6, 7), (12, 13), (20, 20)])
def test_a_large_excess_has_the_significance_of_the_sum(n):
    wanted = stats.norm.isf(stats.poisson.sf(sum(n) - 1, 3))
    assert hsl.significance(Counting(n, [1, 2], [1, 2])).z == pytest.approx(wanted, rel=1e-4)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_signal_units_do_not_matter(scale):
    plain, scaled = (
        hsl.upper_limit(Counting([2, 1], [1.5, 0.4], [k, 0.7 * k])) for k in (1, scale)
    )
    assert (scaled.value * scale, scaled.error * scale) == pytest.approx(
        (plain.value, plain.error), rel=1e-5
    )
