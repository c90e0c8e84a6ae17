"""The patterns of a run. Once one is stored in the run, that copy is the one displayed."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...optics import InputError, Progress
from ...optics.patterns import generate_pattern
from ...storage import Run, RunWriter
from ...storage.sweep import PATTERNS
from .pattern_folder import checksum, load_patterns

Pattern = NDArray[np.uint8]

READ_AHEAD = 2


def store_patterns(writer: RunWriter, folder: Path | None, progress: Progress) -> None:
    """A folder's patterns go into the run at the start, so that the night does not depend on it.

    A generated pattern is stored with its first frame. If that copy is lost its frames are retaken,
    since another release may generate another pattern.
    """
    run, plan = writer.run, writer.header.plan
    lacking = [t for t in range(plan["count"]) if not has_pattern(run, t)]
    if plan["files"]:
        return _copy_files(writer, folder or Path(plan["patterns"]), lacking, progress)
    for t, level, _ in np.argwhere(run.present[lacking]).tolist():
        writer.withdraw("its pattern was lost", lacking[t], level)


def _copy_files(writer: RunWriter, folder: Path, indices: list[int], progress: Progress) -> None:
    plan = writer.header.plan
    loaded = load_patterns(
        folder, [plan["files"][t] for t in indices], tuple(plan["pattern_shape"])
    )
    for done, (t, (name, pattern)) in enumerate(zip(indices, loaded, strict=True)):
        progress.update(done / len(indices), "Storing the patterns")
        if isinstance(pattern, InputError) or checksum(pattern) != plan["checksums"][t]:
            raise InputError(
                f"{folder / name} has changed or gone since the sweep was planned. Put it back, or "
                "give the folder's new place with --patterns."
            )
        writer.write_image(PATTERNS, pattern, t)


def has_pattern(run: Run, t: int) -> bool:
    return run.contents.line_of(PATTERNS, (t,)) >= 0


class ReadAhead:
    """Gives (index, pattern) in order. `top_up` has the next ones read or generated in a thread."""

    def __init__(self, run: Run, indices: Iterable[int]) -> None:
        self._run, self._indices = run, iter(indices)
        self._thread = ThreadPoolExecutor(1, "phasescope-patterns")
        self._coming: deque[Future[tuple[int, Pattern]]] = deque()

    def __iter__(self) -> Iterator[tuple[int, Pattern]]:
        self.top_up()
        while self._coming:
            yield self._coming.popleft().result()
            if not self._coming:
                self.top_up()

    def top_up(self) -> None:
        for t in islice(self._indices, READ_AHEAD - len(self._coming)):
            self._coming.append(self._thread.submit(self._fetch, t))

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _fetch(self, t: int) -> tuple[int, Pattern]:
        if has_pattern(self._run, t):
            return t, self._run.image(PATTERNS, t)
        plan = self._run.header.plan
        return t, generate_pattern(plan["seed"], t, tuple(plan["pattern_shape"]))
