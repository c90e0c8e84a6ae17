"""An opened input, whichever way it is solved: z-stacks, a model on frames, a model on a sweep."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ...optics import InputError, PhaseResult, Progress
from ...storage import Input, Run, Source, Stack, digest_run, is_run
from .geometry import geometry, stated_by_file
from .shared import Shared
from .stacks import solve_stack

Solve = Callable[[Progress], PhaseResult]


@dataclass
class Opened:
    """`solvers[position][t]` gives that time point's phase."""

    source: Source
    solvers: dict[str, dict[int, Solve]] = field(default_factory=lambda: defaultdict(dict))


@contextmanager
def open_input(given: Input, shared: Shared) -> Iterator[Opened]:
    """Raises at once if something that the solving needs is unknown."""
    settings = shared.settings
    if settings.model and isinstance(given, Path) and is_run(given):
        run = Run(given)
        if run.header.kind == "sweep":
            yield _sweep_through_model(run, shared)
            return
    with settings.open(given) as source:
        try:
            opened = (_frames_through_model if settings.model else _stacks)(source, shared)
        except InputError as error:
            raise InputError("\n".join([str(error), *source.notes])) from None
        yield opened


def _stacks(source: Source, shared: Shared) -> Opened:
    opened = Opened(source)
    for stack in source.stacks:
        geometry(stack, shared.settings)
        opened.solvers[stack.position][stack.timepoint] = partial(solve_stack, stack, shared)
    source.notes += stated_by_file(source.stacks[0], shared.settings)
    return opened


def _frames_through_model(source: Source, shared: Shared) -> Opened:
    model, opened = shared.model, Opened(source)

    def solve(stack: Stack, plane: int, _: Progress) -> PhaseResult:
        return model(stack[plane])

    for stack in source.stacks:
        frames = opened.solvers[stack.position]
        for plane in range(len(stack)):
            frames[len(frames)] = partial(solve, stack, plane)
    return opened


def _sweep_through_model(run: Run, shared: Shared) -> Opened:
    from ..learned import RunReconstruction

    frames = RunReconstruction(shared.model, run.path)
    source = Source(run.path, [run.path], [], list(frames.notes), simulated=run.header.simulated)
    source.known_digest = digest_run(run)
    if len(frames.indices) < frames.expected:
        source.missing = f"{len(frames.indices):,} of its {frames.expected:,} frames are taken"
    opened = Opened(source)
    opened.solvers[""] = {int(t): lambda _, t=int(t): frames(t) for t in frames.indices}
    return opened
