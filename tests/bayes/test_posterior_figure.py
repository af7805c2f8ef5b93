import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import hepstatlim as hsl


def test_the_curve_is_the_density_and_the_shade_ends_at_the_limit():
    ax, before = Figure().subplots(), dict(plt.rcParams)
    assert hsl.plot.posterior(hsl.posterior(hsl.Counting(3)), cl=0.9, ax=ax) is ax
    mu, density = ax.lines[0].get_data()
    assert density == pytest.approx(stats.gamma(4).pdf(mu), rel=1e-5)
    shaded = np.max(ax.collections[0].get_paths()[0].vertices[:, 0])
    assert shaded == pytest.approx(stats.gamma(4).ppf(0.9))
    assert ax.get_legend().get_title().get_text() == "90% upper limit, prior flat"
    assert dict(plt.rcParams) == before


def test_each_prior_is_named_with_its_limit():
    result = hsl.prior_sensitivity(hsl.Counting(0), {"flat": 0, "root": -0.5})
    legend = hsl.plot.posterior(result, ax=Figure().subplots()).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["flat: < 2.996", "root: < 1.921"]


def test_other_results_are_refused():
    with pytest.raises(hsl.InputError, match="Expected Posterior"):
        hsl.plot.posterior(hsl.upper_limit(hsl.Counting(3)))
