import csv

import pytest

import hepstatlim as hsl
from hepstatlim import Counting, Measured

INPUTS = ("y", "tau", "b", "sigma_b", "z", "m", "eff", "sigma_eff")


def rows(shared, name):
    with (shared / "reference" / name).open() as file:
        return list(csv.DictReader(file))


def test_trolke_table(shared):
    for row in rows(shared, "root_rolke.csv"):
        given = {name: float(row[name]) for name in INPUTS if row[name]}
        bounded = row["bounded"] == "1"
        found = hsl.rolke(int(row["x"]), float(row["cl"]), bounded=bounded, error=None, **given)
        expected = float(row["lower_recomputed"]), float(row["upper_recomputed"])
        assert (found.lower, found.upper) == pytest.approx(expected, rel=1e-5, abs=1e-5), row
        assert found.conventions["rule"] == row["rule"].replace("_", " ")


def test_hard_cases(shared):
    cases = [row for row in rows(shared, "hard_cases.csv") if row["method"].startswith("rolke")]
    assert cases
    for row in cases:
        given = {k: float(v) for k, v in (pair.split("=") for pair in row["params"].split(";"))}
        given |= {"b": float(row["b"])} if row["b"] else {}
        found = hsl.rolke(int(row["n"]), float(row["cl"]), **given)
        expected = float(row["lower"]), float(row["upper"])
        assert (found.lower, found.upper) == pytest.approx(expected, rel=1e-5), row
        assert (found.status == "ok") == (found.upper_error is not None)


@pytest.mark.parametrize("bounded", [False, True])
@pytest.mark.parametrize("x", [1, 20])
def test_a_counting_experiment_gives_the_same(x, bounded):
    model = Counting(x, Measured.sideband(10, 5), Measured.efficiency(8, 20))
    ours = hsl.interval(model, 0.9, method="likelihood", bounded=bounded)
    theirs = hsl.rolke(x, y=10, tau=5, z=8, m=20, bounded=bounded)
    assert (theirs.pieces, theirs.upper_error) == (ours.pieces, ours.upper_error)


def test_no_events_are_extrapolated_and_a_deep_deficit_is_raised():
    def upper(x, b):
        return hsl.rolke(x, b=b, sigma_b=0.3).upper

    assert upper(0, 0.5) == pytest.approx(2 * upper(1, 0.5) - upper(2, 0.5))
    # 2 (b - x + x ln(x / b)) falls below 2.706 at x = 6 for b = 10, and at 998356 for a million.
    assert hsl.rolke(2, b=10).pieces == hsl.rolke(6, b=10).pieces
    assert hsl.rolke(6, b=10).conventions["rule"] == "plain"
    assert hsl.rolke(0, b=1e6).pieces == hsl.rolke(998356, b=1e6).pieces


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"y": 3}, "y and tau"),
        ({"y": 3, "tau": 1, "b": 2}, "y and tau"),
        ({"z": 3, "m": 5, "eff": 0.5}, "z and m"),
        ({"eff": 0}, "eff must be above 0"),
        ({"b": 1, "sigma_b": -1}, "sigma_b must be 0 or more"),
    ],
)
def test_bad_inputs_are_refused(given, message):
    with pytest.raises(hsl.InputError, match=message):
        hsl.rolke(3, **given)
