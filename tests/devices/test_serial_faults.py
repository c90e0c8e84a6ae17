"""Serial drivers, through real pyserial, against devices that misbehave."""

import threading
import time

import pytest
from support.benches import wait_for

from phasescope.devices import (
    DeviceError,
    DeviceTimeout,
    EmergencyStopped,
    StageStalled,
    UnsafeRequest,
)

SERIAL = {
    "prior": "stage",
    "asi": "stage",
    "fw102c": "attenuator",
    "ell14": "attenuator",
    "pm100": "power_meter",
}
# A reply may take 0.4 of this, which is long enough for a loaded machine.
TIMEOUT_S = 3.0


def exercise(bench, role):
    if role == "stage":
        return bench.stage.move_to(3) == pytest.approx(3)
    if role == "attenuator":
        return bench.attenuator.set_density(2) == 2
    return bench.power_meter.read_w() == 1.25e-6


@pytest.fixture(params=SERIAL)
def serial_bench(request, rig):
    role = SERIAL[request.param]
    rig.add("shutter")
    emulator = rig.add(role, request.param, timeout_s=TIMEOUT_S)
    return rig.open(), role, emulator


@pytest.mark.parametrize("fault", ["silent", "garbage", "cut"])
def test_a_bad_line_names_the_device_and_the_rest_is_made_safe(serial_bench, fault):
    bench, role, emulator = serial_bench
    emulator.fault = fault
    with pytest.raises(DeviceError) as caught, bench.safe_on_exit():
        bench.light_on()
        exercise(bench, role)
    assert caught.value.device == role and emulator.port in str(caught.value)
    assert fault != "silent" or isinstance(caught.value, DeviceTimeout)
    assert not bench.simulator.shutter_open
    emulator.fault = None
    assert exercise(bench, role)


def test_a_reply_that_comes_byte_by_byte_is_put_together(serial_bench):
    bench, role, emulator = serial_bench
    emulator.fault = "split"
    assert exercise(bench, role)


def test_an_unplugged_device_is_named_and_can_be_reconnected(serial_bench):
    bench, role, emulator = serial_bench
    emulator.unplug()
    with pytest.raises(DeviceError, match=emulator.port):
        exercise(bench, role)
    with pytest.raises(DeviceError, match="failed to connect"):
        bench.reconnect(role)
    with pytest.raises(DeviceError, match="not connected"):
        exercise(bench, role)
    emulator.plug_in()
    bench.reconnect(role)
    assert exercise(bench, role)


@pytest.mark.parametrize("driver", ["prior", "asi", "fw102c", "ell14"])
def test_the_wrong_baud_rate_is_suggested(rig, driver):
    rig.add(SERIAL[driver], driver, baud=19200, timeout_s=TIMEOUT_S)
    with pytest.raises(DeviceError, match="baud rate"):
        rig.open()


@pytest.mark.parametrize("driver", ["prior", "asi"])
class TestStages:
    def test_a_stall_halts_it_where_it_is(self, rig, driver):
        emulator = rig.add("stage", driver, timeout_s=TIMEOUT_S)
        stage = rig.open().stage
        stage.move_to(5)
        emulator.motor.jam()
        with pytest.raises(StageStalled, match=driver):
            stage.move_to(20)
        emulator.motor.jammed = False
        with pytest.raises(UnsafeRequest, match="stays halted"):
            stage.move_to(0)
        assert not emulator.motor.moving and emulator.z_um == pytest.approx(5)

    def test_the_emergency_stop_halts_a_move(self, rig, driver):
        emulator = rig.add("stage", driver)
        emulator.motor.units_per_s /= 1000
        bench = rig.open()

        def press():
            wait_for(lambda: emulator.z_um > 0.2)
            bench.emergency_stop()

        presser = threading.Thread(target=press)
        presser.start()
        with pytest.raises(EmergencyStopped):
            bench.stage.move_to(99)
        presser.join()
        assert not emulator.motor.moving and 0 < emulator.z_um < 90

    def test_a_stage_outside_its_limits_is_not_hauled_back(self, rig, driver):
        emulator = rig.add("stage", driver)
        emulator.motor.place(9000)
        with pytest.raises(UnsafeRequest, match="zero may have moved"):
            rig.open().stage.move_to(0)
        assert emulator.motor.target == 9000


@pytest.mark.parametrize("fault", ["silent", "garbage"])
def test_a_relative_move_whose_reply_is_lost_is_never_sent_twice(rig, fault):
    prior = rig.add("stage", "prior", timeout_s=TIMEOUT_S)
    stage = rig.open().stage
    handle = prior.handle

    def fail_from_the_move_on(request):
        prior.fault = fault if request.startswith("U") else prior.fault
        handle(request)

    prior.handle = fail_from_the_move_on
    with pytest.raises(DeviceError) as caught:
        stage.move_to(10)
    assert "NOT made safe" in caught.value.__notes__[0]
    prior.handle, prior.fault, stage.halted = handle, None, False
    assert stage.move_to(10) == pytest.approx(10)
    assert [request for request in prior.requests if request[:2] in ("U,", "D,")] == ["U,500"]


def test_prior_is_left_in_peace_during_a_move_and_may_count_backwards(rig):
    prior = rig.add("stage", "prior", emulator={"um_per_step": -0.1}, step_um=0.1)
    assert rig.open().stage.move_to(50) == pytest.approx(50)
    assert "D,500" in prior.requests and prior.interruptions == []


def test_one_garbled_position_does_not_become_a_wrong_move(rig):
    prior = rig.add("stage", "prior")
    stage = rig.open().stage
    reply = prior.reply

    def garble_once(data):
        if prior.requests[-2:] == ["$", "PZ"]:
            data = b"-4000\r"
        reply(data)

    prior.reply = garble_once
    stage.move_to(1)
    assert prior.z_um == pytest.approx(1)


@pytest.mark.parametrize(("um_per_step", "message"), [(0, "no z resolution"), (1, "step_um = 1")])
def test_prior_with_steps_that_cannot_be_used_is_refused(rig, um_per_step, message):
    rig.add("stage", "prior", emulator={"um_per_step": um_per_step})
    with pytest.raises(DeviceError, match=message):
        rig.open()


def test_asi_takes_its_axis_from_the_bench_file_and_its_errors_are_explained(rig):
    asi = rig.add("stage", "asi", emulator={"axis": "F"})
    with pytest.raises(DeviceError, match="unknown axis"):
        rig.open()
    rig.table["stage"]["axis"] = "f"
    stage = rig.open().stage
    stage.move_to(12.5)
    assert "M F=125.00" in asi.requests
    asi.travel_units = 200
    with pytest.raises(DeviceError, match="out of range"):
        stage.move_to(30)


def test_the_wheel_counts_from_one_and_may_be_turned_by_hand(rig):
    rig.add("shutter")
    wheel = rig.add("attenuator", "fw102c", emulator={"slots": 12})
    bench = rig.open()
    bench.attenuator.set_density(1)
    assert (wheel.slot, wheel.sensors_lit) == (3, False)
    wheel.slot = 9
    assert bench.attenuator.read_density() is None
    bench.attenuator.set_density(1)
    assert wheel.slot == 3


def test_a_stuck_wheel_is_turned_once_and_the_light_stays_off(rig):
    rig.add("shutter")
    wheel = rig.add("attenuator", "fw102c")
    bench = rig.open()
    bench.light_on()
    wheel.jammed = True
    with pytest.raises(DeviceError, match="turns freely"):
        bench.attenuator.set_density(3)
    assert wheel.requests.count("pos=5") == 1 and not bench.simulator.shutter_open


def test_the_mount_reads_its_own_scale_and_retries_a_bounded_number_of_times(rig):
    rig.add("shutter")
    mount = rig.add(
        "attenuator", "ell14", emulator={"address": "A", "pulses_a_turn": 262144}, address="a"
    )
    attenuator = rig.open().attenuator
    mount.short_moves = 2
    attenuator.set_density(2)
    assert mount.degrees == pytest.approx(90, abs=0.1) and "Ama00010000" in mount.requests
    mount.short_moves = 3
    with pytest.raises(DeviceError, match="3 tries"):
        attenuator.set_density(1)
    mount.status = 0x0D
    with pytest.raises(DeviceError, match="overcurrent"):
        attenuator.set_density(3)


def test_the_meter_is_told_the_wavelength_and_over_range_is_no_reading(rig):
    meter = rig.add("power_meter", "pm100")
    bench = rig.open()
    assert (meter.wavelength_nm, meter.unit) == (650, "W")
    meter.power_w = 1
    with pytest.raises(DeviceError, match="over its range"):
        bench.power_meter.read_w()
    bench.close()
    rig.table["optics"]["wavelength_nm"] = 1550
    with pytest.raises(DeviceError, match="Data out of range"):
        rig.open()


def test_a_late_reply_is_not_taken_for_the_next_one(rig):
    asi = rig.add("stage", "asi", timeout_s=TIMEOUT_S)
    stage = rig.open().stage
    asi.fault = "silent"
    with pytest.raises(DeviceTimeout):
        stage.read_z_um()
    asi.fault = None
    asi.reply(b":A 777\r\n")
    time.sleep(0.01)
    assert stage.read_z_um() == 0


@pytest.mark.parametrize("driver", ["prior", "asi"])
def test_a_controller_that_comes_back_with_a_new_zero_is_not_moved(rig, driver):
    emulator = rig.add("stage", driver, timeout_s=TIMEOUT_S)
    bench = rig.open()
    bench.stage.move_to(60)
    emulator.unplug()
    with pytest.raises(DeviceError):
        bench.stage.move_to(70)
    emulator.motor.place(0)
    emulator.plug_in()
    bench.reconnect("stage")
    with pytest.raises(UnsafeRequest, match="zero may have moved"):
        bench.stage.move_to(70)
    assert emulator.motor.target == 0


def test_a_lost_end_of_move_is_no_stall(rig):
    prior = rig.add("stage", "prior", timeout_s=TIMEOUT_S)
    stage = rig.open().stage
    prior.tick = lambda: None
    with pytest.raises(DeviceTimeout, match="never said so"):
        stage.move_to(10)
    assert stage.move_to(10) == pytest.approx(10)
    assert [request for request in prior.requests if request[:2] in ("U,", "D,")] == ["U,500"]


@pytest.mark.parametrize("driver", ["prior", "asi", "fw102c"])
def test_a_device_that_is_slow_to_answer_connects(rig, driver):
    emulator = rig.add(SERIAL[driver], driver)
    reply = emulator.reply
    emulator.reply = lambda data: (time.sleep(0.1), reply(data))
    assert SERIAL[driver] in rig.open().controls


def test_one_lost_reply_from_the_wheel_does_not_fail_the_connection(rig):
    rig.add("shutter")
    wheel = rig.add("attenuator", "fw102c", density=1, timeout_s=TIMEOUT_S)
    reply = wheel.reply

    def lose_one(data):
        if wheel.requests[-2:] != ["pos=3", "pos?"]:
            reply(data)

    wheel.reply = lose_one
    assert rig.open().attenuator.density == 1
    assert wheel.slot == 3


def test_a_fault_of_the_mount_is_read_so_that_it_clears(rig):
    rig.add("shutter")
    mount = rig.add("attenuator", "ell14")
    attenuator = rig.open().attenuator
    mount.status = 0x0B
    with pytest.raises(DeviceError, match="motor fault"):
        attenuator.set_density(3)
    assert mount.requests[-1] == "0gs"
