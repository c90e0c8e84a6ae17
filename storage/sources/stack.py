"""What every reader gives: stacks whose planes are read on demand."""

import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...optics import InputError
from ..errors import reading

MAX_PIXELS = 100_000_000
MAX_PLANES = 1_000_000
MIN_SIDE = 16


class NoImages(InputError):
    """A sound file of other numbers, such as a z list. In a folder it is a stray."""


@dataclass(frozen=True)
class Stack:
    """Planes at one position and time. `stack[i]` is grey and in this machine's byte order.

    `z_um` holds the planes' stated positions; a file that states only their spacing gives
    `z_step_um`. `optics` holds those fields of `Optics` that the file states, and `caveats`
    what its bench had to say about any phase made from it.
    """

    path: Path
    shape: tuple[int, int, int]
    read_plane: Callable[[int], NDArray[Any]]
    z_um: tuple[float, ...] | None = None
    z_step_um: float | None = None
    optics: dict[str, float] = field(default_factory=dict)
    position: str = ""
    timepoint: int = 0
    dark: NDArray[np.float32] | None = None
    background: Stack | None = None
    """The same planes of an empty field, if the stack was taken with them."""
    bits: int | None = None
    caveats: tuple[str, ...] = ()
    sorted_by_names: bool = False
    """The planes were put in the order of the z in their files' names."""
    order_doubt: str | None = None
    """Why a z list cannot be matched with the planes."""
    spacing_doubt: str | None = None
    """Why the planes may not be evenly spaced."""
    left_out: tuple[Path, ...] = ()
    """Images that may be planes, by their size, depth and name, but do not fit the series."""

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: int) -> NDArray[Any]:
        index = range(len(self))[index]
        with reading(self.path):
            plane = as_grey(self.read_plane(index)).reshape(self.shape[1:])
        if plane.dtype.kind == "i" and plane.min() < np.iinfo(plane.dtype).min // 2:
            raise InputError(
                f"Plane {index + 1} of {self.path} holds intensities down to {plane.min():,}: "
                "unsigned counts were saved as signed ones. Export it again as unsigned."
            )
        return plane

    def mean(self) -> NDArray[np.float32]:
        total = np.zeros(self.shape[1:])
        for index in range(len(self)):
            total += self[index]
        return (total / len(self)).astype(np.float32)


@dataclass
class Source:
    """One input: its stacks, by position and then by time. Close it when done.

    `notes` say how it was read. `missing` says what an unfinished run lacks.
    """

    path: Path
    files: list[Path]
    stacks: list[Stack]
    notes: list[str] = field(default_factory=list)
    interval_s: float | None = None
    simulated: bool = False
    missing: str | None = None
    known_digest: str | None = None
    close: Callable[[], None] = lambda: None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def digest(self) -> str:
        """Changes with the data, but not when the files are copied or moved."""
        if self.known_digest:
            return self.known_digest
        # z may stand in the files' names.
        stated = repr([(stack.position, stack.z_um, stack.optics) for stack in self.stacks])
        return hashlib.sha256((digest_files(self.files) + stated).encode()).hexdigest()


def digest_files(files: Iterable[Path]) -> str:
    whole = hashlib.sha256()
    for path in files:
        with reading(path), path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()


def as_grey(plane: NDArray[Any]) -> NDArray[Any]:
    """Colour, on the last axis, is averaged; alpha is dropped."""
    if plane.ndim == 3 and plane.shape[-1] >= 3:
        red, green, blue = (plane[..., i] for i in range(3))
        return (np.add(red, green, dtype=np.float32) + blue).astype(np.float32, copy=False) / 3
    if plane.ndim == 3:
        plane = plane[..., 0]
    return np.require(plane, plane.dtype.newbyteorder("="), ["C", "W", "E"])


def check_claims(path: Path, leading: Sequence[int], frame: Sequence[int], dtype: Any) -> None:
    """Refuse a header that cannot be right, before anything is allocated for it."""
    planes, pixels = math.prod(leading), math.prod(frame)
    if np.dtype(dtype).kind not in "uif":
        raise InputError(f"{path} holds {np.dtype(dtype)} values, not a camera's intensities.")
    if not (0 < planes <= MAX_PLANES and 0 < pixels <= MAX_PIXELS):
        raise InputError(
            f"{path} claims {planes:,} plane(s) of {size_text(frame)} pixels. The limits are "
            f"{MAX_PLANES:,} planes and {MAX_PIXELS // 10**6} megapixels a plane. If the file is "
            "not damaged, crop or split it."
        )


def is_plane_count(length: int, others: Sequence[int]) -> bool:
    """Whether an axis is too short, beside the other two, to be a side of a camera's image."""
    return length < min(others) and (length < MIN_SIDE or 3 * length <= min(others))


def size_text(frame: Sequence[int]) -> str:
    return "×".join(f"{side:,}" for side in frame)
