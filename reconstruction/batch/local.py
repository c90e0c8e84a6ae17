"""Solving in this process, one time point at a time."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from ...optics import Cancelled, InputError, PhaseResult, PhasescopeError, Progress
from .inputs import Solve, open_input
from .output import Output
from .shared import Shared


def solve_locally(
    outputs: Sequence[Output], shared: Shared, progress: Progress
) -> Iterator[Output]:
    """Gives each output once it has all that it will get."""
    total, done = sum(len(output.todo) for output in outputs), 0
    for given, same_input in groupby(outputs, key=lambda output: output.given):
        waiting = list(same_input)
        try:
            with open_input(given, shared) as opened:
                while waiting:
                    output = waiting[0]
                    for t in output.todo:
                        if output.hopeless:
                            break
                        step = progress.part(done / total, (done + 1) / total)
                        step.update(0, output.path.name)
                        output.add(t, attempt(opened.solvers[output.position][t], step))
                        done += 1
                    yield waiting.pop(0)
        except InputError as error:  # the input has changed since it was first opened
            for output in waiting:
                output.add(output.todo[0], str(error))
                yield output


def attempt(solve: Solve, progress: Progress) -> PhaseResult | str:
    """The result, or the reason why there is none: one bad stack does not stop the others."""
    try:
        return solve(progress)
    except Cancelled:
        raise
    except PhasescopeError as error:
        return str(error)
