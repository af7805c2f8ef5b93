"""Exact counting limits, against published tables and high-precision sums."""

import csv

import pytest

import hepstatlim as hsl


def table(shared, name):
    with (shared / "reference" / name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def counting(row):
    def number(key):
        return float(row.get(key, 0))

    background = hsl.Measured(number("b"), number("sigma_b"), "gaussian")
    return hsl.Counting(number("n"), background, hsl.Measured(1, number("sigma_eff"), "gaussian"))


def limit(row, method):
    return hsl.upper_limit(counting(row), float(row["cl"]), method=method, error=None).value


@pytest.mark.parametrize(
    ("name", "method", "size", "tolerance"),
    [
        ("counting_cls_flat_bayes.csv", "cls", 170, 1e-6),
        ("cousins_highland.csv", "classical", 48, 1e-5),
    ],
)
def test_tables_of_limits(shared, name, method, size, tolerance):
    rows = table(shared, name)
    assert len(rows) == size
    wanted = [float(row["value"]) for row in rows]
    assert [limit(row, method) for row in rows] == pytest.approx(wanted, rel=tolerance)


def test_barlows_calculator(shared):
    rows = table(shared, "cousins_highland_barlow.csv")
    assert len(rows) == 8
    for row in rows:
        if row["quantity"] == "upper_limit":
            found, printed_to = limit(row, "classical"), 0.01
        else:
            found, printed_to = hsl.hypotest(counting(row), float(row["s"])).clsb, 0.001
        assert found == pytest.approx(float(row["value_recomputed"]), rel=1e-5), row
        assert row["ok"] == "0" or found == pytest.approx(float(row["value"]), abs=printed_to), row


def test_hard_cases(shared):
    rows = [row for row in table(shared, "hard_cases.csv") if row["method"] == "cls_exact"]
    wanted = [pytest.approx(float(row["upper"]), abs=float(row["tolerance"])) for row in rows]
    assert rows
    assert [limit(row, "cls") for row in rows] == wanted
