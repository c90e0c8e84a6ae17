"""A whole bench file, and the rules that hold between its sections."""

from typing import Self

from pydantic import Field, model_validator

from ...optics import InputError, Optics
from .sections import (
    MICRO_MANAGER,
    SIMULATED,
    AttenuatorSection,
    CameraSection,
    DeviceSection,
    MicroManagerSection,
    Objective,
    OpticsSection,
    PowerMeterSection,
    Section,
    ShutterSection,
    SimulatorSection,
    SlmSection,
    StageSection,
)

FORMAT_VERSION = 1

# The devices, in the order in which they connect, and what messages call them.
ROLES = {
    "shutter": "shutter",
    "camera": "camera",
    "attenuator": "ND filter",
    "stage": "stage",
    "slm": "SLM",
    "power_meter": "power meter",
}


class BenchConfig(Section):
    version: int = FORMAT_VERSION
    name: str
    optics: OpticsSection
    objectives: dict[str, Objective] = Field(default_factory=dict)
    micro_manager: MicroManagerSection | None = None
    camera: CameraSection | None = None
    stage: StageSection | None = None
    slm: SlmSection | None = None
    attenuator: AttenuatorSection | None = None
    shutter: ShutterSection | None = None
    power_meter: PowerMeterSection | None = None
    simulator: SimulatorSection = SimulatorSection()

    @property
    def devices(self) -> dict[str, DeviceSection]:
        return {role: section for role in ROLES if (section := getattr(self, role)) is not None}

    @property
    def simulated(self) -> bool:
        """Whether any of its devices is simulated."""
        return any(section.driver == SIMULATED for section in self.devices.values())

    @property
    def all_simulated(self) -> bool:
        return all(section.driver == SIMULATED for section in self.devices.values())

    @property
    def first_objective(self) -> str | None:
        return self.optics.objective or next(iter(self.objectives), None)

    def magnification(self, objective: str | None = None) -> float:
        """From the sample, or the SLM, to the camera."""
        if (name := objective or self.first_objective) is not None:
            return self.objectives[name].magnification * self.optics.extra_magnification
        return self.slm.relay_magnification if self.slm else 1.0

    def defocus_per_stage_um(self, objective: str | None = None) -> float:
        """Defocus at the sample for each µm that the stage's reading rises."""
        sign = (self.stage and self.stage.direction) or 1
        if self.stage is None or self.stage.moves != "camera":
            return float(sign)
        return (
            sign * self.optics_for(objective).immersion_index / self.magnification(objective) ** 2
        )

    def optics_for(self, objective: str | None = None, binning: int | None = None) -> Optics:
        """The optics with that objective and binning; by default those of the bench file."""
        if self.camera is None:
            raise InputError(f"The bench {self.name!r} has no camera, so it has no pixel size.")
        if objective is not None and objective not in self.objectives:
            raise InputError(
                f"The bench {self.name!r} has no objective {objective!r}. "
                f"It has: {', '.join(self.objectives) or 'none'}."
            )
        wavelength_um = self.optics.wavelength_nm / 1000
        sensor_pixel_um = self.camera.pixel_um / self.magnification(objective)
        if (name := objective or self.first_objective) is not None:
            na, index = self.objectives[name].na, self.objectives[name].immersion
        else:  # without a lens, only the pixels limit what is seen
            na, index = min(wavelength_um / (2 * sensor_pixel_um), 0.95), 1.0
        pixel_um = sensor_pixel_um * (binning or self.camera.binning)
        return Optics(wavelength_um, pixel_um, na, self.optics.na_illumination, index)

    @model_validator(mode="after")
    def _devices_can_be_reached(self) -> Self:
        if not self.devices:
            raise ValueError("it describes no device. Add at least a [camera] section")
        for role, section in self.devices.items():
            if section.driver == MICRO_MANAGER and self.micro_manager is None:
                raise ValueError(f'[{role}] needs a [micro_manager] section with config = "….cfg"')
        if self.attenuator and self.attenuator.density is None and self.shutter is None:
            raise ValueError(
                "without a shutter the bench rests on its darkest filter, so [attenuator] "
                "needs the key density: the optical density to work at"
            )
        return self

    @model_validator(mode="after")
    def _optics_are_known(self) -> Self:
        chosen = self.optics.objective
        if chosen is not None and chosen not in self.objectives:
            raise ValueError(f'[optics] objective: there is no section [objectives."{chosen}"]')
        if chosen is None and len(self.objectives) > 1:
            raise ValueError("[optics] needs the key objective, to say which one is in place")
        if self.camera and self.stage and not self.objectives and not self.slm:
            raise ValueError(
                "add the objective, as a section such as [objectives.20x] with na and magnification"
            )
        if self.camera:
            for name in self.objectives or [None]:
                self.optics_for(name)
        return self
