"""What the user says about a reconstruction. Each setting wins over the file's metadata."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal, Self

from ...optics import InputError
from ...storage import Input, Source, digest_files, open_source, plain_json
from ..methods import METHODS

_FILES = ("dark", "flat", "background")
_FOR_MODELS = ("model", "channel", "device")


@dataclass(frozen=True)
class Settings:
    """None leaves a thing to the file. `dark` may be one number of counts. `channel` counts from 1.

    `model`, a file or a shipped model's name, turns each frame into phase instead of each stack.
    """

    method: str = "refined"
    model: str | Path | None = None
    z_um: Sequence[float] | None = None
    z_step_um: float | None = None
    focus_um: float | Literal["auto"] | None = None
    flip_z: bool = False
    wavelength_um: float | None = None
    pixel_um: float | None = None
    na: float | None = None
    na_illumination: float | None = None
    immersion_index: float | None = None
    dark: str | Path | float | None = None
    flat: str | Path | None = None
    background: str | Path | None = None
    channel: int | None = None
    periodic: bool = False
    device: str | None = None

    def __post_init__(self) -> None:
        if self.z_um is not None:
            object.__setattr__(self, "z_um", tuple(map(float, self.z_um)))
        if self.method not in METHODS:
            raise InputError(
                f"There is no method {self.method!r}. Choose from {', '.join(METHODS)}."
            )
        if self.z_um is not None and self.z_step_um is not None:
            raise InputError("Give either --z-um or --z-step-um, not both.")
        if self.z_step_um is not None and not (math.isfinite(self.z_step_um) and self.z_step_um):
            raise InputError(f"--z-step-um must be a distance other than 0, not {self.z_step_um}.")
        if self.model and (unused := [name for name in self._given() if name not in _FOR_MODELS]):
            flag = "--" + unused[0].replace("wavelength_um", "wavelength_nm").replace("_", "-")
            raise InputError(
                f"{flag} does not apply to --model, which takes raw frames and carries its own "
                "calibration. Leave one of them out."
            )

    def _given(self) -> dict[str, Any]:
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name: value for field, value in values if value != field.default}

    def files(self) -> dict[str, Path]:
        named = {name: getattr(self, name) for name in _FILES}
        if self.model and Path(self.model).is_file():
            named["model"] = self.model
        return {name: Path(value) for name, value in named.items() if isinstance(value, str | Path)}

    def open(self, given: str | Input) -> Source:
        return open_source(given, self.channel, len(self.z_um) if self.z_um else None)

    def with_absolute_paths(self) -> Self:
        """For workers that run in another folder."""
        return replace(self, **{name: path.absolute() for name, path in self.files().items()})

    def identity(self) -> dict[str, Any]:
        """All that bears on the result, as JSON, with each file's checksum in place of its name."""
        given = {"method": self.method} | self._given()
        given.pop("device", None)
        for name, path in self.files().items():
            if name == "model":
                given[name] = digest_files([path])
            else:
                with self.open(path) as source:
                    given[name] = source.digest()
        return plain_json(given)
