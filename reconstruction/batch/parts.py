"""The solved time points of an output that is not yet saved, kept so that a stop loses none."""

import hashlib
import json
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...optics import InputError, PhaseResult
from ...storage import StoredResult, open_result, result_ending, save_result

# A file and two syncs for every time point would cost more than a quick solve.
MOST_UNSAVED_S = 2.0
MOST_UNSAVED_BYTES = 2**26


class Parts:
    """They wait in memory for a moment, and then in a hidden folder beside the output."""

    def __init__(self, output: Path, made_from: dict[str, Any]) -> None:
        # The same folder for every format, so that choosing another one keeps the work.
        key = hashlib.sha256(json.dumps(made_from, sort_keys=True).encode()).hexdigest()
        stem = output.name[: -len(result_ending(output) or "")]
        self._folder = output.with_name(f".{stem}.{key[:16]}.parts")
        self._saved: dict[int, tuple[StoredResult, int]] = {}
        self._unsaved: dict[int, PhaseResult] = {}
        self._saved_at = time.monotonic()
        for file in self._folder.glob("[0-9]*.npy"):
            with suppress(InputError):  # what is damaged is solved again
                self._list(file)

    def __iter__(self) -> Iterator[int]:
        return iter([*self._saved, *self._unsaved])

    def __getitem__(self, t: int) -> PhaseResult:
        if t in self._unsaved:
            return self._unsaved[t]
        stored, place = self._saved[t]
        return stored[place]

    def add(self, t: int, result: PhaseResult, last: bool) -> None:
        """After the `last`, the output itself is saved."""
        self._unsaved[t] = result
        size_bytes = 2 * result.phase.nbytes * len(self._unsaved)
        due = time.monotonic() - self._saved_at > MOST_UNSAVED_S or size_bytes > MOST_UNSAVED_BYTES
        if due and not last:
            self.save()

    def save(self) -> None:
        if times := list(self._unsaved):
            file = self._folder / f"{times[0]}.npy"
            save_result(file, self._unsaved.values(), overwrite=True, source={"solved": times})
            self._list(file)
            self._unsaved, self._saved_at = {}, time.monotonic()

    def remove(self) -> None:
        self._saved, self._unsaved = {}, {}
        shutil.rmtree(self._folder, ignore_errors=True)

    def _list(self, file: Path) -> None:
        stored = open_result(file)
        times = stored.source.get("solved") or [int(file.stem)]
        self._saved |= {t: (stored, place) for place, t in enumerate(times)}
