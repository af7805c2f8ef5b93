"""The published tables and the other programs' values."""

import csv

import pytest

import hepstatlim as hsl


@pytest.fixture
def table(shared):
    def number(text):
        try:
            return float(text)
        except ValueError:
            return text

    def read(name):
        with (shared / "reference" / f"{name}.csv").open() as file:
            rows = [{k: number(v) for k, v in row.items()} for row in csv.DictReader(file)]
        assert rows
        return rows

    return read


def ends(interval):
    return interval.lower, interval.upper


def wanted(row, tolerance, suffix=""):
    return pytest.approx((row[f"lower{suffix}"], row[f"upper{suffix}"]), abs=tolerance)


def test_poisson_tables_of_feldman_and_cousins(table):
    for row in table("fc1998_poisson"):
        model = hsl.Counting(row["n"], row["b"])
        found = ends(hsl.interval(model, row["cl"], error=None))
        assert found == wanted(row, 0.006)
        assert found == wanted(row, 1e-5, "_recomputed")
        raw = hsl.interval(model, row["cl"], monotone=False, error=None)
        assert raw.upper == pytest.approx(row["upper_raw_recomputed"], abs=1e-5)


def test_gaussian_table_of_feldman_and_cousins(table):
    for row in table("fc1998_gaussian"):
        found = ends(hsl.gaussian_interval(row["x0"], cl=row["cl"], error=None))
        assert found == wanted(row, 0.006)
        assert found == wanted(row, 1e-6, "_recomputed")


def test_sensitivity_table_of_feldman_and_cousins(table):
    for row in table("fc1998_sensitivity"):
        found = hsl.sensitivity(row["b"], row["cl"]).value
        assert found == pytest.approx(row["value"], abs=0.01)
        assert found == pytest.approx(row["value_recomputed"], abs=1e-3)
        raw = hsl.sensitivity(row["b"], row["cl"], monotone=False).value
        assert raw == pytest.approx(row["value_raw_recomputed"], abs=1e-3)


def test_hybrid_table_of_pole(table):
    for row in table("fc_marginalised_pole"):
        background = hsl.Measured(row["b"], row["sigma_b"], "gaussian")
        model = hsl.Counting(row["n"], background, hsl.Measured(1, row["sigma_eff"], "gaussian"))
        found = ends(hsl.interval(model, row["cl"], error=None))
        assert found == wanted(row, 1e-3, "_recomputed")
        assert not row["ok"] or found == wanted(row, 0.03)


def test_central_ends_are_the_one_sided_limits(table):
    for row in table("poisson_one_sided"):
        found = hsl.interval(hsl.Counting(row["n"]), 2 * row["cl"] - 1, method="central")
        assert ends(found) == wanted(row, 1e-8, "_recomputed")
        assert found.upper == pytest.approx(row["upper"], abs=0.005)


def test_binomial_intervals_of_root(table):
    for row in table("root_binomial"):
        found = hsl.binomial_interval(row["k"], row["n"], row["cl"], method=row["method"])
        assert ends(found) == wanted(row, 1e-6, "" if row["ok"] else "_recomputed")


def test_hard_cases(table):
    for row in table("hard_cases"):
        if row["method"] == "fc_gaussian":
            found = hsl.gaussian_interval(float(row["params"].removeprefix("x0=")), cl=row["cl"])
        elif row["method"].startswith("fc_poisson"):
            monotone = row["method"].endswith("monotone")
            found = hsl.interval(hsl.Counting(row["n"], row["b"]), row["cl"], monotone=monotone)
        else:
            continue
        assert ends(found) == wanted(row, min(row["tolerance"], 1e-4))


def test_workspace_beyond_the_grid_of_root(shared):
    found = hsl.interval(shared / "data" / "pitfalls" / "unified_large.json", 0.9)
    assert ends(found) == pytest.approx((0, 19.02571), abs=0.001)
