"""How far a calibration is from what a simulated SLM bench hides."""

import numpy as np

from phasescope.devices import load_bench, open_bench


def slm_bench(name="sim-slm-small", seed=0, without=(), **sections):
    simulator = {"seed": seed} | sections.pop("simulator", {})
    config = load_bench(name, {"simulator": simulator, **sections})
    return open_bench(config.model_copy(update=dict.fromkeys(without)))


def position_error_px(bench, geometry):
    """At the object's worst corner, in object pixels."""
    truth = bench.simulator.path.true_geometry(bench.simulator.time_s)
    corners = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]) * truth.object_shape / 2
    (x, y, _, _), binning = bench.camera.roi, bench.camera.binning
    on_sensor = (geometry.to_camera(corners) + np.array([y, x]) + 0.5) * binning - 0.5
    return np.linalg.norm(truth.to_object(on_sensor) - corners, axis=1).max()


def defocus_error(bench, geometry):
    return abs(geometry.defocus_um / bench.simulator.path.true_geometry().defocus_um - 1)


def phase_error_rad(bench, slm):
    """At the worst grey level, after the best constant."""
    return np.ptp(slm.phase_rad - bench.simulator.path.true_phase_rad()) / 2


def transmission_error(bench, slm):
    return np.abs(np.square(slm.amplitude) - bench.simulator.path.flaws.transmission()).max()


def true_photons(bench, light):
    """In an average pixel of the whole sensor."""
    world = bench.simulator
    through = 10 ** -world.true_density(light.optical_density or 0)
    flux_per_ms = world.path.true_flux_per_s(world.time_s) / 1000 * bench.camera.binning**2
    return flux_per_ms * through * light.exposure_ms
