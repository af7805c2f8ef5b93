"""`fit`, against closed forms."""

import math

import numpy as np
import pytest
from iminuit import Minuit
from made_workspaces import modifier, normsys, poisson_deviance, sample, signal, simple, workspace
from scipy.optimize import brentq

import hepstatlim as hsl
from hepstatlim import Counting, Measured


def moves(n, start):
    """Return the changes of a Poisson mean from its start that raise the deviance by 1."""

    def rise(mean):
        return poisson_deviance([n], [mean]) - poisson_deviance([n], [start]) - 1

    down = brentq(rise, 1e-9, start) - start if start == n > 0 else 0.0
    return down, brentq(rise, start, 9 * start + 9) - start


@pytest.mark.parametrize("minimizer", ["newton", "minuit"])
@pytest.mark.parametrize("s", [1e-12, 1e-6, 1, 1e6, 1e12])
def test_one_count_in_any_units(s, minimizer):
    fit = hsl.fit(Counting(25, 9, s), minimizer=minimizer)
    assert (fit.poi * s, fit.errors["mu"] * s) == pytest.approx((16, 5), rel=1e-4)
    assert np.multiply(fit.minos["mu"], s) == pytest.approx(moves(25, 25), rel=1e-4)
    assert isinstance(fit.minuit, Minuit)
    assert fit.minuit.valid
    assert fit.minuit.values["mu"] * s == pytest.approx(16, rel=1e-3)


@pytest.mark.parametrize("s", [1e-9, 2, 1e9])
def test_a_gaussian_background_adds_in_quadrature(s):
    fit = hsl.fit(Counting(100, Measured(60, 5, "gaussian"), s), minos=True)
    assert fit.errors["mu"] * s == pytest.approx(math.hypot(10, 5), rel=1e-4)
    assert fit.errors["background"] == pytest.approx(1, rel=1e-4)
    assert fit.minos["background"] == pytest.approx((-1, 1), rel=1e-4)


def test_a_control_region_measures_a_free_factor():
    k = modifier("normfactor", "k")
    fit = hsl.fit(
        workspace(sr=([90], signal([10]), sample("b", [50], k)), cr=([240], sample("b", [200], k))),
        minos="k",
    )
    assert fit.values == pytest.approx({"mu": 3, "k": 1.2})
    assert fit.errors == pytest.approx(
        {"mu": (90 + 240 / 16) ** 0.5 / 10, "k": 240**0.5 / 200}, rel=1e-4
    )
    assert fit.minos == {"k": pytest.approx(np.divide(moves(240, 240), 200), rel=1e-4)}
    assert fit.minuit.covariance["mu", "k"] == pytest.approx(-5 * 240 / 200**2, rel=1e-3)


@pytest.mark.parametrize(("n", "b"), [(5, 9), (9, 9), (0, 3), (0, 0)])
@pytest.mark.parametrize("s", [1e-9, 1, 1e9])
def test_a_best_fit_on_the_bound_has_a_profile_error(n, b, s):
    fit, up = hsl.fit(Counting(n, b, s)), moves(n, b)[1]
    assert fit.poi * s == pytest.approx(0, abs=1e-6)
    assert np.multiply([*fit.minos["mu"], fit.errors["mu"]], s) == pytest.approx(
        [0, up, up], abs=1e-4
    )


@pytest.mark.parametrize("fixed_first", [True, False])
def test_a_fixed_parameter_leaves_the_errors_of_the_others_alone(fixed_first):
    known = sample("known", [3], modifier("normfactor", "f"))
    samples = [signal([10]), sample("b", [50], normsys("a", 1 / 1.1, 1.1))]
    samples.insert(0 if fixed_first else 2, known)
    spec = workspace([{"name": "f", "fixed": True}], sr=([90], *samples))
    fit = hsl.fit(hsl.load(spec, conventions={"normsys": "exponential"}))
    on_mu = math.hypot(90**0.5, 50 * math.log(1.1)) / 10
    assert fit.errors == pytest.approx({"f": 0, "mu": on_mu, "a": 1}, rel=1e-4)
    assert fit.minuit.errors["mu"] == pytest.approx(on_mu, rel=0.02)


@pytest.mark.parametrize("s", [1, 240])
def test_without_signal_a_sensitivity_keeps_its_own_error(s):
    fit = hsl.fit(Counting(0, 0.3, Measured(s, 0.3 * s)))
    assert fit.errors["sensitivity"] == pytest.approx(1, rel=1e-3)


def test_the_lower_error_stops_at_the_bound():
    assert hsl.fit(Counting(10, 9)).minos["mu"] == pytest.approx((-1, moves(10, 10)[1]), rel=1e-4)


def test_poi_bounds_allow_a_negative_signal():
    fit = hsl.fit(Counting(25, 40, 3), poi_bounds=(None, None))
    assert (fit.poi, fit.errors["mu"]) == pytest.approx((-5, 5 / 3), rel=1e-4)
    assert fit.minos["mu"] == pytest.approx(np.divide(moves(25, 25), 3), rel=1e-4)


def test_a_negative_signal_stops_where_no_events_are_expected():
    fit = hsl.fit(Counting(0, 3), poi_bounds=(None, None))
    assert fit.poi == pytest.approx(-3, abs=1e-4)
    assert fit.minos["mu"] == pytest.approx((0, 0.5), abs=1e-3)


def test_the_files_bounds_hold_and_are_reported():
    spec = simple([25], [1], [9], parameters=[{"name": "mu", "bounds": [[0, 10]]}])
    with pytest.warns(hsl.StatisticsWarning, match="'mu' ends on its bound, 10"):
        assert hsl.fit(spec).poi == 10
    assert hsl.fit(spec, poi_bounds=(0, None)).poi == pytest.approx(16)


def test_degenerate_parameters_have_no_parabolic_errors():
    spec = simple([50], [5], [40], modifier("normfactor", "k"))
    with pytest.warns(hsl.StatisticsWarning, match="degenerate"):
        fit = hsl.fit(spec)
    assert 5 * fit.poi + 40 * fit.values["k"] == pytest.approx(50, rel=1e-5)
    assert fit.errors == {"mu": math.inf, "k": math.inf}
    assert fit.poi + fit.minos["mu"][1] == pytest.approx((50 + moves(50, 50)[1]) / 5, rel=1e-4)


def test_a_parameter_that_nothing_measures_leaves_the_others_alone():
    empty = sample("empty", [0], modifier("normfactor", "k"))
    fit = hsl.fit(workspace(sr=([25], signal([1]), sample("b", [9]), empty)), minos=True)
    assert fit.errors == pytest.approx({"mu": 5, "k": math.inf}, rel=1e-4)


def test_a_background_only_workspace_can_be_fitted():
    fit = hsl.fit(workspace(cr=([25], sample("b", [20], modifier("normfactor", "k")))))
    assert fit.poi is None
    assert (fit.values["k"], fit.errors["k"]) == pytest.approx((1.25, 0.25), rel=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"minos": "nu"}, "no parameter 'nu'"),
        ({"minos": 1}, "minos"),
        ({"poi_bounds": (2, 1)}, "poi_bounds must be"),
        ({"poi_bounds": 5}, "poi_bounds must be"),
        ({"minimizer": "minuti"}, "Did you mean 'minuit'"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(hsl.InputError, match=message):
        hsl.fit(Counting(3, 1), **options)
