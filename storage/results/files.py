"""Saving and opening results, in the format that the name's ending asks for."""

import importlib
from collections.abc import Iterable, Sized
from pathlib import Path
from types import ModuleType
from typing import Any

from ...optics import InputError, PhaseResult
from ..durable import atomic_output, refuse_existing
from ..errors import reading, refuse_newer_format
from ..room import require_writable
from ..runs.header import is_run
from .description import FORMAT_VERSION, Series, StoredResult

FORMATS = {
    ".ome.zarr": "ome_zarr",
    ".zarr": "ome_zarr",
    ".tif": "imagej",
    ".tiff": "imagej",
    ".npy": "npy",
}


def result_ending(path: Path) -> str | None:
    return next((ending for ending in FORMATS if path.name.lower().endswith(ending)), None)


def check_output(path: str | Path, overwrite: bool = False) -> None:
    """Raises now what `save_result` would raise after the work is done."""
    path = Path(path)
    _format(path)
    if is_run(path):
        raise InputError(f"{path} is a run of raw frames, never replaced by a result. Rename one.")
    refuse_existing(path, overwrite)
    require_writable(path)


def save_result(
    path: str | Path,
    results: PhaseResult | Iterable[PhaseResult],
    count: int | None = None,
    overwrite: bool = False,
    source: dict[str, Any] | None = None,
    interval_s: float | None = None,
) -> None:
    """Save one result, or time points. Given their `count`, those are streamed to disk."""
    path = Path(path)
    check_output(path, overwrite)
    if isinstance(results, PhaseResult):
        results = [results]
    if count is None:
        results = results if isinstance(results, Sized) else list(results)
        count = len(results)
    rest = iter(results)
    series = Series(next(rest), rest, count, interval_s, source or {})
    with atomic_output(path, overwrite) as draft:
        _format(path).write(draft, series)


def is_result(path: str | Path) -> bool:
    return bool(_document(Path(path)))


def open_result(path: str | Path) -> StoredResult:
    path = Path(path)
    if not path.exists():
        raise InputError(f"There is no result at {path}. Check the name.")
    document = _document(path)
    if not document:
        raise InputError(f"{path} is not a result that phasescope saved, or it is cut off.")
    with reading(path):
        refuse_newer_format(path, document["format_version"], FORMAT_VERSION)
        return StoredResult(path, document, *_format(path).read_images(path))


def _document(path: Path) -> dict[str, Any]:
    try:
        with reading(path):
            document = _format(path).read_document(path)
            return document if document.get("content") == "phase" else {}
    except InputError:
        return {}


def _format(path: Path) -> ModuleType:
    ending = result_ending(path)
    if ending is None:
        raise InputError(f"The name {path.name} must end in .ome.zarr, .tif or .npy.")
    return importlib.import_module(f".{FORMATS[ending]}", __package__)
