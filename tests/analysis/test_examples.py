import subprocess
import sys

import numpy as np
import pytest
import uproot

import hepstatlim as hsl
from hepstatlim.analysis.examples import write_example
from hepstatlim.analysis.reading import read_analysis


def test_d0_example_gives_rajas_limit_and_band(tmp_path):
    path = write_example("d0-top", tmp_path / "new" / "folder")
    models = read_analysis(path).models
    assert list(models) == [90, 100, 120, 140, 160]
    for model in models.values():
        limit = hsl.upper_limit(model)
        assert limit.value * model.signal_yields[0] == pytest.approx(8.0338, abs=0.002)
        assert limit.error / limit.value == pytest.approx(0.3473, abs=0.002)
        fractions = sorted(error / limit.value for error in limit.components.values())
        assert fractions == pytest.approx([0.0368, 0.1200, 0.3238], abs=0.002)


def test_d0_numbers_are_those_of_the_sources(tmp_path, shared):
    analysis = read_analysis(write_example("d0-top", tmp_path))
    a2, theory = (
        np.loadtxt(shared / "data/d0" / name, delimiter=",", skiprows=1).T
        for name in ("a2_derived.csv", "theory.csv")
    )
    assert [model.signal_yields[0] for model in analysis.models.values()] == pytest.approx(a2[1])
    np.testing.assert_array_equal([analysis.theory.masses, analysis.theory.values], theory[:2])


def test_writing_again_changes_nothing(tmp_path):
    before = read_analysis(write_example("d0-top", tmp_path)).checksums
    assert read_analysis(write_example("d0-top", tmp_path)).checksums == before


def test_edited_analysis_file_is_kept(tmp_path):
    (tmp_path / "analysis.toml").write_text("mine")
    with pytest.raises(hsl.InputError, match=r"analysis\.toml exists and is not the example's"):
        write_example("d0-top", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_edited_root_file_is_kept(tmp_path):
    write_example("d0-top", tmp_path)
    with uproot.update(tmp_path / "d0_top.root") as file:
        file["observed"] = np.array([4.0]), np.array([0.0, 1.0])
    with pytest.raises(hsl.InputError, match=r"d0_top\.root exists and is not the example's"):
        write_example("d0-top", tmp_path)


def test_unknown_example_offers_the_nearest(tmp_path):
    with pytest.raises(hsl.InputError, match="Did you mean 'd0-top'"):
        write_example("d0top", tmp_path)


def test_root_objects_need_neither_the_ntuple_libraries_nor_numba(tmp_path):
    script = (
        "import sys; from hepstatlim.analysis import examples, reading;"
        "reading.read_analysis(examples.write_example('d0-top', sys.argv[1]));"
        "print(sys.modules.keys() & {'numba', 'hist', 'lark'})"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path]).strip() == b"set()"


def test_ntuple_search_finds_the_top_normalisation_that_it_simulated(tmp_path):
    path = write_example("ntuple-search", tmp_path)
    assert write_example("ntuple-search", tmp_path) == path
    fit = hsl.fit(hsl.load(path, mass=800))
    name = "ttbar normalisation"
    assert fit.values[name] == pytest.approx(1.1, abs=3 * fit.errors[name])
    assert fit.errors[name] < 0.04
