import numpy as np
import pytest

import hepstatlim as hsl

FILE = """
[analysis]
luminosity = "1 /pb"
blind = false
mc_statistics = "backgrounds"
[define]
near = "abs(m - {mass}) < 10"
[data]
files = "data.root"
[signal]
masses = [20, 25, 60]
files = "signal_{mass}.root"
generated = 10
[backgrounds.flat]
files = "flat.root"
scale = 2
[regions.SR]
cuts = "near"
"""
FLAT = np.arange(0.05, 100, 0.1)  # 20 expected events per unit of m


@pytest.fixture(autouse=True)
def events(write):
    write("flat.root", t={"m": FLAT})
    write("data.root", t={"m": np.repeat(FLAT, 2)})
    for mass in (20, 25, 60):
        write(f"signal_{mass}.root", t={"m": mass + np.linspace(-11, 11, 10)})


def test_cells_add_up_to_each_window(read):
    analysis = read(FILE + 'variable = "m - {mass}"\nbins = [-10, 0, 10]')
    cells = analysis.cells
    assert sorted(cells.observed[cells.observed > 0]) == [100] * 5 + [200] * 2
    for mass, model in analysis.models.items():
        assert model.counts.tolist() == [200, 200]
        assert cells.counts(mass, model, cells.observed).tolist() == [200, 200]
        assert cells.counts(mass, model, cells.background) == pytest.approx(model.background_yields)
        assert cells.counts(mass, model, cells.signals[mass]) == pytest.approx([0.4, 0.4])


def test_limits_are_correlated_as_their_windows_overlap(tmp_path):
    (tmp_path / "analysis.toml").write_text(FILE)
    scan = hsl.scan(tmp_path / "analysis.toml")
    errors = np.array([limit.error for limit in scan.limits])
    correlation = scan.covariance / np.outer(errors, errors)
    np.testing.assert_allclose(correlation, [[1, 0.75, 0], [0.75, 1, 0], [0, 0, 1]], atol=1e-9)


def test_one_mass_gives_the_model_that_a_scan_has(read):
    text = FILE + '[systematics]\nscale = { branches = { m = ["m * 1.1", "m * 0.9"] } }'
    model = read(text, [25]).models[25]
    assert model == read(text).models[25]
    shifted = 2 * np.count_nonzero(np.abs(FLAT * 1.1 - 25) < 10)
    assert model.channels[0].samples[1].yields({"scale": 1}) == pytest.approx(shifted)


def test_blind_sidebands_must_avoid_every_window(read):
    text = FILE.replace("blind = false", "") + '[regions.side]\ncontrol = true\ncuts = "%s"'
    with pytest.raises(hsl.InputError, match=r"For some of .* would unblind"):
        read(text % "!near", [20])
    cells = read(text % "m > 80").cells
    assert cells.observed[~np.isnan(cells.observed)].tolist() == [400]


def test_a_window_does_not_excuse_the_same_signal_at_every_mass(read):
    with pytest.raises(hsl.InputError, match="same events"):
        read(FILE.replace('"signal_{mass}.root"', '"signal_20.root"\nweights = "m"'))
