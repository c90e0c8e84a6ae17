"""What napari.yaml offers to any napari window: widgets, a reader and sample data.

napari imports this to ask whether we read a file, so all that is heavy is imported on use.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..storage import is_result, is_run
from .contents import LayerData, open_contents


def reader_for(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    if isinstance(path, str) and (is_run(path) or is_result(path)):
        return lambda chosen: open_contents(Path(chosen)).layers()
    return None


def simulated_stack() -> list[LayerData]:
    """Taken on the simulated bench on first use, and kept in the user's data folder."""
    from ..acquisition import StackPlan, acquire_stack, bench_schedule
    from ..devices import open_bench
    from ..storage import Run, user_folder

    path = user_folder("samples") / "simulated-cells.ome.zarr"
    if not (is_run(path) and Run(path).phase_timepoints):
        with open_bench("sim") as bench:
            acquire_stack(bench, StackPlan(bench_schedule(bench)), path, overwrite=True)
    return open_contents(path).layers()


def bench_widget() -> Any:
    """A window has one bench application, which outlives the closing of its dock."""
    from .window import BenchWindow

    workspace = _workspace()
    return workspace.bench_window or BenchWindow(workspace)


def reconstruct_widget() -> Any:
    from .panels.reconstruct import ReconstructPanel

    return ReconstructPanel(_workspace())


def measure_widget() -> Any:
    from .panels.measure import MeasurePanel

    return MeasurePanel(_workspace())


def _workspace() -> Any:
    from napari import current_viewer

    from .workspace import workspace_of

    viewer = current_viewer()
    assert viewer is not None
    return workspace_of(viewer)
