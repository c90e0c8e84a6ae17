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
from ..lazy import LazyArray, planes_in_file
from .description import Series, describe

DESCRIPTION_TAG = 65100
HEADER_BYTES = 4096
CLASSIC_TIFF_BYTES = 2**32 - 2**26


def write(path: Path, series: Series) -> None:
    first = series.first
    if math.prod(series.shape) * 4 > CLASSIC_TIFF_BYTES:
        raise InputError(f"{path.name} would pass a TIFF's limit of 4 GB. Save it as .ome.zarr.")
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
    # Every TIFF in a folder is asked, so most are turned away unparsed.
    with path.open("rb") as file:
        if b"vunit=rad" not in file.read(HEADER_BYTES):
            return {}
    with tifffile.TiffFile(path) as tiff:
        return json.loads(tiff.pages.first.tags[DESCRIPTION_TAG].value)


def read_images(path: Path) -> tuple[LazyArray, LazyArray | None]:
    with tifffile.TiffFile(path) as tiff:
        shape = tiff.series[0].shape

    def plane(t: int) -> NDArray[Any]:
        # ImageJ's planes lie one after another, so there is no need to walk to page t.
        with reading(path), tifffile.TiffFile(path) as tiff:
            start, dtype = tiff.pages.first.dataoffsets[0], np.dtype(f"{tiff.byteorder}f4")
        return planes_in_file(path, start, shape, dtype)[t]

    return LazyArray((math.prod(shape[:-2]), *shape[-2:]), np.float32, plane), None
