"""One output in the making: what is done already, what is left, and putting it together."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ...optics import InputError, PhaseResult
from ...storage import Input, StoredResult, check_output, is_result, open_result, save_result
from .inputs import Opened
from .naming import input_path
from .parts import Parts

# With none solved and this many failed, the fault is not in single time points.
_HOPELESS_FAILURES = 3


@dataclass(frozen=True)
class Outcome:
    """`status` is "skipped" for what was done before, and "partial" where time points are missing.

    `method`, `parameters` and `quality` are those of the first time point.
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
        self.parts = Parts(path, self._made_from)
        self._errors: dict[int, str] = {}
        self._solved = self._kept | set(self._wanted).intersection(self.parts)
        self.todo = [t for t in self._wanted if t not in self._solved]

    def add(self, t: int, result: PhaseResult | str) -> None:
        """`result` is the message if solving failed."""
        if isinstance(result, str):
            self._errors[t] = result
        else:
            self.parts.add(t, result, last=t == self.todo[-1])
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
        self.parts.remove()
        error = self._shortfall()
        described = open_result(self.path).document["timepoints"]
        first, notes = described[solved[0]], {t: described[t]["notes"] for t in solved}
        return Outcome(
            input_path(self.given),
            self.path,
            "partial" if error else "done" if fresh else "skipped",
            error,
            len(solved),
            first["method"],
            first["parameters"],
            first["quality"],
            tuple(dict.fromkeys((*self._notes, *_each_kind_once(notes)))),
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

    def _result(self, t: int) -> PhaseResult:
        if self._earlier is not None and t in self._kept:
            return self._earlier[t]
        return self.parts[t]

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


def _each_kind_once(notes: dict[int, list[str]]) -> Iterator[str]:
    """A doubt about a late time point must be seen too. Notes of a kind differ only in numbers."""
    kinds: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for t, texts in notes.items():
        for text in texts:
            kinds[re.sub(r"[-+]?[\d.,]*\d", "#", text)].append((t, text))
    for found in kinds.values():
        first, count = found[0][0], len(dict(found))
        where = f"At t={first}" + f" and {count - 1:,} more" * (count > 1) + ": "
        yield from (where * (count < len(notes)) + text for t, text in found if t == first)
