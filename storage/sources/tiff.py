"""TIFF stacks: plain, ImageJ (also the one-directory form of big ones), OME and Micro-Manager."""

import logging
import struct
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import TiffFile, TiffPageSeries

from ...optics import InputError
from .hyperstack import Hyperstack, Place, plane_number
from .stack import Source, check_claims, size_text
from .tiff_metadata import add_metadata, whole_page

# tifffile logs damage and carries on with what is left. We refuse such files in our own words.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def open_tiff(path: Path, channel: int | None = None) -> Source:
    with ExitStack() as cleanup:
        tiff = cleanup.enter_context(TiffFile(path))
        source = Source(path, [path], [])
        _check_directories(path, tiff)
        every_series = _image_series(path, tiff)
        for number, series in enumerate(every_series):
            source.files += _check_planes(path, tiff, series)
            hyperstack = _hyperstack(path, series)
            add_metadata(hyperstack, tiff, series, number, source.notes)
            if len(every_series) > 1:
                hyperstack.position = f"position{number}"
            source.stacks += hyperstack.stacks(channel, source.notes)
        source.files = sorted({file.resolve() for file in source.files})
        source.interval_s = (tiff.imagej_metadata or {}).get("finterval")
        source.close = cleanup.pop_all().close
    return source


def _cut_off(path: Path, sign: str) -> InputError:
    return InputError(f"{path} is cut off or damaged: {sign}. Copy or export it again.")


def _check_directories(path: Path, tiff: TiffFile) -> None:
    if not tiff.pages:
        raise _cut_off(path, "it holds no image")
    first = tiff.pages.first
    check_claims(path, (), (first.imagelength, first.imagewidth), first.dtype)
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    link = tiff.filehandle.read(tiff.tiff.offsetsize)
    if len(link) < tiff.tiff.offsetsize or struct.unpack(tiff.tiff.offsetformat, link)[0]:
        raise _cut_off(path, f"its list of images breaks off after {len(tiff.pages)}")


def _image_series(path: Path, tiff: TiffFile) -> list[TiffPageSeries]:
    """Planes appended one at a time come as a series each, and are joined."""
    found = [series for series in tiff.series if not series.keyframe.is_reduced] or tiff.series
    are_stacks = all(series.size > series.keyframe.size for series in found)
    if len(found) == 1 or (are_stacks and found[0].kind != "generic"):
        return list(found)
    first = found[0].keyframe
    for series in found:
        if series.keyframe.shape != first.shape or series.dtype != first.dtype:
            raise InputError(
                f"{path} mixes images of {size_text(first.shape)} ({first.dtype}) and "
                f"{size_text(series.keyframe.shape)} ({series.dtype}). A stack's planes must "
                "all have one size and bit depth."
            )
    pages = sorted((p for s in found for p in s.pages if p is not None), key=lambda p: p.offset)
    return [TiffPageSeries(pages, (len(pages), *first.shape), first.dtype, "I" + first.axes)]


def _check_planes(path: Path, tiff: TiffFile, series: TiffPageSeries) -> list[Path]:
    """Returns the files that hold the series: OME and Micro-Manager data may span several."""
    held = series.size // series.keyframe.size
    check_claims(path, (held,), series.keyframe.shaped[2:4], series.dtype)
    if series.kind in ("generic", "imagej", "shaped"):
        claimed = _claimed_planes(tiff)
        if claimed > held:
            raise _cut_off(path, f"it claims {claimed:,} planes but holds {held:,}")
    if series.dataoffset is not None:
        ends = [(series.keyframe.parent.filehandle, series.dataoffset + series.nbytes)]
    elif len(series) < held or any(page is None or not page.offset for page in series):
        raise _cut_off(path, "some of its planes, or the files that hold them, are missing")
    else:
        ends = [
            (page.parent.filehandle, max(np.add(page.dataoffsets, page.databytecounts)))
            for page in series
            if page is not None
        ]
    for file, end in ends:
        if end > file.size:
            raise _cut_off(Path(file.path), f"it has {file.size:,} bytes of {end:,}")
    return [Path(name) for name in {file.path for file, _ in ends}]


def _claimed_planes(tiff: TiffFile) -> int:
    """By the description, which tifffile drops without an error when the data fall short."""
    if tiff.is_imagej and not tiff.is_ome:
        stated = tiff.imagej_metadata or {}
        return stated.get("images", 1) // tiff.pages.first.shaped[0]
    return 0


def _hyperstack(path: Path, series: TiffPageSeries) -> Hyperstack:
    page = series.keyframe
    separate, depth, height, width, interleaved = page.shaped
    colour = page.samplesperpixel > 1 and page.photometric != 1
    # Samples that are not colour, and a lone "RGB" image with separate planes, are how tifffile
    # stores a stack of 3 or 4 planes unless it is told otherwise.
    planes_in_page = depth * (separate if not colour or series.size == page.size else 1)
    kept = [
        (axis, size)
        for axis, size in zip(series.axes, series.shape, strict=True)
        if axis not in "YXS" or (axis == "S" and planes_in_page > depth)
    ]
    axes, sizes = "".join(axis for axis, _ in kept), tuple(size for _, size in kept)
    turn = threading.Lock()

    def read(place: Place) -> NDArray[Any]:
        number, within = divmod(plane_number(place, sizes), planes_in_page)
        with turn:
            data = _read_page(series, number)
        if planes_in_page > 1:
            return data.reshape(planes_in_page, height, width, interleaved)[within]
        return np.moveaxis(data, 0, -1) if separate > 1 else data.reshape(height, width, -1)

    return Hyperstack(path, axes.replace("R", "P"), sizes, (height, width), series.dtype, read)


def _read_page(series: TiffPageSeries, number: int) -> NDArray[Any]:
    page = series.keyframe
    if series.dataoffset is None:
        # By the plane's own directory: for Micro-Manager, tifffile only assumes where pixels start.
        with whole_page(series, number) as own:
            return own.asarray()
    dtype = series.dtype.newbyteorder(page.parent.byteorder)
    offset = series.dataoffset + number * page.nbytes
    data = np.fromfile(page.parent.filehandle.path, dtype, page.size, offset=offset)
    return data.reshape(page.shape)
