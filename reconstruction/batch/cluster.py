"""Solving on a Dask cluster. Workers read the inputs; this process writes the results."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ...optics import InputError, PhaseResult, PhasescopeError, Progress
from ...storage import Input
from .inputs import open_input
from .local import attempt
from .output import Output
from .settings import Settings
from .shared import Shared

CONNECT_TIMEOUT_S = 10
# Several to a task spread the cost of opening the input; few keep the results in flight small.
MOST_TIMEPOINTS_A_TASK = 8
POLL_S = 0.05


def solve_on_cluster(
    outputs: Sequence[Output], settings: Settings, scheduler: str, progress: Progress
) -> Iterator[Output]:
    """Gives each output once it has all that it will get."""
    total, done = sum(len(output.todo) for output in outputs), 0
    left = {output: len(output.todo) for output in outputs}
    with _connect(scheduler) as client:
        size = min(MOST_TIMEPOINTS_A_TASK, math.ceil(total / (4 * _slots(client))))
        tasks = deque((o, o.todo[i : i + size]) for o in outputs for i in range(0, left[o], size))
        running: dict[Any, tuple[Output, list[int]]] = {}
        while tasks or running:
            # Asked each time, since a cluster may grow, and may have no workers yet.
            while tasks and len(running) < 2 * _slots(client):
                output, times = task = tasks.popleft()
                job = (_absolute(output.given), settings.with_absolute_paths(), output.position)
                running[client.submit(_Task(*job, times), pure=False)] = task
            progress.update(done / total, f"{done} of {total} solved on the cluster")
            for future in [future for future in running if future.done()]:
                output, times = running.pop(future)
                for t, result in zip(times, _collect(future, len(times)), strict=True):
                    output.add(t, result)
                done, left[output] = done + len(times), left[output] - len(times)
                if not left[output]:
                    yield output
            progress.sleep(POLL_S)


class _Task:
    """A callable, since Dask would rebuild dataclasses and tuples that are given as arguments."""

    def __init__(self, given: Input, settings: Settings, position: str, times: list[int]) -> None:
        self._given, self._settings, self._position, self._times = given, settings, position, times

    def __call__(self) -> list[PhaseResult | str]:
        try:
            with Shared(self._settings) as shared, open_input(self._given, shared) as opened:
                solvers = opened.solvers[self._position]
                return [attempt(solvers[t], Progress()) for t in self._times]
        except InputError as error:
            why = f"On a worker, which must see the inputs at the same paths: {error}"
            return [why for _ in self._times]


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            '--scheduler needs Dask. In the clone, run: pip install ".[cluster]"'
        ) from None
    try:
        return Client(scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler!r} ({error}). Give the address that "
            "`dask scheduler` prints, such as tcp://HOST:8786."
        ) from None


def _slots(client: Any) -> int:
    return max(1, sum(client.nthreads().values()))


def _absolute(given: Input) -> Input:
    return given.absolute() if isinstance(given, Path) else tuple(map(Path.absolute, given))


def _collect(future: Any, count: int) -> list[PhaseResult | str]:
    if future.cancelled():
        raise PhasescopeError(
            "The cluster dropped the job. What is solved is kept: run the same command again."
        )
    if (error := future.exception()) is not None:
        return [f"A worker failed: {type(error).__name__}: {error}"] * count
    return future.result()
