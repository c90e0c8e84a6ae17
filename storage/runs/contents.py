"""What a run holds, going by its journal: eight bytes an image, however long the run."""

import re
from array import array
from pathlib import Path

import numpy as np

from ..zarr_image import Index
from . import journal
from .header import MAX_FRAMES

FRAME = "frame"
WITHDRAWN = "withdrawn"
MENDED = "journal-mended"
ABSENT = -1
GROUP_NAME = re.compile(r"[a-z0-9_-]+")


class Contents:
    """Maps each frame, and each image of a group, to the place of its line in the journal."""

    def __init__(self, journal_path: Path, shape: tuple[int, int, int]) -> None:
        self.journal_path = journal_path
        self.frames = np.full(shape, ABSENT, np.int64)
        self.groups: dict[str, array[int]] = {}
        self.frame_count = 0
        self.position = 0
        """The end of the last good line."""
        self.damaged_lines: set[int] = set()

    def catch_up(self) -> int:
        count = 0
        for record, start, end in journal.read_lines(self.journal_path, self.position):
            if record is not None and self._apply(record, start):
                self.damaged_lines.discard(start)
                self.position = end
                count += 1
            else:
                self.damaged_lines.add(start)
        return count

    def has_slot(self, kind: str, index: Index) -> bool:
        limits = self.frames.shape if kind == FRAME else (MAX_FRAMES,)
        return len(index) == len(limits) and all(
            isinstance(i, int | np.integer) and 0 <= i < limit
            for i, limit in zip(index, limits, strict=True)
        )

    def line_of(self, kind: str, index: Index) -> int:
        if not self.has_slot(kind, index):
            return ABSENT
        if kind == FRAME:
            return int(self.frames[index])
        lines = self.groups.get(kind, ())
        return lines[index[0]] if index[0] < len(lines) else ABSENT

    def _apply(self, record: journal.Record, start: int) -> bool:
        kind = record["kind"]
        if kind == MENDED:
            self.damaged_lines.clear()
        elif kind == WITHDRAWN:
            return self._place(str(record.get("of")), record.get("index"), ABSENT)
        elif "crc32" in record:
            return self._place(kind, record.get("index"), start)
        return True

    def _place(self, kind: str, stated_index: object, line: int) -> bool:
        index = tuple(stated_index if isinstance(stated_index, list) else [])
        # A group's name becomes a folder's, and numpy would take True for a mask.
        is_sound = GROUP_NAME.fullmatch(kind) and bool not in map(type, index)
        if not (is_sound and self.has_slot(kind, index)):
            return False
        if kind == FRAME:
            self.frame_count += (line != ABSENT) - (self.line_of(kind, index) != ABSENT)
            self.frames[index] = line
        else:
            lines = self.groups.setdefault(kind, array("q"))
            lines.extend([ABSENT] * (index[0] + 1 - len(lines)))
            lines[index[0]] = line
        return True
