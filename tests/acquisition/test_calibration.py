import numpy as np
import pytest
from scipy import ndimage
from support import slm_truth as truth
from support.slm_truth import slm_bench

from phasescope.acquisition.calibration import (
    CalibrationError,
    LightSetting,
    calibrate,
    calibration_path,
    ensure_calibration,
    load_calibration,
    set_photon_level,
)
from phasescope.acquisition.calibration.plots import Plot
from phasescope.devices import DeviceError, MissingDevice, open_bench
from phasescope.devices.simulator.slm_flaws import Wander
from phasescope.optics import Cancelled, InputError, Progress

FAULTS = {
    "dropped_frame_rate": 0.05,
    "timeout_rate": 0.05,
    "slm_lag_rate": 0.1,
    "slm_stick_rate": 0.05,
}
# name: (changes to the bench file, changes to the hidden flaws)
BENCHES = {
    "as drawn": ({}, {}),
    "mirrored, turned and far from nominal": (
        {},
        {
            "mirrored": True,
            "rotation_deg": -100,
            "shift": (0.25, -0.2),
            "magnification_factor": 1.2,
            "defocus_factor": 0.7,
        },
    ),
    "two waves of phase": ({"slm": {"phase_range_rad": 4 * np.pi}}, {}),
    "a narrow beam and an oblong pattern": (
        {"slm": {"pattern_shape": [45, 80]}},
        {"beam_falloff": 2.5},
    ),
    "binned, with no EM gain": ({"camera": {"binning": 2, "em_gain": 1}}, {}),
    "two filters, no shutter and no meter": (
        {"without": ["shutter", "power_meter"], "attenuator": {"densities": [2, 0], "density": 2}},
        {},
    ),
    "a variable disc": ({"attenuator": {"densities": None, "disc": [[0, 0], [270, 4]]}}, {}),
    # Its long exposures add up to a time in which the alignment would creep on after its fit.
    "a dim laser and no filter": (
        {"without": ["attenuator"]},
        {"brightness_factor": 1e-3, "creep_px": (Wander((), ()),) * 2},
    ),
    "a slow SLM and a bright laser": ({"slm": {"settle_ms": 400}}, {"brightness_factor": 300}),
}


@pytest.fixture(autouse=True)
def _own_folder_and_no_plots(tmp_path, monkeypatch):
    monkeypatch.setenv("PHASESCOPE_HOME", str(tmp_path))
    monkeypatch.setattr(Plot, "save", lambda *_: None)


def record_exposures(bench, monkeypatch):
    """A list that gets (mean photons, EM gain) for each frame."""
    chip, exposures = bench.simulator.camera, []
    counts = chip.counts

    def recording(electrons, gain, time_s):
        exposures.append((float(electrons.mean()), gain))
        return counts(electrons, gain, time_s)

    monkeypatch.setattr(chip, "counts", recording)
    return exposures


def brightest_with_gain(exposures):
    return max((photons for photons, gain in exposures if gain > 1), default=0)


def assert_finds_the_hidden_values(bench):
    world, bench.simulator = bench.simulator, None
    calibration = ensure_calibration(bench, (1, 10))
    lights = {level: set_photon_level(bench, calibration, level) for level in (1, 10)}
    bench.simulator = world

    for level, light in lights.items():
        assert truth.true_photons(bench, light) == pytest.approx(level, rel=0.03)
    assert truth.position_error_px(bench, calibration.geometry) < 0.25
    assert truth.defocus_error(bench, calibration.geometry) < 0.003
    assert truth.phase_error_rad(bench, calibration.slm) < 0.025
    assert truth.transmission_error(bench, calibration.slm) < 0.02
    camera, chip = calibration.camera(), world.camera
    assert camera.offset == pytest.approx(chip.offset_counts, abs=0.5)
    assert camera.read_noise == pytest.approx(chip.read_noise_counts, rel=0.05)
    true_counts = chip.counts_per_electron(camera.em_gain)
    assert camera.counts_per_photon == pytest.approx(true_counts, rel=0.03)
    assert camera.excess_noise == pytest.approx(2 if camera.em_gain > 1 else 1, rel=0.05)
    return calibration


@pytest.mark.parametrize(("seed", "name"), list(enumerate(BENCHES, 1)))
def test_hidden_values_are_found_and_the_gain_meets_no_bright_light(seed, name, monkeypatch):
    sections, flaws = BENCHES[name]
    with slm_bench(seed=seed, **sections) as bench:
        bench.simulator.path.change(**flaws)
        exposures = record_exposures(bench, monkeypatch)
        assert_finds_the_hidden_values(bench)
        assert brightest_with_gain(exposures) < 40
        assert bench.camera.read_em_gain() == 1
        assert bench.shutter is None or not bench.shutter.read_open()


def test_dropped_frames_timeouts_and_a_wayward_slm_change_nothing():
    with slm_bench(seed=11) as bench:
        world = bench.simulator
        for name, rate in FAULTS.items():
            setattr(world.faults, name, rate)
        calibration = assert_finds_the_hidden_values(bench)
        one_per_cent_ms = 1000 * (world.slm_delay_s + np.log(100) * world.slm_time_constant_s)
        assert 0.98 < calibration.settling.wait_ms / one_per_cent_ms < 1.25


def test_dust_vibration_and_flicker_are_borne(monkeypatch):
    rng = np.random.default_rng(0)
    dust = 1 - ndimage.gaussian_filter(20.0 * (rng.random((256, 256)) < 1e-3), 3)
    with slm_bench(seed=12) as bench:
        path = bench.simulator.path
        steady = path.flux

        def shaky(state):
            shaken = ndimage.shift(steady(state), rng.normal(0, 0.1, 2), order=1, mode="nearest")
            flickering = shaken + rng.normal(0, 0.01) * (shaken - shaken.mean())
            return (flickering * dust / dust.mean() * rng.normal(1, 0.003)).astype(np.float32)

        monkeypatch.setattr(path, "flux", shaky)
        calibration = ensure_calibration(bench, (1,))
        light = set_photon_level(bench, calibration, 1)
        assert truth.true_photons(bench, light) == pytest.approx(1, rel=0.03)
        assert truth.position_error_px(bench, calibration.geometry) < 0.25
        assert truth.defocus_error(bench, calibration.geometry) < 0.01
        assert truth.phase_error_rad(bench, calibration.slm) < 0.05


def test_the_meter_measures_the_brightest_filter_and_the_efficiency():
    with slm_bench() as bench:
        world = bench.simulator
        world.path.change(brightness_factor=5000)
        flux = calibrate(bench, em_gain=1).calibration.flux
        brightest, next_brightest = flux.points[:2]
        assert brightest.optical_density == 1
        assert brightest.photons_per_ms / next_brightest.photons_per_ms == pytest.approx(
            brightest.power_w / next_brightest.power_w, rel=1e-6
        )
        expected = truth.true_photons(bench, LightSetting(1, 1))
        assert brightest.photons_per_ms == pytest.approx(expected, rel=0.03)
        assert flux.efficiency == pytest.approx(0.6, rel=0.03)


def test_measuring_the_camera_anew_covers_every_gain_that_is_known():
    with slm_bench() as bench:
        before = calibrate(bench, em_gain=50).calibration.camera(50)
        after = calibrate(bench, parts=["camera"]).calibration
    assert [response.em_gain for response in after.responses] == [1, 50, 200]
    assert after.camera(50) != before
    assert after.camera(50).counts_per_photon == pytest.approx(before.counts_per_photon, rel=0.05)


def test_only_what_is_lacking_or_has_moved_is_measured(monkeypatch):
    with slm_bench() as bench:
        assert load_calibration(bench) is None
        first = ensure_calibration(bench, (1,))
    with slm_bench(camera={"exposure_ms": 20}) as bench:
        exposures = record_exposures(bench, monkeypatch)
        assert ensure_calibration(bench, (1, 10)) == first
        assert len(exposures) < 30
        assert (bench.camera.exposure_ms, bench.attenuator.density) == (20, 4)
        assert bench.camera.wanted_em_gain == 200

        brighter = ensure_calibration(bench, (300,))
        assert brighter.replace(responses=first.responses, measured_at=first.measured_at) == first
        light = set_photon_level(bench, brighter, 300)
        assert 1 < light.em_gain < 50
        assert truth.true_photons(bench, light) == pytest.approx(300, rel=0.03)

        bench.simulator.path.change(rotation_deg=bench.simulator.path.flaws.rotation_deg + 1)
        knocked = ensure_calibration(bench, (1,))
        assert truth.position_error_px(bench, knocked.geometry) < 0.1
        assert knocked.flux == first.flux == load_calibration(bench).flux


def test_each_set_up_has_a_calibration_of_its_own():
    changes = [
        {},
        {"seed": 1},
        {"camera": {"binning": 2}},
        {"camera": {"roi": [0, 0, 200, 200]}},
        {"slm": {"defocus_mm": 80}},
    ]
    paths = set()
    for change in changes:
        with slm_bench(**change) as bench:
            paths.add(calibration_path(bench))
    assert len(paths) == len(changes)


def test_the_sign_comes_from_the_user_and_is_remembered():
    with slm_bench() as bench:
        bench.simulator.path.change(range_factor=-1)
        assumed = ensure_calibration(bench)
        assert not assumed.sign_verified
        assert assumed.geometry.defocus_um < 0 < assumed.slm.phase_rad[-1]

        stated = calibrate(bench, parts=(), camera_side="beyond").calibration
        again = calibrate(bench, parts=["slm"]).calibration
        for calibration in (stated, again):
            assert calibration.sign_verified
            assert truth.phase_error_rad(bench, calibration.slm) < 0.02
            assert truth.defocus_error(bench, calibration.geometry) < 0.003
    with slm_bench(slm={"direction": 1}) as bench:
        bench.simulator.path.change(range_factor=-1)
        with pytest.raises(InputError, match="contradicts direction = 1"):
            calibrate(bench, parts=(), camera_side="beyond")
        assert load_calibration(bench).sign_verified
        assert load_calibration(bench).slm.phase_rad[-1] > 0


def test_a_photon_level_follows_the_laser_without_risking_the_camera(monkeypatch):
    with slm_bench() as bench:
        calibration, world = ensure_calibration(bench, (1,)), bench.simulator
        exposures = record_exposures(bench, monkeypatch)
        for brightness in (0.1, 1.5, 200):
            world.path.change(brightness_factor=brightness)
            light = set_photon_level(bench, calibration, 1)
            assert truth.true_photons(bench, light) == pytest.approx(1, rel=0.03)
        world.path.change(brightness_factor=1e5)
        with pytest.raises(CalibrationError, match="far brighter"):
            set_photon_level(bench, calibration, 1)
        assert brightest_with_gain(exposures) < 3

        world.faults.laser_off = True
        with pytest.raises(CalibrationError, match="light is on"):
            set_photon_level(bench, calibration, 1)
        for level, message in [(0, "positive"), (np.nan, "positive"), (1e6, "saturate")]:
            with pytest.raises(InputError, match=message):
                set_photon_level(bench, calibration, level)


@pytest.mark.parametrize(
    ("faults", "flaws", "message"),
    [
        ({"laser_off": True}, {}, "no light"),
        ({"slm_asleep": True}, {}, "does not change with the SLM"),
        ({}, {"shift": (1.5, 0)}, "falls on the camera"),
        ({}, {"brightness_factor": 1e10}, "too bright"),
    ],
)
def test_a_bench_that_cannot_be_measured_says_why(faults, flaws, message):
    with slm_bench(simulator={"faults": faults}) as bench:
        bench.simulator.path.change(**flaws)
        with pytest.raises(CalibrationError, match=message):
            calibrate(bench)
        assert not bench.shutter.read_open()
        assert bench.camera.read_em_gain() == bench.camera.wanted_em_gain == 1


def test_a_lost_camera_ends_it_with_the_light_off():
    with slm_bench() as bench:
        lose = Progress(
            lambda done, _: done > 0.05 and bench.simulator.faults.unplugged.add("camera")
        )
        with pytest.raises(DeviceError, match="camera"):
            calibrate(bench, progress=lose)
        assert not bench.shutter.read_open()
        bench.simulator.faults.unplugged.clear()
        bench.reconnect("camera")


def test_cancelling_keeps_what_was_measured():
    progress = Progress(lambda _, message: "Timing" in message and progress.cancel())
    with slm_bench() as bench:
        with pytest.raises(Cancelled):
            calibrate(bench, progress=progress)
        saved = load_calibration(bench)
        assert saved.flux and saved.has_camera(200) and saved.slm is None


def test_a_damaged_file_is_named():
    with slm_bench() as bench:
        path = calibration_path(bench)
        path.parent.mkdir(parents=True)
        path.write_text('{"version": 1, "res', encoding="utf-8")
        with pytest.raises(InputError, match=r"calibration\.json cannot be used"):
            ensure_calibration(bench)


def test_a_microscope_without_an_slm_has_its_camera_and_filter_measured():
    with open_bench("sim") as bench:
        calibration = calibrate(bench).calibration
        true_counts = bench.simulator.camera.counts_per_electron(1)
        assert calibration.camera().counts_per_photon == pytest.approx(true_counts, rel=0.02)
        assert calibration.flux and calibration.slm is None and calibration.notes == ()
        with pytest.raises(MissingDevice, match="SLM"):
            calibrate(bench, parts=["slm"])
