"""What every reconstruction method returns."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

PROTEIN_REFRACTIVE_INCREMENT_UM3_PER_PG = 0.18


@dataclass(frozen=True)
class PhaseResult:
    """Phase in radians and absorption as −ln(amplitude), both float32 and (y, x).

    `parameters` (what the method used or found) and `quality` (how far to trust it) hold JSON
    values. `notes` are sentences that the user should see.
    """

    phase: NDArray[np.float32]
    absorption: NDArray[np.float32]
    pixel_um: float
    wavelength_um: float
    method: str
    parameters: dict[str, Any] = field(default_factory=dict)
    quality: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def optical_path_nm(self) -> NDArray[np.float32]:
        return self.phase * np.float32(1000 * self.wavelength_um / (2 * math.pi))

    def thickness_um(self, sample_index: float, medium_index: float) -> NDArray[np.float32]:
        """For a sample of one known refractive index."""
        if sample_index == medium_index:
            raise InputError("The sample's and the medium's refractive indices must differ.")
        return self.optical_path_nm() / np.float32(1000 * (sample_index - medium_index))

    def dry_mass_pg(
        self,
        region: NDArray[np.bool_] | None = None,
        increment_um3_per_pg: float = PROTEIN_REFRACTIVE_INCREMENT_UM3_PER_PG,
    ) -> float:
        """The mass in `region` (default: the whole field) above the phase's zero level."""
        path_nm = self.optical_path_nm() if region is None else self.optical_path_nm()[region]
        return float(path_nm.sum(dtype=np.float64)) / 1000 * self.pixel_um**2 / increment_um3_per_pg
