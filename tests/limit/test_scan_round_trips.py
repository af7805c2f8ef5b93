import csv
from io import StringIO

import numpy as np
import pytest

import hepstatlim as hsl
from hepstatlim.report.document import json_text
from hepstatlim.report.spreadsheet import csv_text

MODELS = {m: hsl.Counting(3, hsl.Measured(2.0, 0.5), 300 / m) for m in (100, 200, 300)}
TOYS = {"calculator": "toys", "systematics": "profile", "toys": 200, "seed": 5}


@pytest.mark.parametrize(
    "options",
    [
        TOYS,
        TOYS | {"blind": True},
        {"error": "ensemble", "toys": 20},
        {"method": "bayes", "prior": "jeffreys"},
        {"method": "feldman-cousins", "error": None},
        {"method": "likelihood", "systematics": "profile"},
    ],
    ids=str,
)
def test_limits_survive_scan_save_and_resume(tmp_path, options):
    curve = hsl.scan(MODELS, resume=tmp_path / "points", **options)
    assert curve.limits[1] == hsl.upper_limit(MODELS[200], **options)
    assert hsl.scan(MODELS, resume=tmp_path / "points", **options).limits == curve.limits
    (tmp_path / "limits.json").write_text(json_text(curve), encoding="utf-8")
    loaded = hsl.load_scan(tmp_path)
    assert loaded.limits == curve.limits
    assert str(loaded) == str(curve)


def test_toys_show_in_the_table_and_the_csv():
    curve = hsl.scan(MODELS, **TOYS)
    assert {"mc_error", "asymptotic", "toys", "mc_error of expected"} <= curve.columns().keys()
    assert curve.rows()["seed"] == "5"
    assert "toys" not in curve.rows()
    assert curve.interpolation == hsl.scan(MODELS, blind=True, **TOYS).interpolation == "pchip"
    row, limit = next(csv.DictReader(StringIO(csv_text(curve)))), curve.limits[0]
    assert float(row["asymptotic"]) == limit.asymptotic
    assert float(row["mc_error_of_expected_median"]) == limit.expected_mc_error[2]
    assert (int(row["toys"]), row["seed"]) == (limit.toys, "5")


@pytest.mark.parametrize(
    ("options", "field"),
    [
        (TOYS, "asymptotic"),
        (TOYS, "expected_mc_error"),
        ({"error": "ensemble", "toys": 20}, "error_quantiles"),
    ],
)
def test_every_cross_section_takes_the_unit(options, field):
    models = {100: hsl.Model(MODELS[100].channels, MODELS[100].parameters, unit="pb")}
    options = {"systematics": "hybrid"} | options
    pb, fb = (hsl.scan(models, unit=unit, **options).limits[0] for unit in ("pb", "fb"))
    assert getattr(fb, field) == pytest.approx(1000 * np.array(getattr(pb, field)))
