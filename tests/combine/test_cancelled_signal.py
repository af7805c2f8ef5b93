"""A signal that a free parameter cancels at any strength has no limit."""

import math

import pytest

import hepstatlim as hsl

pytestmark = pytest.mark.filterwarnings("ignore::hepstatlim.StatisticsWarning")

CARD = """bin sr cr
observation 130 1000
bin sr sr cr
process sig bkg bkg
process 0 1 1
rate 20 100 1000
lumi lnN 1.05 - -
norm rateParam * bkg 1 {bounds}
"""


def limit_without_control(tmp_path, bounds, calculator):
    card = tmp_path / "card.txt"
    card.write_text(CARD.format(bounds=bounds))
    return hsl.upper_limit(card, mask="cr", calculator=calculator)


@pytest.mark.parametrize("calculator", ["auto", "asymptotic"])
def test_a_background_that_may_turn_negative_leaves_no_limit(tmp_path, calculator):
    limit = limit_without_control(tmp_path, "", calculator)
    assert limit.status == "unbounded"
    assert all(math.isinf(edge) for edge in limit.expected)


def test_masking_the_signal_region_is_named_as_the_cause(tmp_path):
    card = tmp_path / "card.txt"
    card.write_text(CARD.format(bounds=""))
    with pytest.raises(hsl.InputError, match="Mask fewer"):
        hsl.upper_limit(card, mask="sr")


def test_a_background_of_at_least_zero_leaves_all_events_to_the_signal(tmp_path):
    limit = limit_without_control(tmp_path, "[0,5]", "asymptotic")
    assert 130 < 20 * limit.value < 130 + 3 * math.hypot(math.sqrt(130), 0.05 * 130)
