"""From a measurement to a result: the fit where the data support it, else a simpler method."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ...optics import CPU, PhaseResult, Progress, choose_device
from .. import quick
from ..baselines import two_plane
from ..level import levelled
from ..measurement import Measurement
from ..quality import largest_feature_um
from .fit import Fit, fit
from .grid import resampled
from .mistakes import refuse_mistaken_z
from .planes import binning_for, read_planes
from .rims import Array
from .turns import Turns, with_lost_turns

_SMALLEST_SIDE = 32
# A smaller fit is over before a GPU has started.
_LEAST_GPU_PIXELS = 400**2
_LEAST_EXPLAINED = 0.35
_DOUBTFUL_BELOW = 0.5
_ADVICE = (
    "Check the z list and its order, the pixel size and the wavelength, and that the sample "
    "held still."
)


def solve(measurement: Measurement, progress: Progress) -> PhaseResult:
    if len(np.unique(measurement.z_um)) == 2:
        result = two_plane.solve(measurement, progress)
        return _noted(result, "Used two-plane TIE, because the stack has only two planes.")
    if min(measurement.shape[1:]) < _SMALLEST_SIDE:
        reason = f"frames under {_SMALLEST_SIDE} pixels a side are too small to refine"
        return _noted(quick.solve(measurement, progress), f"Used GP-TIE, because {reason}.")

    binning = binning_for(measurement)
    large = math.prod(measurement.shape[1:]) / binning**2 >= _LEAST_GPU_PIXELS
    if large and measurement.device is None:
        with suppress(torch.OutOfMemoryError):  # the CPU gives the same, later
            return _refined(measurement, binning, choose_device(), progress)
    return _refined(measurement, binning, measurement.device or CPU, progress)


def _refined(
    measurement: Measurement, binning: int, device: torch.device, progress: Progress
) -> PhaseResult:
    progress.update(0, "Reading planes")
    try:
        planes = read_planes(measurement, binning, device, progress)
    except MemoryError as reason:
        note = f"Used GP-TIE, because {reason}. Crop the frames to refine them."
        return _noted(quick.solve(measurement, progress), note)
    try:
        found = fit(planes, measurement.optics, progress.part(0.05, 0.9))
        found, turns = with_lost_turns(found, planes, measurement.optics, progress.part(0.9, 0.95))
    except FloatingPointError:
        found, turns = None, Turns([], [])
    refuse_mistaken_z(found, planes, measurement, progress.part(0.95, 0.95))
    if found is None or found.agreement.explained < _LEAST_EXPLAINED:
        note = f"Used GP-TIE, because the wave model does not explain these frames. {_ADVICE}"
        return _noted(quick.solve(measurement, progress.part(0.98, 1)), note)
    result = _result(found, measurement, planes.z_um, binning)
    result = _noted(result, *_turn_notes(turns, binning))
    if (explained := found.agreement.explained) < _DOUBTFUL_BELOW:
        result = _noted(result, f"The fit explains only {explained:.0%} of the contrast. {_ADVICE}")
    progress.update(1, "Refined")
    return result


def _result(found: Fit, measurement: Measurement, z_um: list[float], binning: int) -> PhaseResult:
    grid, estimate, optics = found.grid, found.estimate, measurement.optics
    height, width = measurement.shape[1:]
    sample = resampled(
        estimate.without_bowl(grid), (grid.shape[0] * binning, grid.shape[1] * binning)
    )
    phase, absorption = levelled(*sample[:, :height, :width], periodic=measurement.periodic)
    return PhaseResult(
        phase=phase.cpu().numpy(),
        absorption=absorption.cpu().numpy(),
        pixel_um=optics.pixel_um,
        wavelength_um=optics.wavelength_um,
        method="refined",
        parameters={
            "z_um": measurement.z_um.tolist(),
            "fitted_z_um": sorted(z_um),
            "periodic": measurement.periodic,
            "binning": binning,
            **_bench(found, optics.medium_wavelength_um),
        },
        quality={
            "explained": found.agreement.explained,
            "noise": math.sqrt(found.agreement.noise_variance) * binning,
            "largest_feature_um": largest_feature_um(
                grid.frequency,
                found.agreement.phase_information.rsqrt(),
                grid.pixel_um,
                max(height, width) * optics.pixel_um,
            ),
        },
        notes=_bowl_note(found),
    )


def _bench(found: Fit, wavelength_um: float) -> dict[str, Any]:
    estimate = found.estimate
    return {
        "na_illumination": abs(estimate.beam.condenser_na),
        "slide_yx_um_per_um": estimate.beam.tilt.tolist(),
        "beam_curvature_per_mm": 1000 * estimate.bowl_rad_per_um2 * wavelength_um / math.pi,
        "dust_rms": float(estimate.dust.std()),
    }


def _bowl_note(found: Fit) -> tuple[str, ...]:
    corner_um = math.hypot(*found.grid.sensor) * found.grid.pixel_um / 2
    depth = abs(found.estimate.bowl_rad_per_um2) * corner_um**2
    if depth < 0.5:
        return ()
    return (f"Took out a bowl of {depth:.1f} rad across the field as the beam's curvature.",)


def _turn_notes(turns: Turns, binning: int) -> Iterator[str]:
    def objects(places: list[Array]) -> str:
        y, x = (places[0] * binning).round().astype(int)
        which = "The object" if len(places) == 1 else f"{len(places)} objects, such as the one"
        return f"{which} at x = {x}, y = {y}" + (" has" if len(places) == 1 else ", have")

    steep = "a rim steeper than the objective passes"
    if turns.restored:
        yield (
            f"{objects(turns.restored)} {steep}. The height inside assumes a round shape, as of "
            "a bead. Another shape could differ by a multiple of 2π."
        )
    if turns.doubtful:
        yield (
            f"{objects(turns.doubtful)} a dark rim that the fit could not follow. The phase "
            "inside may be off by a multiple of 2π. A higher NA, or a medium closer to the "
            "object's index, would show it."
        )


def _noted(result: PhaseResult, *notes: str) -> PhaseResult:
    return replace(result, notes=(*result.notes, *notes))
