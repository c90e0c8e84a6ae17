"""Whatever bytes come back, a driver gives a sane value or an error meant for the user."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phasescope.devices.config.sections import AttenuatorSection, StageSection
from phasescope.devices.drivers import transport
from phasescope.devices.drivers.asi import AsiFocus
from phasescope.devices.drivers.ell14 import Ell14Mount
from phasescope.devices.drivers.fw102c import Fw102cWheel
from phasescope.devices.drivers.prior import PriorFocus

STAGE = {"port": "fuzz", "min_um": -1, "max_um": 1, "timeout_s": 30}
FILTER = {"port": "fuzz", "timeout_s": 30}
# The driver, its section, and the replies of a healthy device to connecting and to one reading.
DRIVERS = {
    "prior": (
        PriorFocus,
        StageSection(driver="prior", **STAGE),
        [b"", b"0\r", b"0.1\r", b"-125\r"],
    ),
    "asi": (AsiFocus, StageSection(driver="asi", **STAGE), [b"", b":A -125.0 \r\n"]),
    "fw102c": (
        Fw102cWheel,
        AttenuatorSection(driver="fw102c", densities=[0], **FILTER),
        [b"", b"pcount?\r6\r> ", b"sensors=0\r> ", b"pos?\r3\r> "],
    ),
    "ell14": (
        Ell14Mount,
        AttenuatorSection(driver="ell14", disc=[[0, 0], [90, 1]], **FILTER),
        [b"0IN0E1140051720231701016800023000\r\n", b"0POFFFF7400\r\n"],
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


def read_with(name, replies):
    kind, section, _ = DRIVERS[name]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(transport.serial, "Serial", lambda *_, **__: ScriptedPort(replies))
        patch.setattr(transport, "_QUIET_S", 0)
        patch.setattr(transport, "_SLOW_REPLY_S", 0)
        patch.setattr("phasescope.devices.drivers.ell14._PAUSE_AFTER_REPLY_S", 0)
        device = kind(section, None)
        device.initialize()
        return device.get_state() if name == "fw102c" else device.get_position_um()


@pytest.mark.parametrize(
    ("name", "value"), [("prior", -12.5), ("asi", -12.5), ("fw102c", 2), ("ell14", 270)]
)
def test_healthy_replies(name, value):
    assert read_with(name, DRIVERS[name][2]) == pytest.approx(value)


@pytest.mark.parametrize("name", DRIVERS)
@settings(max_examples=300)
@given(data=st.data())
def test_damaged_replies(name, data):
    replies = list(DRIVERS[name][2])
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
