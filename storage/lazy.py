"""An array that reads only the planes asked for."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .errors import reading


class LazyArray:
    """The last two axes are (y, x); `read_plane` takes one index for each axis before them.

    It takes integers and slices as NumPy does, which is all that napari needs.
    """

    def __init__(
        self, shape: tuple[int, ...], dtype: DTypeLike, read_plane: Callable[..., NDArray[Any]]
    ) -> None:
        self.shape = tuple(shape)
        self.dtype = np.dtype(dtype)
        self.ndim = len(shape)
        self.size = math.prod(shape)
        self._read_plane = read_plane

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> NDArray[Any]:
        *leading, rows, columns = self._one_key_an_axis(key)
        chosen = [np.arange(size)[part] for size, part in zip(self.shape, leading, strict=False)]
        if not any(np.ndim(indices) for indices in chosen):
            return self._read_plane(*map(int, chosen))[rows, columns]
        window = np.broadcast_to(0, self.shape[-2:])[rows, columns].shape
        block = np.empty((*map(np.size, chosen), *window), self.dtype)
        for place in np.ndindex(block.shape[: len(chosen)]):
            index = (int(np.ravel(indices)[i]) for indices, i in zip(chosen, place, strict=True))
            block[place] = self._read_plane(*index)[rows, columns]
        return block.reshape(*(len(indices) for indices in chosen if np.ndim(indices)), *window)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[...], dtype)

    def _one_key_an_axis(self, key: Any) -> list[Any]:
        parts = list(key) if isinstance(key, tuple) else [key]
        gap = next((i for i, part in enumerate(parts) if part is Ellipsis), len(parts))
        before, after = parts[:gap], parts[gap + 1 :]
        if len(before) + len(after) > self.ndim:
            raise IndexError(f"Too many indices for an array of shape {self.shape}.")
        return [*before, *[slice(None)] * (self.ndim - len(before) - len(after)), *after]


def planes_in_file(
    path: Path, start: int, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> LazyArray:
    """(t, y, x), from planes that lie one after another from byte `start`."""
    pixels = math.prod(shape[-2:])

    def plane(t: int) -> NDArray[Any]:
        with reading(path):
            offset = start + t * pixels * dtype.itemsize
            return np.fromfile(path, dtype, pixels, offset=offset).reshape(shape[-2:])

    return LazyArray((math.prod(shape[:-2]), *shape[-2:]), dtype, plane)
