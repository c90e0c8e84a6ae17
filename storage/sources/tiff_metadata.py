"""The pixel size, plane positions and optics that each kind of TIFF states."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from typing import Any
from xml.etree import ElementTree

from tifffile import RESUNIT, TiffFile, TiffPage, TiffPageSeries

from ..units import to_um
from .hyperstack import Hyperstack, Place, plane_number
from .stated import UNTRUSTED_STEP, demanded_pixel, square_pixel

MICRO_MANAGER_TAG = 51123
# A coarser resolution tag is a printer's, such as 300 dots an inch given in centimetres.
MAX_TAGGED_PIXEL_UM = 20


def add_metadata(
    stack: Hyperstack, tiff: TiffFile, series: TiffPageSeries, number: int, notes: list[str]
) -> None:
    """Where a file states a thing twice, the more specific statement comes later and wins."""
    _add_resolution(stack, tiff, series.keyframe, notes)
    if tiff.is_ome:
        _add_ome(stack, ElementTree.fromstring(tiff.ome_metadata or ""), number, notes)
    if MICRO_MANAGER_TAG in series.keyframe.tags:
        _add_micro_manager(stack, tiff, series)
    elif not stack.sizes:
        _add_micro_manager_single_image(stack, tiff)


@contextmanager
def whole_page(series: TiffPageSeries, number: int) -> Iterator[TiffPage]:
    """With its own tags, and with its file open: tifffile closes the others of a data set."""
    page = series[number]
    assert page is not None
    file = page.parent.filehandle
    with closing(file) if file.closed else nullcontext():
        file.open()
        yield page.aspage()


def _add_resolution(stack: Hyperstack, tiff: TiffFile, page: TiffPage, notes: list[str]) -> None:
    imagej = tiff.imagej_metadata or {}
    tagged = {RESUNIT.CENTIMETER: "cm", RESUNIT.MILLIMETER: "mm", RESUNIT.MICROMETER: "um"}
    unit = imagej.get("unit") or tagged.get(RESUNIT(page.resolutionunit))
    stack.z_step_um = to_um(imagej.get("spacing"), imagej.get("zunit", unit))
    if "XResolution" in page.tags and all(page.resolution):
        x_um, y_um = (to_um(1 / per_unit, unit) for per_unit in page.resolution)
        if "unit" in imagej or (x_um or 0) <= MAX_TAGGED_PIXEL_UM:
            stack.optics |= demanded_pixel(x_um, y_um, [] if tiff.is_ome else notes)


def _length_um(element: ElementTree.Element, name: str, default_unit: str = "µm") -> float | None:
    unit = element.get(f"{name}Unit", default_unit)
    return to_um(element.get(name), default_unit if unit == "reference frame" else unit)


def _add_ome(stack: Hyperstack, ome: ElementTree.Element, number: int, notes: list[str]) -> None:
    images = ome.findall("{*}Image")
    if not images:
        return
    stack.optics |= _ome_optics(ome, images[number])
    pixels = images[number].findall("{*}Pixels")[0]
    x_um, y_um, z_um = (_length_um(pixels, f"PhysicalSize{axis}") for axis in "XYZ")
    stack.optics |= square_pixel(x_um, y_um, notes)
    positions = {
        tuple(int(plane.get(f"The{axis}", 0)) for axis in stack.axes): _length_um(
            plane, "PositionZ"
        )
        for plane in pixels.findall("{*}Plane")
    }
    stack.z_at = positions.get
    # ome-writers, which names no creator, stores 1 for uneven steps.
    if z_um != 1 or "Creator" in ome.attrib:
        stack.z_step_um = z_um or stack.z_step_um
    elif not any(positions.values()):
        notes.append(UNTRUSTED_STEP)


def _ome_optics(ome: ElementTree.Element, image: ElementTree.Element) -> dict[str, float]:
    """Each only if the file gives one value for it: it may list several objectives or colours."""
    settings = image.findall("{*}ObjectiveSettings")
    objectives = ome.findall("{*}Instrument/{*}Objective")
    used = [o for o in objectives if not settings or o.get("ID") == settings[0].get("ID")]
    stated: dict[str, set[Any]] = {
        "na": {objective.get("LensNA") for objective in used},
        "immersion_index": {setting.get("RefractiveIndex") for setting in settings},
        "wavelength_um": {
            _length_um(channel, name, "nm")
            for channel in image.findall("{*}Pixels/{*}Channel")
            for name in ("ExcitationWavelength", "EmissionWavelength")
            if name in channel.attrib
        },
    }
    single = {name: values.pop() for name, values in stated.items() if len(values) == 1}
    return {name: float(value) for name, value in single.items() if value and float(value) > 0}


def _add_micro_manager(stack: Hyperstack, tiff: TiffFile, series: TiffPageSeries) -> None:
    """Each plane carries its own JSON. A pixel size of 0 means that none was calibrated."""
    summary = (tiff.micromanager_metadata or {}).get("Summary", {})
    first = series.keyframe.tags[MICRO_MANAGER_TAG].value
    pixel_um = first.get("PixelSizeUm", summary.get("PixelSize_um"))
    if pixel_um is not None:
        stack.optics.pop("pixel_um", None)
        stack.optics |= square_pixel(float(pixel_um), None, [])
    stack.z_step_um = summary.get("z-step_um") or stack.z_step_um
    by_ome = stack.z_at

    def z_at(place: Place) -> float | None:
        with whole_page(series, plane_number(place, stack.sizes)) as page:
            stated = page.tags.valueof(MICRO_MANAGER_TAG, {}).get("ZPositionUm")
        return by_ome(place) if stated is None else float(stated)

    stack.z_at = z_at


def _add_micro_manager_single_image(stack: Hyperstack, tiff: TiffFile) -> None:
    """It saves these through ImageJ, with the plane's JSON as the Info text."""
    info = str((tiff.imagej_metadata or {}).get("Info", ""))
    if stated := re.search(r'"ZPositionUm": *"?(-?[\d.]+(?:[eE][-+]?\d+)?)', info):
        stack.z_at = lambda _: float(stated[1])
