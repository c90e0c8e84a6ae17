"""Which inputs the paths that a user names stand for."""

from collections.abc import Sequence
from pathlib import Path

from natsort import natsorted

from ...optics import InputError
from ..results.files import is_result
from . import names
from .formats import READERS, VENDORS, is_store, open_file
from .stack import NoImages

Input = Path | tuple[Path, ...]
"""A file or folder, or the image files of one stack."""


def find_inputs(paths: Sequence[str | Path], channel: int | None = None) -> list[Input]:
    """Single images named together are one stack; a folder of stacks stands for each of them."""
    given = [Path(path) for path in paths]
    if _is_whole_listing(given):
        folder = given[0].parent
        if any(path.is_dir() for path in given) and inputs_in(folder, channel) == [folder]:
            return [folder]
        given = [
            p for p in given if p.is_dir() or p.suffix.lower() in {*READERS, *VENDORS}
        ] or given
    # The second time that `*.tif` is typed, it takes in the results of the first.
    given = [path for path in given if not is_result(path)] or given
    if len(given) > 1 and all(path.is_file() for path in given):
        stacks, singles, _ = _sort_files(given, channel)
        if singles and not stacks:
            return [tuple(given)]
    found = [one for path in given for one in inputs_in(path, channel) or [path]]
    return list({path.resolve(): path for path in found}.values())


def inputs_in(path: Path, channel: int | None) -> list[Path]:
    """A folder whose own images are a stack's planes stands for itself."""
    if not path.is_dir() or is_store(path):
        return [path]
    stacks, singles, broken = _sort_files(data_files(path), channel)
    stacks += inputs_below(path, channel)
    planes = names.likely_planes([*singles, *broken]) if singles else []
    rivals = sum(not names.is_stray(stack) for stack in stacks)
    # Two images beside a stack are more often snapshots than a stack of their own.
    if len(planes) > (max(2, rivals) if rivals else 1):
        return [path]
    # What cannot be opened may be a stack, which must not go unreported.
    return natsorted([*stacks, *names.likely_planes(broken), *_not_exported(path, stacks)])


def inputs_below(folder: Path, channel: int | None) -> list[Path]:
    inner = [child for child in _children(folder) if child.is_dir() and not _leads_back(child)]
    return [found for f in inner if not is_result(f) for found in inputs_in(f, channel)]


def data_files(folder: Path) -> list[Path]:
    files = [f for f in _children(folder) if f.suffix.lower() in READERS and not f.is_dir()]
    return [file for file in files if not is_result(file)]


def _sort_files(
    files: list[Path], channel: int | None
) -> tuple[list[Path], list[Path], list[Path]]:
    """Stacks, single images and unreadable files. One file stands for a data set of several."""
    stacks, singles, broken, covered = [], [], [], set()
    for file in files:
        if file.resolve() not in covered:
            try:
                with open_file(file, channel) as source:
                    covered.update(source.files)
                    (stacks if sum(map(len, source.stacks)) > 1 else singles).append(file)
            except NoImages:
                continue
            except InputError:
                broken.append(file)
    return stacks, singles, broken


def _not_exported(folder: Path, stacks: list[Path]) -> list[Path]:
    """Files in a maker's own format, with no stack named after them."""
    named = [stack.relative_to(folder).parts[0] for stack in stacks]
    theirs = [file for file in _children(folder) if file.suffix.lower() in VENDORS]
    return [file for file in theirs if not any(name.startswith(file.stem) for name in named)]


def _is_whole_listing(given: list[Path]) -> bool:
    """As a shell expands `folder/*`, stray files and all."""
    folder = given[0].parent if len(given) > 1 else None
    return folder is not None and folder.is_dir() and set(given) == set(_children(folder))


def _leads_back(folder: Path) -> bool:
    target = folder.resolve()
    return any(above.resolve().is_relative_to(target) for above in folder.parents)


def _children(folder: Path) -> list[Path]:
    return natsorted(child for child in folder.iterdir() if not child.name.startswith("."))
