"""GP-TIE as a method of `reconstruct`."""

from ..optics import PhaseResult, Progress
from .gp_tie import GPTIE
from .measurement import Measurement


def solve(measurement: Measurement, progress: Progress) -> PhaseResult:
    solver = GPTIE(
        measurement.shape[1:],
        measurement.z_um,
        measurement.optics,
        periodic=measurement.periodic,
        device=measurement.device,
    )
    return solver(measurement, progress)
