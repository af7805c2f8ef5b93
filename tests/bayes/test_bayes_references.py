"""Bayesian limits and intervals against other programs and 30-digit calculations."""

import csv

import pytest

import hepstatlim as hsl


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def numbers(row, *keys):
    return [float(row[key]) for key in keys]


def test_gamma_priors_match_heinrichs_program(shared):
    found, wanted = [], []
    for row in rows(shared / "reference" / "bayes_gamma_priors.csv"):
        background = hsl.Measured(*numbers(row, "b", "sigma_b"), "gamma") if float(row["b"]) else 0
        efficiency = hsl.Measured(*numbers(row, "eff", "sigma_eff"), "gamma")
        model = hsl.Counting(int(row["n"]), background, efficiency)
        found.append(hsl.posterior(model, prior=float(row["alpha"]) - 1).quantile(float(row["cl"])))
        wanted.append(float(row["value"]))
    assert found == pytest.approx(wanted, rel=1e-6)


def test_flat_prior_matches_the_cls_table(shared):
    table = rows(shared / "reference" / "counting_cls_flat_bayes.csv")
    found = [
        hsl.posterior(hsl.Counting(*numbers(row, "n", "b"))).quantile(float(row["cl"]))
        for row in table
    ]
    assert found == pytest.approx([float(row["value"]) for row in table], rel=1e-6)


def test_limits_and_intervals_match_roostats(shared):
    for row in rows(shared / "reference" / "root_bayesian_one_bin.csv"):
        n, b, sigma, cl, *ends = numbers(row, "n", "b", "sigma_b", "cl", "lower", "upper")
        belief = hsl.posterior(hsl.Counting(n, hsl.Measured(b, sigma, "gaussian")), mu_max=100)
        found = (
            (0, belief.quantile(cl)) if row["kind"] == "upper" else belief.interval(cl).pieces[0]
        )
        assert found == pytest.approx(ends, abs=1e-3)
        assert found == pytest.approx(numbers(row, "lower_recomputed", "upper_recomputed"), 1e-5)


def test_pitfalls(shared):
    folder = shared / "data" / "pitfalls"
    table = [row for row in rows(folder / "expected.csv") if row["method"] == "bayes_flat"]
    assert len(table) == 4
    for row in table:
        if row["quantity"] == "outcome":
            with pytest.raises(hsl.InputError, match=r"improper.*another distribution.*mu_max"):
                hsl.upper_limit(folder / row["file"], method="bayes")
            continue
        stated = row["quantity"].partition("=")[2][:-1]
        limit = hsl.upper_limit(
            folder / row["file"], method="bayes", mu_max=float(stated) if stated else None
        )
        assert limit.value == pytest.approx(float(row["value"]), rel=1e-5)


def test_dzero(shared):
    table = {row["quantity"]: row for row in rows(shared / "data" / "d0" / "expected.csv")}
    value, tolerance = numbers(table["limit_bayes_marginal_events"], "value", "tolerance")
    model = hsl.Counting(3, sensitivity=hsl.Measured(1, 0.12, "gaussian"))
    assert hsl.upper_limit(model, method="bayes").value == pytest.approx(value, abs=tolerance)


def test_sbottom_matches_a_sum_over_pyhfs_yields(shared):
    """60,000 draws from the priors, with mu and mu_ttbar on grids, give 2.005 +- 0.004."""
    folder = shared / "data" / "pyhf" / "sbottom" / "RegionA"
    model = hsl.load(folder / "BkgOnly.json", patch=folder / "patch.sbottom_1300_205_60.json")
    found = hsl.posterior(model)
    assert found.mc_error < 0.01
    assert found.quantile(0.95) == pytest.approx(2.005, abs=0.025)
