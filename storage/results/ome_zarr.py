"""A result as OME-Zarr 0.5: the image is the phase, and `absorption` is an image inside it."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import reading
from ..lazy import LazyArray
from ..zarr_image import ZarrImage, own_attributes, plane_axes, time_axis
from .description import Series


def write(path: Path, series: Series) -> None:
    timed = series.count > 1
    axes = [time_axis(series.interval_s)] * timed + plane_axes(series.first.pixel_um)
    phase, absorption = (
        ZarrImage.create(folder, series.shape, np.dtype(np.float32), axes)
        for folder in (path, path / "absorption")
    )
    for t, result in enumerate(series):
        phase.write((t,) * timed, result.phase)
        absorption.write((t,) * timed, result.absorption)
    absorption.describe("absorption", axes, {"unit": "-ln(amplitude)"})
    phase.describe("phase (rad)", axes, series.document())


def read_document(path: Path) -> dict[str, Any]:
    return own_attributes(path)


def read_images(path: Path) -> tuple[LazyArray, LazyArray | None]:
    return _timepoints(path), _timepoints(path / "absorption")


def _timepoints(folder: Path) -> LazyArray:
    image = ZarrImage.open(folder)
    timed = len(image.shape) == 3

    def plane(t: int) -> NDArray[Any]:
        with reading(folder):
            return image.read((t,) * timed)

    return LazyArray(image.shape if timed else (1, *image.shape), image.dtype, plane)
