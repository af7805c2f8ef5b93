import json
import math
import subprocess
import sys
from dataclasses import fields

import pytest
from scipy.stats import gamma, poisson

import hepstatlim as hsl
from hepstatlim.cli import arguments
from hepstatlim.cli.app import main
from hepstatlim.model.options import Options


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(line):
        main(line.split())
        return capsys.readouterr()

    return command


def modules_after(*arguments, cwd=None):
    code = "import sys; from hepstatlim.cli.app import main; main(); print(*sys.modules)"
    command = [sys.executable, "-c", code, *arguments]
    return set(subprocess.check_output(command, cwd=cwd, text=True).splitlines()[-1].split())


def test_help_loads_no_numerical_library():
    assert not modules_after("--help") & {"numpy", "scipy", "matplotlib", "uproot", "numba"}


def test_version(run):
    assert run("--version").out.strip() == hsl.__version__


def test_the_d0_example_compiles_nothing_and_writes_into_the_working_folder(run, tmp_path):
    run("example d0-top d0")
    modules = modules_after("scan", "d0/analysis.toml", cwd=tmp_path)
    assert "uproot" in modules
    assert "numba" not in modules
    document = json.loads((tmp_path / "analysis-limits/limits.json").read_text())
    assert document["excluded"][0]["upper"]["value"] == pytest.approx(126.96, abs=0.1)
    assert document["checksums"].keys() == {"analysis.toml", "d0_top.root"}
    assert document["versions"]["hepstatlim"] == hsl.__version__


def test_scan_prints_the_document_and_plot_redraws_it(run, tmp_path):
    run("example d0-top d0")
    printed = run("scan d0/analysis.toml -o out --json --unit fb --masses 120 140 --cl 0.9")
    document = json.loads(printed.out)
    assert document == json.loads((tmp_path / "out/limits.json").read_text())
    assert (document["unit"], document["cl"], len(document["points"])) == ("fb", 0.9, 2)
    assert "limit_curve.png" in printed.err
    assert "limit_curve.png" in run("plot out/limits.json -o again").out
    first, second = (tmp_path / name / "limit_curve.png" for name in ("out", "again"))
    assert first.read_bytes() == second.read_bytes()


def test_limit_from_numbers(run):
    result = json.loads(run("limit --n 0 --sensitivity 2 --cl 0.9 --json").out)
    assert result["value"] == pytest.approx(math.log(10) / 2, rel=1e-4)


def test_uncertainties_can_be_typed(run):
    line = "limit --n 3 --sensitivity 1+-12%+-50%:gaussian@lumi --method classical --json"
    result = json.loads(run(line).out)
    assert result["value"] == pytest.approx(8.0338, abs=0.002)  # the DØ example, in events
    assert result["components"]["error on lumi"] / 8.0338 == pytest.approx(0.0368, abs=0.002)


def test_counted_inputs_can_be_typed(run):
    line = "fit --n 12 --background 16/4:sideband --sensitivity 5x80/100:binomial@eff --json"
    values = json.loads(run(line).out)["values"]
    assert values == pytest.approx({"mu": 2, "background": 4, "eff": 0.8}, rel=1e-3)


def test_every_option_of_python_can_be_typed():
    typed = {f.name for f in fields(arguments.IntervalOptions)}
    assert typed == {f.name for f in fields(Options)} - {"executor", "two_sided"}


def test_interval(run):
    result = json.loads(run("interval --n 3 --method central --cl 0.9 --json").out)
    assert [result["lower"], result["upper"]] == pytest.approx(gamma.ppf([0.05, 0.95], [3, 4]))


@pytest.mark.parametrize("prior", ["0.5", "-0.5"])
def test_a_prior_can_be_a_power(run, prior):
    result = json.loads(run(f"limit --n 3 --method bayes --prior {prior} --json").out)
    same = hsl.upper_limit(hsl.Counting(3), method="bayes", prior=float(prior))
    assert (result["value"], result["prior"]) == (same.value, same.prior)


def test_coverage_needs_no_count_and_draws_on_request(run, tmp_path):
    line = "coverage --background 1 --method classical --truths 0:4:3 9 --plot a/c.png --json"
    result = json.loads(run(line).out)
    assert result["truths"] == [0, 2, 4, 9]
    assert result["probability"][2] == pytest.approx(poisson.sf(1, 5))  # 1 event excludes 3.74
    assert (tmp_path / "a/c.png").read_bytes().startswith(b"\x89PNG")


def test_compare(run, tmp_path):
    printed = run("compare --n 3 --background 1 --methods cls classical --plot c.pdf").out
    assert "cls - classical" in printed
    assert "same within errors" in printed
    assert (tmp_path / "c.pdf").read_bytes().startswith(b"%PDF")


def test_hypothesis_test(run):
    result = json.loads(run("test --n 2 --background 1.5 --mu 4 --json").out)
    assert result["cls"] == pytest.approx(poisson.cdf(2, 5.5) / poisson.cdf(2, 1.5))


def test_significance(run):
    result = json.loads(run("significance --n 9 --background 2.5 --json").out)
    assert result["p"] == pytest.approx(poisson.sf(8, 2.5))


def test_fit_of_several_channels(run):
    line = "fit --n 6 12 --background 10 20 --sensitivity 1 2 --poi-bounds -9 inf --json"
    assert json.loads(run(line).out)["poi"] == pytest.approx(-4, abs=1e-3)


def test_a_warning_is_one_line(run):
    printed = run("limit --n 0 --background 0.5 --calculator asymptotic --systematics profile")
    assert [line.split()[0] for line in printed.err.splitlines()] == ["warning:"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("limit", "--n"),
        ("limit --n -1", "0 or more"),
        ("limit --n 3 --background 3,2", "cannot read '3,2'"),
        ("limit --n 3 --background 3+-1:gauss", "Did you mean 'gaussian'"),
        ("limit --n 3 --cl 95", "0.95"),
        ("limit --n 3 --mass 5", "needs a model file"),
        ("limit model.json --n 3", "not both"),
        ("limit --n 3 --background 3/0:sideband", "tau"),
        ("limit --n 3 --sensitivity 11/10:binomial", "cannot pass"),
        ("limit --n 3 --method bayes --prior jefreys", "Did you mean 'jeffreys'"),
        ("interval --n 3 --method cls", "gives a limit"),
        ("coverage --truths 0:5:1", "cannot read"),
        ("coverage --truths 0:inf", "cannot read"),
        ("coverage --plot figure.doc", ".png"),
        ("compare --n 3 --methods clss", "Did you mean 'cls'"),
        ("limit missing.json", "missing.json"),
        ("scan missing.toml", "missing.toml"),
        ("plot missing.json", "missing.json"),
        ("example d0 here", "d0-top"),
    ],
)
def test_a_failure_is_one_message(run, capsys, tmp_path, line, message):
    with pytest.raises(SystemExit, match="1"):
        run(line)
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
    assert not any(tmp_path.iterdir())
