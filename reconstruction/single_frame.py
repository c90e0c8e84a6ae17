"""Phase from one defocused frame: quick and qualitative, for a sample that absorbs nothing."""

from typing import Any

import numpy as np
import torch

from ..optics import CPU, InputError, Optics, PhaseResult, choose_device, defocus_rate
from .frames import FrameCorrector, checked_frame_shape
from .gp_tie.grid import Grid, inverse_transform, transform

# Against (2 sin χ)². One distance is blind at its zeros, and uneven light swamps the widest waves.
_REGULARISER_WIDE = 0.01
_REGULARISER_FINE = 0.4


class SingleFrame:
    """Inverts Î = δ + 2Φ sin χ for frames of `shape` taken at a defocus of `z_um`."""

    def __init__(
        self,
        shape: tuple[int, ...],
        z_um: float,
        optics: Optics,
        dark: float | None = None,
        device: torch.device | str | None = None,
    ) -> None:
        if not abs(z_um) > 0:
            raise InputError("A frame in focus shows no phase. Choose a defocus other than 0.")
        self._optics, self._z_um = optics, z_um
        device = choose_device(device or CPU)
        self._grid = grid = Grid(checked_frame_shape(shape), optics, False, device)
        self._load = FrameCorrector(grid.frame_shape, dark, device=grid.device)
        fx, fy = grid.frequencies(grid.columns_below(optics.cutoff_per_um))
        f2 = fx**2 + fy**2
        chi = z_um * defocus_rate(f2, optics)
        transfer = 2 * chi.sin() * (f2 <= optics.cutoff_per_um**2)
        regulariser = _REGULARISER_WIDE + _REGULARISER_FINE * (chi / 2).square().clamp(max=1)
        self._filter = (transfer / (transfer**2 + regulariser)).to(torch.complex64)

    def __call__(self, frame: Any) -> PhaseResult:
        grid = self._grid
        padded = grid.zeros()
        image = self._load(frame, out=grid.inside(padded))
        if not (mean := float(image.mean())) > 0:
            raise InputError("The frame is blank. Open the shutter or lengthen the exposure.")
        image.div_(mean).sub_(1)
        spectrum = transform(padded, len(self._filter)).mul_(self._filter)
        phase = grid.inside(inverse_transform(spectrum, grid.shape[1]))
        return PhaseResult(
            phase=phase.contiguous().cpu().numpy(),
            absorption=np.zeros(grid.frame_shape, np.float32),
            pixel_um=self._optics.pixel_um,
            wavelength_um=self._optics.wavelength_um,
            method="single-frame",
            parameters={"z_um": self._z_um},
            notes=("Qualitative: one frame takes absorption for phase and loses wide features.",),
        )
