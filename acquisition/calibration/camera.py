"""The camera's offset, read noise and counts per photon, by photon transfer.

With EM gain off, the variance rises by the counts per photon for each count of signal. With it
on, the counts per photon follow from the same light seen at both gains, and what is left of the
slope is the excess noise.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ...optics import CameraResponse
from .exposure import LONGEST_MS, find_bright_light, headroom
from .plots import Chart, Plot, Series
from .probe import CalibrationError, Image, LightSetting, Probe, mean_level

_BRIGHT_SHARES = (0.15, 0.3, 0.5, 0.75, 1.0)
_MOST_PHOTONS_WITH_GAIN = 30.0
_PIXELS = 400_000  # in each variance, for 0.3%
_OUTLIER_SIGMAS = 8


@dataclass(frozen=True)
class _Dark:
    level: float
    offset: float
    read_noise: float
    frame: Image


def measure_camera(probe: Probe) -> tuple[CameraResponse, Plot]:
    """With EM gain off."""
    dark = _measure_dark(probe, LightSetting(probe.densities[0], 20.0))
    bright = find_bright_light(probe, dark.level, share=0.2, within_ms=200.0)
    signal, variance = _photon_transfer(probe, bright, dark)
    if variance[-1] < 3 * dark.read_noise**2 and bright.exposure_ms == LONGEST_MS:
        stretch = min(10.0, 0.2 * headroom(probe.camera, dark.level) / signal[-1])
        longer = replace(bright, exposure_ms=LONGEST_MS * stretch)
        signal, variance = _photon_transfer(probe, longer, dark)
    if variance[-1] < 1.5 * dark.read_noise**2:
        raise CalibrationError(
            "With EM gain off, the shot noise is lost in the read noise, so photons cannot be "
            "counted. Brighten the light, and state saturation_counts in the bench file."
        )
    slope = _slope(signal, variance, dark)
    response = CameraResponse(
        offset=dark.level, read_noise=dark.read_noise, counts_per_photon=slope
    )
    return response, _plot(response, dark, signal, variance)


def measure_em_gain(
    probe: Probe, plain: CameraResponse, em_gain: float
) -> tuple[CameraResponse, Plot]:
    """The gain goes on only in light that has just been measured as dim with it off."""
    guessed_counts = plain.counts_per_photon * em_gain
    photons = min(
        _MOST_PHOTONS_WITH_GAIN, 0.05 * headroom(probe.camera, plain.offset) / guessed_counts
    )
    dim = replace(_find_dim_light(probe, plain, photons), em_gain=em_gain)
    dark = _measure_dark(probe, dim)
    signal, variance = _photon_transfer(probe, dim, dark)
    counts_per_photon = float(signal[-1]) / dim.photons
    excess_noise = _slope(signal, variance, dark) / counts_per_photon
    if not 0.8 < excess_noise < 3:
        raise CalibrationError(
            f"At an EM gain of {em_gain:g} the noise is {excess_noise:.2g} times the shot noise, "
            "where 1 to 2 is possible. Check that the light is steady and the camera cold."
        )
    response = CameraResponse(
        em_gain=em_gain,
        offset=dark.offset,
        read_noise=dark.read_noise,
        counts_per_photon=counts_per_photon,
        excess_noise=max(excess_noise, 1.0),
        dark_photons=(dark.level - dark.offset) / counts_per_photon,
    )
    return response, _plot(response, dark, signal, variance)


def _find_dim_light(probe: Probe, plain: CameraResponse, photons: float) -> LightSetting:
    """A setting that gives this many photons, measured with EM gain off in a long exposure."""
    counts = max(30 * photons * plain.counts_per_photon, 100)
    share = min(0.4, counts / headroom(probe.camera, plain.offset))
    long = find_bright_light(probe, plain.offset, share, within_ms=0.95 * LONGEST_MS)
    counts = mean_level(probe.frames(long, 3)) - probe.dark_level(long)
    photons_per_ms = counts / plain.counts_per_photon / long.exposure_ms
    exposure_ms = max(round(photons / photons_per_ms, 2), probe.shortest_ms)
    if exposure_ms * photons_per_ms > 3 * photons:
        raise CalibrationError(
            "The light is too bright to use EM gain safely, even at the shortest exposure. "
            "Dim it, add a fixed ND filter, or set em_gain = 1 in the bench file."
        )
    return replace(long, exposure_ms=exposure_ms, photons=exposure_ms * photons_per_ms)


def _measure_dark(probe: Probe, light: LightSetting) -> _Dark:
    """Clock-induced charge and cosmic rays make a tail upwards, so noise is read from below."""
    (frame,), level = probe.darks(light, 1), probe.dark_level(light)
    offset = min(float(_without_outliers(frame, 3.5).mean(dtype=np.float64)), level)
    below = np.minimum(frame - offset, 0)
    read_noise = np.sqrt(np.square(below).sum() / max(np.count_nonzero(below), 1))
    return _Dark(level, offset, float(read_noise), frame)


def _without_outliers(values: Image, sigmas: float) -> Image:
    kept = values.ravel()
    for _ in range(3):
        kept = kept[np.abs(kept - kept.mean()) <= sigmas * kept.std() + 0.5]
    return kept


def _photon_transfer(
    probe: Probe, brightest: LightSetting, dark: _Dark
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Mean signal and variance at several exposures, the last of which is `brightest`."""
    exposures = {
        max(round(brightest.exposure_ms * s, 2), probe.shortest_ms) for s in _BRIGHT_SHARES
    }
    count = int(np.clip(_PIXELS // dark.frame.size + 1, 3, 20))
    signal, variance = [], []
    for exposure_ms in sorted(exposures):
        frames = probe.frames(replace(brightest, exposure_ms=exposure_ms), count)
        signal.append(mean_level(frames) - dark.level)
        pairs = pairwise(frames)
        variance.append(np.mean([_variance(a - dark.level, b - dark.level) for a, b in pairs]))
    return np.array(signal), np.array(variance)


def _variance(one: Image, other: Image) -> float:
    """From the finest detail of a difference, where neither the beam nor its wobble shows."""
    difference = one - other * (one.mean() / max(other.mean(), 1e-6))
    checkered = np.diff(np.diff(difference, axis=0), axis=1)
    return float(_without_outliers(checkered, _OUTLIER_SIGMAS).var(dtype=np.float64) / 8)


def _slope(signal: NDArray[np.float64], variance: NDArray[np.float64], dark: _Dark) -> float:
    """Variance per count of signal. A line with a free intercept, if the exposures allow one."""
    if signal[0] > 0 and signal[-1] > 2 * signal[0]:
        line = np.polynomial.Polynomial.fit(signal, variance, 1, w=1 / np.maximum(variance, 1e-6))
        slope = float(line.deriv()(0))
    else:
        slope = float((variance[-1] - dark.read_noise**2) / signal[-1])
    expected = dark.read_noise**2 + slope * signal
    if not (slope > 0 and signal[0] > 0 and np.allclose(variance, expected, rtol=0.35)):
        raise CalibrationError(
            "The camera's noise does not grow with its signal as shot noise does. Check that the "
            "light and the table are steady, and that the camera's own noise filters are off."
        )
    return slope


def _plot(
    response: CameraResponse,
    dark: _Dark,
    signal: NDArray[np.float64],
    variance: NDArray[np.float64],
) -> Plot:
    counts, pixels = np.unique(dark.frame, return_counts=True)
    near = counts < response.offset + 30 * response.read_noise + 10
    line = np.array([0, signal[-1]])
    fit = response.variance(line / response.counts_per_photon) * response.counts_per_photon**2
    histogram = [Series("a dark frame", counts[near], pixels[near], ".")]
    transfer = [Series("measured", signal, variance), Series("fit", line, fit, "-")]
    return Plot(
        f"camera-gain-{response.em_gain:g}",
        f"The camera at EM gain {response.em_gain:g}",
        [
            Chart("counts", "pixels", histogram, log_y=True),
            Chart("signal, counts", "variance, counts²", transfer),
        ],
    )
