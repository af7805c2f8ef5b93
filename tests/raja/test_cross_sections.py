import csv
import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.optimize import brentq

import hepstatlim as hsl
from hepstatlim import Counting, Measured
from hepstatlim.analysis.examples import write_example
from hepstatlim.analysis.reading import read_analysis
from hepstatlim.studies.covariance import covariance


@pytest.fixture(scope="module")
def d0(tmp_path_factory):
    return write_example("d0-1995", tmp_path_factory.mktemp("d0"))


def edited(path, old, new):
    other = path.with_name("edited.toml")
    other.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
    return other


def quantities(path):
    model = hsl.load(path, mass=200)
    significance, measured = hsl.significance(model), hsl.cross_section(path).points[-1]
    return {
        "observed_1995_events": model.counts[0],
        "background_1995_events": model.background_yields[0],
        "background_err_1995_events": measured.components["background"] * model.signal_yields[0],
        "p_value_1995": significance.p,
        "significance_1995_sigma": significance.z,
        "a2_1995_200_GeV_inv_pb": model.signal_yields[0],
        "xsec_1995_200_GeV_pb": measured.value,
        "xsec_err_1995_200_GeV_pb": measured.error,
    }


def test_d0_1995(d0):
    expected = [17, 3.79, 0.550, 2.121e-6, 4.599, 2.102, 6.285, 2.210]
    assert list(quantities(d0).values()) == pytest.approx(expected, rel=1e-3)
    assert write_example("d0-1995", d0.parent) == d0
    assert hsl.scan(d0).excluded == ()


def test_every_1995_row_and_input(d0, shared):
    def rows(name):
        return list(csv.DictReader((shared / "data/d0" / name).read_text().splitlines()))

    found = quantities(d0)
    for row in (row for row in rows("expected.csv") if "1995" in row["quantity"]):
        assert found[row["quantity"]] == pytest.approx(
            float(row["value"]), abs=float(row["tolerance"])
        )
    models = read_analysis(edited(d0, "merge = true", "")).models
    luminosity = {row["channel"]: float(row["lumi_inv_pb"]) for row in rows("channels_1995.csv")}
    for row in rows("efficiency_1995.csv"):
        model, name = models[float(row["mass_GeV"])], row["channel"]
        assert model.signal_yields[model.bin_names.index(name)] == pytest.approx(
            luminosity[name] * float(row["eff_times_br_percent"]) / 100
        )


def test_subtraction_is_the_same_merged_or_not(d0):
    apart = hsl.cross_section(edited(d0, "merge = true", ""), method="subtraction", unit="fb")
    together = hsl.cross_section(d0)
    assert apart.values == pytest.approx([1000 * x for x in together.values])
    assert apart.errors == pytest.approx([1000 * x for x in together.errors])
    assert apart.theory.values[0] == pytest.approx(1000 * together.theory.values[0])


def test_merged_masses_share_the_efficiencies_that_they_interpolate(d0):
    path = edited(d0, "[limit]", "[signal]\nmasses = [160, 170, 200]\n[limit]")
    merged = covariance(hsl.cross_section(path).points)
    whole = hsl.cross_section(edited(path, "merge = true", ""), method="subtraction")
    assert merged == pytest.approx(covariance(whole.points), rel=1e-3)


def test_merging_keeps_control_regions_and_blindness(d0):
    path = edited(d0, "[regions.ee]", "[regions.ee]\ncontrol = true")
    model = hsl.load(edited(path, "blind = false", ""), mass=200)
    assert [(c.name, c.observed) for c in model.channels] == [("merged", None), ("ee", (0,))]
    assert model.background_yields == pytest.approx([3.51, 0.28])
    with pytest.raises(hsl.InputError, match="blind"):
        hsl.cross_section(model)


@pytest.mark.parametrize("distribution", ["lognormal", "gaussian", "gamma"])
@pytest.mark.parametrize(("n", "unit"), [(0, 1), (30, 1e-12), (1e9, 1e12)])
def test_subtraction_by_hand(n, unit, distribution):
    b, a = Measured(4, 1, distribution), Measured(2 * unit, unit, distribution)
    found, value = hsl.cross_section(Counting(n, b, a)), (n - 4) / 2
    assert found.value * unit == pytest.approx(value)
    assert found.statistical[1] * unit == pytest.approx(max(n, 4) ** 0.5 / 2)
    assert found.systematic[1] * unit == pytest.approx(math.hypot(1 / 2, value / 2))


def test_likelihood_of_equally_pure_channels_is_that_of_their_sum():
    def rise(mu):
        return 2 * (3 * mu + 6 - 21 + 21 * math.log(21 / (3 * mu + 6))) - 1

    found = hsl.cross_section(Counting([8, 13], [2, 4], [1, 2]))
    assert (found.method, found.value, found.systematic) == ("likelihood", pytest.approx(5), (0, 0))
    assert found.total == pytest.approx((5 - brentq(rise, 0, 5), brentq(rise, 5, 20) - 5), rel=1e-4)


def test_likelihood_splits_its_error_as_a_subtraction_does_for_many_events():
    model = Counting(40_000, Measured(10_000, 150, "gaussian"), 100)
    found = hsl.cross_section(model, method="likelihood")
    assert (found.statistical, found.systematic) == (
        pytest.approx((2, 2), 5e-3),
        pytest.approx((1.5, 1.5), 5e-3),
    )


def test_a_deficit_has_an_error_upwards():
    found = hsl.cross_section(Counting([0, 0], 3))
    assert (found.value, found.total, found.error) == (
        0,
        pytest.approx((0, 0.25)),
        pytest.approx(0.25),
    )


@pytest.mark.parametrize("counts", [[30], [30, 0, 9]])
def test_the_band_is_drawn_where_it_is(counts):
    found = hsl.cross_section({i + 1: Counting(n, 4) for i, n in enumerate(counts)}, theory=5)
    ax = hsl.plot.cross_section(found)
    ax.figure.canvas.draw()
    heights = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert heights.max() == pytest.approx(26 + 30**0.5)
    assert (
        ax.get_ylim()[0]
        <= heights.min()
        == pytest.approx(min(np.subtract(found.values, found.errors)))
    )
    plt.close(ax.figure)


@pytest.mark.parametrize(("side", "points"), [("both", 2), ("upper", 1), ("lower", 1)])
def test_the_belt_marks_each_limit_with_its_error(side, points):
    found = hsl.gaussian_sample([1, 2, 4], side=side)
    ax = hsl.plot.gaussian_belt(found)
    ax.figure.canvas.draw()
    low, high = ax.containers[0].lines[2][0].get_segments()[0][:, 1]
    assert len(ax.containers) == points
    assert (high - low) / 2 == pytest.approx(found.upper_error or found.lower_error)
    plt.close(ax.figure)
