"""Writing so that a kill or a power cut leaves the old state or the new one, never a mixture."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..optics import InputError
from .errors import writing


def plain_json(value: Any) -> Any:
    """`value` as it reads back from strict JSON: lists for arrays, None for NaN."""

    def convert(item: object) -> object:
        if isinstance(item, np.ndarray | np.generic):
            return item.tolist()
        if isinstance(item, os.PathLike):
            return os.fspath(item)
        raise TypeError(f"A {type(item).__name__} cannot be stored as JSON.")

    return json.loads(json.dumps(value, default=convert), parse_constant=lambda _: None)


def sync_folder(folder: Path) -> None:
    """Make new names in `folder` outlast a power cut."""
    # Windows and some network shares cannot sync a folder; they journal names by themselves.
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def write_synced(path: Path, content: bytes | memoryview) -> None:
    """`path` appears whole or not at all. One writer at a time in a folder."""
    unfinished = path.with_name(".unfinished")
    try:
        with unfinished.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    except BaseException:
        unfinished.unlink(missing_ok=True)
        raise
    sync_folder(path.parent)


def is_zarr(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("zarr.json", ".zgroup", ".zarray"))


def refuse_existing(path: Path, overwrite: bool) -> None:
    """Even with `overwrite`, the only folder that is ever deleted is a Zarr store."""
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if not overwrite:
        raise InputError(f"{path} already exists. Choose another name, or add --overwrite.")
    if path.is_dir() and not is_zarr(path):
        raise InputError(f"{path} is a folder with other files in it. Choose another name.")


@contextmanager
def atomic_output(path: str | Path, overwrite: bool = False) -> Iterator[Path]:
    """Gives a temporary name for a file or folder, which moves to `path` once it is whole."""
    path = Path(path).absolute()
    refuse_existing(path, overwrite)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".phasescope-", dir=path.parent))
        draft = scratch / path.name
        try:
            yield draft
            refuse_existing(path, overwrite)
            _move_into_place(draft, path)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _move_into_place(draft: Path, path: Path) -> None:
    if draft.is_file():
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
    if path.is_dir() or (path.exists() and draft.is_dir()):
        replaced = path.rename(draft.with_name(f"{draft.name}.replaced"))
        try:
            draft.rename(path)
        except BaseException:
            replaced.rename(path)
            raise
    else:
        draft.replace(path)
    sync_folder(path.parent)
