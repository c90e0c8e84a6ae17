"""What a stored result says about itself, the same in every format."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...optics import PhaseResult
from ..durable import plain_json
from ..lazy import LazyArray
from ..software import software_version

FORMAT_VERSION = 1


def describe(result: PhaseResult) -> dict[str, Any]:
    """All but the images."""
    names = ("pixel_um", "wavelength_um", "method", "parameters", "quality", "notes")
    return plain_json({name: getattr(result, name) for name in names})


@dataclass
class Series:
    """Results on their way into a file, one time point in memory at a time.

    `document` is complete once they have all been taken.
    """

    first: PhaseResult
    rest: Iterator[PhaseResult]
    count: int
    interval_s: float | None
    source: dict[str, Any]
    _described: list[dict[str, Any]] = field(default_factory=list)

    @property
    def shape(self) -> tuple[int, ...]:
        """A single result has no time axis."""
        return (self.count,) * (self.count > 1) + self.first.phase.shape

    def __iter__(self) -> Iterator[PhaseResult]:
        result: PhaseResult | None = self.first
        while result is not None:
            if result.phase.shape != self.first.phase.shape:
                raise ValueError("The time points of one result must have one shape.")
            self._described.append(describe(result))
            yield result
            result = next(self.rest, None)
        if len(self._described) != self.count:
            raise ValueError(f"Got {len(self._described)} results, not {self.count}.")

    def document(self) -> dict[str, Any]:
        return {
            "content": "phase",
            "format_version": FORMAT_VERSION,
            "software": software_version(),
            "unit": "radian",
            "source": plain_json(self.source),
            "timepoints": self._described,
        }


@dataclass(frozen=True)
class StoredResult:
    """`phase` and `absorption` are (t, y, x), read as needed. A TIFF holds no absorption."""

    path: Path
    document: dict[str, Any]
    phase: LazyArray
    absorption: LazyArray | None

    @property
    def pixel_um(self) -> float:
        return self.document["timepoints"][0]["pixel_um"]

    @property
    def source(self) -> dict[str, Any]:
        """What it was made from."""
        return self.document["source"]

    def __len__(self) -> int:
        return len(self.phase)

    def __getitem__(self, t: int) -> PhaseResult:
        """Where the file holds no absorption, that is NaN."""
        stated, phase = self.document["timepoints"][t], self.phase[t]
        absorption = np.full_like(phase, np.nan) if self.absorption is None else self.absorption[t]
        return PhaseResult(phase, absorption, **stated | {"notes": tuple(stated["notes"])})
