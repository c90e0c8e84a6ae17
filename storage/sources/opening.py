"""From the paths that a user names to opened sources."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from natsort import natsorted
from numpy.typing import NDArray

from ...optics import InputError
from ..results.files import is_result
from . import names
from .finding import data_files, inputs_below, inputs_in
from .formats import READERS, is_store, open_file
from .image_series import open_image_series
from .stack import Source


def open_source(given: str | Path | Sequence[str | Path], channel: int | None = None) -> Source:
    """Open a run, file or folder, or single images that make one stack. Reads no pixels yet.

    `channel`, counted from 1, is needed only where there are several.
    """
    if not isinstance(given, str | Path):
        return _open_listed([Path(file) for file in given], channel)
    path = Path(given)
    if is_result(path):
        raise InputError(f"{path} is a phase result, not the camera's frames. Name those instead.")
    if path.is_dir() and not is_store(path):
        return _open_folder(path, channel)
    return open_file(path, channel)


def read_image(path: str | Path, channel: int | None = None) -> NDArray[Any]:
    """One grey image, such as a dark or a flat. Several frames are averaged."""
    with open_source(path, channel) as source:
        stack = source.stacks[0]
        return stack[0] if len(stack) == 1 else stack.mean()


def _open_listed(files: list[Path], channel: int | None) -> Source:
    folder = files[0].parent
    readable = [file for file in files if file.suffix.lower() in READERS]
    if names.is_alphabetical(files) and (len(readable) > 2 or names.are_one_series(readable)):
        return _open_planes(folder, readable, files, channel)
    return open_image_series(folder, files, channel, open_file, keep_order=True)


def _open_folder(folder: Path, channel: int | None) -> Source:
    found = inputs_in(folder, channel)
    if len(found) > 1:
        raise InputError(f"{folder} holds several stacks. Name one, such as {found[0]}.")
    if found and found != [folder]:
        return open_source(found[0], channel)
    files = data_files(folder)
    if not files:
        raise InputError(f"{folder} holds no TIFF, PNG, BMP, JPEG, .npy or .mat images.")
    return _open_planes(folder, files, [*files, *inputs_below(folder, channel)], channel)


def _open_planes(folder: Path, files: list[Path], seen: list[Path], channel: int | None) -> Source:
    """Chooses and orders the planes by their names, and says what else was `seen`."""
    planes = names.choose_planes(folder, files)
    source = open_image_series(folder, planes, channel, open_file, keep_order=False)
    if strays := natsorted(set(seen) - set(planes)):
        listed = ", ".join(file.name for file in strays[:10])
        source.notes.append(f"Left out, as not named like the planes: {listed}")
    return source
