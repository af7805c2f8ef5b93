import csv
import math

import mpmath
import numpy as np
import pytest
from scipy.special import log_ndtr, ndtr

import hepstatlim as hsl


@pytest.mark.parametrize(
    ("table", "function", "columns"),
    [
        ("root_z_bi", hsl.z_bi, ("n_on", "n_off", "tau")),
        ("li_ma", hsl.z_li_ma, ("n_on", "n_off", "alpha")),
        ("root_asimov_z", hsl.z_asimov, ("s", "b", "sigma_b")),
    ],
)
def test_reference_tables(shared, table, function, columns):
    with (shared / "reference" / f"{table}.csv").open() as file:
        rows = list(csv.DictReader(file))
    wanted = [float(row["value_recomputed" if row.get("ok") == "0" else "value"]) for row in rows]
    found = function(*([float(row[column]) for row in rows] for column in columns))
    assert found == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize(
    ("on", "off", "tau"),
    [(3, 0, 1), (1, 50, 0.2), (5000, 10, 3), (10, 5000, 0.3), (30_000, 20_000, 1), (200, 0, 1e3)],
)
def test_z_bi_is_the_binomial_sum_far_into_both_tails(on, off, tau):
    z = hsl.z_bi(on, off, tau)
    counts = range(on, on + off + 1) if z > 0 else range(on - 1, -1, -1)
    with mpmath.workdps(40):
        p = 1 / (1 + mpmath.mpf(tau))
        terms = (
            mpmath.binomial(on + off, k) * p**k * (1 - p) ** (on + off - k) for k in counts[:300]
        )
        wanted = float(mpmath.log(sum(terms)))
    assert log_ndtr(-abs(z)) == pytest.approx(wanted, rel=1e-10)


@pytest.mark.parametrize("z", [-100, -5, 0.5, 7, 30, 100])
def test_z_bi_meets_li_ma_at_huge_counts(z):
    on = 1e12 + round(z * math.sqrt(1.5e12))
    assert hsl.z_bi(on, 2e12, 2) == pytest.approx(hsl.z_li_ma(on, 2e12, 0.5), abs=1e-5)


@pytest.mark.parametrize("s", [1e-6, 3, 1e7])
@pytest.mark.parametrize("b", [1e-4, 10, 1e14])
@pytest.mark.parametrize("relative", [1e-20, 1e-8, 0.1, 1e3])
def test_z_asimov_keeps_its_digits(s, b, relative):
    with mpmath.workdps(150):
        n, m, v = mpmath.mpf(s) + b, mpmath.mpf(b), mpmath.mpf(relative * b) ** 2
        on = n * mpmath.log(n * (m + v) / (m * m + n * v))
        wanted = float(mpmath.sqrt(2 * (on - m * m / v * mpmath.log1p(v * s / (m * (m + v))))))
    assert hsl.z_asimov(s, b, relative * b) == pytest.approx(wanted, rel=1e-9)


def test_empty_regions_and_shapes():
    assert hsl.z_li_ma(0, 0, 1) == 0
    assert hsl.z_li_ma(0, 8, 1) == pytest.approx(-math.sqrt(16 * math.log(2)))
    assert hsl.z_bi(0, 3, 1) == hsl.z_bi(0, 0, 1) == -math.inf
    assert hsl.z_bi(np.ones((2, 1)), [1, 2, 3], 1).shape == (2, 3)


def test_changs_hitch_hiker():
    # Z_Bi's p is the chance of one or more in 60 trials of 1%.
    assert ndtr(hsl.z_bi(1, 59, tau=99)) == pytest.approx(0.5472, abs=5e-5)
    hour = hsl.hypotest(hsl.Counting(n=0, sensitivity=60), mu=0.01)
    assert hour.clsb == pytest.approx(0.5488, abs=5e-5)


@pytest.mark.parametrize(
    "given", [(-1, 2, 1), (1, 2, 0), (np.nan, 1, 1), ("3", 1, 1), ([1, 2], [1] * 3, 1)]
)
def test_bad_input_is_refused(given):
    with pytest.raises(hsl.InputError):
        hsl.z_bi(*given)
