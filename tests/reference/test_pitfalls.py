"""Inputs on which other programs give a wrong limit, against a 30-digit calculation."""

import csv
import re

import pytest
from made_workspaces import ASYMPTOTIC, FEW_EVENTS

import hepstatlim as hsl

CALCULATORS = {"cls_asymptotic": "asymptotic", "q0_asymptotic": "asymptotic", "cls_exact": "exact"}
REFUSALS = {
    "impossible_bin.json": "'sr', bin 1: events are observed",
    "negative_total.json": "'sr', bin 1: the expected background is negative",
    "duplicate_sample.json": "'sr' has two samples named 'background'",
    "negative_count.json": "'sr', bin 0: the observed count is -3",
    "variation_length.json": "'sr', sample 'background', variation 'shape' has 3 bins",
    "zero_signal.json": "expects no signal",
}


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "data" / "pitfalls"


@pytest.fixture(scope="module")
def rows(folder):
    with (folder / "expected.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def computed(folder, row):
    quantity, key, value = re.fullmatch(r"(\w+)(?:\[(\w+)=(.+)\])?", row["quantity"]).groups()
    conventions = {key: value} if key in ("staterror", "histosys") else None
    model = hsl.load(folder / row["file"], conventions=conventions)
    if row["method"] == "profile_likelihood":
        fit = hsl.fit(model)
        return {"best_fit": fit.poi, "interval_upper": fit.poi + fit.minos["mu"][1]}[quantity]
    options = {"calculator": CALCULATORS[row["method"]]} | ({key: value} if key == "asimov" else {})
    if quantity == "significance":
        return hsl.significance(model, **options).z
    if quantity == "cls":
        return hsl.hypotest(model, float(value), **options).cls
    limit = hsl.upper_limit(model, float(row["cl"]), **options)
    median_or_edge = limit.expected[2 + (int(value) if key == "sigma" else 0)]
    return {"upper_limit": limit.value, "expected_limit": median_or_edge}[quantity]


@pytest.mark.filterwarnings(FEW_EVENTS)
@pytest.mark.parametrize("method", [*CALCULATORS, "profile_likelihood"])
def test_every_number(folder, rows, method):
    found, wanted = {}, {}
    for row in rows:
        if row["method"] == method and row["quantity"] != "outcome":
            key = row["file"], row["quantity"], row["cl"]
            value, tolerance = float(row["value"]), float(row["tolerance"])
            found[key] = computed(folder, row)
            wanted[key] = pytest.approx(value, rel=tolerance, abs=0 if value else tolerance)
    assert found
    assert found == wanted


def test_no_refusal_is_left_out(rows):
    assert {row["file"] for row in rows if row["method"] == "any"} == set(REFUSALS)


@pytest.mark.parametrize(("file", "message"), REFUSALS.items())
@pytest.mark.parametrize("calculator", ["auto", "exact", "asymptotic"])
def test_refusals_name_the_cause(folder, file, message, calculator):
    with pytest.raises(hsl.InputError, match=message):
        hsl.upper_limit(folder / file, calculator=calculator)


def test_zero_events_are_exact_by_default_and_the_formula_warns(folder):
    path = folder / "zero_events.json"
    assert hsl.upper_limit(path).value == pytest.approx(2.995732, rel=1e-6)
    with pytest.warns(hsl.StatisticsWarning, match="Too few events"):
        assert hsl.upper_limit(path, **ASYMPTOTIC).warnings
