"""The whole job: check every input and output first, then solve what is left."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ...optics import Cancelled, InputError, PhasescopeError, Progress
from ...storage import Input, find_inputs
from . import naming
from .cluster import solve_on_cluster
from .inputs import Opened, open_input
from .local import solve_locally
from .output import Outcome, Output
from .settings import Settings


class Incomplete(PhasescopeError):
    """Some inputs gave no whole result. `outcomes` has every one, the good ones too."""

    def __init__(self, outcomes: list[Outcome]) -> None:
        self.outcomes = outcomes
        errors = [outcome.error for outcome in outcomes if outcome.error]
        if len(outcomes) > 1:
            named = ((str(o.input), o.error) for o in outcomes if o.error)
            errors = [error if name in error else f"{name}: {error}" for name, error in named]
            errors.insert(0, f"{len(errors)} of {len(outcomes)} results are not whole.")
        super().__init__("\n".join(errors))

    def __reduce__(self) -> tuple[Any, ...]:
        return Incomplete, (self.outcomes,)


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
    naming.check_pattern(Path(output))
    found = _inputs([inputs] if isinstance(inputs, str | Path) else inputs, settings)
    plan = list(_plan(found, Path(output), settings, overwrite, progress))
    outcomes = []
    for outcome in _carry_out(plan, settings, scheduler, progress):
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
    inputs: list[Input], pattern: Path, settings: Settings, overwrite: bool, progress: Progress
) -> Iterator[Output | Outcome]:
    identity = settings.identity()
    protected = _with_folders([*_named_files(inputs), *settings.files().values()])
    seen: set[tuple[Path, ...]] = set()
    for given, name in zip(inputs, naming.input_names(inputs), strict=True):
        progress.update(0, f"Reading {name}")
        try:
            with open_input(given, settings) as opened:
                # Each file of a Micro-Manager or OME data set opens the whole set.
                if (files := tuple(opened.source.files)) in seen:
                    continue
                seen.add(files)
                protected |= _with_folders(files)
                made_from = {"input": opened.source.digest()} | identity
                for position, path in _output_paths(opened, pattern, name, len(inputs)).items():
                    _refuse_to_replace(path, protected)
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


def _carry_out(
    plan: list[Output | Outcome], settings: Settings, scheduler: str | None, progress: Progress
) -> Iterator[Outcome]:
    yield from (step for step in plan if isinstance(step, Outcome))
    outputs = [step for step in plan if isinstance(step, Output)]
    yield from (_finish(output) for output in outputs if not output.todo)
    if unsolved := [output for output in outputs if output.todo]:
        if scheduler is None:
            yield from map(_finish, solve_locally(unsolved, settings, progress))
        else:
            yield from map(_finish, solve_on_cluster(unsolved, settings, scheduler, progress))


def _finish(output: Output) -> Outcome:
    try:
        return output.finish()
    except InputError as error:
        return Outcome(naming.input_path(output.given), None, "failed", str(error))
