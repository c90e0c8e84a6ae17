"""The sections of a bench file, one class each."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ..drivers.catalogue import drivers_for

MICRO_MANAGER = "micro-manager"
SIMULATED = "simulated"
MAX_EXPOSURE_MS = 3_600_000
IMMERSION_INDICES = {"air": 1.0, "water": 1.33, "silicone": 1.406, "glycerol": 1.47, "oil": 1.515}


def _index_of(medium: Any) -> Any:
    if not isinstance(medium, str):
        return medium
    if medium.casefold() not in IMMERSION_INDICES:
        raise ValueError(f"give a refractive index or one of {', '.join(IMMERSION_INDICES)}")
    return IMMERSION_INDICES[medium.casefold()]


def _fold_built_in(driver: str) -> str:
    return driver if ":" in driver else driver.strip().casefold()


Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Density = Annotated[float, Field(ge=0, le=12)]
Pixels = Annotated[int, Field(ge=1, le=16384)]
Shape = tuple[Pixels, Pixels]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Direction = Literal[1, -1]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _no_switch_for_a_number(cls, value: Any, info: ValidationInfo) -> Any:
        """pydantic would read `min_um = false` as 0."""
        is_switch = cls.model_fields[str(info.field_name)].annotation is bool
        return str(value).lower() if isinstance(value, bool) and not is_switch else value


class OpticsSection(Section):
    wavelength_nm: Annotated[float, Field(ge=100, le=20000)]
    na_illumination: NonNegative | None = None
    objective: str | None = None
    extra_magnification: Positive = 1.0


class Objective(Section):
    na: Annotated[float, Field(gt=0, lt=2)]
    magnification: Positive
    immersion: Annotated[float, BeforeValidator(_index_of), Field(ge=1, le=2)] = 1.0


class MicroManagerSection(Section):
    config: Path
    adapter_folder: Path | None = None
    timeout_s: Annotated[float, Field(gt=0, le=3600)] = 120.0


class DeviceSection(Section):
    """What every device's section has. `DRIVERS` lists the keys that each driver needs."""

    DRIVERS: ClassVar[dict[str, tuple[str, ...]]] = {MICRO_MANAGER: ("label",), SIMULATED: ()}

    driver: Annotated[str, AfterValidator(_fold_built_in)]
    label: Name | None = None
    timeout_s: Annotated[float, Field(gt=0, le=600)] = 5.0
    properties: dict[str, str | int | float] = {}
    options: dict[str, Any] = {}

    @property
    def own_class(self) -> bool:
        """Whether the driver is the lab's own, named as `file.py:Class` or `module:Class`."""
        return ":" in self.driver

    @property
    def place(self) -> str | None:
        """Where the device is plugged in, if the bench file says."""
        return self.label

    @model_validator(mode="after")
    def _suits_driver(self) -> Self:
        if self.own_class:
            return self
        if self.driver not in self.DRIVERS:
            raise ValueError(
                f"there is no driver {self.driver!r}. Use {', '.join(self.DRIVERS)}, "
                'or a class of your own as "file.py:Class"'
            )
        if self.options:
            raise ValueError("options are passed only to a class of your own")
        for key in self.DRIVERS[self.driver]:
            if getattr(self, key) is None:
                raise ValueError(f"the driver {self.driver!r} needs the key {key}")
        return self


class SerialSection(DeviceSection):
    port: Name | None = None
    baud: Annotated[int, Field(gt=0)] | None = None

    @property
    def place(self) -> str | None:
        return self.port or self.label


class CameraNames(Section):
    """What a make calls its properties. An empty name says that the camera has no such thing."""

    em_gain: str | None = None
    em_switch: str | None = None
    output_port: str | None = None
    conventional_ports: tuple[str, ...] | None = None
    temperature: str | None = None
    set_point: str | None = None
    record: tuple[str, ...] | None = None


class CameraSection(DeviceSection):
    DRIVERS = DeviceSection.DRIVERS | drivers_for("camera")

    pixel_um: Annotated[float, Field(ge=0.5, le=200)]
    exposure_ms: Annotated[float, Field(gt=0, le=MAX_EXPOSURE_MS)] = 10.0
    binning: Annotated[int, Field(ge=1)] = 1
    roi: tuple[Annotated[int, Field(ge=0)], Annotated[int, Field(ge=0)], Pixels, Pixels] | None = (
        None
    )
    em_gain: Annotated[float, Field(ge=1)] = 1.0
    max_em_gain: Annotated[float, Field(ge=1, le=1000)] = 300.0
    saturation_counts: Annotated[int, Field(gt=0, le=65535)] | None = None
    offset_counts: NonNegative | None = None
    output_port: str | None = None
    temperature_c: Annotated[float, Field(ge=-120, le=40)] | None = None
    quantum_efficiency: Annotated[float, Field(gt=0, le=1)] | None = None
    names: CameraNames = CameraNames()
    sensor_shape: Shape = (512, 512)

    @model_validator(mode="after")
    def _gain_is_guarded(self) -> Self:
        if self.em_gain > self.max_em_gain:
            raise ValueError(f"em_gain is above max_em_gain, {self.max_em_gain:g}")
        if self.em_gain > 1 and self.saturation_counts is None:
            raise ValueError("EM gain needs saturation_counts, from the camera's test sheet")
        return self


class StageSection(SerialSection):
    DRIVERS = DeviceSection.DRIVERS | drivers_for("stage")

    min_um: float
    max_um: float
    direction: Direction | None = None
    moves: Literal["sample", "objective", "camera"] = "sample"
    step_um: Positive = 0.1
    tolerance_um: Positive = 0.25
    backlash_um: NonNegative = 2.0
    settle_ms: Annotated[float, Field(ge=0, le=60000)] = 50.0
    speed_um_per_s: Positive = 100.0
    axis: Annotated[str, Field(pattern="^[A-Za-z]$")] = "Z"

    @model_validator(mode="after")
    def _limits_in_order(self) -> Self:
        if self.min_um >= self.max_um:
            raise ValueError("min_um must be below max_um")
        return self


class SlmSection(DeviceSection):
    DRIVERS = DeviceSection.DRIVERS | drivers_for("slm") | {SIMULATED: ("shape",)}

    screen: Annotated[int | str | None, Field(union_mode="left_to_right")] = None
    shape: Shape | None = None
    pattern_shape: Shape = (256, 256)
    pixel_um: Positive
    relay_magnification: Positive
    defocus_mm: Positive
    direction: Direction | None = None
    phase_range_rad: Positive | None = None
    settle_ms: Annotated[float, Field(ge=0, le=60000)] = 300.0

    @property
    def place(self) -> str | None:
        return self.label if self.screen is None else f"screen {self.screen}"

    @model_validator(mode="after")
    def _pattern_fits(self) -> Self:
        if self.shape and any(p > s for p, s in zip(self.pattern_shape, self.shape, strict=True)):
            raise ValueError(f"pattern_shape {list(self.pattern_shape)} is larger than shape")
        return self


class AttenuatorSection(SerialSection):
    """A wheel has `densities`, slot by slot. A variable disc has [degrees, density] pairs."""

    DRIVERS = DeviceSection.DRIVERS | drivers_for("attenuator")

    densities: Annotated[tuple[Density, ...], Field(min_length=1)] | None = None
    disc: Annotated[tuple[tuple[float, Density], ...], Field(min_length=2)] | None = None
    density: Density | None = None
    address: Annotated[str, BeforeValidator(str), Field(pattern="^[0-9A-Fa-f]$")] = "0"

    @model_validator(mode="after")
    def _is_wheel_or_disc(self) -> Self:
        if (self.densities is None) == (self.disc is None):
            raise ValueError("give densities for a wheel or disc for a variable disc, not both")
        if self.disc is not None:
            angles = [angle for angle, _ in self.disc]
            turns = {b > a for a, b in pairwise(angles)}
            darkens = all(b[1] > a[1] for a, b in pairwise(self.disc))
            one_way = len(turns) == 1 and len(set(angles)) == len(angles)
            if not (darkens and one_way and max(angles) - min(angles) < 360):
                raise ValueError(
                    "disc must run from clear to dark, with its angles going one way, within a turn"
                )
        if self.density is not None and self.density > self.density_range[1]:
            raise ValueError(f"density is above the darkest filter's, {self.density_range[1]:g}")
        return self

    @property
    def density_range(self) -> tuple[float, float]:
        listed = self.densities or [density for _, density in self.disc or ()]
        return min(listed), max(listed)


class ShutterSection(DeviceSection):
    DRIVERS = DeviceSection.DRIVERS | drivers_for("shutter")

    settle_ms: Annotated[float, Field(ge=0, le=60000)] = 30.0


class PowerMeterSection(DeviceSection):
    DRIVERS = drivers_for("power_meter") | {SIMULATED: ()}

    resource: Name | None = None
    averages: Annotated[int, Field(ge=1, le=10000)] = 30

    @property
    def place(self) -> str | None:
        return self.resource


class Faults(BaseModel):
    """Faults of the simulated devices. Rates are chances a call; all may be changed at any time."""

    model_config = ConfigDict(extra="forbid", validate_assignment=True)

    dropped_frame_rate: Share = 0.0
    timeout_rate: Share = 0.0
    slm_lag_rate: Share = 0.0
    slm_lag_s: NonNegative = 0.3
    slm_stick_rate: Share = 0.0
    slm_asleep: bool = False
    laser_off: bool = False
    camera_hung: bool = False
    stage_stalled: bool = False
    unplugged: set[Literal["camera", "stage", "slm", "attenuator", "shutter", "power_meter"]] = (
        set()
    )


class SimulatorSection(Section):
    light_path: Literal["microscope", "slm"] = "microscope"
    seed: Annotated[int, Field(ge=0)] = 0
    realtime: bool = False
    sample: Literal["cells", "empty", "absorbing"] = "cells"
    focus_um: float = 0.0
    readout_ms: NonNegative = 15.0
    stage_move_ms: NonNegative = 20.0
    faults: Faults = Faults()
