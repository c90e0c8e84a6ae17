import json
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from support.benches import small_sim, wait_for

from phasescope.devices import (
    BenchInUse,
    DeviceError,
    DeviceTimeout,
    EmergencyStopped,
    MissingDevice,
    NotSafe,
    Saturated,
    StageStalled,
    UnsafeRequest,
    exits,
    open_bench,
    replay_bench,
)
from phasescope.devices.simulator.parts import SimulatedWheel


def light_up(bench, gain=100):
    bench.attenuator.set_density(3)
    bench.camera.set_em_gain(gain)
    bench.light_on()


def exposed(bench):
    """Whether light gets in, and the EM gain, as the devices themselves have it."""
    return bench.simulator.shutter_open, bench.camera.read_em_gain()


@pytest.fixture
def bench():
    with small_sim() as bench:
        yield bench


@pytest.fixture
def while_turning(monkeypatch):
    """Its callbacks run while the simulated wheel is between slots."""
    callbacks, turn = [], SimulatedWheel.set_state

    def watched(wheel, position):
        for callback in callbacks:
            callback(wheel._world)
        turn(wheel, position)

    monkeypatch.setattr(SimulatedWheel, "set_state", watched)
    return callbacks


def test_a_bench_connects_safe_and_light_on_brings_its_gain():
    with small_sim(camera={"em_gain": 50}, attenuator={"density": 3}) as bench:
        assert exposed(bench) == (False, 1)
        bench.light_on()
        assert exposed(bench) == (True, 50)
        bench.light_off()
        assert exposed(bench) == (False, 50)


def test_a_whole_plan_is_checked_with_its_overshoot_before_anything_moves(bench):
    bench.stage.check_range([-398, 400])
    for plan in ([0, 1, 401], [-399, 0]):
        with pytest.raises(UnsafeRequest, match="-400 to 400"):
            bench.stage.check_range(plan)
    assert bench.stage.read_z_um() == 0


@pytest.mark.parametrize("gain", [301, 0.5, float("nan")])
def test_the_gain_ceiling_is_ours_and_not_the_cameras(bench, gain):
    with pytest.raises(UnsafeRequest, match="300"):
        bench.camera.set_em_gain(gain)
    assert bench.camera.read_em_gain() == 1


def test_gain_needs_a_stated_saturation_level():
    with small_sim(camera={"saturation_counts": None}) as bench, pytest.raises(UnsafeRequest):
        bench.camera.set_em_gain(2)


def test_saturation_trips_only_with_gain_on_and_the_gain_does_not_come_back(bench):
    bench.camera.set_exposure_ms(500)
    bench.light_on()
    assert bench.camera.snap().max() == 50000
    bench.camera.set_em_gain(20)
    with pytest.raises(Saturated, match="darker filter"):
        bench.camera.snap()
    assert exposed(bench) == (False, 1)
    bench.light_on()
    assert exposed(bench) == (True, 1)


def test_live_view_is_guarded_although_nobody_reads_it():
    with small_sim(realtime=True) as bench:
        bench.light_on()
        bench.camera.start_live()
        bench.camera.set_em_gain(200)
        wait_for(lambda: not bench.camera.is_live)
        assert exposed(bench) == (False, 1)
        with pytest.raises(Saturated):
            bench.camera.newest_frame()


def test_cosmic_rays_do_not_trip_it_but_a_small_steady_spot_does():
    frames = np.full((9, 32, 32), 500, np.uint16)
    for index, frame in enumerate(frames):
        frame[3 * min(index, 6) : 3 * min(index, 6) + 3, :3] = 50000
    with open_bench(replay_bench(frames)) as bench:
        light_up(bench)
        for _ in range(8):
            bench.camera.snap()
        with pytest.raises(Saturated):
            bench.camera.snap()


def test_the_sensor_is_shielded_while_the_filter_travels(bench, while_turning):
    light_up(bench)
    seen = []
    while_turning.append(lambda _: seen.append(exposed(bench)))
    bench.attenuator.set_density(4)
    assert seen == [(False, 1)] and exposed(bench) == (True, 100)


def test_being_made_safe_during_the_travel_is_not_undone(bench, while_turning):
    light_up(bench)
    while_turning.append(lambda _: bench.make_safe())
    bench.attenuator.set_density(4)
    assert exposed(bench) == (False, 1)


def test_without_a_shutter_the_gain_drops_and_then_the_filter_darkens(while_turning):
    with small_sim(shutter=None) as bench:
        light_up(bench)
        gains = []
        while_turning.append(lambda _: gains.append(bench.camera.read_em_gain()))
        bench.make_safe()
        assert (gains, bench.simulator.nominal_density) == ([1], 4)
        bench.light_on()
        assert (gains, bench.simulator.nominal_density, bench.camera.em_gain) == ([1, 1], 3, 100)
        while_turning.clear()


def test_a_shutter_that_fails_is_named_and_the_filter_stands_in(bench):
    light_up(bench)
    bench.simulator.faults.unplugged = {"shutter"}
    with pytest.raises(NotSafe, match=r"shutter .* NOT made safe") as caught:
        bench.make_safe()
    assert caught.value.device == "shutter"
    assert (bench.camera.read_em_gain(), bench.simulator.nominal_density) == (1, 4)
    bench.simulator.faults.unplugged = set()


def test_a_camera_that_never_returns_ends_in_an_error_that_says_what_is_not_safe():
    with small_sim(camera={"timeout_s": 2}) as bench:
        light_up(bench)
        bench.simulator.faults.camera_hung = True
        with pytest.raises(DeviceTimeout, match="camera") as caught, bench.safe_on_exit():
            bench.camera.snap()
        assert "camera (simulated) was NOT made safe" in caught.value.__notes__[0]
        assert not bench.simulator.shutter_open
        with pytest.raises(DeviceTimeout), bench.safe_on_exit():
            raise caught.value
        assert len(caught.value.__notes__) == 1
        bench.reconnect("camera")
        bench.light_on()
        bench.simulator.faults.camera_hung = False
        assert bench.camera.snap().any() and exposed(bench) == (True, 100)


def test_the_emergency_stop_frees_a_caller_of_a_hung_camera_and_a_late_camera_drops_its_gain():
    with small_sim(camera={"timeout_s": 200}) as bench:
        light_up(bench)
        bench.simulator.faults.camera_hung = True

        def press():
            wait_for(lambda: bench.camera.link.busy)
            bench.emergency_stop()

        presser = threading.Thread(target=press)
        presser.start()
        with pytest.raises(EmergencyStopped):
            bench.camera.snap()
        wait_for(lambda: not bench.simulator.shutter_open)
        bench.simulator.faults.camera_hung = False
        presser.join()
        for forbidden in (
            bench.light_on,
            bench.camera.snap,
            lambda: bench.attenuator.set_density(0),
        ):
            with pytest.raises(EmergencyStopped):
                forbidden()
        assert bench.stopped and exposed(bench) == (False, 1)


def test_a_stalled_stage_stays_halted_until_the_stop_is_cleared(bench):
    bench.simulator.faults.stage_stalled = True
    with pytest.raises(StageStalled):
        bench.stage.move_to(10)
    bench.simulator.faults.stage_stalled = False
    with pytest.raises(UnsafeRequest):
        bench.stage.approach(0)
    bench.clear_stop()
    assert bench.stage.move_to(10) == 10


def test_a_job_names_the_device_that_it_lacks(bench):
    with pytest.raises(MissingDevice, match=r"A sweep needs the SLM.*\[slm\]"):
        bench.require_slm("A sweep")


def test_devices_that_connect_are_made_safe_when_another_does_not(rig):
    wheel = rig.add("attenuator", "fw102c")
    rig.add("camera", "micro-manager", label="Andor")
    with pytest.raises(DeviceError, match=r"no such label.*: Camera"):
        rig.open()
    assert wheel.slot == 6


def test_closing_the_windows_console_stops_the_bench(bench):
    light_up(bench)
    exits.on_console_event(0)  # Ctrl-C is Python's to handle
    assert exposed(bench) == (True, 100)
    exits.on_console_event(2)
    assert exposed(bench) == (False, 1) and bench.stopped


# A test run that was started in the background passes on its deafness to these two signals.
PRELUDE = """
import signal, sys, time, phasescope.devices
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
bench = phasescope.devices.open_bench(sys.argv[1])
"""


def start(script, *arguments):
    command = [sys.executable, "-c", PRELUDE + script, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("ending", ["SIGTERM", "SIGINT", "SIGHUP", "error"])
def test_a_script_that_never_closes_its_bench_leaves_it_safe(rig, ending):
    wheel = rig.add("attenuator", "fw102c")
    last = "1 / 0" if ending == "error" else "time.sleep(200)"
    with start(
        f"bench.light_on(); print(bench.attenuator.density, flush=True); {last}", rig.write()
    ) as script:
        assert script.stdout.readline() == "0.0\n"
        if ending != "error":
            script.send_signal(getattr(signal, ending))
        assert script.wait() != 0
    assert wheel.slot == 6


def test_one_process_to_a_bench_even_by_a_copy_of_its_file_and_a_kill_frees_it(rig):
    rig.add("stage", "asi")
    copy = rig.folder / "copy.toml"
    copy.write_bytes(rig.write().read_bytes())
    with start("print(flush=True); time.sleep(200)", copy) as other:
        other.stdout.readline()
        with pytest.raises(BenchInUse, match="Close that one"):
            rig.open()
        other.kill()
    assert rig.open().stage.move_to(1) == 1


def test_a_hung_micro_manager_camera_does_not_keep_the_process_alive(rig):
    rig.add("camera", "micro-manager", timeout_s=1, properties={"ReadoutTime": 1e6})
    wheel = rig.add("attenuator", "fw102c")
    with start("with bench: bench.light_on(); bench.camera.snap()", rig.write()) as script:
        assert (
            "camera (micro-manager, Camera) did not deliver a frame"
            in script.communicate(timeout=120)[1]
        )
    assert script.returncode == 1 and wheel.slot == 6


def test_settings_are_json_and_say_what_is_simulated(bench):
    settings = json.loads(json.dumps(bench.settings()))
    assert settings["simulated"] is True
    assert settings["stage"] == {"z_um": 0, "direction_verified": True}
