"""Seeded work, spread over the cores or over an executor. Results never depend on which."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

import numpy as np

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_WORTH_PROCESSES = 3.0  # seconds of work left; starting the processes takes one or two
_WORTH_A_BAR = 1.0
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

_inside_task = ContextVar("inside_task", default=False)
_bar_shown = ContextVar("bar_shown", default=False)


def generator(seed: int, *stream: int) -> np.random.Generator:
    """Return the random numbers of one task. Different streams of a seed are independent."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=stream))


def cores(workers: int | None) -> int:
    """Return the number of cores to use: all that this process may, unless told otherwise."""
    from loky import cpu_count

    return 1 if _inside_task.get() else workers or int(cpu_count())


def spread(
    function: Callable[[Task], Outcome],
    tasks: Iterable[Task],
    *,
    workers: int | None = None,
    executor: Executor | None = None,
    threads: bool = False,
    label: str | None = None,
) -> list[Outcome]:
    """Return ``function(task)`` for each task, in order. `as_done` describes the options."""
    done = as_done(function, list(tasks), workers, executor, threads=threads, label=label)
    return [outcome for _, outcome in sorted(done, key=lambda pair: pair[0])]


def as_done(
    function: Callable[[Task], Outcome],
    tasks: Sequence[Task],
    workers: int | None,
    executor: Executor | None,
    *,
    threads: bool = False,
    label: str | None = None,
) -> Iterator[tuple[int, Outcome]]:
    """Yield the index and the outcome of each task as it finishes.

    Without an executor, work starts here and moves to other processes once it proves long.
    ``threads`` is for compiled work that releases the interpreter's lock. A ``label`` shows
    progress in a terminal. Work that a task spreads in turn stays where that task runs.
    """
    with progress(label, len(tasks)) as advance, ExitStack() as stack:
        executor = None if _inside_task.get() else executor
        if executor is None and threads and (count := min(cores(workers), len(tasks))) > 1:
            executor = stack.enter_context(ThreadPoolExecutor(count))
        first, fastest = 0, np.inf
        while executor is None and first < len(tasks):
            began = time.perf_counter()
            outcome = function(tasks[first])
            fastest = min(fastest, time.perf_counter() - began)  # the first may load or compile
            yield first, outcome
            advance()
            first += 1
            if (
                first > 1
                and fastest * (len(tasks) - first) > _WORTH_PROCESSES
                and cores(workers) > 1
            ):
                executor = _processes(cores(workers))
        if executor is None:
            return
        futures: dict[Future[Outcome], int] = {}
        stack.callback(lambda: [future.cancel() for future in futures])
        for index in range(first, len(tasks)):
            futures[executor.submit(partial(_as_task, function), tasks[index])] = index
        for future in as_completed(futures):
            yield futures[future], future.result()
            advance()


@contextmanager
def progress(label: str | None, total: float) -> Iterator[Callable[..., None]]:
    """Yield a function that advances a bar, which appears on a terminal once the work is long."""
    if label is None or _inside_task.get() or _bar_shown.get():
        yield lambda steps=1: None
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    quiet = not (console.is_terminal or console.is_jupyter)
    bar = Progress(console=console, transient=True, redirect_stdout=False, disable=quiet)
    task, began, token = bar.add_task(label, total=total), time.perf_counter(), _bar_shown.set(True)

    def advance(steps: float = 1) -> None:
        bar.advance(task, steps)
        if time.perf_counter() - began > _WORTH_A_BAR:
            bar.start()

    try:
        yield advance
    finally:
        _bar_shown.reset(token)
        if bar.live.is_started:
            bar.stop()


def announce(message: str) -> None:
    """Tell the user of long work, on standard error."""
    from rich.console import Console

    if not _inside_task.get():
        Console(stderr=True).print(message, markup=False, highlight=False, soft_wrap=True)


def _as_task(function: Callable[[Any], Outcome], task: Any) -> Outcome:
    token = _inside_task.set(True)
    try:
        return function(task)
    finally:
        _inside_task.reset(token)


def _processes(count: int) -> Executor:
    from loky import get_reusable_executor

    return get_reusable_executor(max_workers=count, env=_ONE_THREAD, timeout=60)
