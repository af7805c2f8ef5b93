"""HistFactory XML models in a combination."""

import numpy as np
import pytest

import hepstatlim as hsl


@pytest.mark.filterwarnings("ignore::hepstatlim.StatisticsWarning")
@pytest.mark.parametrize("measurement", ["plain", "gamma", "lognormal"])
def test_channels_joined_equal_the_whole(top_xml, measurement):
    whole = hsl.load(top_xml, measurement=measurement)
    first, *others = (channel.name for channel in whole.channels)
    joined = hsl.combine(whole.masked(others), whole.masked(first))
    assert joined.channels == whole.channels
    np.testing.assert_allclose(joined.background_yields, whole.background_yields)
    found, wanted = (
        hsl.upper_limit(m, calculator="asymptotic", error=None) for m in (joined, whole)
    )
    assert found.value == pytest.approx(wanted.value, rel=1e-5)
