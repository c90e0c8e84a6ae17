"""What can go wrong on disk, in words that users can act on."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..optics import InputError, PhasescopeError


class StorageError(PhasescopeError):
    """Something could not be written, or what was written is damaged or in use."""


class DiskFull(StorageError):
    """No room is left. What was saved before is whole."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFull(
                f"The disk that holds {path} is full. What was saved so far is safe: "
                "free some space, then carry on."
            ) from error
        raise StorageError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Decoders raise nearly any type of exception on a damaged file; all become one message."""
    try:
        yield
    except PhasescopeError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    except Exception as error:
        raise InputError(
            f"Cannot read {path}: it is cut off, damaged, or not what its name says "
            f"({error}). Copy or export it again."
        ) from error


def refuse_newer_format(path: Path, found: int, known: int) -> None:
    if found > known:
        raise InputError(
            f"{path} is in format {found}, from a newer phasescope; this release reads up to "
            f"format {known}. Update phasescope to open it."
        )
