"""Reconstructions that someone waits to see. Each can run in a process of its own."""

from dataclasses import dataclass, replace
from pathlib import Path

from numpy.typing import NDArray

from ..optics import InputError, PhaseResult, Progress
from ..storage import RunWriter, Stack, open_source
from .batch import Settings, reconstruct_stack


@dataclass(frozen=True)
class Preview:
    """A result, with the middle frame of its stack."""

    frame: NDArray
    result: PhaseResult
    simulated: bool = False


def refine_run(path: Path, progress: Progress | None = None) -> PhaseResult:
    """Reconstructs each time point and saves it in the run beside GP-TIE's. Returns the last."""
    progress = progress or Progress()
    with open_source(path) as source, RunWriter.resume(path) as writer:
        count = len(source.stacks)
        for done, stack in enumerate(source.stacks):
            part = progress.part(done / count, (done + 1) / count)
            writer.save_phase(reconstruct_stack(stack, Settings(), part), stack.timepoint)
        return writer.run.phase(source.stacks[-1].timepoint)


def reconstruct_one(
    given: Path | NDArray, number: int, settings: Settings, progress: Progress | None = None
) -> Preview:
    """Stack `number`, from 1, of a file or folder, or of an array (..., plane, y, x)."""
    if isinstance(given, Path):
        with settings.open(given) as source:
            _check_number(number, len(source.stacks))
            preview = _preview(source.stacks[number - 1], settings, progress)
            return replace(preview, simulated=source.simulated)
    stacks = given.reshape(-1, *given.shape[-3:])
    _check_number(number, len(stacks))
    planes = stacks[number - 1]
    return _preview(Stack(Path("the layer"), planes.shape, planes.__getitem__), settings, progress)


def _check_number(number: int, count: int) -> None:
    if not 1 <= number <= count:
        raise InputError(f"There is no stack {number}: this input holds {count}.")


def _preview(stack: Stack, settings: Settings, progress: Progress | None) -> Preview:
    return Preview(stack[len(stack) // 2], reconstruct_stack(stack, settings, progress=progress))
