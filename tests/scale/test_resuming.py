import json
import os
import signal
import subprocess
import sys
import time

import pytest

import hepstatlim as hsl
from hepstatlim.analysis.examples import write_example
from hepstatlim.api import limits
from hepstatlim.cli.app import main


def models(n=3, error=0.5):
    return {m: hsl.Counting(n, hsl.Measured(2.0, error), 300 / m) for m in (100, 200, 300)}


@pytest.fixture
def computed(monkeypatch):
    """The models whose limits were computed, and not read."""
    seen, limit = [], limits._limit
    monkeypatch.setattr(limits, "_limit", lambda *point: seen.append(point[0]) or limit(*point))
    return seen


def test_a_rerun_computes_only_missing_and_damaged_points(tmp_path, computed):
    first = hsl.scan(models(), resume=tmp_path)
    lost, damaged, _ = tmp_path.iterdir()
    lost.unlink()
    damaged.write_text(damaged.read_text()[:50])
    assert hsl.scan(models(), resume=tmp_path, workers=1).limits == first.limits
    assert len(computed) == 3 + 2


@pytest.mark.parametrize(
    ("changed", "options"),
    [(models(n=4), {}), (models(error=0.5 + 1e-12), {}), (models(), {"cl": 0.9})],
)
def test_any_change_recomputes(tmp_path, computed, changed, options):
    hsl.scan(models(), resume=tmp_path)
    hsl.scan(changed, resume=tmp_path, **options)
    assert len(computed) == 6


def test_another_version_recomputes(tmp_path, computed, monkeypatch):
    hsl.scan(models(), resume=tmp_path)
    monkeypatch.setattr(limits, "versions", lambda: {"hepstatlim": "99"})
    hsl.scan(models(), resume=tmp_path)
    assert len(computed) == 6


def test_blind_points_do_not_depend_on_the_data(tmp_path):
    for n in (3, 7):
        hsl.scan(models(n), resume=tmp_path / str(n), blind=True)
    three, seven = ({f.name: f.read_text() for f in (tmp_path / n).iterdir()} for n in "37")
    assert len(three) == 3
    assert three == seven


def test_a_users_function_is_not_saved(tmp_path):
    hsl.scan(models(), resume=tmp_path, method=lambda model, cl: 1.0, error=None)
    assert not list(tmp_path.iterdir())


def test_resume_must_be_a_folder():
    with pytest.raises(hsl.InputError, match="resume must be the folder"):
        hsl.scan(models(), resume=True)


# The command, with its third mass held up so that the signal finds it at work.
SLOW = """
import signal, sys, time
from hepstatlim.api import limits
from hepstatlim.cli.app import main
limit, calls = limits._limit, []
limits._limit = lambda *point: calls.append(time.sleep(60 * (len(calls) == 2))) or limit(*point)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
main(sys.argv[1:])
"""


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_the_command_continues_after_a_signal(tmp_path, computed, capsys, name):
    file, out = write_example("d0-top", tmp_path), tmp_path / "out"
    arguments = ["scan", str(file), "-o", str(out), "--json", "--workers", "1"]
    with subprocess.Popen(
        [sys.executable, "-c", SLOW, *arguments],
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        while len(list(out.glob(".finished-points/point-*"))) < 2 and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(getattr(signal, name))
        errors = process.communicate(timeout=30)[1]
    assert process.returncode == (130 if name == "SIGINT" else -9)
    assert "Traceback" not in errors
    main(arguments)
    points = json.loads(capsys.readouterr().out)["points"]
    assert len(computed) == len(points) - 2
    assert points == hsl.scan(file).to_dict()["points"]
    assert not (out / ".finished-points").exists()
