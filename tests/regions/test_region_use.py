"""What a region refuses, shows and draws."""

import json

import matplotlib.pyplot as plt
import numpy as np
import pytest

import hepstatlim as hsl

GOOD = {
    "n": [4, 6],
    "yields": lambda a, b: [a, b],
    "parameters": {"a": (0, 30), "b": (0.1, 30, "log")},
}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n": [-1, 2]}, "n must be 0 or more"),
        ({"n": []}, "one number per bin"),
        ({"yields": "a + b"}, "must be a function"),
        ({"yields": lambda a, b: [a, b, a]}, "must return 2 numbers"),
        ({"yields": lambda a, b: [a, np.where(a > 29.9, np.nan, b)]}, "not finite at a = 30"),
        ({"yields": lambda a, b: [a - 1, b]}, "Bin 0 expects -1"),
        ({"yields": lambda a, b: [0, b]}, "Bin 0 holds events"),
        ({"yields": lambda a, b: [50 + 40 * np.sin(1e4 * a * b), b]}, "more detail"),
        ({"parameters": {"a": (0, 1)}}, "two different"),
        ({"parameters": {"a": (0, 1, "log"), "b": (0, 1)}}, "start above 0"),
        ({"parameters": {"a": (1, 1), "b": (0, 1)}}, "must rise"),
        ({"parameters": {"a": (0, np.inf), "b": (0, 1)}}, "finite"),
        ({"background": [1, 2, 3]}, "background has 3 entries"),
        ({"normalisation": -1}, "normalisation must be 0 or more"),
        ({"errors": [1, 0]}, "errors must be above 0"),
    ],
)
def test_a_bad_model_is_refused(change, message):
    with pytest.raises(hsl.InputError, match=message):
        hsl.region(hsl.YieldModel(**GOOD | change), method="likelihood")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "cls"}, "Unknown method"),
        ({"cl": 90}, "between 0 and 1"),
        ({"cl": 1 - 1e-7}, "toys at each point"),
        ({"toys": 20}, "at least 100"),
        ({"method": "likelihood", "seed": 1}, "throws no toys"),
        ({"prior": "flat"}, "no option 'prior'"),
        ({"parameters": ("a", "b")}, "names its own"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(hsl.InputError, match=message):
        hsl.region(hsl.YieldModel(**GOOD), **options)


def test_a_region_may_have_two_contours_or_none():
    ranges = {"a": (-5, 5), "b": (-5, 5)}
    sharp, blunt = (
        hsl.region(
            hsl.YieldModel([9, 0], lambda a, b: [a**2, b], ranges, errors=e), method="likelihood"
        )
        for e in (1, 100)
    )
    assert len(sharp.contours) == 2
    assert sharp.contains([-3, 0, 3], 0).tolist() == [True, False, True]
    assert blunt.contours == ()
    assert (blunt.contains(5, -5), blunt.contains(5.1, 0)) == (True, False)
    assert repr(blunt) == "Region in a and b at 95% CL: nothing excluded"
    stored = json.loads(json.dumps(sharp.to_dict(), allow_nan=False))
    assert stored["contours"][0] == sharp.contours[0].tolist()


@pytest.mark.parametrize("shade", ["error", "excluded", None])
def test_the_plot_draws_every_contour(shade):
    regions = [hsl.region(hsl.YieldModel(**GOOD), cl, method="likelihood") for cl in (0.68, 0.95)]
    before = dict(plt.rcParams)
    axes = hsl.plot.region(regions, shade=shade, labels={"a": r"$\alpha$"})
    axes.figure.canvas.draw()
    plt.close(axes.figure)
    for line, drawn in zip(axes.lines, regions, strict=False):
        assert (line.get_xydata() == drawn.contours[0]).all()
    assert (axes.get_xlabel(), axes.get_yscale()) == (r"$\alpha$", "log")
    assert axes.get_legend().get_texts()[1].get_text() == "Likelihood, 95% CL"
    assert len(axes.collections) == (shade is not None)
    assert dict(plt.rcParams) | {"backend": None} == before | {"backend": None}
