"""From the paths that a user names to opened sources."""

import importlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from natsort import natsorted
from numpy.typing import NDArray

from ...optics import InputError
from ..errors import reading
from ..results.files import is_result
from ..runs.header import is_run
from . import names
from .image_series import open_image_series
from .stack import Source

# Modules are imported on use: tensorstore and SciPy are slow to load.
READERS = {
    **dict.fromkeys((".tif", ".tiff", ".btf", ".tf8"), "tiff.open_tiff"),
    **dict.fromkeys((".png", ".bmp", ".jpg", ".jpeg"), "pictures.open_picture"),
    ".npy": "npy.open_npy",
    ".mat": "matlab.open_matlab",
}
Input = Path | tuple[Path, ...]
"""A file or folder, or the image files of one stack."""


def open_source(given: str | Path | Sequence[str | Path], channel: int | None = None) -> Source:
    """Open a run, file or folder, or single images that make one stack. Reads no pixels yet.

    `channel`, counted from 1, is needed only where there are several.
    """
    if not isinstance(given, str | Path):
        return _open_listed([Path(file) for file in given], channel)
    path = Path(given)
    if is_result(path):
        raise InputError(f"{path} is a phase result, not the camera's frames. Name those instead.")
    if path.is_dir() and not _is_store(path):
        return _open_folder(path, channel)
    return _open_file(path, channel)


def read_image(path: str | Path, channel: int | None = None) -> NDArray[Any]:
    """One grey image, such as a dark or a flat. Several frames are averaged."""
    with open_source(path, channel) as source:
        stack = source.stacks[0]
        return stack[0] if len(stack) == 1 else stack.mean()


def find_inputs(paths: Sequence[str | Path], channel: int | None = None) -> list[Input]:
    """Single images named together are one stack; a folder of stacks stands for each of them."""
    given = [Path(path) for path in paths]
    # The second time that `*.tif` is typed, it takes in the results of the first.
    given = [path for path in given if not is_result(path)] or given
    if len(given) > 1 and all(path.is_file() for path in given) and _are_planes(given, channel):
        return [tuple(given)]
    return [found for path in given for found in _inputs_in(path, channel) or [path]]


def _inputs_in(path: Path, channel: int | None) -> list[Path]:
    if not path.is_dir() or _is_store(path):
        return [path]
    files = _data_files(path)
    stacks, singles, broken = _sort_files(files, channel)
    folders = [child for child in _children(path) if child.is_dir() and not child.is_symlink()]
    stacks += [folder for folder in folders if _is_store(folder) and not is_result(folder)]
    if len(names.likely_planes([*singles, *broken])) > max(1, len(stacks)):
        return [path]
    inner = [found for f in folders if not _is_store(f) for found in _inputs_in(f, channel)]
    # A file that cannot be opened may be a damaged stack, which must not go unreported.
    return natsorted([*stacks, *names.likely_planes(broken), *inner])


def _sort_files(
    files: list[Path], channel: int | None
) -> tuple[list[Path], list[Path], list[Path]]:
    """Stacks, single images and unreadable files. One file stands for a data set of several."""
    stacks, singles, broken, covered = [], [], [], set()
    for file in files:
        if file.resolve() not in covered:
            try:
                with _open_file(file, channel) as source:
                    covered.update(source.files)
                    (stacks if sum(map(len, source.stacks)) > 1 else singles).append(file)
            except InputError:
                broken.append(file)
    return stacks, singles, broken


def _is_store(folder: Path) -> bool:
    return is_run(folder) or any((folder / name).exists() for name in ("zarr.json", ".zgroup"))


def _children(folder: Path) -> list[Path]:
    return natsorted(child for child in folder.iterdir() if not child.name.startswith("."))


def _data_files(folder: Path) -> list[Path]:
    files = [f for f in _children(folder) if f.suffix.lower() in READERS and f.is_file()]
    return [file for file in files if not is_result(file)]


def _are_planes(files: list[Path], channel: int | None) -> bool:
    stacks, singles, _ = _sort_files(files, channel)
    return bool(singles) and not stacks


def _open_file(path: Path, channel: int | None) -> Source:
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


def _open_listed(files: list[Path], channel: int | None) -> Source:
    # A shell lists `folder/*` as 1, 10, 2, strays and all. Any other order was typed, and is meant.
    alphabetical = [
        sorted(files, key=lambda file: file.name),
        sorted(files, key=lambda file: "".join(filter(str.isalnum, file.name.lower()))),
    ]
    likely = names.likely_planes([file for file in files if file.suffix.lower() in READERS])
    globbed = files in alphabetical and names.are_one_series(likely)
    planes = likely if globbed else files
    source = open_image_series(files[0].parent, planes, channel, _open_file, keep_order=not globbed)
    source.stacks = [replace(stack, order_doubt=None) for stack in source.stacks]
    return _note_left_out(source, set(files) - set(planes))


def _note_left_out(source: Source, strays: set[Path]) -> Source:
    if strays:
        listed = ", ".join(file.name for file in natsorted(strays)[:10])
        source.notes.append(f"Left out, as not named like the planes: {listed}")
    return source


def _open_folder(folder: Path, channel: int | None) -> Source:
    found = _inputs_in(folder, channel)
    if len(found) > 1:
        raise InputError(f"{folder} holds several stacks. Name one, such as {found[0]}.")
    if found and found != [folder]:
        return open_source(found[0], channel)
    files = _data_files(folder)
    if not files:
        raise InputError(f"{folder} holds no TIFF, PNG, BMP, JPEG, .npy or .mat images.")
    planes = names.choose_planes(folder, files)
    source = open_image_series(folder, planes, channel, _open_file, keep_order=False)
    return _note_left_out(source, set(files) - set(planes))
