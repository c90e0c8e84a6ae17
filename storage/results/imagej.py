"""A result as a 32-bit ImageJ TIFF of the phase alone, which Fiji opens with its scale and unit.

The description is in a private tag, and again under Image > Show Info for people to read.
"""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from ...optics import InputError
from ..durable import plain_json
from ..errors import reading
from ..lazy import LazyArray
from .description import Series, describe

DESCRIPTION_TAG = 65100
CLASSIC_TIFF_BYTES = 2**32 - 2**26


def check_size(path: Path, shape: tuple[int, ...]) -> None:
    if math.prod(shape) * 4 > CLASSIC_TIFF_BYTES:
        raise InputError(f"{path.name} would pass a TIFF's limit of 4 GB. Save it as .ome.zarr.")


def write(path: Path, series: Series) -> None:
    first = series.first
    check_size(path, series.shape)
    low, high = np.percentile(np.nan_to_num(first.phase[::2, ::2]), [0.1, 99.9])
    metadata = {
        "axes": "TYX"[-len(series.shape) :],
        "unit": "um",
        # The identity as a calibration function makes Fiji show values in `vunit`.
        "cf": 0,
        "c0": 0.0,
        "c1": 1.0,
        "vunit": "rad",
        "min": float(low),
        "max": float(high),
        "Info": json.dumps(
            {"unit": "radian", "source": plain_json(series.source)} | describe(first), indent=1
        ),
    } | ({"finterval": series.interval_s} if series.interval_s else {})
    with tifffile.TiffWriter(path, imagej=True) as tiff:
        tiff.write(
            (np.asarray(result.phase, np.float32) for result in series),
            shape=series.shape,
            dtype=np.float32,
            resolution=(1 / first.pixel_um, 1 / first.pixel_um),
            metadata=metadata,
            extratags=[(DESCRIPTION_TAG, "s", 0, "{}", True)],
        )
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages.first.tags[DESCRIPTION_TAG].overwrite(json.dumps(series.document()))


def read_document(path: Path) -> dict[str, Any]:
    with tifffile.TiffFile(path) as tiff:
        return json.loads(tiff.pages.first.tags[DESCRIPTION_TAG].value)


def read_images(path: Path) -> tuple[LazyArray, LazyArray | None]:
    with tifffile.TiffFile(path) as tiff:
        shape = tiff.series[0].shape

    def plane(t: int) -> NDArray[Any]:
        with reading(path):
            return tifffile.imread(path, key=t)

    return LazyArray((math.prod(shape[:-2]), *shape[-2:]), np.float32, plane), None
