"""Opens the windows, or says why none can open."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..optics import PhasescopeError


def why_no_window() -> str | None:
    """None if a window can open here; otherwise the cause and its remedy."""
    needed = all(map(find_spec, ("napari", "pyqtgraph", "qtpy")))
    if not (needed and any(map(find_spec, ("PyQt6", "PySide6")))):
        return 'The windows need napari and Qt. In the clone, run: pip install ".[gui]"'
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY"))):
        return "There is no screen to open a window on. Use a desktop session or `ssh -X`."
    return None


def view(path: str | Path, frame_and_truth: tuple[Any, Any] | None = None) -> None:
    """Show a run, a result or a stack in napari, until the window is closed."""
    from .contents import ComparedContents, open_contents

    path = Path(path)
    contents = ComparedContents(path, *frame_and_truth) if frame_and_truth else open_contents(path)
    _require_window()
    with _starting_up():
        import napari

        from .browser import browse
        from .event_loop import run_event_loop

        browse(napari.Viewer(title=f"{contents.path.name} - phasescope"), contents)
    run_event_loop()


def bench_application(bench: str | None = None) -> None:
    """Run the bench application, connected to `bench` if one is named, until it is closed."""
    _require_window()
    from ..devices import load_bench

    if bench is not None:
        load_bench(bench)  # a faulty bench file is refused before the window opens
    with _starting_up():
        from .event_loop import run_event_loop
        from .window import open_window

        window = open_window(bench)
    try:
        run_event_loop()
    finally:
        window.shut_down()
    if window.session.left_unsafe:
        raise window.session.left_unsafe


@contextmanager
def _starting_up() -> Iterator[None]:
    """It makes a million objects that stay, which the collector would sift again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _require_window() -> None:
    if reason := why_no_window():
        raise PhasescopeError(reason)
