"""A result as a NumPy file. `np.load(name)` gives the phase.

Two more arrays follow it, as `np.save` writes several to one open file: the absorption, and the
description as JSON text. So the file needs no companion that could be lost or go stale.
"""

import json
import math
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy_format

from ..lazy import LazyArray, planes_in_file
from .description import Series

FLOAT = np.dtype("<f4")


def write(path: Path, series: Series) -> None:
    header = {"descr": FLOAT.str, "fortran_order": False, "shape": series.shape}
    with path.open("wb") as file:
        starts = []
        for _ in ("phase", "absorption"):
            npy_format.write_array_header_1_0(file, header)
            starts.append(file.tell())
            file.seek(math.prod(series.shape) * FLOAT.itemsize, 1)
        for t, result in enumerate(series):
            for start, image in zip(starts, (result.phase, result.absorption), strict=True):
                file.seek(start + t * image.size * FLOAT.itemsize)
                file.write(np.ascontiguousarray(image, FLOAT).data)
        np.save(file, np.bytes_(json.dumps(series.document())))


def read_document(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        for _ in ("phase", "absorption"):
            _skip_array(file)
        return json.loads(np.load(file).item())


def read_images(path: Path) -> tuple[LazyArray, LazyArray | None]:
    with path.open("rb") as file:
        phase, absorption = (planes_in_file(path, *_skip_array(file), FLOAT) for _ in range(2))
    return phase, absorption


def _skip_array(file: BinaryIO) -> tuple[int, tuple[int, ...]]:
    npy_format.read_magic(file)
    shape, _, dtype = npy_format.read_array_header_1_0(file)
    start = file.tell()
    file.seek(math.prod(shape) * dtype.itemsize, 1)
    return start, shape
