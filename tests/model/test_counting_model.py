import dataclasses
import math
import pickle

import numpy as np
import pytest

import hepstatlim as hsl
from hepstatlim import Counting, Measured


def test_single_values_and_arrays_are_spread_over_the_channels():
    model = Counting(np.array([1, 2, 3]), 0.5, np.array([1.0, 2.0, 4.0], np.float32))
    assert (model.n, model.background, model.sensitivity) == ((1, 2, 3), (0.5,) * 3, (1, 2, 4))


@pytest.mark.parametrize("distribution", ["lognormal", "gaussian", "gamma"])
def test_merging_adds_errors_in_quadrature_or_within_a_name(distribution):
    apart = [Measured(3, 0.3, distribution), Measured(4, 0.4, distribution)]
    together = [dataclasses.replace(m, name="lumi") for m in apart]
    merged = Counting([1, 2], apart, together).merged()
    assert merged.n == 3
    assert (merged.background.value, merged.background.error) == pytest.approx((7, 0.5))
    assert (merged.sensitivity.value, merged.sensitivity.error) == pytest.approx((7, 0.7))
    assert (merged.sensitivity.distribution, merged.sensitivity.name) == (distribution, "lumi")


def test_merging_a_shared_error_keeps_its_error_on_error():
    shared = [Measured(v, 0.1 * v, error_on_error=0.5, name="lumi") for v in (1, 3)]
    assert Counting([1, 2], 0, shared).merged().sensitivity.error_on_error == pytest.approx(0.5)


def test_merging_refuses_to_lose_information():
    with pytest.raises(hsl.InputError, match="gamma and lognormal"):
        Counting([1, 2], [Measured(1, 0.1), Measured(1, 0.1, "gamma")]).merged()
    lumi = Measured(1, 0.1, name="lumi")
    with pytest.raises(hsl.InputError, match="'lumi' moves both"):
        Counting([1, 2], [lumi, Measured(1, 0.2)], lumi).merged()


def test_inputs_have_the_variances_of_their_measurements():
    model = Counting(7, Measured(4, 1, "gamma"), Measured(2, 0.2, "gaussian", error_on_error=0.5))
    assert {name: given.variance for name, given in model.inputs().items()} == pytest.approx(
        {
            "count in channel": 7,
            "background": 1 / 16,
            "sensitivity": 1,
            "error on sensitivity": 0.25,
        }
    )


def test_a_sensitivity_rescales_and_a_background_keeps_its_width():
    model = Counting(7, Measured(4, 1, "gaussian"), Measured(2, 0.2, "gaussian"))
    moved = model.with_inputs({"sensitivity": 1, "background": 1, "count in channel": 9})
    assert (moved.sensitivity.value, moved.sensitivity.error) == pytest.approx((2.2, 0.22))
    assert (moved.background.value, moved.background.error) == pytest.approx((5, 1))
    assert (moved.n, model.n, model.background.value) == (9, 7, 4)
    with pytest.raises(hsl.InputError, match="Did you mean 'background'"):
        model.with_inputs({"backgrund": 1})


def test_models_are_frozen_and_can_be_sent_to_a_worker():
    model = Counting([3, 1], Measured(2, 0.5, name="b"))
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.poi = "other"
    assert pickle.loads(pickle.dumps(model)) == model


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((-1,), "n must be 0 or more"),
        ((math.nan,), "n must be a finite number"),
        (("3",), "n must be a finite number"),
        ((None,), "n must be a finite number"),
        (([[1, 2], [3, 4]],), "n must be a finite number"),
        ((Measured(3, 1),), "n must be a finite number"),
        (([],), "no channel"),
        ((3, -0.1), "background must be 0 or more"),
        ((3, 1, math.inf), "sensitivity must be a finite number"),
        (([1, 2], [1, 2, 3]), "2, 3, 1 entries"),
        ((3, (2.0, 0.5)), "1, 2, 1 entries"),
        ((3, 0, 0), "neither signal nor background"),
        ((3, Measured(1, 0.1, name="mu")), "other than 'mu'"),
        ((3, Measured(1, 0.1, name="x"), Measured(1, 0.1, "gamma", name="x")), "move together"),
    ],
)
def test_bad_counting_experiments_are_refused(arguments, message):
    with pytest.raises(hsl.InputError, match=message):
        Counting(*arguments)


def test_gamma_errors_of_different_size_cannot_share_a_name():
    with pytest.raises(hsl.InputError, match="move together"):
        Counting([1, 2], [Measured(1, 0.1, "gamma", name="x"), Measured(1, 0.2, "gamma", name="x")])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1, -0.1), "error must be 0 or more"),
        ((math.nan, 0.1), "value must be a finite number"),
        ((1, "10%"), "error must be a finite number"),
        ((1, 0.1, "gausian"), "Did you mean 'gaussian'"),
        ((0, 0.5), 'distribution="gaussian"'),
    ],
)
def test_bad_measurements_are_refused(arguments, message):
    with pytest.raises(hsl.InputError, match=message):
        Measured(*arguments)
