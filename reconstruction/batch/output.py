"""One output in the making: what is done already, what is left, and putting it together."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ...optics import InputError, PhaseResult
from ...storage import (
    Input,
    StoredResult,
    check_output,
    is_result,
    open_result,
    result_ending,
    save_result,
)
from .inputs import Opened
from .naming import input_path

# With none solved and this many failed, the fault is not in single time points.
_HOPELESS_FAILURES = 3


@dataclass(frozen=True)
class Outcome:
    """`status` is "skipped" for what was done before, and "partial" where time points are missing.

    `method`, `parameters`, `quality` and `notes` are those of the first time point.
    """

    input: Path
    output: Path | None
    status: Literal["done", "skipped", "partial", "failed"]
    error: str | None = None
    timepoints: int = 0
    method: str | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    quality: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


class Output:
    """Time points are kept in a hidden folder as they are solved, so a stopped job loses none."""

    def __init__(
        self,
        path: Path,
        given: Input,
        opened: Opened,
        position: str,
        made_from: dict[str, Any],
        overwrite: bool,
    ) -> None:
        self.path, self.given, self.position = path, given, position
        source = opened.source
        self._notes = (*source.notes, *["The frames are simulated."] * source.simulated)
        self._missing = source.missing
        self._interval_s, self._simulated = source.interval_s, source.simulated
        self._wanted = sorted(opened.solvers[position])
        self._made_from = made_from | {"position": position}
        self._earlier = None if overwrite else self._earlier_result()
        self._overwrite = overwrite or self._earlier is not None
        self._kept = set(self._earlier.source["solved"]) if self._earlier else set()
        if not self._kept.issuperset(self._wanted):
            check_output(path, self._overwrite)
        self._parts = self._parts_folder()
        self._errors: dict[int, str] = {}
        self._only: PhaseResult | None = None
        self._solved = self._kept | {t for t in self._wanted if self._part(t).exists()}
        self.todo = [t for t in self._wanted if t not in self._solved]

    def add(self, t: int, result: PhaseResult | str) -> None:
        """`result` is the message if solving failed."""
        if isinstance(result, str):
            self._errors[t] = result
            return
        if self._wanted == [0]:
            self._only = result
        else:
            save_result(self._part(t), result, overwrite=True)
        self._solved.add(t)

    @property
    def hopeless(self) -> bool:
        return len(self._errors) >= _HOPELESS_FAILURES and not self._solved

    def finish(self) -> Outcome:
        solved = sorted(self._solved)
        if not solved:
            return Outcome(
                input_path(self.given), None, "failed", next(iter(self._errors.values()))
            )
        fresh = not self._kept.issuperset(solved)
        if fresh:
            self._save(solved)
        self._only = None  # a job of a thousand inputs must not hold all their images
        shutil.rmtree(self._parts, ignore_errors=True)
        error = self._shortfall()
        first = open_result(self.path).document["timepoints"][solved[0]]
        return Outcome(
            input_path(self.given),
            self.path,
            "partial" if error else "done" if fresh else "skipped",
            error,
            len(solved),
            first["method"],
            first["parameters"],
            first["quality"],
            tuple(dict.fromkeys((*self._notes, *first["notes"]))),
        )

    def _earlier_result(self) -> StoredResult | None:
        if not is_result(self.path):
            return None
        stored = open_result(self.path)
        theirs = stored.source.get("made_from", {})
        if theirs == self._made_from:
            return stored
        changed = [name for name in theirs | self._made_from if self._differs(name, theirs)]
        how = f"with another {', '.join(changed)}" if theirs else "by another command"
        raise InputError(
            f"{self.path} already exists, and was made {how}. "
            "Choose another name, or add --overwrite."
        )

    def _differs(self, name: str, theirs: dict[str, Any]) -> bool:
        return theirs.get(name) != self._made_from.get(name)

    def _parts_folder(self) -> Path:
        """The same for every format, so that choosing another one keeps the work."""
        key = hashlib.sha256(json.dumps(self._made_from, sort_keys=True).encode()).hexdigest()
        stem = self.path.name[: -len(result_ending(self.path) or "")]
        return self.path.with_name(f".{stem}.{key[:16]}.parts")

    def _part(self, t: int) -> Path:
        return self._parts / f"{t}.npy"

    def _result(self, t: int) -> PhaseResult:
        if self._earlier is not None and t in self._kept:
            return self._earlier[t]
        return self._only or open_result(self._part(t))[0]

    def _save(self, solved: list[int]) -> None:
        count = max(solved[-1], self._wanted[-1]) + 1
        source = {
            "input": input_path(self.given).absolute(),
            "simulated": self._simulated,
            "made_from": self._made_from,
            "solved": solved,
        }
        results = self._timeline(solved, count)
        save_result(self.path, results, count, self._overwrite, source, self._interval_s)

    def _timeline(self, solved: list[int], count: int) -> Iterator[PhaseResult]:
        """A time point without a result is NaN, so that the others keep their place."""
        have = set(solved)
        for t in range(count):
            result = self._result(t if t in have else solved[0])
            if t not in have:
                gap, why = np.full_like(result.phase, np.nan), self._errors.get(t, "Not taken.")
                result = replace(
                    result, phase=gap, absorption=gap, parameters={}, quality={}, notes=(why,)
                )
            yield result

    def _shortfall(self) -> str | None:
        if self._errors:
            t, message = min(self._errors.items())
            return (
                f"{len(self._errors):,} time point(s) failed and are NaN in {self.path}. "
                f"The first is t={t}: {message}"
            )
        if self._missing:
            return (
                f"{input_path(self.given)} is unfinished: {self._missing}. Those are in "
                f"{self.path}; the same command adds the rest once they are there."
            )
        return None
