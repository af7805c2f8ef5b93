import json
import math
from dataclasses import replace

import numpy as np
import pytest

import hepstatlim as hsl
from hepstatlim.analysis.examples import write_example

LN_20 = math.log(20)  # the 95% limit on a Poisson mean after no events


def searches(**sensitivities):
    return {float(m[1:]): hsl.Counting(n=0, sensitivity=s) for m, s in sensitivities.items()}


@pytest.fixture(scope="module")
def d0_file(tmp_path_factory):
    return write_example("d0-top", tmp_path_factory.mktemp("d0"))


@pytest.mark.parametrize(
    ("interpolation", "mass", "up", "down"),
    [(None, 126.96, 14.57, 14.26), ("linear", 125.33, 16.12, 17.63)],
)
def test_d0_mass_limit_matches_an_independent_calculation(d0_file, interpolation, mass, up, down):
    end = hsl.scan(d0_file, interpolation=interpolation).excluded[0].upper
    assert end.value == pytest.approx(mass, abs=0.1)
    assert [end.error_up, end.error_down] == pytest.approx([up, down], abs=0.15)


def test_d0_curve_at_the_original_luminosity_gives_the_published_131_gev(d0_file):
    theory = hsl.scan(d0_file).theory
    published = {90: 69.4, 100: 47.2, 120: 25.5, 140: 19.6, 160: 17.9}
    models = {mass: hsl.Counting(n=0, sensitivity=LN_20 / pb) for mass, pb in published.items()}
    assert hsl.scan(models, theory).excluded[0].upper.value == pytest.approx(131.37, abs=0.1)


def test_d0_limits_move_together(d0_file):
    scan = hsl.scan(d0_file)
    errors = [limit.error for limit in scan.limits]
    np.testing.assert_allclose(scan.covariance, np.outer(errors, errors), rtol=1e-4)


def test_l3_counts_and_limits_match_cabinetry_and_pyhf(shared):
    with pytest.warns(hsl.StatisticsWarning, match="few events") as warned:
        scan = hsl.scan(shared / "data/ntuples/l3.toml", calculator="asymptotic")
    assert len(warned) == 1
    assert scan.yields[0]["SR"].observed == (1, 3, 1, 0, 1, 2, 0)
    assert scan.columns()["background"] == ["12.206"] * 3
    strengths = [x.value / theory for x, theory in zip(scan.limits, scan.predictions, strict=True)]
    assert strengths == pytest.approx([0.64638, 0.93936, 2.25749], rel=5e-3)
    assert np.diag(scan.covariance) == pytest.approx([x.error**2 for x in scan.limits])


def test_another_unit_converts_limits_and_theory_alike(d0_file):
    pb, fb = hsl.scan(d0_file), hsl.scan(d0_file, unit="fb")
    assert (pb.unit, fb.unit) == ("pb", "fb")
    assert fb.limits[0].value == pytest.approx(1e3 * pb.limits[0].value)
    assert fb.covariance == pytest.approx(1e6 * pb.covariance)
    assert fb.yields[0]["all"].signal[0] == pytest.approx(1e-3 * pb.yields[0]["all"].signal[0])
    assert repr(fb) == repr(pb) == "m > 127.0 +14.6 -14.3 GeV at 95% CL"


def test_files_stand_for_models(d0_file):
    scan = hsl.scan({120: d0_file, 90: d0_file})
    assert [limit.value for limit in scan.limits] == pytest.approx([78.14, 28.71], abs=0.03)
    files = [str(d0_file), str(d0_file.with_name("d0_top.root"))]
    assert (scan.unit, scan.theory, list(scan.checksums)) == ("pb", None, files)


def test_values_of_the_theory_follow_the_order_of_the_models():
    scan = hsl.scan(searches(m200=LN_20, m100=LN_20), [0.5, 2], unit="pb")
    assert scan.masses == (100, 200)
    assert scan.excluded[0].upper.value == pytest.approx(150, rel=1e-3)


def test_the_level_reaches_every_point():
    scan = hsl.scan(searches(m1=1, m2=2, m3=4), cl=0.9, masses=[1, 2])
    assert [x.value for x in scan.limits] == pytest.approx([2.3026, 1.1513], rel=1e-4)
    assert scan.cl == 0.9


def test_a_mass_without_signal_does_not_stop_the_scan():
    models = {mass: hsl.Counting(2, 1.5, s) for mass, s in {1: 9, 2: 8, 3: 0}.items()}
    with pytest.warns(hsl.StatisticsWarning, match="At mass 3"):
        scan = hsl.scan(models)
    assert [limit.status for limit in scan.limits] == ["ok", "ok", "unbounded"]
    assert scan.to_dict()["covariance"][2] == [None] * 3


def test_a_blind_scan_holds_nothing_of_the_data():
    def output(n):
        scan = hsl.scan({m: hsl.Counting(n, 3.5, 12 / m) for m in (1, 2, 3)}, blind=True)
        return json.dumps(scan.to_dict()), str(scan)

    assert output(2) == output(9)


def test_a_bad_label_is_refused_before_any_limit():
    with pytest.raises(hsl.InputError, match="y_label"):
        hsl.scan(searches(m1=1), labels={"y_label": r"$\GeV$"}, method="no such method")


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ({}, {}, "nothing to scan"),
        ({"heavy": hsl.Counting(1)}, {}, "Each mass"),
        pytest.param(__file__, {}, "Give an analysis file", id="another kind of file"),
        ({1: 3}, {}, "give a model"),
        (hsl.Counting(1), {}, "use upper_limit"),
        ({1: hsl.Counting(1)}, {"unit": "GeV"}, "Unknown unit"),
        ({1: hsl.Counting(1)}, {"masses": [2]}, "no model at 2"),
        ({1: hsl.Counting(1)}, {"calculater": "exact"}, "Did you mean 'calculator'"),
    ],
)
def test_bad_input_is_refused(source, options, message):
    with pytest.raises(hsl.InputError, match=message):
        hsl.scan(source, **options)


def test_models_with_and_without_a_unit_are_not_mixed(d0_file):
    model = hsl.load(d0_file, mass=90)
    with pytest.raises(hsl.InputError, match="no unit"):
        hsl.scan({1: model, 2: replace(model, unit=None)})
