"""A lab's own classes, and the traps of pymmcore-plus that they would otherwise meet."""

import pytest

from phasescope.devices import DeviceError, Saturated

DRIVERS = """
from pymmcore_plus.experimental.unicore import StateDevice
from phasescope.devices import Drive, Imager
import numpy as np

class Ramp(Imager):
    ms, gain = 10.0, 1
    def sensor_shape(self): return 8, 10
    def read_frame(self): return np.arange(80, dtype=np.uint16).reshape(8, 10) * self.gain
    def get_exposure(self): return self.ms
    def set_exposure(self, ms): self.ms = ms
    def get_em_gain(self): return self.gain
    def set_em_gain(self, gain): self.gain = gain

class Floats(Ramp):
    def read_frame(self): return np.ones((8, 10))

class Piezo(Drive):
    def __init__(self, start_um):
        super().__init__()
        self.z_um = start_um
    def get_position_um(self): return self.z_um
    def set_position_um(self, val): self.z_um = val
    def stop(self): pass

class Unpowered(Piezo):
    def initialize(self): raise OSError("no power")

class Buggy(Piezo):
    def set_position_um(self, val): return {}[val]

class StuckWheel(StateDevice):
    turns = 0
    def __init__(self): super().__init__({0: "clear", 1: "dark"})
    def get_state(self): return 0
    def set_state(self, position):
        self.turns += 1
        assert self.turns == 1
"""


@pytest.fixture
def add_stage(rig):
    (rig.folder / "lab.py").write_text(DRIVERS, encoding="utf-8")
    return lambda driver: rig.add("stage", driver, min_um=0, max_um=20, options={"start_um": 7})


def test_a_class_beside_the_bench_file_works_with_a_micro_manager_camera(rig, add_stage):
    add_stage("lab.py:Piezo")
    rig.add("camera", "micro-manager")
    bench = rig.open()
    assert not bench.simulated
    assert (bench.stage.z_um, bench.stage.move_to(9), bench.camera.snap().shape) == (
        7,
        9,
        (512, 512),
    )


def test_a_labs_own_camera_gets_regions_and_the_gains_guard(rig, add_stage):
    rig.add("camera", "lab.py:Ramp", pixel_um=8, saturation_counts=1000)
    with rig.open() as bench:
        bench.camera.set_roi((2, 1, 8, 6))
        assert bench.camera.snap()[0, :2].tolist() == [12, 13]
        bench.camera.set_em_gain(100)
        with pytest.raises(Saturated):
            bench.camera.snap()
        assert bench.camera.read_em_gain() == 1
    rig.add("camera", "lab.py:Floats", pixel_um=8)
    with pytest.raises(DeviceError, match="read_frame gave float64"):
        rig.open().camera.snap()


def test_a_python_camera_takes_over_from_the_cfgs(rig):
    rig.add("stage", "micro-manager")
    rig.add("camera")
    bench = rig.open()
    assert bench.simulated and bench.camera.snap().shape == (64, 96)


@pytest.mark.parametrize(
    ("driver", "message"),
    [
        ("lab.py:Unpowered", r"stage \(lab.py:Unpowered\) failed to connect: no power"),
        ("lab.py:Pizza", "no class Pizza"),
        ("lap.py:Piezo", "no file"),
        ("no_such_package:Piezo", "No module named"),
    ],
)
def test_a_class_that_cannot_start_is_an_error(rig, add_stage, driver, message):
    add_stage(driver)
    with pytest.raises(DeviceError, match=message):
        rig.open()


def test_any_exception_of_a_driver_names_the_device(rig, add_stage):
    add_stage("lab.py:Buggy")
    with pytest.raises(DeviceError, match=r"lab.py:Buggy.*KeyError"):
        rig.open().stage.move_to(3)


def test_a_stuck_python_wheel_is_not_turned_for_ever(rig, add_stage):
    rig.add("shutter")
    rig.add("attenuator", "lab.py:StuckWheel", densities=[0, 2])
    with pytest.raises(DeviceError, match="stopped somewhere else"):
        rig.open().attenuator.set_density(2)


def test_a_device_of_the_wrong_kind_is_refused(rig):
    rig.add("stage", "micro-manager", label="XY")
    with pytest.raises(DeviceError, match="XYStage"):
        rig.open()
