"""The whole job: check every input and output first, then solve what is left."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...optics import Cancelled, InputError, PhasescopeError, Progress
from ...storage import Input, StorageError, find_inputs, open_source
from . import naming
from .cluster import solve_on_cluster
from .inputs import Opened, open_input
from .local import solve_locally
from .output import Outcome, Output
from .settings import Settings
from .shared import Shared


class Incomplete(PhasescopeError):
    """Some inputs gave no whole result. `outcomes` has every one, the good ones too."""

    def __init__(self, outcomes: list[Outcome]) -> None:
        self.outcomes = outcomes
        failed = [(str(outcome.input), outcome.error) for outcome in outcomes if outcome.error]
        title = f"{len(failed)} of {len(outcomes)} results are not whole."
        lines = [title, *_each_cause_once(failed)] if len(outcomes) > 1 else [e for _, e in failed]
        super().__init__("\n".join(lines))

    def __reduce__(self) -> tuple[Any, ...]:
        return Incomplete, (self.outcomes,)


def _each_cause_once(failed: list[tuple[str, str]]) -> Iterator[str]:
    causes: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for name, error in failed:
        causes[error.partition("\n")[0].replace(name, "")].append((name, error))
    for (name, error), *others in causes.values():
        yield "- " + (error if name in error else f"{name}: {error}").replace("\n", "\n  ")
        if others:
            yield f"  The same goes for {', '.join(name for name, _ in others)}"


def reconstruct_files(
    inputs: str | Path | Sequence[str | Path],
    output: str | Path,
    settings: Settings | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    progress: Progress | None = None,
    on_outcome: Callable[[Outcome], None] | None = None,
) -> list[Outcome]:
    """Save one result for each input and position, with all its time points.

    A result made before from the same data and settings is skipped, or completed. A bad input does
    not stop the others, but `Incomplete` is raised at the end.
    """
    settings, progress = settings or Settings(), progress or Progress()
    pattern = naming.checked_pattern(output)
    found = _inputs([inputs] if isinstance(inputs, str | Path) else inputs, settings)
    outcomes = []
    with Shared(settings) as shared:
        plan = list(_plan(found, pattern, shared, overwrite, progress))
        shared.callback(_keep_unsaved_work, plan)
        for outcome in _carry_out(plan, shared, scheduler, progress):
            outcomes.append(outcome)
            if on_outcome:
                on_outcome(outcome)
    if any(outcome.error for outcome in outcomes):
        raise Incomplete(outcomes)
    return outcomes


def _inputs(paths: Sequence[str | Path], settings: Settings) -> list[Input]:
    """A background or dark stack may lie in the same folder as the samples."""
    if not paths:
        raise InputError("Name at least one run, file or folder to reconstruct.")
    found = find_inputs(paths, settings.channel)
    corrections = {path.resolve() for path in settings.files().values()}
    return [one for one in found if naming.input_path(one).resolve() not in corrections] or found


def _plan(
    inputs: list[Input], pattern: Path, shared: Shared, overwrite: bool, progress: Progress
) -> Iterator[Output | Outcome]:
    settings = shared.settings
    identity = settings.identity()
    protected = _with_folders([*_named_files(inputs), *settings.files().values()])
    seen: set[tuple[Path, ...]] = set()
    for given, name in zip(inputs, naming.input_names(inputs), strict=True):
        progress.update(0, f"Reading {name}")
        try:
            with open_input(given, shared) as opened:
                # Each file of a Micro-Manager or OME data set opens the whole set.
                if (files := tuple(opened.source.files)) in seen:
                    continue
                seen.add(files)
                protected |= _with_folders(files)
                made_from = {"input": opened.source.digest()} | identity
                for position, path in _output_paths(opened, pattern, name, len(inputs)).items():
                    _refuse_to_replace(path, protected)
                    if overwrite and path != pattern:
                        _refuse_to_replace_frames(path)
                    yield Output(path, given, opened, position, made_from, overwrite)
        except Cancelled:
            raise
        except PhasescopeError as error:
            yield Outcome(naming.input_path(given), None, "failed", str(error))


def _named_files(inputs: list[Input]) -> list[Path]:
    return [path for given in inputs for path in ([given] if isinstance(given, Path) else given)]


def _output_paths(opened: Opened, pattern: Path, name: str, inputs: int) -> dict[str, Path]:
    alone = inputs == 1 and len(opened.solvers) == 1
    return {
        position: naming.output_path(pattern, "-".join(filter(None, (name, position))), alone)
        for position in opened.solvers
    }


def _with_folders(files: Sequence[Path]) -> set[Path]:
    return {path for file in map(Path.resolve, files) for path in (file, *file.parents)}


def _refuse_to_replace(path: Path, inputs: set[Path]) -> None:
    if path.resolve() in inputs:
        raise InputError(f"{path} is an input, never replaced by a result. Choose another name.")


def _refuse_to_replace_frames(path: Path) -> None:
    """For a name that we made up: the user may not know what lies there."""
    try:
        with open_source(path, channel=1) as source:
            planes = sum(map(len, source.stacks))
    except InputError:
        return
    if planes > 1:
        raise InputError(f"{path} holds raw frames, which are kept. Choose another folder with -o.")


def _carry_out(
    plan: list[Output | Outcome], shared: Shared, scheduler: str | None, progress: Progress
) -> Iterator[Outcome]:
    yield from (step for step in plan if isinstance(step, Outcome))
    outputs = [step for step in plan if isinstance(step, Output)]
    yield from (_finish(output) for output in outputs if not output.todo)
    if unsolved := [output for output in outputs if output.todo]:
        if scheduler is None:
            yield from map(_finish, solve_locally(unsolved, shared, progress))
        else:
            solved = solve_on_cluster(unsolved, shared.settings, scheduler, progress)
            yield from map(_finish, solved)


def _finish(output: Output) -> Outcome:
    try:
        return output.finish()
    except InputError as error:
        output.parts.save()
        why = f"{error} What is solved is kept for the next try."
        return Outcome(naming.input_path(output.given), None, "failed", why)


def _keep_unsaved_work(plan: list[Output | Outcome]) -> None:
    for output in (step for step in plan if isinstance(step, Output)):
        with suppress(StorageError):  # the job may be stopping for that very reason
            output.parts.save()
