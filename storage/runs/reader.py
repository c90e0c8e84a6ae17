"""Reading a run, also while another process writes it."""

import threading
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...optics import InputError, PhaseResult
from ..errors import StorageError, reading
from ..lazy import LazyArray
from ..zarr_image import Index, ZarrImage
from . import journal
from .contents import ABSENT, FRAME, Contents
from .header import JOURNAL, RunHeader
from .journal import Record
from .lock import is_locked

PHASE, ABSORPTION = "phase-", "absorption-"


def image_name(kind: str, index: Index) -> str:
    if kind == FRAME:
        return "frame " + ", ".join(f"{axis}={i}" for axis, i in zip("tcz", index, strict=False))
    return f"image {index[0]} of {kind}"


class Run:
    """Only what the journal lists exists. `refresh` picks up what has been added since."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.header = RunHeader.read(self.path)
        self.contents = Contents(self.path / JOURNAL, self.header.shape)
        self._stores: dict[str, ZarrImage] = {}
        self._refreshing = threading.Lock()
        self.refresh()

    def __reduce__(self) -> tuple[type[Run], tuple[Path]]:
        return Run, (self.path,)

    def refresh(self) -> int:
        """Read the journal's new lines, and say how many there were."""
        with self._refreshing, reading(self.contents.journal_path):
            return self.contents.catch_up()

    @property
    def expected(self) -> int:
        return self.contents.frames.size

    @property
    def frame_count(self) -> int:
        return self.contents.frame_count

    @property
    def complete(self) -> bool:
        return self.frame_count == self.expected

    @property
    def being_written(self) -> bool:
        return is_locked(self.path)

    @property
    def present(self) -> NDArray[np.bool_]:
        """Which of the (t, c, z) slots hold a frame."""
        return self.contents.frames != ABSENT

    def has(self, t: int = 0, c: int = 0, z: int = 0) -> bool:
        return self.contents.line_of(FRAME, (t, c, z)) != ABSENT

    def frame(self, t: int = 0, c: int = 0, z: int = 0) -> NDArray[Any]:
        return self._checked_image(FRAME, (t, c, z))

    def record(self, t: int = 0, c: int = 0, z: int = 0) -> Record:
        return self._record(FRAME, (t, c, z))

    @property
    def frames(self) -> LazyArray:
        """(t, c, z, y, x), with zeros where there is no frame yet."""
        return self._lazy(FRAME, self.header.shape)

    def z_um(self, t: int = 0) -> tuple[float, ...]:
        """Each plane's defocus as read back from the stage, or as planned if it was not."""
        positions = list(self.header.z_um)
        for z in range(len(positions)):
            if self.has(t, 0, z) and (read_back := self.record(t, 0, z).get("z_um")) is not None:
                with reading(self.contents.journal_path):
                    positions[z] = float(read_back)
        return tuple(positions)

    @property
    def groups(self) -> list[str]:
        return list(self.contents.groups)

    def indices(self, group: str) -> list[int]:
        return [i for i, line in enumerate(self.contents.groups.get(group, ())) if line != ABSENT]

    def image(self, group: str, index: int = 0) -> NDArray[Any]:
        return self._checked_image(group, (index,))

    def image_record(self, group: str, index: int = 0) -> Record:
        return self._record(group, (index,))

    def images(self, group: str) -> LazyArray:
        if group not in self.contents.groups:
            raise InputError(f"{self.path} holds no {group}.")
        return self._lazy(group, (len(self.contents.groups[group]),))

    @property
    def journal_position(self) -> int:
        """Give this to `records` later to get only what is new."""
        return self.contents.position

    def records(self, kind: str | None = None, start: int = 0) -> Iterator[Record]:
        """The journal up to the last refresh, in order, withdrawn frames included."""
        stop = self.journal_position
        for line in journal.read_lines(self.contents.journal_path, start):
            if line.end > stop:
                return
            if line.record is not None and kind in (None, line.record["kind"]):
                yield line.record

    @property
    def phase_timepoints(self) -> list[int]:
        return sorted({t for g in self.groups if g.startswith(PHASE) for t in self.indices(g)})

    def phase(self, t: int = 0, method: str | None = None) -> PhaseResult:
        """The saved phase of time point `t`: by default the one that was saved last."""
        groups = [PHASE + method] if method else [g for g in self.groups if g.startswith(PHASE)]
        group = max(groups, key=lambda g: self.contents.line_of(g, (t,)), default="phase")
        with reading(self.contents.journal_path):
            stated = self.image_record(group, t)["result"]
            absorption = self.image(ABSORPTION + group.removeprefix(PHASE), t)
            notes = tuple(stated.pop("notes"))
            return PhaseResult(self.image(group, t), absorption, notes=notes, **stated)

    def store(self, kind: str) -> ZarrImage:
        if kind not in self._stores:
            folder = self.path if kind == FRAME else self.path / kind
            with reading(folder):
                self._stores[kind] = ZarrImage.open(folder)
        return self._stores[kind]

    def _record(self, kind: str, index: Index) -> Record:
        line = self.contents.line_of(kind, index)
        if line == ABSENT:
            raise InputError(f"{self.path} holds no {image_name(kind, index)}.")
        record = journal.read_record(self.contents.journal_path, line)
        if record is None:
            raise StorageError(f"The journal of {self.path} has changed. Open the run again.")
        return record

    def _checked_image(self, kind: str, index: Index) -> NDArray[Any]:
        checksum, store = self._record(kind, index)["crc32"], self.store(kind)
        try:
            image = store.read(index)
        except FileNotFoundError:
            fault = "its file is missing"
        except OSError, ValueError, EOFError, zlib.error:
            fault = "its file is cut off or unreadable"
        else:
            if zlib.crc32(image.data) == checksum:
                return image
            fault = "it does not match its checksum"
        raise StorageError(
            f"In {self.path}, {image_name(kind, index)} is damaged: {fault}. "
            f"Restore {store.chunk_path(index).relative_to(self.path)} from a copy of the run."
        )

    def _lazy(self, kind: str, slots: tuple[int, ...]) -> LazyArray:
        store = self.store(kind)

        def plane(*index: int) -> NDArray[Any]:
            if self.contents.line_of(kind, index) == ABSENT:
                return np.zeros(store.shape[-2:], store.dtype)
            return self._checked_image(kind, index)

        return LazyArray((*slots, *store.shape[-2:]), store.dtype, plane)
