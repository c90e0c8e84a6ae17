"""Where new runs go, and opening what is there in another window."""

import re
import sys
from itertools import count
from pathlib import Path

import platformdirs
from qtpy.QtCore import QProcess, QUrl
from qtpy.QtGui import QDesktopServices


def default_folder() -> str:
    return str(platformdirs.user_documents_path() / "phasescope")


def unused_path(folder: Path, name: str, ending: str = ".ome.zarr") -> Path:
    """`name-001`, or the next number that is free. The run keeps the name as it was typed."""
    stem = re.sub(r"[^\w+-]+", "_", name).strip("_-")[:60] or "run"
    paths = (folder / f"{stem}-{number:03d}{ending}" for number in count(1))
    return next(path for path in paths if not path.exists())


def open_on_desktop(path: Path) -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(str(path.absolute())))


def view_in_own_window(path: Path) -> None:
    """In another process, so that opening and browsing it cannot stall the bench."""
    QProcess.startDetached(sys.executable, ["-m", "phasescope.cli", "view", str(path.absolute())])
