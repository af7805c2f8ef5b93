"""The results that Combine itself recorded for its benchmark and tutorial cards."""

import csv
import math
import re
import warnings
from collections import defaultdict
from functools import cache

import numpy as np
import pytest
from scipy.optimize import brentq

import hepstatlim as hsl
from hepstatlim.fit.compiled import BinnedLikelihood
from hepstatlim.fit.profile import Profile, best_fit
from hepstatlim.io.combine import histogram_files
from hepstatlim.io.combine.reading import read_datacard, read_datacards

QUANTILES = (0.025, 0.16, 0.5, 0.84, 0.975)
LIMITS = ("obs", "exp_2.5", "exp_16", "exp_50", "exp_84", "exp_97.5")
MSSM = "data/combine/tutorials/model_building_2024/keywords/htt_tt_9_13TeV.txt"


def option(options, pattern):
    return (found := re.search(pattern, options)) and found[1]


def configured(model, options):
    if "-S 0" in options:
        model = model.fixed("constrained")
    if groups := option(options, r"--freezeNuisanceGroups (\S+)"):
        at = hsl.fit(model).values if "--snapshotName" in options else {}
        model = model.fixed(groups.split(","), at)
    if channel := option(options, r"mask_(\w+)=1"):
        model = model.masked(channel)
    if signal := option(options, r"--expectSignal (\S+)"):
        model = model.injected(float(signal))
    return model


def limits(model, options):
    limit = hsl.upper_limit(model, calculator="asymptotic", quantiles=QUANTILES, error=None)
    return dict(zip(LIMITS, (limit.value, *limit.expected), strict=True))


def significance(model, options):
    return {"significance": hsl.significance(model, calculator="asymptotic").z}


def fit(model, options):
    ends = re.search(r"--rMin (\S+) --rMax (\S+)", options) or re.search(r"r=(\S+),(\S+)", options)
    found = hsl.fit(model, poi_bounds=ends and (float(ends[1]), float(ends[2])))
    return dict(zip(("r_hat", "err_lo", "err_hi"), (found.poi, *found.minos["r"]), strict=True))


def profile_of(model):
    likelihood = BinnedLikelihood(model)
    data, poi = likelihood.observed, likelihood.pois[0]
    best = best_fit(likelihood, data, [likelihood.starts(data)], {poi: (0.0, math.inf)})
    profile = Profile(likelihood, data, poi, best.x)
    return best.x[poi], lambda r: profile.at(r).deviance - best.deviance


def likelihood_limit(model, options):
    best, rise = profile_of(model)
    step = 0.1
    while rise(best + step) < 3.8415:
        step *= 2
    return {"obs": brentq(lambda r: rise(r) - 3.8415, best, best + step, rtol=1e-5)}


def statistic(model, options):
    r, name = float(option(options, r"--singlePoint (\S+)")), option(options, r"--testStat (\S+)")
    if name == "LEP":
        model = model.fixed("*")
    best, rise = profile_of(model)
    value = rise(r) - (rise(0.0) if name in ("LEP", "TEV") else 0.0)
    return {"test_statistic": 0.0 if name == "LHC" and r < best else value}


METHODS = {
    "AsymptoticLimits": limits,
    "Significance": significance,
    "FitDiagnostics": fit,
    "MultiDimFit": fit,
    "ProfileLikelihood": likelihood_limit,
    "HybridNew": statistic,
}


def comparisons(folder, method, check="ok"):
    """Yield each recorded row with our value, and the deviation in units of the tolerance."""
    runs = defaultdict(list)
    with (folder / "expected.csv").open() as table:
        for row in csv.DictReader(table):
            if (row["method"], row["check"]) == (method, check):
                runs[row["card"], row["mass"], row["options"]].append(row)
    load = cache(lambda card, mass: read_datacard(folder / card, float(mass) if mass else None))
    for (card, mass, options), rows in runs.items():
        with warnings.catch_warnings(action="ignore", category=hsl.StatisticsWarning):
            found = METHODS[method](configured(load(card, mass), options), options)
        for row in rows:
            ours, theirs = found[row["quantity"]], float(row["value"])
            least = 0.003 if METHODS[method] is fit else 1e-6
            yield row, ours, abs(ours - theirs) / max(0.01 * abs(theirs), least)


@pytest.mark.parametrize("method", METHODS)
def test_recorded_results(shared, method):
    compared = list(comparisons(shared / "data/combine", method))
    assert len(compared) > 10
    assert [(row["card"], row["quantity"], ours) for row, ours, off in compared if off > 1] == []


def test_every_card_loads_or_is_refused_for_its_workspace(shared):
    for path in (shared / "data/combine").glob("*/**/*.txt"):
        if path.parent.name == "refuse":
            with pytest.raises(hsl.InputError, match="RooWorkspace"):
                read_datacard(path, 125)
        elif path.name != "htt_mt.txt":  # which the recorded limits cover
            mass = 125 if "125" in path.parts or "multiple" in path.name else 200
            mass = 800 if "part2" in path.name else mass
            assert read_datacard(path, mass).background_yields.sum() > 0


def test_csv_templates_equal_those_in_the_root_file(shared):
    folder = shared / "data/combine/tutorials/shapes"
    table, root = (read_datacard(folder / f"simple-shapes-{kind}.txt") for kind in ("df", "TH1"))
    assert hsl.fit(table).twice_nll == pytest.approx(hsl.fit(root).twice_nll, abs=1e-5)


def test_the_mssm_card_decodes_each_histogram_once(shared, monkeypatch):
    decoded, read = [], histogram_files._read_root
    monkeypatch.setattr(histogram_files, "_read_root", lambda *a: decoded.append(a[1]) or read(*a))
    models = read_datacards(shared / MSSM)
    assert (len(models), min(models), max(models)) == (28, 90, 3200)
    again = read_datacard(shared / MSSM, 700)
    assert len(decoded) == len(set(decoded))
    np.testing.assert_array_equal(again.signal_yields, models[700].signal_yields)
