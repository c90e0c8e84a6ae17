"""The numbers that describe a microscope."""

import math
from dataclasses import dataclass

from .errors import InputError


@dataclass(frozen=True)
class Optics:
    """`wavelength_um` is in vacuum, and `pixel_um` is a pixel's size at the sample.

    `na_illumination` is the condenser's NA: None if unknown, 0 for coherent light.
    `immersion_index` is that of the gap which the stage changes, not the sample's.
    """

    wavelength_um: float
    pixel_um: float
    na: float
    na_illumination: float | None = None
    immersion_index: float = 1.0

    def __post_init__(self) -> None:
        for name in ("wavelength_um", "pixel_um", "na", "immersion_index"):
            value = getattr(self, name)
            if not (math.isfinite(value) and value > 0):
                raise InputError(f"{name} must be a positive number, not {value}.")
        if not 0.1 <= self.wavelength_um <= 20:
            raise InputError(
                f"A wavelength of {self.wavelength_um:g} µm ({self.wavelength_um * 1000:g} nm) is "
                "not light. Check the unit: red is 0.65 as wavelength_um, 650 as --wavelength-nm."
            )
        if not 0.005 <= self.pixel_um <= 200:
            raise InputError(
                f"A pixel of {self.pixel_um:g} µm is not plausible. Give its size at the sample "
                "in µm: the camera's pixel divided by the magnification."
            )
        if not 1 <= self.immersion_index <= 2:
            raise InputError(
                f"The immersion index must lie between 1 and 2, not {self.immersion_index:g}: "
                "1 for a dry objective, 1.33 for water, 1.515 for oil."
            )
        if self.na >= self.immersion_index:
            raise InputError(
                f"An NA of {self.na:g} needs an immersion index above it, and this one is "
                f"{self.immersion_index:g}. Give the index: 1.33 for water, 1.515 for oil."
            )
        condenser = self.na_illumination
        if condenser is not None and not 0 <= condenser < self.immersion_index:
            raise InputError(
                f"The condenser's NA must lie between 0 and {self.immersion_index:g}, not "
                f"{condenser:g}. Leave it out if it is unknown."
            )

    @property
    def medium_wavelength_um(self) -> float:
        """The wavelength in the immersion medium, which is what defocus acts on."""
        return self.wavelength_um / self.immersion_index

    @property
    def cutoff_per_um(self) -> float:
        """The highest spatial frequency of the field that the objective passes."""
        return self.na / self.wavelength_um

    @property
    def effective_na(self) -> float:
        """The objective's NA, or the lower one that the pixels can sample."""
        return min(self.na, self.wavelength_um / (2 * self.pixel_um))

    @property
    def depth_of_field_um(self) -> float:
        return self.immersion_index * self.wavelength_um / self.effective_na**2
