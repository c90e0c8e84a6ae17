"""Saved results, and stacks in the formats that users have."""

from functools import cached_property
from pathlib import Path
from textwrap import fill

import numpy as np

from ...storage import open_result, open_source
from .base import Contents, Picture, Place, phase_picture

NOTE_WIDTH = 80


class ResultContents(Contents):
    def __init__(self, path: Path) -> None:
        self._stored = open_result(path)
        super().__init__(
            path, {"time": len(self._stored)}, bool(self._stored.source.get("simulated"))
        )

    def pictures(self) -> list[Picture]:
        return self._pictures

    @cached_property
    def _pictures(self) -> list[Picture]:
        stored, first = self._stored, self._stored[0]
        shape, pixel_um = first.phase.shape, first.pixel_um
        pictures = [phase_picture(shape, pixel_um, first.wavelength_um, stored.phase.__getitem__)]
        # A network gives none, and neither does a phase that was exported from the viewer.
        if stored.absorption is not None and np.nan_to_num(first.absorption).any():
            read = stored.absorption.__getitem__
            pictures.insert(0, Picture("Absorption", shape, np.float32, pixel_um, read))
        return pictures

    def describe(self, *place: int) -> list[str]:
        stated = self._stored.document["timepoints"][place[0]]
        shown = "absorption and phase" if len(self._pictures) > 1 else "phase"
        return [
            f"{shown} by {stated['method']}",
            *(fill(note, NOTE_WIDTH) for note in stated["notes"]),
        ]


class SourceContents(Contents):
    def __init__(self, path: Path) -> None:
        source = open_source(path)
        self._stacks = source.stacks
        super().__init__(
            path, {"stack": len(self._stacks), "plane": self._stacks[0].shape[0]}, source.simulated
        )

    def pictures(self) -> list[Picture]:
        first = self._stacks[0]
        shape, pixel_um = first.shape[1:], first.optics.get("pixel_um")
        return [Picture("Frames", shape, first[0].dtype, pixel_um, lambda i, z: self._stacks[i][z])]

    def describe(self, *place: int) -> list[str]:
        z_um = self._stacks[place[0]].z_um
        return [f"z = {z_um[place[1]]:+.2f} µm" if z_um else ""]

    def first_place(self) -> Place:
        return 0, self.axes["plane"] // 2
