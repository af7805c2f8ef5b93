import json
import math

import numpy as np
import pytest

import hepstatlim as hsl


def test_correlated_inputs_and_several_outputs():
    r, phi, covariance = 2.0, 0.6, np.array([[0.04, -0.006], [-0.006, 0.01]])
    found = hsl.propagate(
        lambda x: x[0] * np.array([np.cos(x[1]), np.sin(x[1])]), [r, phi], covariance
    )
    jacobian = np.array([[np.cos(phi), -r * np.sin(phi)], [np.sin(phi), r * np.cos(phi)]])
    np.testing.assert_allclose(found.value, r * jacobian[:, 0])
    np.testing.assert_allclose(found.covariance, jacobian @ covariance @ jacobian.T, rtol=1e-8)
    np.testing.assert_allclose(found.components, abs(jacobian * [0.2, 0.1]).T, rtol=1e-8)


def test_a_common_error_cancels_in_a_ratio():
    found = hsl.propagate(lambda x: x[0] / x[1], [2, 5], np.outer([0.2, 0.5], [0.2, 0.5]))
    assert found.error == pytest.approx(0, abs=1e-7)


def test_names_label_the_components():
    found = hsl.propagate(lambda x: x[0] / x[1] + x[2], {"n": 16, "lumi": 2, "c": 1}, [16, 0.04, 0])
    assert found.components == pytest.approx({"n": 2, "lumi": 0.8, "c": 0})
    assert json.loads(json.dumps(found.to_dict()))["error"] == pytest.approx(math.hypot(2, 0.8))


@pytest.mark.parametrize("unit", [1e-40, 1, 1e30])
def test_units_do_not_matter(unit):
    found = hsl.propagate(lambda x: x[0] ** 2, [3 * unit], [(0.1 * unit) ** 2])
    assert found.error / unit**2 == pytest.approx(0.6)


@pytest.mark.parametrize("at", [100.0, 100.5, 100.95])
def test_a_step_function_is_differenced_over_one_sigma(at):
    assert hsl.propagate(lambda x: 3 * math.floor(x[0]), [at], [100]).error == pytest.approx(30)


def test_a_function_with_fine_steps_gives_its_overall_slope():
    found = [
        hsl.propagate(lambda x: round(x[0], 2), [at], [0.36]).error for at in np.linspace(5, 6, 38)
    ]
    assert found == pytest.approx([0.6] * 38, rel=0.02)


def test_a_function_that_ends_at_the_input_is_differenced_on_one_side():
    def rate(x):
        if x[0] < 0:
            raise ValueError
        return 2 * x[0]

    assert hsl.propagate(rate, [0], [4]).error == pytest.approx(4)


def test_the_error_is_linear_even_where_it_exceeds_the_value():
    assert hsl.propagate(lambda x: np.log(x[0]), [0.5], [4]).error == pytest.approx(4, rel=1e-6)


def test_a_stationary_point_has_no_linear_error():
    assert hsl.propagate(lambda x: x[0] ** 2 + x[0] ** 3, [0], [1]).error == pytest.approx(
        0, abs=1e-3
    )


def test_a_function_cannot_alter_the_inputs():
    def doubled(x):
        x *= 2
        return x[0]

    inputs = np.array([1.0])
    assert hsl.propagate(doubled, inputs, [1]).error == pytest.approx(2)
    assert inputs[0] == 1


@pytest.mark.parametrize(
    ("function", "inputs", "covariance", "message"),
    [
        (sum, [1, 2], [1, 2, 3], "2 variances"),
        (sum, [1, 2], [[1, 0], [0]], "covariance must"),
        (sum, [1, 2], [1, -1], "negative variance"),
        (sum, [1, 2], [[1, 2], [2, 1]], "negative variance"),
        (sum, [1, 2], [[1, 0.5], [0, 1]], "symmetric"),
        (sum, [1, 2], [[0, 0.5], [0.5, 1]], "negative variance"),
        (sum, [1, math.nan], [1, 1], "inputs must hold"),
        (sum, [], [], "inputs must hold"),
        (sum, ["a"], [1], "inputs must hold"),
        (lambda x: math.inf, [1], [1], "value must hold"),
        (lambda x: None, [1], [1], "value must hold"),
        (lambda x: 1 if x[0] == 1 else math.nan, [1], [1], "either side"),
    ],
)
def test_bad_input_is_refused(function, inputs, covariance, message):
    with pytest.raises(hsl.InputError, match=message):
        hsl.propagate(function, inputs, covariance)
