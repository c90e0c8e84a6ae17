"""Getting a bench and a trained model ready for one another."""

from pathlib import Path

from ...devices import Bench
from ...optics import InputError, Progress
from ...reconstruction.learned import PhaseModel, load_model
from ..calibration import load_calibration, set_photon_level
from ..engine import Engine, shot


def prepare_model(
    bench: Bench, name: str | Path, set_light: bool = True, progress: Progress | None = None
) -> PhaseModel:
    """The model, on the bench's saved calibration if that is whole, and else on its own.

    With `set_light`, the ND filter, exposure and EM gain are set for the model's photon level,
    which leaves the SLM blank.
    """
    model = load_model(name)
    saved = load_calibration(bench)
    if saved and saved.geometry and saved.flux and saved.has_camera(model.em_gain):
        model = model.for_calibration(saved)
    if set_light:
        known = model.calibration
        # Another bench's flux says nothing about the light that this camera would get.
        if (known.bench, known.simulated) != (bench.name, bench.simulated):
            raise InputError(
                f"The model was made for the bench {known.bench!r}, so it cannot set the light on "
                f"{bench.name!r}. Calibrate this bench, or set the light yourself."
            )
        light = set_photon_level(bench, known, model.photons, progress)
        settings = shot(
            optical_density=light.optical_density,
            exposure_ms=light.exposure_ms,
            em_gain=light.em_gain,
        )
        with Engine(bench, progress) as engine:  # it knows in which order they are safe to set
            engine.take(settings)
    return model
