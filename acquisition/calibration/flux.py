"""The photon flux at each setting of the ND filter.

The camera measures each setting with EM gain off, from dark to light, and stops before one that
would saturate it. A power meter checks its scale, and steps in where its exposure is too short to
be trusted.
"""

import math

import numpy as np
from scipy import constants

from ...optics import CameraResponse, FluxPoint, FluxTable
from .exposure import expose
from .plots import Chart, Plot, Series
from .probe import CalibrationError, LightSetting, Probe, mean_level

_READINGS = 6
_TRUSTED_MS = 2.0  # in shorter exposures, smear and timing errors count
_FAINTEST_COUNTS = 0.5  # a camera's baseline wanders by about as much


def measure_flux(probe: Probe, plain: CameraResponse) -> tuple[FluxTable, Plot]:
    points: list[FluxPoint] = []
    anchor = None  # the brightest point that the camera has measured
    for density in probe.densities:
        if (light := expose(probe, density, plain.offset, share=0.4)) is None:
            break
        if (photons := measure_photons(probe, light, plain)) == 0:
            continue
        flux = photons / probe.camera.exposure_ms
        power_w = _read_power_w(probe, density)
        point = FluxPoint(optical_density=density or 0.0, photons_per_ms=flux, power_w=power_w)
        if light.exposure_ms < _TRUSTED_MS and power_w and anchor and anchor.power_w:
            point = point.replace(photons_per_ms=anchor.photons_per_ms * power_w / anchor.power_w)
        else:
            anchor = point
        points.insert(0, point)
    if anchor is None:
        raise CalibrationError(
            "At no setting of the ND filter does the camera see light that it can measure. "
            "Check that the light is on, and that it does not saturate the camera."
        )
    table = FluxTable(points=tuple(points), efficiency=_efficiency(probe, anchor))
    return table, _plot(table, anchor)


def measure_photons(
    probe: Probe, light: LightSetting, camera: CameraResponse, frames: int = 3
) -> float:
    """In an average pixel, against fresh darks; 0 if too faint to tell."""
    dark_level = probe.dark_level(light)
    counts = mean_level(probe.frames(light, frames)) - dark_level
    return counts / camera.counts_per_photon if counts > _FAINTEST_COUNTS else 0.0


def _read_power_w(probe: Probe, density: float | None) -> float | None:
    """None if there is no meter, or the light is too faint for it."""
    if (meter := probe.bench.power_meter) is None:
        return None

    def readings(dark: bool) -> list[float]:
        probe.frame(LightSetting(density, probe.shortest_ms), dark=dark)
        return [probe.retrying(meter.read_w) for _ in range(_READINGS)]

    zero = readings(dark=True) if probe.bench.shutter else 0.0
    power_w = np.subtract(readings(dark=False), zero)
    return float(power_w.mean()) if power_w.mean() > 25 * power_w.std() else None


def _efficiency(probe: Probe, point: FluxPoint) -> float | None:
    if not point.power_w:
        return None
    photon_j = constants.h * constants.c / (probe.bench.config.optics.wavelength_nm * 1e-9)
    return 1000 * point.photons_per_ms * math.prod(probe.camera.shape) * photon_j / point.power_w


def _plot(table: FluxTable, known: FluxPoint) -> Plot:
    density = np.array([point.optical_density for point in table.points])
    nominal = known.photons_per_ms * 10 ** (known.optical_density - density)
    series = [
        Series("by the filters' labels", density, nominal, "-"),
        Series("measured", density, [point.photons_per_ms for point in table.points]),
    ]
    if known.power_w:
        power = np.array([point.power_w or np.nan for point in table.points])
        scaled = power * known.photons_per_ms / known.power_w
        series.append(Series("power meter, scaled", density, scaled, "x"))
    chart = Chart("optical density asked for", "photons a pixel and ms", series, log_y=True)
    return Plot("flux", "Flux behind the ND filter", [chart])
