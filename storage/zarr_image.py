"""The OME-Zarr 0.5 images that we write: one resolution, one chunk file a plane, no shards.

With this layout a plane is a file of its own bytes. Writing it directly lets us sync each one
before its journal line, and costs a fraction of the CPU that a Zarr library would.
"""

import gzip
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .durable import sync_folder, write_synced

METADATA = "zarr.json"
LEVEL = "0"
Index = tuple[int, ...]


class Axis(NamedTuple):
    """With no `unit`, the axis only counts."""

    name: str
    unit: str | None = None
    scale: float = 1.0
    start: float = 0.0

    def describe(self) -> dict[str, str]:
        kind = {"t": "time", "c": "channel"}.get(self.name, "space")
        return {"name": self.name, "type": kind} | ({"unit": self.unit} if self.unit else {})


def plane_axes(pixel_um: float | None) -> list[Axis]:
    return [Axis(name, "micrometer", pixel_um) if pixel_um else Axis(name) for name in "yx"]


def time_axis(interval_s: float | None) -> Axis:
    return Axis("t", "second", interval_s) if interval_s else Axis("t")


def own_attributes(folder: Path) -> dict[str, Any]:
    """What phasescope noted in a Zarr group; empty for any other path."""
    try:
        return dict(json.loads((folder / METADATA).read_bytes())["attributes"]["phasescope"])
    except OSError, ValueError, LookupError, TypeError:
        return {}


@dataclass
class ZarrImage:
    folder: Path
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    axis_names: list[str]
    compressed: bool = False

    @classmethod
    def create(
        cls,
        folder: Path,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        axes: list[Axis],
        compressed: bool = False,
    ) -> Self:
        image = cls(folder, shape, dtype, [axis.name for axis in axes], compressed)
        (folder / LEVEL).mkdir(parents=True, exist_ok=True)
        write_synced(folder / LEVEL / METADATA, image._array_metadata())
        sync_folder(folder.parent)
        return image

    @classmethod
    def open(cls, folder: Path) -> Self:
        array = json.loads((folder / LEVEL / METADATA).read_bytes())
        shape, dtype = tuple(array["shape"]), np.dtype(array["data_type"])
        return cls(folder, shape, dtype, array["dimension_names"], len(array["codecs"]) > 1)

    def describe(self, name: str, axes: list[Axis], attributes: dict[str, Any]) -> None:
        """Write the group's metadata, which makes the folder an OME-Zarr image."""
        placement = [
            {"type": "scale", "scale": [float(axis.scale) for axis in axes]},
            {"type": "translation", "translation": [float(axis.start) for axis in axes]},
        ]
        multiscale = {
            "name": name,
            "axes": [axis.describe() for axis in axes],
            "datasets": [{"path": LEVEL, "coordinateTransformations": placement}],
        }
        ome = {"version": "0.5", "multiscales": [multiscale]}
        group = {
            "zarr_format": 3,
            "node_type": "group",
            "attributes": {"ome": ome, "phasescope": attributes},
        }
        write_synced(self.folder / METADATA, json.dumps(group, indent=1).encode())

    def grow(self, length: int) -> None:
        """Lengthen the first axis."""
        if length <= self.shape[0]:
            return
        longer = (length, *self.shape[1:])
        # In place, since Windows cannot replace a file that a viewer has open. The text is
        # within one sector and never gets shorter, so this one write cannot tear.
        with (self.folder / LEVEL / METADATA).open("r+b", buffering=0) as file:
            file.write(self._array_metadata(longer))
            os.fsync(file.fileno())
        self.shape = longer

    def chunk_path(self, index: Index) -> Path:
        return self.folder / LEVEL / ".".join(map(str, ("c", *index, 0, 0)))

    def write(self, index: Index, plane: NDArray[Any]) -> memoryview:
        """Returns the plane's bytes as stored, before compression."""
        content = np.ascontiguousarray(plane, self.dtype.newbyteorder("<")).data.cast("B")
        stored = gzip.compress(content, 1, mtime=0) if self.compressed else content
        write_synced(self.chunk_path(index), stored)
        return content

    def read(self, index: Index) -> NDArray[Any]:
        content = np.fromfile(self.chunk_path(index), np.uint8)
        if self.compressed:
            content = np.frombuffer(gzip.decompress(content.data), np.uint8).copy()
        return content.view(self.dtype.newbyteorder("<")).reshape(self.shape[-2:])

    def _array_metadata(self, shape: tuple[int, ...] | None = None) -> bytes:
        codecs: list[Any] = [{"name": "bytes", "configuration": {"endian": "little"}}]
        if self.compressed:
            codecs.append({"name": "gzip", "configuration": {"level": 1}})
        chunk = [1] * (len(self.shape) - 2) + list(self.shape[-2:])
        array = {
            "zarr_format": 3,
            "node_type": "array",
            "shape": shape or self.shape,
            "data_type": self.dtype.name,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk}},
            # Dots, not slashes: otherwise every frame would bring four new folders to sync.
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "fill_value": False if self.dtype == bool else 0,
            "codecs": codecs,
            "dimension_names": self.axis_names,
        }
        return json.dumps(array).encode()
