import numpy as np
import pytest
from made_scans import made_scan

from hepstatlim import InputError, Theory
from hepstatlim.limit.theory import as_theory


@pytest.mark.parametrize(
    "given",
    [
        {200: 1, 100: 4},
        ([100, 200], [4, 1]),
        (np.array([200, 100]), np.array([1, 4])),
        [1, 4],
        np.array([1, 4]),
    ],
)
def test_every_table_gives_the_same_theory(given):
    assert as_theory(given, [200, 100]) == Theory(masses=(100, 200), values=(4, 1))


def test_a_function_is_followed_between_the_points():
    scan = made_scan({1: 0.25, 3: 0.25}, lambda mass: mass**-2)
    assert scan.excluded[0].upper.value == pytest.approx(2, rel=1e-6)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([1, 2, 3], "one value for each of the 2 masses"),
        ([1, -2], "0 or more"),
        ([1, np.nan], "finite"),
        ("theory.csv", "finite number"),
        (([1, 1], [2, 3]), "each once"),
        (([1, 2, 3], [2, 3]), "finite number"),
        ({}, "at least one mass"),
    ],
)
def test_a_bad_theory_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        as_theory(given, [1, 2])


def test_errors_in_place_of_the_bands_edges_are_refused():
    with pytest.raises(InputError, match="not as errors"):
        Theory(masses=(1,), values=(5,), lower=(0.5,), upper=(0.5,))
