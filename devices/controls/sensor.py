"""A camera's binning, region and frames. All but `check_roi` runs on the camera's thread."""

import numpy as np
from numpy.typing import NDArray

from ...optics import InputError
from ..core import Core

Roi = tuple[int, int, int, int]


class Sensor:
    def __init__(self, core: Core, label: str, binning: int, roi: Roi | None) -> None:
        self._core, self._label = core, label
        self._streaming = False
        self._wanted_roi = roi
        self.binning = binning
        self.binnings = {1: "1"}
        self.shape = (0, 0)
        self.full_counts = 65535
        self.roi: Roi = (0, 0, 0, 0)

    def prepare(self) -> None:
        self._streaming = False
        self._core.select_camera(self._label)
        # Makes write a binning as "2" or as "2x2". Ones such as "1x2" would make pixels oblong.
        choices = self._core.getAllowedPropertyValues(self._label, "Binning") or ("1",)
        factors = {choice: set(choice.casefold().split("x")) for choice in choices}
        self.binnings = dict(sorted((int(min(f)), c) for c, f in factors.items() if len(f) == 1))
        if self.binning not in self.binnings:
            raise RuntimeError(f"it bins by {', '.join(choices)}, not by {self.binning}")
        finest = min(self.binnings)
        self._bin(finest)
        self.shape = (self._core.getImageHeight() * finest, self._core.getImageWidth() * finest)
        self._bin(self.binning)
        self.check_roi(self._wanted_roi)
        self.set_roi(self._wanted_roi)
        self._read_depth()

    def set_binning(self, binning: int) -> int:
        roi, before = self._wanted_roi, self.binning
        self._bin(binning)
        self.binning = binning
        if roi is not None:
            x, y, width, height = (side * before // binning for side in roi)
            roi = (x, y, max(width, 1), max(height, 1))
        self.set_roi(roi)
        return binning

    def check_roi(self, roi: Roi | None) -> None:
        if roi is None:
            return
        x, y, width, height = roi
        rows, columns = (side // self.binning for side in self.shape)
        if min(x, y) < 0 or min(width, height) < 1 or x + width > columns or y + height > rows:
            raise InputError(
                f"The region x={x}, y={y}, width={width}, height={height} does not lie within "
                f"the camera's {columns} × {rows} pixels."
            )

    def set_roi(self, roi: Roi | None) -> Roi:
        self._core.clearROI()
        if roi is not None:
            self._core.setROI(self._label, *map(int, roi))
        x, y, width, height = map(int, self._core.getROI(self._label))
        self.roi = (x, y, width, height)
        self._wanted_roi = roi and self.roi
        return self.roi

    def snap(self) -> NDArray[np.uint16]:
        self.end_stream()
        self._core.snapImage()
        return self._checked(self._core.getImage())

    def stream_has_frame(self) -> bool:
        if not self._streaming:
            self._core.startContinuousSequenceAcquisition(0)
            self._streaming = True
        return self._core.getRemainingImageCount() > 0

    def newest_in_stream(self) -> NDArray[np.uint16]:
        image = self._core.popNextImage()
        for _ in range(self._core.getRemainingImageCount()):
            image = self._core.popNextImage()
        return self._checked(image)

    def end_stream(self) -> None:
        if self._streaming:
            self._streaming = False
            self._core.stopSequenceAcquisition()

    def _bin(self, binning: int) -> None:
        self._core.clearROI()
        wanted = self.binnings[binning]
        if str(self._core.getProperty(self._label, "Binning")) != wanted:
            python = self._core.isPyDevice(self._label)
            self._core.setProperty(self._label, "Binning", binning if python else wanted)
        if (found := str(self._core.getProperty(self._label, "Binning"))) != wanted:
            raise RuntimeError(f"its binning reads {found}")

    def _checked(self, image: NDArray) -> NDArray[np.uint16]:
        if image.ndim != 2 or image.dtype not in (np.uint8, np.uint16):
            raise RuntimeError(
                "its frames are in colour or deeper than 16 bits. Choose a grey mode of 8 to 16 "
                "bits, such as PixelType in [camera.properties]"
            )
        if image.shape != (self.roi[3], self.roi[2]):
            raise RuntimeError(
                f"the frame has {image.shape} pixels, which is not its region's size"
            )
        self._read_depth()  # it may change with the port or the readout rate
        return image.astype(np.uint16, copy=False)

    def _read_depth(self) -> None:
        bits = self._core.getImageBitDepth()
        self.full_counts = 2**bits - 1 if 8 <= bits <= 16 else 65535
