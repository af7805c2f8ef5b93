import mpmath
import numpy as np
import pytest
from made_workspaces import shifted

from hepstatlim.model.densities import poisson_deviance
from hepstatlim.model.modifiers import Norm, Shape
from hepstatlim.model.samples import Sample


def test_code_4_matches_histfactory():
    assert Norm("a", 0.7, 1.2).at([-0.6, 0.3]) == pytest.approx([0.81377154, 1.06748954], abs=5e-9)


@pytest.mark.parametrize("kind", ["polynomial", "exponential"])
def test_a_rate_is_exponential_from_one_sigma_on(kind):
    found = Norm("a", 0.7, 1.2, kind).at([-2.5, -1, -1 + 1e-9, 0, 1 - 1e-9, 1, 3])
    assert found == pytest.approx([0.7**2.5, 0.7, 0.7, 1, 1.2, 1.2, 1.2**3], rel=1e-8)


@pytest.mark.parametrize("kind", ["smooth", "linear", "quadratic"])
@pytest.mark.parametrize("a", [-2.5, -1.0, -0.4, 0.0, 0.7, 1.0, 1.8])
def test_a_template_follows_its_definition(kind, a):
    nominal, lo, hi = (20.0, 30.0), (18.0, 33.0), (25.0, 31.0)
    found = Sample("b", nominal, (Shape("a", lo, hi, kind),)).yields({"a": a})
    np.testing.assert_allclose(found, shifted(nominal, lo, hi, a, kind), rtol=1e-13)


@pytest.mark.parametrize(
    ("n", "mean"), [(3, 5.5), (0.01, 40), (400, 1e-6), (4e9, 4e9 + 6e4), (1e15, 1e15 - 3e7)]
)
def test_the_poisson_deviance_keeps_its_digits(n, mean):
    with mpmath.workdps(50):
        ratio = mpmath.mpf(n) / mean
        wanted = 2 * (mpmath.mpf(mean) - n + n * mpmath.log(ratio)), 2 - 2 * ratio, 2 * ratio / mean
    assert poisson_deviance(n, mean) == pytest.approx(list(map(float, wanted)), rel=1e-7, abs=0)
