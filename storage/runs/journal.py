"""The journal: one JSON object a line, only ever appended to.

Each line ends with a checksum of its own text, so that a changed digit is noticed.
"""

import json
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..durable import plain_json

Record = dict[str, Any]
_SEAL = b',"line_crc32":'


class Line(NamedTuple):
    """`record` is None if the line is damaged. `start` and `end` are byte offsets."""

    record: Record | None
    start: int
    end: int


def encode(record: Record) -> bytes:
    text = json.dumps(plain_json(record), separators=(",", ":")).encode().removesuffix(b"}")
    return b"%s%s%d}\n" % (text, _SEAL, zlib.crc32(text))


def decode(line: bytes) -> Record | None:
    text, _, seal = line.rstrip().rpartition(_SEAL)
    if seal != b"%d}" % zlib.crc32(text):
        return None
    try:
        record = json.loads((text + b"}").decode())
    except ValueError, RecursionError:
        return None
    return record if isinstance(record.get("kind"), str) else None


def read_lines(path: Path, start: int = 0) -> Iterator[Line]:
    """A last line with no end is left out: it is still being written, or a kill tore it."""
    with path.open("rb") as file:
        file.seek(start)
        for line in file:
            if not line.endswith(b"\n"):
                return
            if line.strip():
                yield Line(decode(line), start, start + len(line))
            start += len(line)


def read_record(path: Path, start: int) -> Record | None:
    with path.open("rb") as file:
        file.seek(start)
        return decode(file.readline())


def append(path: Path, record: Record, at: int, sync: bool) -> None:
    """Write at `at`, the end of the last good line, over whatever a kill or full disk left."""
    line = encode(record)
    with path.open("r+b") as file:
        if file.seek(0, os.SEEK_END) > at:
            file.truncate(at)
            file.seek(at)
        file.write(line)
        file.flush()
        if sync:
            os.fsync(file.fileno())
