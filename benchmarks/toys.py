"""Time toys on one core, each with a held and a free fit, beside ROOT, NextStat and pyhf."""

import argparse
import json
import os
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import nextstat
import pyhf
import pyhf.writexml
from timing import duration, print_table, use_one_core
from workspaces import SIGNALS, workspace

import hepstatlim as hsl


def per_toy(run: Callable[[int], Any], toys: int) -> float:
    """Return the CPU seconds that one more toy takes, from two runs of different size."""
    seconds = []
    for size in (toys, 3 * toys):
        began = time.process_time()
        run(size)
        seconds.append(time.process_time() - began)
    return (seconds[1] - seconds[0]) / (2 * 2 * toys)  # a size counts each of two hypotheses


def in_hepstatlim(spec: Any, mu: float) -> float:
    """Time whole tests: drawing, fitting and weighting."""
    model = hsl.load(spec)
    hsl.hypotest(model, mu, calculator="toys", toys=900, workers=1)  # compiles what these toys need
    return per_toy(
        lambda toys: hsl.hypotest(model, mu, calculator="toys", toys=toys, workers=1), 300
    )


def in_nextstat(spec: Any, mu: float) -> float:
    """Time NextStat's toy test."""
    model = nextstat.from_pyhf(json.dumps(spec))
    return per_toy(lambda toys: nextstat.hypotest_toys(mu, model, n_toys=toys), 4)


def in_pyhf(spec: Any, mu: float) -> float:
    """Time pyhf's toy test on JAX, after its compilation."""
    parsed = pyhf.Workspace(spec, validate=False)
    model = parsed.model(validate=False)

    def run(toys: int) -> None:
        # `hypotest` fails on JAX when it takes the percentiles of these distributions.
        calculator = pyhf.infer.calculators.ToyCalculator
        calculator(parsed.data(model), model, ntoys=toys, track_progress=False).distributions(mu)

    run(1)
    return per_toy(run, 3)


def in_root(spec: Any, mu: float, prefix: Path) -> Iterator[float]:
    """Yield the time with the codegen and with the cpu back end."""
    # The XML writer stops at settings for a parameter that no sample uses.
    used = {m["name"] for c in spec["channels"] for s in c["samples"] for m in s["modifiers"]}
    config = spec["measurements"][0]["config"]
    config["parameters"] = [p for p in config["parameters"] if p["name"] in used]
    with tempfile.TemporaryDirectory() as folder:
        for part in ("config", "data"):
            Path(folder, part).mkdir()
        text = pyhf.writexml.writexml(spec, Path(folder, "config"), Path(folder, "data"), "model")
        Path(folder, "model.xml").write_bytes(text)
        path = {"PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"}
        options = {"cwd": folder, "env": os.environ | path, "capture_output": True, "text": True}
        subprocess.run([prefix / "bin/hist2workspace", "model.xml"], check=True, **options)
        script = Path(__file__).resolve().with_name("toys_in_root.py")
        for backend in ("codegen", "cpu"):
            command = [prefix / "bin/python", script, str(mu), backend, "4"]
            yield float(subprocess.run(command, check=True, **options).stdout.split()[-1])


def rows(folder: Path, prefix: Path, names: list[str]) -> Iterator[list[str]]:
    """Yield a row per workspace. Toys test the signal strength at its asymptotic limit."""
    for name in names:
        spec = workspace(folder, name)
        mu = hsl.upper_limit(spec, calculator="asymptotic", error=None).value
        ours, peers = in_hepstatlim(spec, mu), list(in_root(spec, mu, prefix))
        for peer in (in_nextstat, in_pyhf):
            try:
                peers.append(peer(spec, mu))
            except (pyhf.exceptions.FailedMinimization, ValueError, RuntimeError):
                peers.append(None)
        times = [duration(seconds) if seconds else "fails" for seconds in (ours, *peers)]
        yield [name, *times, f"{min(filter(None, peers)) / ours:.0f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspaces", type=Path, help="the folder of published likelihoods")
    parser.add_argument("root", type=Path, help="the environment that holds ROOT and its Python")
    parser.add_argument("names", nargs="*", default=list(SIGNALS))
    given = parser.parse_args()
    use_one_core()
    nextstat.set_threads(1)
    pyhf.set_backend("jax", precision="64b")
    warnings.simplefilter("ignore")
    header = ["Workspace", "hepstatlim", "ROOT codegen", "ROOT cpu", "NextStat", "pyhf", "Ratio"]
    print_table(header, rows(given.workspaces, given.root, given.names))
