"""The SLM's contract, on the simulated panel and on a real window with an X server to itself."""

import ctypes
import os
import shutil
import struct
import subprocess
import sys

import numpy as np
import psutil
import pytest
from support.benches import wait_for

from phasescope.devices import DeviceError, take_inventory
from phasescope.optics import InputError

SHAPE = (301, 404)  # neither side divides by 1.5
PATTERN = np.random.default_rng(0).integers(0, 256, SHAPE, np.uint8)
PRINT_SCALE = "from qtpy import QtGui; a = QtGui.QGuiApplication([]); print(a.devicePixelRatio())"
HOLD_BENCH = """
import sys, phasescope.devices
bench = phasescope.devices.open_bench(sys.argv[1])
print(flush=True)
input()
"""


def set_desktop_dpi(dpi):
    """As a desktop's scaling setting does, through the X resource Xft.dpi."""
    x11 = ctypes.CDLL("libX11.so.6")
    x11.XOpenDisplay.restype = ctypes.c_void_p
    display = ctypes.c_void_p(x11.XOpenDisplay(None))
    root, resources, string = map(ctypes.c_ulong, (x11.XDefaultRootWindow(display), 23, 31))
    text = f"Xft.dpi:\t{dpi}\n".encode()
    x11.XChangeProperty(display, root, resources, string, 8, 0, text, len(text))
    x11.XCloseDisplay(display)


@pytest.fixture
def screenshot(tmp_path, monkeypatch):
    """Reads the server's own frame buffer, so that Qt has no say in what is seen."""
    if not shutil.which("Xvfb"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Xvfb is not installed")
    command = f"Xvfb -displayfd 1 -screen 0 {SHAPE[1]}x{SHAPE[0]}x24 -noreset -nocursor"
    with subprocess.Popen(
        [*command.split(), "-nolisten", "tcp", "-fbdir", tmp_path],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as server:
        monkeypatch.setenv("DISPLAY", f":{int(server.stdout.readline())}")
        monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")

        def grab():
            dump = (tmp_path / "Xvfb_screen0").read_bytes()
            header = struct.unpack(">25I", dump[:100])
            pixels = np.frombuffer(dump, np.uint8, offset=header[0] + 12 * header[19])
            blue, green, red, _ = pixels.reshape(*SHAPE, 4).transpose(2, 0, 1)
            assert np.array_equal(blue, green) and np.array_equal(green, red)
            return red

        yield grab
        server.terminate()


def window_process(parent=None):
    (window,) = (
        p for p in psutil.Process(parent).children() if "slm_window" in " ".join(p.cmdline())
    )
    return window


@pytest.mark.parametrize("driver", ["simulated", "monitor"])
def test_contract(request, rig, driver):
    grab = request.getfixturevalue("screenshot") if driver == "monitor" else None
    rig.add("slm", driver, shape=list(SHAPE), settle_ms=0)
    bench = rig.open()
    shown = grab or (lambda: bench.simulator.state(1e-3).slm[-1].pattern)
    assert bench.slm.shape == SHAPE and not shown().any()
    for pattern in (PATTERN, PATTERN[::-1, ::-1], PATTERN // 2.0):
        bench.slm.show(pattern)
        assert np.array_equal(shown(), pattern)
    bench.slm.show_centred(np.full((101, 104), 9), background=200)
    expected = np.full(SHAPE, 200)
    expected[100:201, 150:254] = 9
    assert np.array_equal(shown(), expected)
    for bad in (np.full(SHAPE, 300.7), np.full(SHAPE, -1), np.full(SHAPE, np.nan), PATTERN.T):
        with pytest.raises(InputError):
            bench.slm.show(bad)
    bench.reconnect("slm")
    assert np.array_equal(shown(), expected)


@pytest.mark.parametrize("scaling", ["QT_SCALE_FACTOR", "QT_SCREEN_SCALE_FACTORS", "desktop"])
def test_the_window_is_pixel_exact_at_150_percent(screenshot, rig, monkeypatch, scaling):
    if scaling == "desktop":
        set_desktop_dpi(144)
    else:
        monkeypatch.setenv(scaling, "1.5")
    assert subprocess.check_output([sys.executable, "-c", PRINT_SCALE], text=True) == "1.5\n"
    rig.add("slm", "monitor", shape=list(SHAPE))
    rig.open().slm.show(PATTERN)
    assert np.array_equal(screenshot(), PATTERN)


def test_a_window_that_died_is_an_error_and_comes_back(screenshot, rig):
    rig.add("slm", "monitor", shape=list(SHAPE))
    bench = rig.open()
    window_process().kill()
    with pytest.raises(DeviceError, match=r"SLM \(monitor, screen 0\).*has closed"):
        bench.slm.show(PATTERN)
    bench.reconnect("slm")
    bench.slm.show(PATTERN)
    assert np.array_equal(screenshot(), PATTERN)


def test_the_window_dies_with_its_parent(screenshot, rig):
    rig.add("slm", "monitor", shape=list(SHAPE))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD_BENCH, rig.write()], **pipes) as parent:
        parent.stdout.readline()
        window = window_process(parent.pid)
        parent.kill()

    def gone():
        try:
            return window.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(gone)


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"screen": 3, "shape": list(SHAPE)}, "no such screen"), ({}, r"\[301, 404\].*native")],
)
def test_the_wrong_screen_is_not_covered(screenshot, rig, keys, message):
    rig.add("slm", "monitor", **keys)
    with pytest.raises(DeviceError, match=message):
        rig.open()


def test_screens_are_listed_in_true_pixels(screenshot, monkeypatch):
    monkeypatch.setenv("QT_SCALE_FACTOR", "1.5")
    assert [tuple(screen["shape"]) for screen in take_inventory().screens] == [SHAPE]
