import numpy as np
import pytest
import useq

from phasescope.acquisition.engine import Engine, acquire, shot
from phasescope.devices import (
    DeviceError,
    EmergencyStopped,
    MissingDevice,
    StageStalled,
    UnsafeRequest,
    load_bench,
    open_bench,
)
from phasescope.optics import Cancelled, Progress


@pytest.fixture
def microscope():
    with open_bench(load_bench("sim", {"camera": {"sensor_shape": [32, 32]}})) as bench:
        bench.stage.approach(3.0)
        yield bench


@pytest.fixture
def slm_bench():
    with open_bench("sim-slm-small") as bench:
        bench.attenuator.set_density(max(bench.attenuator.densities))
        yield bench


def is_safe(bench):
    return not bench.simulator.shutter_open and bench.camera.read_em_gain() == 1


def test_frames_carry_what_was_read_back(microscope):
    events = [shot(z_um=1.234, exposure_ms=7, z=0), shot(dark=True)]
    lit, dark = acquire(microscope, events)
    assert lit.event.index["z"] == 0
    assert lit.settings["exposure_ms"] == dark.settings["exposure_ms"] == 7
    assert lit.settings["z_um"] != 1.234  # the stage has steps
    assert lit.settings["z_um"] == pytest.approx(1.234, abs=microscope.stage.step_um)
    assert dark.image.mean() == pytest.approx(microscope.simulator.camera.offset_counts, abs=2)
    assert lit.image.mean() > 2 * dark.image.mean()


def test_backlash_is_taken_up_from_either_side(microscope):
    seen = [
        microscope.simulator.last_state.z_um
        for _ in acquire(microscope, [shot(z_um=z) for z in (-5, 0, 8, 0)])
    ]
    assert microscope.simulator.carriage.backlash_um > 0.4
    assert seen == pytest.approx([-5, 0, 8, 0], abs=0.02)


def test_a_useq_sequence_runs_as_it_is(microscope):
    plan = useq.MDASequence(z_plan={"absolute": [0, 2]}, time_plan={"interval": 30, "loops": 2})
    times = [microscope.now() for _ in acquire(microscope, plan)]
    assert len(times) == 4
    assert times[2] - times[0] == pytest.approx(30, abs=1)


def test_the_shutter_is_closed_while_waiting_for_a_start_time(microscope, monkeypatch):
    waits, sleep = [], microscope.sleep

    def watched(seconds, progress=None):
        waits.append((seconds, microscope.simulator.shutter_open))
        sleep(seconds, progress)

    monkeypatch.setattr(microscope, "sleep", watched)
    first, second = acquire(microscope, [shot(), shot(start_s=60)])
    assert [is_open for seconds, is_open in waits if seconds > 1] == [False]
    assert second.image.mean() == pytest.approx(first.image.mean(), rel=0.2)


def test_a_plan_may_react_to_its_frames(microscope):
    frames = []

    def plan():
        exposure_ms = 0.5
        while not frames or frames[-1].settings["exposure_ms"] < 4:
            yield shot(exposure_ms=exposure_ms)
            exposure_ms = 2 * frames[-1].settings["exposure_ms"]

    for frame in acquire(microscope, plan()):
        frames.append(frame)
    assert [frame.settings["exposure_ms"] for frame in frames] == [0.5, 1, 2, 4]


def test_a_plan_beyond_the_limits_moves_nothing(microscope):
    with pytest.raises(UnsafeRequest):
        next(acquire(microscope, [shot(z_um=0), shot(z_um=microscope.stage.max_um + 1)]))
    assert microscope.simulator.last_state is None
    assert microscope.stage.read_z_um() == pytest.approx(3)


@pytest.mark.parametrize("ending", [KeyboardInterrupt, RuntimeError])
def test_an_error_leaves_the_bench_safe_and_the_stage_home(microscope, ending):
    with pytest.raises(ending), Engine(microscope) as engine:
        engine.take(shot(z_um=20))
        assert not is_safe(microscope)
        raise ending
    assert is_safe(microscope)
    assert microscope.stage.read_z_um() == pytest.approx(3)


@pytest.mark.parametrize("ending", ["closed", "cancelled", "dropped frame"])
def test_a_plan_cut_short_leaves_the_bench_safe_and_the_stage_home(microscope, ending):
    progress = Progress()
    frames = acquire(microscope, [shot(z_um=20), shot(z_um=30)], progress)
    next(frames)
    if ending == "cancelled":
        progress.cancel()
        with pytest.raises(Cancelled):
            next(frames)
    elif ending == "dropped frame":  # pymmcore-plus's own runner would report "completed"
        microscope.simulator.faults.dropped_frame_rate = 1
        with pytest.raises(DeviceError):
            next(frames)
    frames.close()
    assert is_safe(microscope)
    assert microscope.stage.read_z_um() == pytest.approx(3)


def test_after_an_emergency_stop_the_stage_stays(microscope):
    with pytest.raises(EmergencyStopped), Engine(microscope) as engine:
        engine.take(shot(z_um=20))
        microscope.emergency_stop()
        engine.take(shot(z_um=30))
    assert is_safe(microscope)
    assert microscope.stage.read_z_um() == pytest.approx(20)


def test_after_a_stall_the_stage_stays(microscope):
    with pytest.raises(StageStalled), Engine(microscope) as engine:
        engine.take(shot(z_um=20))
        microscope.simulator.faults.stage_stalled = True
        try:
            engine.take(shot(z_um=30))
        finally:
            microscope.simulator.faults.stage_stalled = False
    assert microscope.stage.read_z_um() == pytest.approx(20)


def test_a_stage_that_cannot_return_is_named_beside_the_first_error(microscope):
    with pytest.raises(ValueError, match="first") as caught, Engine(microscope) as engine:
        engine.take(shot(z_um=20))
        microscope.simulator.faults.unplugged = {"stage"}
        raise ValueError("first")
    assert "did not return to 3 µm" in caught.value.__notes__[0]
    assert is_safe(microscope)


def test_a_missing_device_is_named(microscope):
    with pytest.raises(MissingDevice, match="SLM"):
        next(acquire(microscope, [shot(pattern=np.zeros((4, 4), np.uint8))]))


def test_the_slm_settles_before_the_exposure(slm_bench):
    simulator = slm_bench.simulator
    settled_ms = 1000 * (simulator.slm_delay_s + 7 * simulator.slm_time_constant_s)
    shares = []
    with Engine(slm_bench) as engine:
        engine.take(shot(exposure_ms=1))
        for grey, settle_ms in ((50, 0), (100, settled_ms)):
            engine.take(shot(pattern=np.full((64, 64), grey, np.uint8), settle_ms=settle_ms))
            shown = simulator.last_state.slm
            shares.append(sum(seen.share for seen in shown if seen.pattern.max() == grey))
    assert shares == pytest.approx([0, 1], abs=0.01)


def test_a_rest_keeps_the_gain_that_was_asked_for(slm_bench):
    with Engine(slm_bench) as engine:
        engine.take(shot(em_gain=50, exposure_ms=1))
        engine.rest()
        assert is_safe(slm_bench)
        assert engine.take(shot(dark=True)).settings["em_gain"] == 50
        engine.rest()
        assert engine.take(shot(em_gain=1)).settings["em_gain"] == 1
