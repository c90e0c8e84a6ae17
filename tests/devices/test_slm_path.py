import numpy as np
import pytest
from scipy import ndimage, special
from support.calibrations import example_calibration

from phasescope.devices import OpticalState, load_bench
from phasescope.devices.simulator.light import Shown
from phasescope.devices.simulator.slm_path import SlmPath
from phasescope.optics import SlmResponse, WaveModel

PITCH_UM = 16.0
FLAWLESS = {
    "shift": (0, 0),
    "rotation_deg": 0,
    "magnification_factor": 1,
    "defocus_factor": 1,
    "range_factor": 1,
    "bend": (0, 0),
    "loss": (0, 0),
    "beam_falloff": 0,
    "ripples": (),
}


def make_path(seed=0, **slm):
    config = load_bench("sim-slm-small", {"slm": {"relay_magnification": PITCH_UM / 36, **slm}})
    return SlmPath(config, np.random.default_rng(seed))


def flawless(**slm):
    path = make_path(**slm)
    path.change(**FLAWLESS)
    return path


def panel(pattern):
    return np.pad(pattern.astype(np.uint8), ((16, 16), (32, 32)))


def image(path, *panels, shares=(1,), time_s=0):
    shown = tuple(Shown(greys, share, 0) for greys, share in zip(panels, shares, strict=True))
    return path.flux(OpticalState(time_s, 0, None, shown)) / path.true_flux_per_s(time_s)


def texture(seed):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(64, 64)), 1)
    return (128 + 50 * field / field.std()).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(("talbot_lengths", "contrast"), [(0.25, 1), (0.5, 0), (0.75, -1), (1, 0)])
def test_a_weak_grating_follows_the_talbot_effect(talbot_lengths, contrast):
    period = 8
    talbot_mm = 2 * (period * PITCH_UM) ** 2 / 0.6328 / 1000
    path = flawless(defocus_mm=talbot_lengths * talbot_mm, phase_range_rad=0.1)
    # It fills the whole panel, beyond the part where patterns usually are.
    grating = 127.5 + 127.5 * np.cos(2 * np.pi * (np.arange(128) - 63.5) / period)
    seen = image(path, np.tile(grating.round().astype(np.uint8), (96, 1)))[112:144, 96:160]
    fringe = np.cos(2 * np.pi * (np.arange(96, 160) - 127.5) / (2 * period))
    pixels_blur = np.sinc(1 / period) * np.sinc(0.5 / period)
    expected = contrast * 2 * 0.05 * pixels_blur
    assert 2 * (seen * fringe).mean() == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("side", [1, -1])
def test_a_phase_square_diffracts_as_the_fresnel_integrals_say(side):
    path = flawless(phase_range_rad=0.7)
    path.change(defocus_factor=side)
    unit = np.sqrt(2 / (0.6328 * 100e3))
    x_um, half_um = (np.arange(256) - 127.5) * 8, 10 * PITCH_UM
    edges = special.fresnel((half_um - x_um) * unit), special.fresnel((-half_um - x_um) * unit)
    sine, cosine = np.subtract(*edges)
    slit = (cosine + side * 1j * sine) / (1 + side * 1j)
    expected = np.abs(1 + (np.exp(0.7j) - 1) * np.outer(slit, slit)) ** 2

    seen = image(path, panel(np.pad(np.full((20, 20), 255), 22)))
    assert seen == pytest.approx(expected, abs=0.025)
    assert np.sign(seen[128, 128] - 1) == side


def test_light_that_misses_the_sensor_is_lost_and_does_not_wrap():
    # At 1/4 cycle a pixel, the first orders fall 250 pixels to the side, and leave a shadow.
    path = flawless(defocus_mm=400, phase_range_rad=np.pi)
    seen = image(path, panel(np.tile([0, 0, 255, 255], (64, 16))))
    assert seen.mean() == pytest.approx(0.8, abs=0.06)
    assert np.abs(np.diff(seen, 2, axis=1)).mean() < 0.02


@pytest.mark.parametrize("changes", [{}, {"rotation_deg": 120, "mirrored": True}])
def test_the_calibrated_model_agrees_when_given_the_truth(changes):
    path = make_path(seed=3)
    path.change(beam_falloff=0, ripples=(), **changes)
    slm = SlmResponse(
        phase_rad=path.true_phase_rad().tolist(),
        amplitude=np.sqrt(path.flaws.transmission()).tolist(),
    )
    late_s = 5000
    calibration = example_calibration().replace(
        geometry=path.true_geometry(late_s), slm=slm, beam=None
    )
    seen = image(path, panel(texture(0)), time_s=late_s)
    predicted = WaveModel(calibration, 0.5).expected_photons(texture(0), 1).numpy()
    assert (seen - predicted).std() < 0.03 * seen.std()


def test_an_exposure_during_a_switch_is_a_blend():
    path, old, new = make_path(), panel(texture(1)), panel(texture(2))
    blend = image(path, old, new, shares=(0.3, 0.7))
    assert np.allclose(blend, 0.3 * image(path, old) + 0.7 * image(path, new), atol=1e-5)


def test_the_blank_beam_is_uneven_with_the_stated_flux():
    blank = image(make_path(), panel(np.zeros((64, 64))))
    assert blank.mean() == pytest.approx(1, abs=1e-3)
    assert blank.min() < 0.9 < 1.03 < blank.max()


def test_a_seed_fixes_the_flaws_and_they_drift_slowly():
    path = make_path(seed=1)
    assert path.flaws == make_path(seed=1).flaws != make_path(seed=2).flaws
    night_s = np.arange(0, 36000, 60)
    flux = np.array([path.true_flux_per_s(t) for t in night_s]) / path.true_flux_per_s()
    centre = np.array([path.true_geometry(t).centre_px for t in night_s])
    assert 0.02 < np.ptp(flux) < 0.07
    assert 0.5 < np.ptp(centre, axis=0).min() < 2
    assert np.abs(np.diff(centre, axis=0)).max() < 0.1


@pytest.mark.parametrize("name", ["sim-slm", "sim-slm-small"])
def test_the_built_in_benches_are_the_papers(name):
    config = load_bench(name)
    assert config.optics.wavelength_nm == 632.8
    assert config.slm.pixel_um * config.slm.relay_magnification == pytest.approx(15.652, abs=1e-3)
    assert config.slm.direction is None
