import numpy as np
from made_scans import made_limit

from hepstatlim.studies.covariance import covariance


def test_products_are_summed_over_equal_names():
    first = made_limit(1, shifts={"n": 3, "lumi": -1}, counts={"n": 5})
    second = made_limit(1, shifts={"n": 2, "lumi": 4, "own": 1}, counts={"n": 5})
    assert covariance([first, second]).tolist() == [[10, 2], [2, 21]]


def test_counts_that_differ_cannot_be_identified():
    assert covariance([made_limit(1, counts={"n": n}) for n in (5, 6)]) is None


def test_a_point_without_a_limit_leaves_the_others():
    matrix = covariance([made_limit(1, shifts={"n": 3}), made_limit("unbounded")])
    np.testing.assert_equal(matrix, [[9, np.nan], [np.nan, np.nan]])
    assert covariance([made_limit("unbounded")]) is None
