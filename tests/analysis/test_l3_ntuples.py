"""Real LEP events, against yields from cabinetry and limits from pyhf."""

import numpy as np
import pytest

import hepstatlim as hsl

CROSS_SECTIONS = {85: 0.094, 90: 0.0667, 95: 0.0333}


@pytest.fixture
def l3(shared, read):
    """Read the analysis, with its paths made absolute and some text replaced."""
    folder = shared / "data/ntuples"
    text = (folder / "l3.toml").read_text().replace('"l3/', f'"{folder.as_posix()}/l3/')

    def models(mc_statistics="true", fit="template"):
        edited = text.replace("[analysis]", f'[analysis]\nmc_statistics = "{mc_statistics}"')
        if fit == "counting":
            edited = edited.replace("\nvariable", "\n#").replace("\nbins", "\n#")
        return read(edited).models

    return models


@pytest.fixture
def reference(shared):
    """Return the numbers in the last table row that starts with some cells."""
    lines = (shared / "data/ntuples/l3_expected.md").read_text().splitlines()

    def row(*start):
        prefix = "".join(f"| {cell} " for cell in start) + "|"
        line = next(line for line in reversed(lines) if line.startswith(prefix))
        return np.array(line.removeprefix(prefix).strip("|").split("|"), float)

    return row


def test_counts_and_yields(l3, reference):
    models = l3()
    for (mass, model), generated in zip(models.items(), (3972, 3973, 3971), strict=True):
        assert model.counts.tolist() == reference("data").tolist()
        assert model.background_yields == pytest.approx(reference("background yield"), abs=1e-6)
        selected = model.signal_yields * generated / 176.773
        assert selected == pytest.approx(reference(f"higgs_{mass:g}"), rel=1e-12)


@pytest.mark.parametrize(
    ("fit", "mc_statistics", "row", "tolerance"),
    [
        ("template", "backgrounds", "bkgstat", 1e-4),
        ("template", "false", "normonly", 1e-4),
        ("counting", "backgrounds", "bkgstat", 1e-4),
        ("template", "true", "bkgstat", 5e-3),  # the reference has no MC factor on the signal
    ],
)
@pytest.mark.filterwarnings("ignore:Too few events")  # the reference is asymptotic all the same
def test_asymptotic_limits(l3, reference, fit, mc_statistics, row, tolerance):
    for mass, model in l3(mc_statistics, fit).items():
        limit = hsl.upper_limit(model, calculator="asymptotic")
        strengths = np.array([limit.value, *limit.expected]) / CROSS_SECTIONS[mass]
        assert strengths == pytest.approx(reference(fit, row, f"{mass:g}")[:6], rel=tolerance)
