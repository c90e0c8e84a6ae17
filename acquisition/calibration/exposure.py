"""Finds bright light by trial, with EM gain off, coming from the dark side."""

from dataclasses import replace

import numpy as np

from ...devices import Camera
from .probe import CalibrationError, Image, LightSetting, Probe, binned

LONGEST_MS = 1000.0
_CAUTIOUS_FULL_SCALE = 4095
_LEAST_COUNTS = 50
_TRIALS = 8


def headroom(camera: Camera, offset: float) -> float:
    """The counts between dark and saturation. Unless stated, 12 bits are assumed."""
    return (camera.saturation_counts or offset + _CAUTIOUS_FULL_SCALE) - offset


def expose(probe: Probe, density: float | None, offset: float, share: float) -> LightSetting | None:
    """The exposure that fills this share of the camera's range, or the longest if none does.

    None if the shortest exposure is too bright.
    """
    target = share * headroom(probe.camera, offset)
    light = LightSetting(density, max(10.0, probe.shortest_ms))
    for _ in range(_TRIALS):
        frame = probe.frame(light)
        highlights = max(float(np.percentile(binned(frame), 99.5)) - offset, 1.0)
        if _is_clipped(frame, offset):
            # It clips below the range that was assumed.
            target, factor = min(target, share * highlights), 0.1
        else:
            factor = target / highlights
        exposure_ms = float(np.clip(light.exposure_ms * factor, probe.shortest_ms, LONGEST_MS))
        if factor < 0.7 and light.exposure_ms == probe.shortest_ms:
            return None
        if 0.7 <= factor <= 1.4 or exposure_ms == light.exposure_ms:
            return light
        light = replace(light, exposure_ms=max(round(exposure_ms, 2), probe.shortest_ms))
    raise CalibrationError(
        "The camera's signal does not follow its exposure. Check that the light is steady, and "
        "that automatic exposure and contrast are off."
    )


def find_bright_light(probe: Probe, offset: float, share: float, within_ms: float) -> LightSetting:
    """The darkest filter that fills this share of the range in time; failing that, the best."""
    best = None
    for density in probe.densities:
        light = expose(probe, density, offset, share)
        if light is None:
            break
        best = light
        if light.exposure_ms <= within_ms:
            break
    if best is None:
        raise CalibrationError(
            "The camera is too bright even at its shortest exposure behind the darkest filter. "
            "Dim the light, or add a fixed ND filter."
        )
    if probe.frame(best).mean() - offset < min(
        _LEAST_COUNTS, 0.02 * share * headroom(probe.camera, offset)
    ):
        raise CalibrationError(
            "Almost no light reaches the camera, even behind the lightest filter. Check that the "
            "light is on, that no cap or manual shutter is in the way, and that the SLM is awake."
        )
    return best


def _is_clipped(frame: Image, offset: float) -> bool:
    top = frame.max()
    return bool(top > offset + 100 and np.count_nonzero(frame == top) > 0.003 * frame.size)
