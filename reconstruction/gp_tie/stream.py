"""One stack's solve, fed a frame at a time so that no more than two are ever in memory."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ...optics import InputError, PhaseResult
from ..frames import BlankCheck, middle
from ..quality import white_noise
from ..thumbnails import block_means
from .grid import inverse_transform, transform
from .noise import pixel_noise
from .prepared import Prepared

_LEAST_INTENSITY = 1e-3
_NOISE_ROWS = 16


class Stream:
    """`add` each plane once, in any order, then `finish`."""

    @torch.inference_mode()
    def __init__(self, prepared: Prepared) -> None:
        self._prepared = prepared
        self._grid = grid = prepared.grid
        self._missing = set(range(len(prepared.z_um)))
        self._blanks = BlankCheck(prepared.z_um)
        shape = (prepared.weights.columns, grid.shape[0])
        self._phase_spectrum = torch.zeros(shape, dtype=torch.complex64, device=grid.device)
        # The image in focus: the frames taken there or, without any, the fit's spectrum.
        self._focus = None if prepared.in_focus else torch.zeros_like(self._phase_spectrum)
        self._white_noise = 0.0
        self._remainder = torch.zeros((), device=grid.device)

    @property
    def shapes_focus(self) -> bool:
        """Whether the planes given so far have a part in the image in focus."""
        return self._focus is not None

    @torch.inference_mode()
    def add(self, plane: int, frame: Any) -> None:
        prepared, image = self._prepared, self._grid.inside(self._padded)
        mean = self._load(plane, frame, image)
        if plane in prepared.weightless:
            return
        image -= mean
        terms = [(self._phase_spectrum, prepared.weights.phase(plane))]
        if self._focus is not None and not prepared.in_focus:
            terms.append((self._focus, prepared.weights.intensity(plane)))
        self._fold(terms, mean)

    @torch.inference_mode()
    def add_mirrored(self, up: int, upper: Any, down: int, lower: Any) -> None:
        """One of the schedule's pairs at ±z, in one transform."""
        image = self._grid.inside(self._padded)
        mean, opposite = self._load(up, upper, image), image.new_empty(image.shape)
        image.sub_(opposite, alpha=mean / self._load(down, lower, opposite))
        self._fold([(self._phase_spectrum, self._prepared.weights.phase(up))], mean)

    @torch.inference_mode()
    def merge(self, other: Stream) -> None:
        """Takes in the planes that `other` was given, and leaves it as it is."""
        self._missing &= other._missing
        self._blanks.merge(other._blanks)
        self._phase_spectrum += other._phase_spectrum
        self._remainder = self._remainder + other._remainder
        self._white_noise += other._white_noise
        if (focus := other._focus) is not None:
            self._focus = focus.clone() if self._focus is None else self._focus.add_(focus)

    @torch.inference_mode()
    def finish(self, absorption: NDArray[np.float32] | None = None) -> PhaseResult:
        """`absorption` saves working it out again, if the frames in focus are as they were."""
        prepared, grid = self._prepared, self._grid
        if self._missing or self._focus is None:
            raise InputError(
                f"{len(self._missing)} of the {len(prepared.z_um)} planes are missing."
            )
        self._blanks.finish()
        intensity = self._focus
        if not prepared.in_focus:
            intensity = grid.inside(inverse_transform(intensity, grid.shape[1])) + 1

        self._phase_spectrum[0, 0] = 0
        prepared.transport.correct(self._phase_spectrum, intensity)
        phase = grid.inside(inverse_transform(self._phase_spectrum, grid.shape[1]))
        noise = pixel_noise(self._remainder, grid.block)
        phase = prepared.background.remove(phase, noise)

        return PhaseResult(
            phase=phase.cpu().numpy(),
            absorption=self._absorption(intensity) if absorption is None else absorption,
            pixel_um=prepared.optics.pixel_um,
            wavelength_um=prepared.optics.wavelength_um,
            method="gp-tie",
            parameters={"z_um": prepared.z_um.tolist(), "periodic": grid.periodic},
            quality={
                # Fringes raise the one estimate and fine texture the other.
                "noise": min(noise or math.inf, self._white_noise),
                "largest_feature_um": prepared.largest_feature_um(noise or self._white_noise),
            },
        )

    def _absorption(self, intensity: torch.Tensor) -> NDArray[np.float32]:
        clear = float(block_means(intensity, self._grid.block).median().clamp(min=_LEAST_INTENSITY))
        logs = intensity.clamp_(min=_LEAST_INTENSITY).log_()
        return torch.sub(0.5 * math.log(clear), logs, alpha=0.5, out=logs).cpu().numpy()

    @cached_property
    def _padded(self) -> torch.Tensor:
        return self._grid.zeros()

    def _load(self, plane: int, frame: Any, image: torch.Tensor) -> float:
        """Put the corrected frame into `image` and return its mean, which is the lamp's level."""
        prepared = self._prepared
        if plane not in self._missing:
            raise InputError(f"Plane index {plane} was given twice, or is not in the schedule.")
        mean = float(prepared.correct(frame, plane, out=image).mean())
        self._blanks.note(plane, frame, mean)
        self._missing.remove(plane)
        if weight := prepared.noise_planes.get(plane):
            self._remainder = self._remainder + block_means(image, self._grid.block) * (
                weight / mean
            )
        if plane == prepared.nearest:
            self._white_noise = white_noise(image[middle(image.shape[:1], _NOISE_ROWS)]) / mean
        if plane in prepared.in_focus:
            share = image / (mean * len(prepared.in_focus))
            self._focus = share if self._focus is None else self._focus.add_(share)
        return mean

    def _fold(self, terms: list[tuple[torch.Tensor, torch.Tensor]], mean: float) -> None:
        spectrum = transform(self._padded, max(len(weights) for _, weights in terms))
        for total, weights in terms:
            total[: len(weights)].addcmul_(spectrum[: len(weights)], weights, value=1 / mean)
