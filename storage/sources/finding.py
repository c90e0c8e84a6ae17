"""Which inputs the paths that a user names stand for."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from natsort import natsorted

from ...optics import InputError
from ..results.files import is_result
from . import names
from .formats import READERS, TO_EXPORT, Peek, is_store, peeker
from .numbering import form, without_z
from .stack import NoImages

Input = Path | tuple[Path, ...]
"""A file or folder, or the image files of one stack."""
_SYSTEM_FOLDERS = {"$RECYCLE.BIN", "System Volume Information", "lost+found", "@eaDir", "#recycle"}
_SMALLEST_STACK_BYTES = 2**14
_TEXT = {".asc", ".csv", ".dat", ".tsv", ".txt"}
_TEXT_LOOKED_AT_BYTES = 2**18
_WIDE_ROW = re.compile(rb"\s*(?:[-+]?\d[\d.eE+-]*[ \t,;]+){31}[-+]?\d")


def find_inputs(paths: Sequence[str | Path], channel: int | None = None) -> list[Input]:
    """Single images named together are one stack; a folder of stacks stands for each of them."""
    given, peek = [Path(path) for path in paths], peeker(channel)
    if _is_whole_listing(given):
        folder = given[0].parent
        if any(path.is_dir() for path in given) and inputs_in(folder, peek) == [folder]:
            return [folder]
        given = [
            p for p in given if p.is_dir() or p.suffix.lower() in {*READERS, *TO_EXPORT}
        ] or given
    # The second time that `*.tif` is typed, it takes in the results of the first.
    given = [path for path in given if not is_result(path)] or given
    if len(given) > 1 and all(path.is_file() for path in given):
        stacks, singles, _ = _sort_files(given, peek)
        if singles and not stacks:
            return [tuple(given)]
    found = [one for path in given for one in inputs_in(path, peek) or [path]]
    return list({path.resolve(): path for path in found}.values())


def inputs_in(path: Path, peek: Peek) -> list[Path]:
    """A folder whose own images are a stack's planes stands for itself."""
    if not path.is_dir() or is_store(path):
        return [path]
    stacks, singles, broken = _sort_files(data_files(path), peek)
    stacks += inputs_below(path, peek)
    planes = names.likely_planes([*singles, *broken]) if singles else []
    rivals = sum(not names.is_stray(stack) for stack in stacks)
    # Two images beside a stack are more often snapshots than a stack of their own.
    if len(planes) > (max(2, rivals) if rivals else 1):
        return [path]
    if not stacks and (len(planes_in_folders(path)) > 1 or planes_as_text(path)):
        return [path]
    # What cannot be opened may be a stack, which must not go unreported.
    return natsorted([*stacks, *names.likely_planes(broken), *_not_exported(path, stacks)])


def inputs_below(folder: Path, peek: Peek) -> list[Path]:
    found = []
    for child in _children(folder):
        try:
            if child.is_dir() and not _leads_back(child) and not is_result(child):
                found += inputs_in(child, peek)
        except PermissionError:  # it is reported when it is opened, and stops no other
            found.append(child)
    return found


def planes_in_folders(folder: Path) -> list[Path]:
    """Planes saved one to a folder that is named for its z, as in `z10/image.tif`."""
    inner = [child for child in _children(folder) if "#" in without_z(child) and child.is_dir()]
    return [files[0] for files in map(data_files, inner) if len(files) == 1]


def planes_as_text(folder: Path) -> list[Path]:
    """Two or more tables of counts with like names, as some cameras' programs export them."""
    tables = [file for file in _children(folder) if file.suffix.lower() in _TEXT]
    forms = Counter(map(form, tables))
    return [file for file in tables if forms[form(file)] > 1 and _is_wide_table(file)]


def _is_wide_table(file: Path) -> bool:
    """Logs, z lists and measurements are narrow, or short."""
    with suppress(OSError), file.open("rb") as text:
        lines = text.read(_TEXT_LOOKED_AT_BYTES).splitlines()
        return sum(bool(_WIDE_ROW.match(line)) for line in lines) > 2
    return False


def data_files(folder: Path) -> list[Path]:
    files = [f for f in _children(folder) if f.suffix.lower() in READERS and not f.is_dir()]
    return [file for file in files if not is_result(file)]


def _sort_files(files: list[Path], peek: Peek) -> tuple[list[Path], list[Path], list[Path]]:
    """Stacks, single images and unreadable files. One file stands for a data set of several."""
    stacks, singles, broken, covered = [], [], [], set()
    for file in files:
        if file.resolve() not in covered:
            try:
                covered.update(peek(file).files)
                (stacks if peek(file).planes > 1 else singles).append(file)
            except NoImages:
                continue
            except InputError:
                broken.append(file)
    return stacks, singles, broken


def _not_exported(folder: Path, stacks: list[Path]) -> list[Path]:
    """Files in a form that we do not read, with no stack named after them."""
    named = [stack.relative_to(folder).parts[0] for stack in stacks]
    theirs = [file for file in _children(folder) if file.suffix.lower() in TO_EXPORT]
    theirs = [f for f in theirs if not (names.says_it_is_no_plane(f) or _holds_only_settings(f))]
    return [file for file in theirs if not any(name.startswith(file.stem) for name in named)]


def _holds_only_settings(file: Path) -> bool:
    """These formats hold anything, so only one with room for frames is reported."""
    is_general = file.suffix.lower() in (".h5", ".hdf5", ".npz") and file.is_file()
    return is_general and file.stat().st_size < _SMALLEST_STACK_BYTES


def _is_whole_listing(given: list[Path]) -> bool:
    """As a shell expands `folder/*`, stray files and all."""
    folder = given[0].parent if len(given) > 1 else None
    return folder is not None and folder.is_dir() and set(given) == set(_children(folder))


def _leads_back(folder: Path) -> bool:
    target = folder.resolve()
    return any(above.resolve().is_relative_to(target) for above in folder.parents)


def _children(folder: Path) -> list[Path]:
    shown = (child for child in folder.iterdir() if not child.name.startswith("."))
    return natsorted(child for child in shown if child.name not in _SYSTEM_FOLDERS)
