"""All that has been measured about a bench, as one value that runs and models carry."""

import math
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, ValidationError

from .camera_model import CameraResponse, CameraSettings
from .errors import InputError
from .geometry import BeamProfile, Geometry
from .record import Record

FORMAT_VERSION = 1
GREY_LEVELS = 256
UNVERIFIED_SIGN = (
    "The sign of the phase is unverified: it is taken to rise with the grey level. "
    "State it with `phasescope calibrate --camera-side beyond` or `before`."
)

_PerGrey = Annotated[tuple[float, ...], Field(min_length=GREY_LEVELS, max_length=GREY_LEVELS)]


class SlmResponse(Record):
    """What each grey level does to the field, relative to grey 0."""

    phase_rad: _PerGrey
    amplitude: _PerGrey

    @property
    def phase_range_rad(self) -> float:
        return max(self.phase_rad) - min(self.phase_rad)


class FluxPoint(Record):
    """Detected photons a pixel and millisecond, over the whole sensor, with the SLM at grey 0."""

    optical_density: float
    photons_per_ms: PositiveFloat
    power_w: float | None = None


class FluxTable(Record):
    """The flux at each setting of the ND filter.

    `efficiency` is the photons that the sensor detects for each that the power meter receives.
    """

    points: tuple[FluxPoint, ...] = Field(min_length=1)
    efficiency: PositiveFloat | None = None


class Settling(Record):
    """`wait_ms` after the SLM has taken a pattern, the one before it has faded from the frames."""

    wait_ms: NonNegativeFloat


class Calibration(Record):
    """Any part may be missing. `measured_at` gives each part's time in ISO form."""

    version: int = FORMAT_VERSION
    bench: str = ""
    simulated: bool = False
    settings: CameraSettings | None = None
    responses: tuple[CameraResponse, ...] = ()
    flux: FluxTable | None = None
    settling: Settling | None = None
    slm: SlmResponse | None = None
    geometry: Geometry | None = None
    beam: BeamProfile | None = None
    sign_verified: bool = False
    measured_at: dict[str, str] = Field(default_factory=dict)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a user of results that rest on this calibration should be told."""
        return () if self.sign_verified or self.slm is None else (UNVERIFIED_SIGN,)

    def has_camera(self, em_gain: float) -> bool:
        return any(math.isclose(known.em_gain, em_gain) for known in self.responses)

    def camera(self, em_gain: float | None = None) -> CameraResponse:
        """The camera at this EM gain, or by default at the highest that was measured."""
        self.require("responses")
        if em_gain is None:
            return max(self.responses, key=lambda known: known.em_gain)
        for known in self.responses:
            if math.isclose(known.em_gain, em_gain):
                return known
        raise InputError(
            f"The camera is not calibrated at an EM gain of {em_gain:g}. "
            f"Run `phasescope calibrate --em-gain {em_gain:g}`."
        )

    def require(self, *parts: str) -> None:
        if lacking := [part for part in parts if not getattr(self, part)]:
            names = ", ".join(lacking).replace("responses", "camera")
            raise InputError(f"The calibration lacks: {names}. Run `phasescope calibrate`.")

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    @classmethod
    def from_json(cls, stored: Any) -> Self:
        version = stored.get("version") if isinstance(stored, dict) else None
        if not isinstance(version, int):
            raise InputError("This is not a calibration: it has no format version.")
        if version > FORMAT_VERSION:
            raise InputError(
                f"This calibration has format {version}, and this phasescope reads up to "
                f"{FORMAT_VERSION}. Upgrade phasescope."
            )
        try:
            return cls.model_validate(stored)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise InputError(f"The calibration is damaged at {where}: {first['msg']}.") from None
