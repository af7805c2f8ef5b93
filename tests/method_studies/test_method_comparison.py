import json
import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import hepstatlim as hsl
from hepstatlim import Counting, Measured


def line(slope, offset):
    return lambda model, cl: slope * model.n + offset


def test_the_difference_has_the_error_of_eq_11_and_the_verdict_the_limits_own():
    methods = {"a": line(1.0, 5), "b": line(1.1, 5), "c": line(1.0, 20)}
    found = hsl.compare_methods(Counting(25), methods=methods)
    near, far = found.pair("b", "a"), found.pair("a", "c")
    assert (near.difference, near.error) == pytest.approx((2.5, 0.5))  # five times its error
    assert (near.in_errors, near.same) == (pytest.approx(2.5 / 5.25), True)
    assert (far.difference, far.error, far.in_errors) == pytest.approx((-15, 0, -3), abs=1e-6)
    assert not far.same
    assert "2 of 3 pairs differ" in repr(found)
    assert json.loads(json.dumps(found.to_dict()))["results"]["c"]["value"] == 45


def test_shifts_of_different_inputs_add_in_quadrature():
    methods = [line(1, 0), lambda model, cl: model.background.value]
    (pair,) = hsl.compare_methods(Counting(16, Measured(9, 3, "gaussian")), methods=methods).pairs
    assert pair.error == pytest.approx(5, rel=1e-3)


def test_all_limits_by_default_and_options_reach_their_own_methods():
    found = hsl.compare_methods(Counting(3, 1), 0.9, prior="jeffreys")
    assert list(found.results) == ["cls", "classical", "feldman-cousins", "likelihood", "bayes"]
    assert found.results["classical"].value == pytest.approx(stats.gamma.ppf(0.9, 4) - 1)
    posterior = stats.gamma(3.5)
    assert found.results["bayes"].value == pytest.approx(
        posterior.isf(0.1 * posterior.sf(1)) - 1, 1e-4
    )
    assert len(found.pairs) == 10


def test_intervals_are_compared_end_by_end():
    found = hsl.compare_methods(Counting(9), methods=["root-n", "central"])
    tail = (1 - 0.6827) / 2
    assert found.pair("root-n", "central", "lower").difference == pytest.approx(
        6 - stats.gamma.ppf(tail, 9)
    )
    assert found.pair("root-n", "central").difference == pytest.approx(
        12 - stats.gamma.isf(tail, 10)
    )


def test_a_method_that_refuses_is_listed_with_its_reason():
    model = Counting(3, 1, Measured(1, 0.35, "gaussian"))
    found = hsl.compare_methods(model, methods=["classical", "bayes"])
    assert list(found.results) == ["classical"]
    assert "improper" in found.refused["bayes"]
    assert "refused" in str(found)


def test_an_empty_limit_has_no_pairs():
    found = hsl.compare_methods(Counting(0, 10), methods=["cls", "classical"])
    assert (found.results["classical"].status, found.pairs) == ("empty", ())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": []}, "empty"),
        ({"methods": ["clss"]}, "Did you mean 'cls'"),
        ({"methods": ["cls:hybird"]}, "Did you mean 'hybrid'"),
        ({"method": "cls"}, "methods="),
        ({"cl": 95}, "0.95"),
        ({"blind": True}, "blind"),
        ({"methods": ["cls"], "two_sided": True}, "gives a limit"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(hsl.InputError, match=message):
        hsl.compare_methods(Counting(3), **options)


def test_the_figures_draw_the_results_and_leave_the_style_alone():
    before = dict(plt.rcParams)
    results = [hsl.coverage(Counting(0, 1), [4, 0, 2], method=m) for m in ("cls", "classical")]
    for draw, name in ((hsl.plot.coverage, "probability"), (hsl.plot.widths, "width")):
        axes = draw(results, ax=Figure().subplots())
        assert [text.get_text() for text in axes.get_legend().get_texts()] == ["cls", "classical"]
        np.testing.assert_equal(axes.lines[1].get_ydata(), getattr(results[1], name)[[1, 2, 0]])
    found = hsl.compare_methods(Counting(0), methods=["cls", line(1, 5)])
    bars = hsl.plot.comparison(found, ax=Figure().subplots()).patches
    assert [bar.get_width() for bar in bars] == pytest.approx([math.log(20), 5])
    assert dict(plt.rcParams) == before
    with pytest.raises(hsl.InputError, match="coverage"):
        hsl.plot.coverage(found)
