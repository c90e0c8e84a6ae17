"""NumPy arrays: (plane, y, x) or (t, plane, y, x), with or without colour."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .hyperstack import Hyperstack, Place
from .stack import NoImages, Source, is_plane_count


def open_npy(path: Path, channel: int | None = None) -> Source:
    source = Source(path, [path], [])
    mapped = np.load(path, mmap_mode="r")
    shape = mapped.shape
    if len(shape) < 2:
        raise NoImages(f"{path} holds an array of shape {shape}, not images.")
    colour = len(shape) > 3 and shape[-1] in (1, 3, 4)
    planes_last = len(shape) == 3 and is_plane_count(shape[2], shape[:2])
    if planes_last:
        source.notes.append(f"Its shape {shape} is read as (y, x, plane).")
        shape = (shape[2], *shape[:2])
    *sizes, height, width = shape[:-1] if colour else shape

    def read(place: Place) -> NDArray[Any]:
        # Mapped afresh each time, so that planes already read do not stay in our memory.
        array = np.load(path, mmap_mode="r")
        return np.array(array[..., place[0]] if planes_last else array[place])

    hyperstack = Hyperstack(
        path, "Q" * len(sizes), tuple(sizes), (height, width), mapped.dtype, read
    )
    source.stacks = hyperstack.stacks(channel, source.notes)
    return source
