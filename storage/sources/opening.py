"""From the paths that a user names to opened sources."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ...optics import InputError
from ..errors import reading
from ..results.files import is_result
from .finding import data_files, inputs_below, inputs_in, planes_as_text, planes_in_folders
from .formats import READERS, is_store, open_file, peeker
from .image_series import open_image_series, open_planes_among
from .numbering import are_one_series, is_alphabetical
from .stack import Source


def open_source(
    given: str | Path | Sequence[str | Path], channel: int | None = None, planes: int | None = None
) -> Source:
    """Open a run, file or folder, or single images that make one stack. Reads no pixels yet.

    `channel`, counted from 1, is needed only where there are several. `planes`, the length of
    the user's z list, settles whether an image named unlike the others is a plane.
    """
    if not isinstance(given, str | Path):
        return _open_listed([Path(file) for file in given], channel, planes)
    path = Path(given)
    if is_result(path):
        raise InputError(f"{path} is a phase result, not the camera's frames. Name those instead.")
    with reading(path):
        if path.is_dir() and not is_store(path):
            return _open_folder(path, channel, planes)
    return open_file(path, channel)


def read_image(path: str | Path, channel: int | None = None) -> NDArray[Any]:
    """One grey image, such as a dark or a flat. Several frames are averaged."""
    with open_source(path, channel) as source:
        stack = source.stacks[0]
        return stack[0] if len(stack) == 1 else stack.mean()


def _open_listed(files: list[Path], channel: int | None, planes: int | None) -> Source:
    folder, peek = files[0].parent, peeker(channel)
    readable = [file for file in files if file.suffix.lower() in READERS]
    if is_alphabetical(files) and (len(readable) > 2 or are_one_series(readable)):
        return open_planes_among(folder, readable, files, channel, peek, planes)
    return open_image_series(folder, files, channel, peek, keep_order=True)


def _open_folder(folder: Path, channel: int | None, planes: int | None) -> Source:
    peek = peeker(channel)
    found = inputs_in(folder, peek)
    if len(found) > 1:
        raise InputError(f"{folder} holds several stacks. Name one, such as {found[0]}.")
    if found and found != [folder]:
        return open_source(found[0], channel, planes)
    files = data_files(folder)
    if len(files) < 2 and (apart := planes_in_folders(folder)):
        raise InputError(
            f"{folder} has its images one to a folder. If they are one stack, name them "
            f"together: {folder / '*' / f'*{apart[0].suffix}'}"
        )
    if len(files) < 2 and (tables := planes_as_text(folder)):
        raise InputError(
            f"{folder} holds its planes as text, such as {tables[0].name}. Save them as TIFF, for "
            "example from Fiji's Import > Text Image."
        )
    if not files:
        raise InputError(f"{folder} holds no stack, and no TIFF, PNG, BMP or JPEG planes.")
    seen = [*files, *inputs_below(folder, peek)]
    return open_planes_among(folder, files, seen, channel, peek, planes)
