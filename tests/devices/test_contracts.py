"""One contract for each kind of device, held against every driver of that kind."""

import json
import math

import numpy as np
import pytest
from support.benches import DISC

from phasescope.devices import EmergencyStopped, UnsafeRequest
from phasescope.optics import InputError


class TestCamera:
    @pytest.fixture(params=["simulated", "micro-manager"])
    def bench(self, request, rig):
        rig.add("camera", request.param)
        return rig.open()

    def test_frames_are_16_bit_and_the_callers_own(self, bench):
        first = bench.camera.snap()
        kept = first.copy()
        bench.camera.snap()
        assert (first.dtype, first.shape) == (np.uint16, bench.camera.sensor_shape)
        assert first.any() and np.array_equal(first, kept)

    def test_exposure_is_read_back(self, bench):
        assert bench.camera.set_exposure_ms(3.5) == 3.5
        assert json.loads(json.dumps(bench.settings()))["camera"]["exposure_ms"] == 3.5

    def test_binning_keeps_the_region_and_the_pixel_size_follows(self, bench):
        camera = bench.camera
        assert camera.set_roi((8, 4, 40, 24)) == (8, 4, 40, 24)
        assert camera.snap().shape == (24, 40)
        camera.set_binning(2)
        assert (camera.roi, camera.snap().shape) == ((4, 2, 20, 12), (12, 20))
        assert bench.optics.pixel_um == pytest.approx(0.62)
        camera.set_roi(None)
        assert camera.snap().shape == tuple(side // 2 for side in camera.sensor_shape)

    @pytest.mark.parametrize(
        ("setter", "value"),
        [
            ("set_exposure_ms", 0),
            ("set_exposure_ms", math.nan),
            ("set_binning", 3),
            ("set_roi", (0, 0, 9000, 8)),
            ("set_roi", (-1, 0, 8, 8)),
            ("set_port", "sideways"),
        ],
    )
    def test_a_bad_setting_changes_nothing(self, bench, setter, value):
        before = bench.settings()
        with pytest.raises(InputError):
            getattr(bench.camera, setter)(value)
        assert bench.settings() == before

    def test_live_view_survives_snaps_settings_and_a_second_start(self, bench):
        camera = bench.camera
        camera.start_live()
        first = camera.newest_frame()
        camera.start_live()
        camera.set_roi((0, 0, 32, 16))
        assert camera.snap().shape == (16, 32)
        later = [camera.newest_frame() for _ in range(3)]
        assert first.index < later[0].index < later[1].index < later[2].index
        assert later[-1].image.shape == (16, 32)
        camera.stop_live()
        assert not camera.is_live and camera.snap().shape == (16, 32)

    def test_reconnecting_restores_its_settings(self, bench):
        bench.camera.set_binning(2)
        bench.camera.set_roi((2, 2, 16, 8))
        bench.camera.set_exposure_ms(4)
        before = bench.settings()["camera"]
        bench.reconnect("camera")
        assert bench.settings()["camera"] == before
        frame = bench.camera.snap()
        assert frame.shape == (8, 16) and frame.max() > 255  # the demo adapter starts at 8 bits


class TestStage:
    @pytest.fixture(params=["simulated", "micro-manager", "prior", "asi"])
    def bench(self, request, rig):
        self.emulator = rig.add("stage", request.param)
        return rig.open()

    def test_it_arrives_and_says_where(self, bench):
        for z_um in (12.5, -0.3, -0.3, 0, 99.9):
            assert bench.stage.move_to(z_um) == pytest.approx(z_um, abs=0.03)
            assert bench.stage.read_z_um() == bench.stage.z_um
            if self.emulator:
                assert self.emulator.z_um == pytest.approx(z_um, abs=0.03)

    def test_approaching_ends_at_the_target(self, bench):
        for z_um in (-5, -4.9, 3, -99.5):
            assert bench.stage.approach(z_um) == pytest.approx(z_um, abs=0.03)

    @pytest.mark.parametrize("z_um", [100.1, -101, math.nan, math.inf])
    def test_it_stays_within_its_limits(self, bench, z_um):
        for move in (bench.stage.move_to, bench.stage.approach):
            with pytest.raises(UnsafeRequest, match="-100 to 100"):
                move(z_um)
        assert bench.stage.read_z_um() == 0

    def test_the_emergency_stop_holds_until_cleared(self, bench):
        bench.stage.move_to(4)
        assert bench.emergency_stop() == []
        with pytest.raises(EmergencyStopped):
            bench.stage.move_to(0)
        assert bench.stage.read_z_um() == pytest.approx(4)
        bench.clear_stop()
        assert bench.stage.move_to(1) == pytest.approx(1)

    def test_it_works_after_reconnecting(self, bench):
        bench.reconnect("stage")
        assert bench.stage.move_to(2) == pytest.approx(2)
        assert bench.emergency_stop() == []


class TestAttenuator:
    @pytest.fixture(params=["simulated", "simulated disc", "micro-manager", "fw102c", "ell14"])
    def bench(self, request, rig):
        disc = {"densities": None, "disc": DISC} if request.param == "simulated disc" else {}
        rig.add("attenuator", request.param.split()[0], **disc)
        return rig.open()

    def test_each_density_is_reached(self, bench):
        for density in (2, 0, 4, 0.5):
            assert bench.attenuator.set_density(density) == density
            assert bench.attenuator.read_density() == pytest.approx(density, abs=0.005)

    def test_it_is_never_lighter_than_asked(self, bench):
        expected = 2 if bench.attenuator.densities else 1.2
        assert bench.attenuator.set_density(1.2) == expected

    @pytest.mark.parametrize("density", [4.5, -1, math.nan])
    def test_a_density_that_it_lacks_is_refused(self, bench, density):
        with pytest.raises(InputError, match="from 0 to 4"):
            bench.attenuator.set_density(density)

    def test_without_a_shutter_it_rests_on_its_darkest(self, bench):
        assert bench.attenuator.read_density() == pytest.approx(4, abs=0.005)
        bench.attenuator.set_density(1)
        bench.make_safe()
        assert bench.attenuator.read_density() == pytest.approx(4, abs=0.005)
        bench.reconnect("attenuator")
        bench.light_on()
        assert bench.attenuator.read_density() == pytest.approx(1, abs=0.005)


class TestShutter:
    @pytest.fixture(params=["simulated", "micro-manager"])
    def bench(self, request, rig):
        rig.add("shutter", request.param)
        rig.add("camera", request.param)
        return rig.open()

    def test_it_starts_closed_and_follows(self, bench):
        assert bench.shutter.read_open() is False
        for is_open in (True, True, False, True):
            assert bench.shutter.set_open(is_open) is bench.shutter.read_open() is is_open
        bench.make_safe()
        assert bench.shutter.read_open() is False

    def test_no_auto_shutter_touches_it(self, bench):
        bench.light_on()
        bench.camera.snap()
        assert bench.shutter.read_open()

    def test_reconnecting_closes_it(self, bench):
        bench.light_on()
        bench.reconnect("shutter")
        assert not bench.shutter.read_open()


class TestPowerMeter:
    @pytest.mark.parametrize("driver", ["simulated", "pm100"])
    def test_it_reads_watts_also_after_reconnecting(self, rig, driver):
        rig.add("camera")
        emulator = rig.add("power_meter", driver)
        bench = rig.open()
        true_w = emulator.power_w if emulator else bench.simulator.path.power_w(0)
        assert bench.power_meter.read_w() == pytest.approx(true_w, rel=0.06)
        bench.reconnect("power_meter")
        assert bench.power_meter.read_w() == pytest.approx(true_w, rel=0.06)
