"""Whether a job's output can be written, asked before the work starts."""

import shutil
import tempfile
from pathlib import Path

from .errors import DiskFull, writing


def require_writable(path: Path) -> None:
    with writing(path):
        tempfile.TemporaryFile(dir=_nearest_folder(path)).close()


def require_room(path: Path, size_bytes: int, remedy: str) -> None:
    if size_bytes > (free := free_bytes(path)):
        raise DiskFull(
            f"This run needs {bytes_text(size_bytes)}, and the disk that holds {path} has only "
            f"{bytes_text(free)} free. {remedy}"
        )


def free_bytes(path: Path) -> int:
    return shutil.disk_usage(path if path.is_dir() else _nearest_folder(path)).free


def bytes_text(size_bytes: int) -> str:
    return f"{size_bytes / 1e9:,.1f} GB" if size_bytes >= 1e9 else f"{size_bytes / 1e6:,.1f} MB"


def _nearest_folder(path: Path) -> Path:
    return next(folder for folder in path.absolute().parents if folder.exists())
