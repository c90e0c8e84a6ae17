"""Getting a bench and a trained model ready for one another."""

import math
from pathlib import Path

from ...devices import Bench
from ...optics import InputError, Progress
from ...reconstruction.learned import PhaseModel, load_model
from ..calibration import load_calibration, set_photon_level
from ..engine import Engine, shot
from ..sweep.check import PairChecker, alignment_target

_ALIGNMENT_FRAMES = 3
_UNKNOWN_SETTLING_MS = 100.0
_NEGLIGIBLE_SHIFT_PX = 0.25


def prepare_model(
    bench: Bench, name: str | Path, set_light: bool = True, progress: Progress | None = None
) -> PhaseModel:
    """The model, on the bench's saved calibration if that is whole, and else on its own.

    With `set_light`, the ND filter, exposure and EM gain are set for the model's photon level,
    and a test pattern shows where the image lies now. That leaves the SLM blank.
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
            model = _aligned(model, engine)
    return model


def _aligned(model: PhaseModel, engine: Engine) -> PhaseModel:
    """A network takes a displaced image for a plausible phase, so nothing later would tell."""
    setting, known = model.card.setting, model.calibration
    settle_ms = 3 * (known.settling.wait_ms if known.settling else _UNKNOWN_SETTLING_MS)
    target = alignment_target(model.object_shape)
    shown = shot(pattern=target, settle_ms=settle_ms)
    images = [engine.take(shown).image for _ in range(_ALIGNMENT_FRAMES)]
    engine.take(shot(pattern=0 * target, settle_ms=settle_ms))
    verdict = PairChecker(known, setting.check_frame(images[0]), model.em_gain).align(
        target, images
    )
    if verdict.problem:
        raise InputError(f"The bench is not as the model expects. {verdict.problem}")
    if math.hypot(*verdict.shift_px) < _NEGLIGIBLE_SHIFT_PX:
        return model
    return model.for_calibration(
        known.replace(geometry=setting.geometry.shifted(*verdict.shift_px))
    )
