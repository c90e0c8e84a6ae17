"""Which reader opens which file."""

import importlib
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ...optics import InputError
from ..durable import is_zarr
from ..errors import reading
from ..runs.header import is_run
from .stack import Source, Stack

# Modules are imported on use: tensorstore and SciPy are slow to load.
READERS = {
    **dict.fromkeys((".tif", ".tiff", ".btf", ".tf8"), "tiff.open_tiff"),
    **dict.fromkeys((".png", ".bmp", ".jpg", ".jpeg"), "pictures.open_picture"),
    ".npy": "npy.open_npy",
    ".mat": "matlab.open_matlab",
}
TO_EXPORT = {
    *(".czi", ".dcimg", ".dv", ".ims", ".lif", ".lsm", ".nd2", ".oib", ".oir", ".sif", ".spe"),
    *(".stk", ".vsi", ".zvi", ".fit", ".fits", ".pgm", ".h5", ".hdf5", ".npz"),
}
"""Files that hold frames in a form that we do not read. They must not go unreported."""


class Glance(NamedTuple):
    """What a file holds, with the file closed again."""

    first: Stack
    planes: int
    files: list[Path]


Peek = Callable[[Path], Glance]


def is_store(folder: Path) -> bool:
    return is_zarr(folder) or is_run(folder)


def open_file(path: Path, channel: int | None) -> Source:
    if not path.exists():
        raise InputError(f"There is no file or folder {path}. Check the name.")
    if path.is_dir():
        reader = "run.open_run" if is_run(path) else "ome_zarr.open_ome_zarr"
    elif not (reader := READERS.get(path.suffix.lower())):
        raise InputError(
            f"Cannot read {path}: phasescope reads runs, OME-Zarr, TIFF, .npy, .mat, and folders "
            "of TIFF, PNG, BMP or JPEG. Save it as TIFF, for example from Fiji."
        )
    module, function = reader.split(".")
    open_format = getattr(importlib.import_module(f".{module}", __package__), function)
    with reading(path):
        return open_format(path, channel)


def peeker(channel: int | None) -> Peek:
    """Remembers what it saw, so that sorting a folder and reading it open each file once."""
    return cache(partial(_glance, channel))


def _glance(channel: int | None, path: Path) -> Glance:
    def read(plane: int) -> NDArray[Any]:
        with open_file(path, channel) as again:
            return again.stacks[0][plane]

    with open_file(path, channel) as source:
        first = replace(source.stacks[0], read_plane=read)
        return Glance(first, sum(map(len, source.stacks)), source.files)
