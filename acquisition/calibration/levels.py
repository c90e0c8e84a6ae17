"""The ND filter, exposure and EM gain that give a requested number of photons a pixel."""

import math
from dataclasses import replace

from ...devices import Bench
from ...optics import Calibration, InputError, Progress
from .exposure import LONGEST_MS, headroom
from .flux import measure_photons
from .probe import CalibrationError, LightSetting, Probe, probing

_LONGEST_EXPOSURE_MS = 10_000.0
_BRIGHTEST_FRINGE = 20  # a pattern can gather this many times the level into one spot
_TOLERANCE = 0.01
_WORST = 0.04
_TRIMS = 5
_LEAST_COUNTS = 20


def choose_gain(bench: Bench, calibration: Calibration, photons: float) -> float:
    """The bench file's EM gain, halved until a pattern's brightest spots stay in range."""
    if not (math.isfinite(photons) and photons > 0):
        raise InputError(f"A photon level must be a positive number, not {photons:g}.")
    camera, plain = bench.require_camera("Setting a photon level"), calibration.camera(1)
    most_photons = headroom(camera, plain.offset) / plain.counts_per_photon
    peak = _BRIGHTEST_FRINGE * photons + 30
    if peak > most_photons:
        raise InputError(
            f"{photons:g} photons a pixel would saturate the camera in a pattern's bright spots. "
            f"Ask for at most {(most_photons - 30) // _BRIGHTEST_FRINGE:.0f}."
        )
    gain = working_gain(bench)
    while gain > 1 and peak * gain > most_photons:
        gain = gain // 2 if gain >= 8 else 1.0
    return gain


def working_gain(bench: Bench) -> float:
    return float(round(bench.require_camera("Calibration").config.em_gain))


def choose_light(
    bench: Bench,
    calibration: Calibration,
    photons: float,
    brightness: float = 1.0,
    shortest_ms: float = 0.1,
) -> LightSetting:
    """From the calibration alone: the filter whose exposure is nearest to the bench file's.

    `brightness` is that of the source now, over what it was when the flux was measured.
    """
    calibration.require("flux")
    assert calibration.flux is not None
    gain = choose_gain(bench, calibration, photons)
    liked_ms = bench.require_camera("Setting a photon level").config.exposure_ms
    exposures = {
        point.optical_density: photons / (point.photons_per_ms * brightness)
        for point in calibration.flux.points
    }
    usable = {od: ms for od, ms in exposures.items() if shortest_ms <= ms <= _LONGEST_EXPOSURE_MS}
    if not usable:
        too_bright = max(exposures.values()) < shortest_ms
        remedy = "Dim the light or add a fixed ND filter" if too_bright else "Brighten the light"
        raise InputError(
            f"No ND filter gives {photons:g} photons a pixel in an exposure of {shortest_ms:g} ms "
            f"to {_LONGEST_EXPOSURE_MS / 1000:g} s. {remedy}, then run `phasescope calibrate`."
        )
    density = min(usable, key=lambda od: abs(math.log(usable[od] / liked_ms)))
    exposure_ms = round(usable[density], 3)
    return LightSetting(density if bench.attenuator else None, exposure_ms, gain, photons)


def set_photon_level(
    bench: Bench, calibration: Calibration, photons: float, progress: Progress | None = None
) -> LightSetting:
    """Trims the exposure on the camera, with a blank SLM. `photons` in the result is measured.

    The bench is left safe. Frames are then taken with the settings returned.
    """
    with probing(bench, progress) as probe:
        light = choose_light(bench, calibration, photons, 1.0, probe.shortest_ms)
        probe.camera.wait_until_cold(probe.progress.part(0, 0))  # a warm register multiplies less
        probe.blank_slm(calibration.settling.wait_ms if calibration.settling else 500.0)
        brightness = _brightness_now(probe, calibration, light)
        if not 0.5 < brightness < 2:
            light = choose_light(bench, calibration, photons, brightness, probe.shortest_ms)
        return _trim(probe, calibration, light)


def _brightness_now(probe: Probe, calibration: Calibration, light: LightSetting) -> float:
    """Looks with EM gain off, since the light may have been turned up since the calibration."""
    plain = calibration.camera(1)
    room = headroom(probe.camera, plain.offset) / plain.counts_per_photon
    stretch = max(1.0, min(LONGEST_MS / light.exposure_ms, 0.02 * room / light.photons))
    look = replace(light, exposure_ms=round(light.exposure_ms * stretch, 2), em_gain=1.0)
    seen = measure_photons(probe, look, plain)
    if seen > 0.7 * room:
        raise CalibrationError(
            "The light is far brighter than when it was calibrated. Check that every ND filter is "
            "in its place, or run `phasescope calibrate`."
        )
    return seen / (light.photons * stretch) if seen else 1.0


def _trim(probe: Probe, calibration: Calibration, light: LightSetting) -> LightSetting:
    camera, wanted = calibration.camera(light.em_gain), light.photons
    # Without EM gain, a few photons are less than a count: they are measured over a longer time.
    stretch = max(1.0, _LEAST_COUNTS / (wanted * camera.counts_per_photon))
    stretch = min(stretch, _LONGEST_EXPOSURE_MS / light.exposure_ms)
    pixels = math.prod(probe.camera.shape)
    scatter = math.sqrt(camera.variance(wanted * stretch) / pixels) / (wanted * stretch)
    frames = min(max(math.ceil((3 * scatter / _TOLERANCE) ** 2), 3), 50)
    tolerance = max(_TOLERANCE, 3 * scatter / math.sqrt(frames))
    for trims_left in reversed(range(_TRIMS)):
        longer = replace(light, exposure_ms=light.exposure_ms * stretch)
        seen = measure_photons(probe, longer, camera, frames) / stretch
        if abs(seen / wanted - 1) < (tolerance if trims_left else max(tolerance, _WORST)):
            return replace(light, photons=seen)
        if seen < 0.2 * wanted:
            raise CalibrationError(
                f"The camera sees {seen:.2g} photons a pixel where the calibration promises "
                f"{wanted:g}. Check that the light is on, or run `phasescope calibrate`."
            )
        exposure_ms = max(round(light.exposure_ms * wanted / seen, 3), probe.shortest_ms)
        light = replace(light, exposure_ms=exposure_ms)
    raise CalibrationError(
        f"The light does not hold at {wanted:g} photons a pixel. Let the laser warm up, and "
        "check that room light does not reach the camera."
    )
