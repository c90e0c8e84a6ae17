"""OME-Zarr 0.4 and 0.5 from other programs: an image, or a collection or plate of them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorstore
from natsort import natsorted
from numpy.typing import NDArray

from ...optics import InputError
from ..units import to_um
from .hyperstack import Hyperstack, Place
from .stack import Source
from .stated import UNTRUSTED_STEP, demanded_pixel


def open_ome_zarr(path: Path, channel: int | None = None) -> Source:
    source = Source(path, [], [])
    images = list(_find_images(path))
    if not images:
        raise InputError(
            f"{path} holds no OME-Zarr image. Name the image's own folder, or save a bare Zarr "
            "array as TIFF or .npy."
        )
    for folder, attributes in images:
        hyperstack, array_folder = _open_image(path, folder, attributes, source.notes)
        if len(images) > 1:
            hyperstack.position = "-".join(folder.relative_to(path).parts)
        stacks = hyperstack.stacks(channel, source.notes)
        stacks[-1][-1]  # a copy that was cut off lacks its last chunks
        source.stacks += stacks
        source.files += sorted(file for file in array_folder.rglob("*") if file.is_file())
    return source


def _attributes(folder: Path) -> dict[str, Any] | None:
    """Those of a group, in either version's place; None if it is not a group."""
    if (folder / "zarr.json").is_file():
        node = json.loads((folder / "zarr.json").read_bytes())
        attributes = node.get("attributes", {})
        return attributes | attributes.get("ome", {}) if node["node_type"] == "group" else None
    if not (folder / ".zgroup").is_file():
        return None
    return json.loads((folder / ".zattrs").read_bytes()) if (folder / ".zattrs").is_file() else {}


def _find_images(folder: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    attributes = _attributes(folder)
    if attributes and "multiscales" in attributes:
        yield folder, attributes
    elif attributes is not None:
        for child in natsorted(folder.iterdir()):
            yield from _find_images(child)


def _open_image(
    path: Path, folder: Path, attributes: dict[str, Any], notes: list[str]
) -> tuple[Hyperstack, Path]:
    multiscale = attributes["multiscales"][0]
    array_folder = folder / multiscale["datasets"][0]["path"]
    names = [axis["name"].upper() for axis in multiscale["axes"]]
    array = tensorstore.open(
        {
            "driver": "zarr3" if (array_folder / "zarr.json").exists() else "zarr",
            "kvstore": {"driver": "file", "path": f"{array_folder.absolute().as_posix()}/"},
            # Zarr would give zeros for a lost chunk, and the phase would be wrong.
            "fill_missing_data_reads": False,
        },
        read=True,
    ).result()
    y, x = (names.index("Y"), names.index("X")) if {"Y", "X"} <= set(names) else (-2, -1)
    leading = [axis for axis in range(len(names)) if axis not in (y % len(names), x % len(names))]
    array = array.transpose([*leading, y % len(names), x % len(names)])

    def read(place: Place) -> NDArray[Any]:
        try:
            return array[place].read().result()
        except ValueError as error:  # its text goes on for a screenful
            raise ValueError(str(error).partition(" [")[0]) from error

    axes = "".join(_letter(multiscale["axes"][axis]) for axis in leading)
    *sizes, height, width = array.shape
    hyperstack = Hyperstack(
        path, axes, tuple(sizes), (height, width), array.dtype.numpy_dtype, read
    )
    _add_placement(hyperstack, multiscale, notes)
    return hyperstack, array_folder


def _letter(axis: dict[str, str]) -> str:
    by_name = {"z": "Z", "t": "T", "c": "C", "p": "P"}.get(axis["name"].lower())
    return by_name or {"space": "Z", "time": "T", "channel": "C"}.get(axis.get("type", ""), "Q")


def _add_placement(stack: Hyperstack, multiscale: dict[str, Any], notes: list[str]) -> None:
    axes = multiscale["axes"]
    scale, start = np.ones(len(axes)), np.zeros(len(axes))
    for owner in (multiscale["datasets"][0], multiscale):
        for step in owner.get("coordinateTransformations") or []:
            factor = np.asarray(step.get("scale", 1.0))
            scale, start = scale * factor, start * factor + step.get("translation", 0.0)
    step_um, start_um = (
        {a["name"].lower(): to_um(v, a.get("unit")) for a, v in zip(axes, values, strict=True)}
        for values in (scale, start)
    )
    if np.all(scale == 1):  # the writer knew none
        return
    stack.optics |= demanded_pixel(step_um.get("x"), step_um.get("y"), notes)
    z_step_um, z_start_um = step_um.get("z"), start_um.get("z")
    if z_step_um == 1 and not z_start_um:
        notes.append(UNTRUSTED_STEP)
    elif z_step_um and z_start_um:
        z_axis = stack.axes.index("Z")
        stack.z_at = lambda place: round(z_start_um + place[z_axis] * z_step_um, 9)
    else:
        stack.z_step_um = z_step_um
