"""Adding to a run. An image is synced to disk first and journalled second, so that whenever the
process dies, every line of the journal has its image.
"""

import re
import threading
import time
import uuid
import zlib
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...optics import PhaseResult
from ..durable import atomic_output, refuse_existing, write_synced
from ..errors import StorageError, writing
from ..results.description import describe
from ..zarr_image import LEVEL, METADATA, Axis, Index, ZarrImage, plane_axes
from . import journal
from .contents import ABSENT, FRAME, GROUP_NAME, MENDED, WITHDRAWN
from .header import JOURNAL, RunHeader
from .journal import Record
from .lock import lock_run
from .reader import ABSORPTION, PHASE, Run, image_name

RESERVED_FIELDS = frozenset({"kind", "time", "crc32"})


class RunWriter:
    """Holds the run's lock until it is closed. Any thread may call it."""

    def __init__(self, path: str | Path) -> None:
        self.run = Run(path)
        self.path, self.header = self.run.path, self.run.header
        self._lock = lock_run(self.path)
        self._turn = threading.RLock()
        self.run.refresh()

    @classmethod
    def create(cls, path: str | Path, header: RunHeader, overwrite: bool = False) -> Self:
        path = Path(path)
        refuse_existing(path, overwrite)
        if (path / JOURNAL).exists():
            lock_run(path).release()
        with atomic_output(path, overwrite) as draft:
            shape, axes = header.shape + header.frame_shape, header.axes()
            frames = ZarrImage.create(draft, shape, np.dtype(header.dtype), axes)
            write_synced(draft / JOURNAL, b"")
            name = "frames (simulated)" if header.simulated else "frames"
            frames.describe(name, axes, header.attributes())
        return cls(path)

    @classmethod
    def resume(cls, path: str | Path) -> Self:
        """Frames whose journal lines are damaged count as not taken."""
        writer = cls(path)
        if damaged := writer.run.contents.damaged_lines:
            try:
                writer.event(MENDED, damaged_at_bytes=sorted(damaged))
            except BaseException:
                writer.close()
                raise
        return writer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._turn:
            self._lock.release()

    def write_frame(
        self, frame: NDArray[Any], t: int = 0, c: int = 0, z: int = 0, **metadata: Any
    ) -> Record:
        """Returns once the frame and its line are on disk. A slot is never written twice."""
        with self._turn:
            return self._write(FRAME, (t, c, z), frame, metadata)

    def write_image(
        self, group: str, image: NDArray[Any], index: int | None = None, **metadata: Any
    ) -> Record:
        """Put an image in a group beside the frames, by default at its end."""
        with self._turn:
            if group not in self.run.contents.groups or not self._has_store(group):
                self._create_group(group, image)
            if index is None:
                index = len(self.run.contents.groups.get(group, ()))
            return self._write(group, (index,), image, metadata)

    def event(self, name: str, /, sync: bool = True, **fields: Any) -> Record:
        _refuse_reserved(fields)
        with self._turn:
            return self._journal(name, fields, sync)

    def withdraw(self, reason: str, t: int = 0, c: int = 0, z: int = 0) -> None:
        """Free a frame's slot so that it can be taken again. Its file moves to `withdrawn/`."""
        with self._turn:
            self._withdraw(FRAME, (t, c, z), reason)

    def withdraw_image(self, reason: str, group: str, index: int) -> None:
        with self._turn:
            self._withdraw(group, (index,), reason)

    def save_phase(self, result: PhaseResult, t: int = 0) -> None:
        """Each method has groups of its own. Its earlier result for `t` is withdrawn."""
        method = re.sub(r"[^a-z0-9]+", "-", result.method.lower())
        with self._turn:
            for group in (PHASE + method, ABSORPTION + method):
                self._withdraw(group, (t,), "solved again")
            self.write_image(ABSORPTION + method, result.absorption, t)
            self.write_image(PHASE + method, result.phase, t, result=describe(result))

    def _has_store(self, kind: str) -> bool:
        """A group whose folder was lost is made anew."""
        return kind == FRAME or (self.path / kind / LEVEL / METADATA).exists()

    def _create_group(self, group: str, first: NDArray[Any]) -> None:
        self._require_open()
        if group in (FRAME, WITHDRAWN, LEVEL) or not GROUP_NAME.fullmatch(group):
            raise ValueError(f"{group!r} cannot name a group.")
        if first.ndim != 2 or first.dtype.kind not in "buifc":
            raise ValueError(f"Groups hold 2-D images, not {first.dtype} of shape {first.shape}.")
        from_camera = first.shape == self.header.frame_shape and group != "patterns"
        axes = [Axis("t"), *plane_axes(self.header.pixel_um if from_camera else None)]
        with writing(self.path):
            store = ZarrImage.create(
                self.path / group, (1, *first.shape), first.dtype, axes, group == "patterns"
            )
            store.describe(group, axes, {"unit": "radian"} if group.startswith(PHASE) else {})

    def _write(self, kind: str, index: Index, image: NDArray[Any], metadata: Record) -> Record:
        self._require_open()
        _refuse_reserved(metadata)
        store, name = self.run.store(kind), image_name(kind, index)
        if not self.run.contents.has_slot(kind, index):
            raise StorageError(f"{self.path} has no place for {name}.")
        if self.run.contents.line_of(kind, index) != ABSENT:
            raise StorageError(f"{self.path} already holds {name}, and it is never replaced.")
        if image.shape != store.shape[-2:] or not np.can_cast(image.dtype, store.dtype):
            raise StorageError(
                f"{self.path} holds {store.dtype} images of {store.shape[-2:]}, but {name} is "
                f"{image.dtype} of {image.shape}. Did the ROI, binning or bit depth change?"
            )
        with writing(self.path):
            self._set_aside(kind, index)
            store.grow(int(index[0]) + 1)
            checksum = zlib.crc32(store.write(index, image))
        return self._journal(kind, {**metadata, "index": index, "crc32": checksum}, sync=True)

    def _withdraw(self, kind: str, index: Index, reason: str) -> None:
        if self.run.contents.line_of(kind, index) != ABSENT:
            self._journal(WITHDRAWN, {"of": kind, "index": index, "reason": reason}, sync=True)
            with writing(self.path):
                self._set_aside(kind, index)

    def _set_aside(self, kind: str, index: Index) -> None:
        """A file that the journal does not list is still someone's data, so it is kept."""
        if self._has_store(kind) and (chunk := self.run.store(kind).chunk_path(index)).exists():
            (self.path / WITHDRAWN).mkdir(exist_ok=True)
            chunk.rename(self.path / WITHDRAWN / f"{kind}.{chunk.name}.{uuid.uuid4().hex[:8]}")

    def _journal(self, kind: str, fields: Record, sync: bool) -> Record:
        self._require_open()
        record = {"kind": kind, "time": round(time.time(), 4)} | fields
        try:
            with writing(self.path):
                journal.append(self.path / JOURNAL, record, self.run.journal_position, sync)
        finally:
            # Also after a failed sync: the line may be there, and viewers may have read it.
            self.run.refresh()
        return record

    def _require_open(self) -> None:
        if not self._lock.is_locked:
            raise StorageError(f"{self.path} has been closed.")


def _refuse_reserved(fields: Record) -> None:
    if taken := RESERVED_FIELDS & fields.keys():
        raise ValueError(f"The journal itself sets {', '.join(sorted(taken))}.")
