"""What a run, result or stack looks like as napari layers, read only as it is shown.

`open_contents` chooses the kind. Nothing here imports Qt.
"""

from pathlib import Path

from ...optics import InputError
from ...storage import Run, is_result, is_run
from .base import Contents, LayerData
from .demo import ComparedContents
from .files import ResultContents, SourceContents
from .runs import StackContents, SweepContents

__all__ = ["ComparedContents", "Contents", "LayerData", "open_contents"]


def open_contents(path: Path) -> Contents:
    if not path.exists():
        raise InputError(f"There is nothing at {path}. Check the name.")
    if is_run(path):
        run = Run(path)
        return SweepContents(run) if run.header.kind == "sweep" else StackContents(run)
    return ResultContents(path) if is_result(path) else SourceContents(path)
