"""Which reader opens which file."""

import importlib
from pathlib import Path

from ...optics import InputError
from ..errors import reading
from ..runs.header import is_run
from .stack import Source

# Modules are imported on use: tensorstore and SciPy are slow to load.
READERS = {
    **dict.fromkeys((".tif", ".tiff", ".btf", ".tf8"), "tiff.open_tiff"),
    **dict.fromkeys((".png", ".bmp", ".jpg", ".jpeg"), "pictures.open_picture"),
    ".npy": "npy.open_npy",
    ".mat": "matlab.open_matlab",
}
VENDORS = {".czi", ".dv", ".ims", ".lif", ".lsm", ".nd2", ".oib", ".oir", ".sif", ".stk", ".vsi"}
"""Microscope makers' stacks, which have to be exported first."""


def is_store(folder: Path) -> bool:
    return is_run(folder) or any((folder / name).exists() for name in ("zarr.json", ".zgroup"))


def open_file(path: Path, channel: int | None) -> Source:
    if not path.exists():
        raise InputError(f"There is no file or folder {path}. Check the name.")
    if path.is_dir():
        reader = "run.open_run" if is_run(path) else "ome_zarr.open_ome_zarr"
    elif not (reader := READERS.get(path.suffix.lower())):
        raise InputError(
            f"Cannot read {path}: phasescope reads runs, OME-Zarr, TIFF, .npy, .mat, and folders "
            "of TIFF, PNG, BMP or JPEG. Export it from Fiji as TIFF."
        )
    module, function = reader.split(".")
    open_format = getattr(importlib.import_module(f".{module}", __package__), function)
    with reading(path):
        return open_format(path, channel)
