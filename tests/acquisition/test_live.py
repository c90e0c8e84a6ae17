import time

import numpy as np
import pytest
from support.waves import blobs, bump, render

from phasescope.acquisition import FixedDefocus, LivePreview, ModelMode, RollingStack, autofocus
from phasescope.devices import DeviceError, load_bench, open_bench
from phasescope.optics import InputError, Optics
from phasescope.reconstruction.focus_aid import FocusAid
from phasescope.reconstruction.single_frame import SingleFrame

OPTICS = Optics(0.65, 0.31, 0.5)
ROLLING_Z = np.array([-8, -2, 0, 2, 8])


@pytest.fixture
def bench():
    with open_bench(load_bench("sim", {"camera": {"sensor_shape": [256, 256]}})) as bench:
        yield bench


class Watcher:
    def __init__(self, bench):
        self.frame = self.phase = None
        self.errors = []
        self.live = LivePreview(
            bench,
            lambda frame: setattr(self, "frame", frame),
            lambda phase: setattr(self, "phase", phase),
            self.errors.append,
        )

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, self.errors
            time.sleep(0.01)


@pytest.fixture
def watcher(bench):
    watcher = Watcher(bench)
    watcher.live.start()
    yield watcher
    watcher.live.stop()


def correlation(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


def test_rolling_phase_follows_the_roi_and_ends_in_focus(bench, watcher):
    watcher.live.set_mode(RollingStack())
    watcher.until(lambda: watcher.phase)
    assert correlation(watcher.phase.result.phase, bench.simulator.true_phase()) > 0.8
    watcher.live.submit(lambda bench: bench.camera.set_roi((16, 32, 128, 96))).result()
    watcher.until(lambda: watcher.phase.result.phase.shape == (96, 128))
    watcher.live.stop()
    assert not watcher.errors
    assert not bench.shutter.read_open()
    assert bench.stage.read_z_um() == pytest.approx(0, abs=0.1)


def test_the_aid_points_back_after_a_jog(bench, watcher):
    watcher.live.set_mode(RollingStack())
    watcher.live.move_focus(7)
    watcher.live.move_focus(5)
    watcher.until(lambda: watcher.phase and (watcher.phase.focus_offset_um or 0) < -10)
    assert watcher.phase.focus_offset_um == pytest.approx(-12, abs=2)
    watcher.live.stop()
    assert bench.stage.read_z_um() == pytest.approx(12, abs=0.1)


@pytest.mark.parametrize("mode", [None, FixedDefocus(), RollingStack()])
def test_the_microscopes_own_knob_is_not_undone(bench, watcher, mode):
    watcher.live.set_mode(mode)
    watcher.until(lambda: watcher.phase if mode else watcher.frame)
    watcher.live.submit(lambda bench: bench.stage.move_to(bench.stage.z_um + 20)).result()
    watcher.until(lambda: watcher.frame.focus_um > 19)
    watcher.live.stop()
    assert bench.stage.read_z_um() == pytest.approx(20, abs=0.1)


def test_jogs_stop_short_of_the_limit(bench, watcher):
    watcher.live.set_mode(RollingStack())
    watcher.until(lambda: watcher.phase)
    watcher.live.move_focus(1e4)
    watcher.until(lambda: watcher.frame.focus_um > 380)
    assert watcher.live.running


def test_a_model_that_refuses_leaves_the_raw_view_running(watcher):
    def model(frame):
        raise InputError("does not fit")

    watcher.live.set_mode(ModelMode(model))
    watcher.until(lambda: watcher.errors)
    seen = watcher.frame
    watcher.until(lambda: watcher.frame is not seen)
    assert [str(error) for error in watcher.errors] == ["does not fit"]


def test_a_lost_camera_ends_live_safely(bench, watcher):
    watcher.until(lambda: watcher.frame)
    bench.simulator.faults.unplugged = {"camera"}
    watcher.until(lambda: watcher.errors)
    bench.simulator.faults.unplugged = set()
    assert isinstance(watcher.errors[0], DeviceError)
    assert not watcher.live.running
    assert not bench.shutter.read_open()


@pytest.mark.parametrize("z_um", [4.0, -4.0])
def test_one_frame_gives_a_small_object_its_sign_and_about_its_height(z_um):
    phase = 0.2 * bump((96, 96), 3)
    found = SingleFrame(phase.shape, z_um, OPTICS)(render(phase, [z_um], OPTICS)[0]).phase
    assert 0.14 < found[48, 48] < 0.21


@pytest.mark.parametrize("focus_um", [-30, -6, 0, 3, 18])
@pytest.mark.parametrize("absorbing", [False, True])
def test_the_aid_finds_focus_outside_the_stack(focus_um, absorbing):
    rng = np.random.default_rng(5)
    sample = 0.6 * blobs((256, 256), rng, 12, 20)
    stack = render(sample * (not absorbing), ROLLING_Z - focus_um, OPTICS, sample * absorbing)
    found = FocusAid((256, 256), ROLLING_Z, OPTICS)(list(rng.poisson(3000 * stack)))
    assert found == pytest.approx(focus_um, abs=1.3)


def test_the_aid_does_not_guess_on_a_dusty_empty_field():
    rng = np.random.default_rng(6)
    aid, dust = FocusAid((256, 256), ROLLING_Z, OPTICS), np.exp(-blobs((256, 256), rng, 9, 4))
    assert all(aid([rng.poisson(900 * dust) for _ in ROLLING_Z]) is None for _ in range(10))


@pytest.mark.parametrize(("sample", "focus_um"), [("cells", 43), ("cells", -50), ("absorbing", 21)])
def test_autofocus_lands_within_the_depth_of_field(bench, sample, focus_um):
    bench.simulator.path.set_sample(sample)
    bench.simulator.path.focus_um = focus_um
    outcome = autofocus(bench)
    assert outcome.found
    assert bench.stage.read_z_um() == pytest.approx(
        focus_um, abs=bench.optics.depth_of_field_um / 2
    )


def test_autofocus_stays_put_on_a_blank_field_by_a_limit(bench):
    bench.simulator.path.set_sample("empty")
    bench.stage.approach(385)
    outcome = autofocus(bench)
    assert (outcome.found, outcome.moved_um) == (False, pytest.approx(0, abs=0.1))


def test_a_rolling_stack_leaves_a_closed_shutter_closed(bench, watcher):
    watcher.live.set_mode(RollingStack())
    watcher.until(lambda: watcher.phase)
    watcher.live.submit(lambda bench: bench.shutter.set_open(False)).result()
    for _ in range(2):
        watcher.until(lambda seen=watcher.frame: watcher.frame is not seen)
    assert not bench.shutter.read_open()


def turn_knob_to(bench, z_um):
    bench.simulator.carriage.start(z_um, bench.simulator.time_s, stalled=False)
    bench.sleep(1)


def test_the_knob_may_be_turned_during_a_move(bench, watcher):
    carriage = bench.simulator.carriage
    start = carriage.start

    def turned_meanwhile(target_um, *rest):
        carriage.start = start
        start(target_um + 20, *rest)

    watcher.live.set_mode(RollingStack())
    watcher.until(lambda: watcher.phase)
    carriage.start = turned_meanwhile
    watcher.until(lambda: watcher.frame.focus_um > 19)
    watcher.live.stop()
    assert not watcher.errors
    assert bench.stage.read_z_um() == pytest.approx(20, abs=0.1)


@pytest.mark.parametrize("z_um", [395, 450])
def test_live_phase_pauses_while_the_knob_is_at_a_limit(bench, watcher, z_um):
    watcher.live.set_mode(RollingStack())
    watcher.until(lambda: watcher.phase)
    watcher.live.submit(lambda bench: turn_knob_to(bench, bench.stage.z_um + z_um)).result()
    watcher.until(lambda: watcher.errors)
    assert "paused" in str(watcher.errors[0])
    watcher.live.move_focus(-1)
    watcher.live.submit(lambda bench: turn_knob_to(bench, 0)).result()
    watcher.until(lambda: abs(watcher.frame.focus_um) < 9)
    watcher.until(lambda seen=watcher.phase: watcher.phase is not seen)
    assert watcher.live.running


def test_phase_comes_back_after_a_model_that_crashes(watcher):
    watcher.live.set_mode(ModelMode(lambda frame: 1 / 0))
    watcher.until(lambda: watcher.errors)
    watcher.live.set_mode(FixedDefocus())
    watcher.until(lambda: watcher.phase)
    assert watcher.phase.qualitative
