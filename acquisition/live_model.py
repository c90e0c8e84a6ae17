"""Getting a bench and a trained model ready for one another."""

from pathlib import Path

from ..devices import Bench
from ..optics import Progress
from ..reconstruction.learned import load_model
from .calibration import load_calibration, set_photon_level
from .live_modes import ModelMode


def prepare_model(
    bench: Bench, name: str | Path, set_light: bool = True, progress: Progress | None = None
) -> ModelMode:
    """The model, on the bench's saved calibration if that is whole, and else on its own.

    With `set_light`, the ND filter, exposure and EM gain are set for the model's photon level,
    which leaves the SLM blank.
    """
    model = load_model(name)
    saved = load_calibration(bench)
    if saved and saved.geometry and saved.flux and saved.has_camera(model.em_gain):
        model = model.for_calibration(saved)
    if set_light:
        set_photon_level(bench, model.calibration, model.photons, progress)
    return ModelMode(model)
