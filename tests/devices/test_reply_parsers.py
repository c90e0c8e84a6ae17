"""Whatever bytes come back, a driver gives a sane value or an error meant for the user."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phasescope.devices import load_bench
from phasescope.devices.config.sections import AttenuatorSection, PowerMeterSection, StageSection
from phasescope.devices.drivers import transport
from phasescope.devices.drivers.asi import AsiFocus
from phasescope.devices.drivers.ell14 import Ell14Mount
from phasescope.devices.drivers.fw102c import Fw102cWheel
from phasescope.devices.drivers.pm100 import Pm100Meter
from phasescope.devices.drivers.prior import PriorFocus

BENCH = load_bench("sim")
STAGE = {"port": "fuzz", "min_um": -1, "max_um": 1, "timeout_s": 30}
FILTER = {"port": "fuzz", "timeout_s": 30}


def drive(device):
    position = device.get_position_um()
    device.set_position_um(270)
    device.busy()
    device.stop()
    return position


def turn(wheel):
    state = wheel.get_state()
    wheel.set_state(0)
    return state


# The driver, its section, all that it is asked to do, and a healthy device's replies to that.
DRIVERS = {
    "prior": (
        PriorFocus,
        StageSection(driver="prior", **STAGE),
        drive,
        [b"", b"0\r", b"0.1\r", b"0.1\r", b"-125\r", b"0\r", b"-125\r", b"R\r", b"R\r"],
    ),
    "asi": (
        AsiFocus,
        StageSection(driver="asi", **STAGE),
        drive,
        [b"", b":A -125.0 \r\n", b":A\r\n", b"B\r\n", b":N-21\r\n"],
    ),
    "fw102c": (
        Fw102cWheel,
        AttenuatorSection(driver="fw102c", densities=[0], **FILTER),
        turn,
        [b"", b"pcount?\r6\r> ", b"sensors=0\r> ", *[b"pos?\r3\r> "] * 2, b"pos=1\r> "],
    ),
    "ell14": (
        Ell14Mount,
        AttenuatorSection(driver="ell14", disc=[[0, 0], [90, 1]], **FILTER),
        drive,
        [
            b"0IN0E1140051720231701016800023000\r\n",
            b"0POFFFF7400\r\n",
            b"0GS09\r\n0PO0001A400\r\n",
            b"0PO0001A400\r\n",
        ],
    ),
    "pm100": (
        Pm100Meter,
        PowerMeterSection(driver="pm100", resource="fuzz"),
        Pm100Meter.read_w,
        [*[b'+0,"No error"\n'] * 5, b"1.25000000E-06\n"],
    ),
}
PIECES = [
    b"\r",
    b"\r\n",
    b"> ",
    b"-",
    b".",
    b"e9",
    b"nan",
    b"inf",
    b"_",
    b"9" * 5000,
    b"9" * 500,
    b"x" * 500,
    b"Command error",
    b"\xb2",
    b"E,",
    b":N-",
    b"GS",
    b"0",
    b"R\r",
]


class ScriptedPort:
    """Gives the next reply at each write. Waiting for more than that times out at once."""

    def __init__(self, replies):
        self._replies, self._unread = iter(replies), b""

    in_waiting = property(lambda self: len(self._unread))

    def write(self, _request):
        self._unread += next(self._replies, b"")

    def read(self, count):
        if count == 1 and not self._unread:
            raise TimeoutError
        data, self._unread = self._unread[:count], self._unread[count:]
        return data

    def close(self):
        pass


class ScriptedMeter:
    """PyVISA's resource manager, and the meter that it opens."""

    def __init__(self, replies):
        self._replies = iter(replies)

    def open_resource(self, *_, **__):
        return self

    def write(self, _request):
        pass

    def query(self, _request):
        return next(self._replies).decode("latin-1").partition("\n")[0]


def read_with(name, replies):
    kind, section, use, _ = DRIVERS[name]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(transport.serial, "Serial", lambda *_, **__: ScriptedPort(replies))
        patch.setattr("pyvisa.ResourceManager", lambda: ScriptedMeter(replies))
        patch.setattr(transport, "_QUIET_S", 0)
        patch.setattr(transport, "_SLOW_REPLY_S", 0)
        patch.setattr("phasescope.devices.drivers.ell14._PAUSE_AFTER_REPLY_S", 0)
        device = kind(section, BENCH)
        device.initialize()
        return use(device)


@pytest.mark.parametrize(
    ("name", "value"),
    [("prior", -12.5), ("asi", -12.5), ("fw102c", 2), ("ell14", 270), ("pm100", 1.25e-6)],
)
def test_healthy_replies(name, value):
    assert read_with(name, DRIVERS[name][3]) == pytest.approx(value)


def test_a_garbled_resolution_never_scales_the_priors_moves():
    replies = list(DRIVERS["prior"][3])
    replies[2] = b"0.01\r"
    with pytest.raises(RuntimeError, match="two different"):
        read_with("prior", replies)


@pytest.mark.parametrize("name", DRIVERS)
@settings(max_examples=300)
@given(data=st.data())
def test_damaged_replies(name, data):
    replies = list(DRIVERS[name][3])
    which = data.draw(st.integers(0, len(replies) - 1))
    start = data.draw(st.integers(0, len(replies[which])))
    cut = data.draw(st.integers(0, 4))
    damage = data.draw(st.lists(st.sampled_from(PIECES) | st.binary(max_size=3), max_size=3))
    replies[which] = replies[which][:start] + b"".join(damage) + replies[which][start + cut :]
    try:
        value = read_with(name, replies)
    except (RuntimeError, TimeoutError) as error:
        assert str(error).isprintable() and len(str(error)) < 400
    else:
        assert math.isfinite(value) and (name != "fw102c" or 0 <= value < 12)
