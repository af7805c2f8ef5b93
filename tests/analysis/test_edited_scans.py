"""Scans of an analysis with cells, under the options mask, inject and cache."""

import numpy as np
import pytest

import hepstatlim as hsl

pytestmark = pytest.mark.filterwarnings("ignore::hepstatlim.StatisticsWarning")

FILE = """
[analysis]
luminosity = "1 /pb"
blind = false
mc_statistics = "backgrounds"
[data]
files = "data.root"
[signal]
masses = [20, 25]
files = "signal_{mass}.root"
generated = 10
[backgrounds.flat]
files = "flat.root"
scale = 1
[regions.far]
cuts = "abs(m - 50 - {mass}) < 5"
[regions.near]
cuts = "abs(m - {mass}) < 10"
"""
QUICK = {"calculator": "asymptotic", "workers": 1}


@pytest.fixture
def file(write, tmp_path):
    flat = np.arange(0.05, 100, 0.1)
    write("flat.root", t={"m": flat})
    write("data.root", t={"m": np.append(flat, [22.0] * 7)})
    for mass in (20, 25):
        write(f"signal_{mass}.root", t={"m": mass + np.linspace(-9, 9, 10)})
    (tmp_path / "both.toml").write_text(FILE)
    far = FILE[FILE.index("[regions.far]") : FILE.index("[regions.near]")]
    (tmp_path / "near.toml").write_text(FILE.replace(far, ""))
    return tmp_path / "both.toml"


def test_a_masked_region_is_as_if_left_out(file):
    near = file.with_stem("near")
    masked, wanted = hsl.scan(file, mask="far", **QUICK), hsl.scan(near, **QUICK)
    assert masked.yields == wanted.yields
    np.testing.assert_allclose(masked.covariance, wanted.covariance, rtol=1e-6)
    found = hsl.p_values(file, mask="far", **QUICK)
    assert found.global_p == pytest.approx(hsl.p_values(near, **QUICK).global_p, rel=0.15)


def test_injected_data_are_the_stored_ones(file):
    scan = hsl.scan(file, inject=30, **QUICK)
    assert [y["near"].observed[0] for y in scan.yields] == pytest.approx([230, 230])
    assert scan.covariance is None
    with pytest.raises(hsl.InputError, match="no global p-value"):
        hsl.p_values(file, inject=30)
    covariance = hsl.scan(file, inject=0, **QUICK).covariance
    assert covariance[0][1] / covariance[0][0] == pytest.approx(0.75, rel=1e-3)


def test_the_cache_is_where_it_is_asked_for(file, cache, tmp_path):
    hsl.scan(file, cache=False, **QUICK)
    hsl.p_values(file, cache=tmp_path / "own", look_elsewhere=False, **QUICK)
    assert not list(cache.iterdir())
    assert list((tmp_path / "own").iterdir())
