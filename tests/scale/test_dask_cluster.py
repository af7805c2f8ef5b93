"""A real scheduler and two worker processes, all on the loopback interface."""

import json
import socket
import subprocess
import sys
import threading
import time

import pytest

import hepstatlim as hsl
from hepstatlim.analysis.examples import write_example
from hepstatlim.cli.app import main

distributed = pytest.importorskip("distributed")

MODELS = {m: hsl.Counting(4, hsl.Measured(3.0, 0.8), 300 / m) for m in range(100, 700, 100)}
TOYS = {"calculator": "toys", "systematics": "profile", "toys": 200}
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A client, and the workers' processes by name."""
    folder, processes = tmp_path_factory.mktemp("dask"), {}

    def start(name, program, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *LOOPBACK, *arguments]
        command += ["--scheduler-file", str(folder / "scheduler.json")]
        processes[name] = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)

    try:
        start("scheduler", "scheduler", "--port", "0")
        for name in "ab":
            start(name, "worker", "--name", name, "--nthreads", "1", "--no-nanny")
        deadline = time.monotonic() + 120
        while not (folder / "scheduler.json").exists():
            assert time.monotonic() < deadline, "the scheduler did not start"
            time.sleep(0.1)
        file = str(folder / "scheduler.json")
        with distributed.Client(scheduler_file=file, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, processes
    finally:
        for process in processes.values():
            process.kill()
            process.wait()


def test_the_command_on_a_cluster_equals_the_local_one(cluster, tmp_path, capsys):
    client, file = cluster[0], write_example("d0-top", tmp_path)
    address = client.scheduler.address
    with distributed.get_task_stream(client) as stream:
        main(["scan", str(file), "-o", str(tmp_path / "out"), "--json", "--scheduler", address])
    local = hsl.scan(file).to_dict()
    assert json.loads(capsys.readouterr().out) == local
    assert len(stream.data) >= len(local["points"])


def test_toys_on_a_cluster_equal_local_ones_even_if_a_worker_is_killed(cluster):
    client, processes = cluster
    local = hsl.scan(MODELS, **TOYS).to_dict()
    assert hsl.scan(MODELS, executor=client.get_executor(), **TOYS).to_dict() == local

    executor, futures, pending = client.get_executor(pure=False), [], []
    submit, lock = executor.submit, threading.Lock()

    def kill_at_the_fifth(_):
        with lock:
            if not pending and sum(future.done() for future in futures) >= 5:
                pending.append(sum(not future.done() for future in futures))
                processes["a"].kill()

    def watched(job):
        futures.append(future := submit(job))
        future.add_done_callback(kill_at_the_fifth)
        return future

    executor.submit = watched
    assert hsl.scan(MODELS, executor=executor, **TOYS).to_dict() == local
    assert pending[0] > 0
    assert processes["a"].wait(30) != 0


def test_a_missing_extra_says_how_to_install_it(monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(SystemExit):
        main(["scan", "a.toml", "-o", str(tmp_path), "--scheduler", "tcp://127.0.0.1:1"])
    assert "pip install 'hepstatlim[dask]'" in capsys.readouterr().err


def test_a_scheduler_that_does_not_answer_is_named(tmp_path, capsys):
    import dask

    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(SystemExit):
            main(["scan", "a.toml", "-o", str(tmp_path), "--scheduler", address])
    assert f"Cannot reach a Dask scheduler at {address}" in capsys.readouterr().err
