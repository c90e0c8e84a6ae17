"""EM gain, output port and temperature under each make's own names."""

import numpy as np
import pytest
from pymmcore_plus.experimental.unicore import SimpleCameraDevice

from phasescope.devices import DeviceError, Saturated
from phasescope.devices.config.sections import CameraNames
from phasescope.devices.controls import camera as camera_control
from phasescope.devices.controls.camera_makes import MAKES, read_make, resolve_names
from phasescope.devices.drivers import loading

COOLED = {"CCDTemperature": 20.0, "CCDTemperatureSetPoint": 0.0}
# How each camera was left by the last user: a list is a choice, and its first entry is in force.
PROPERTIES = {
    "Andor": {
        "Gain": 900,
        "EMSwitch": ["On", "Off"],
        "Output_Amplifier": ["Electron Multiplying", "Conventional"],
        "Pre-Amp-Gain": "5.1x",
    },
    "PVCAM": {"MultiplierGain": 900, "Gain": 3, "Port": ["Multiplication Gain", "Normal"]},
    "QCam": {
        "EMGain": 900,
        "Gain": 3,
        "ReadoutMode": ["EM Port", "Normal"],
        "Easy EM Enabled": ["Yes", "No"],
    },
    "Other": {"Multiplier gain": 900},
}
EM_GAIN = {"Andor": "Gain", "PVCAM": "MultiplierGain", "QCam": "EMGain"}


class NamedCamera(SimpleCameraDevice):
    def __init__(self, properties):
        super().__init__()
        for name, value in (properties | COOLED).items():
            choices = value if isinstance(value, list) else None
            self.register_property(
                name, default_value=value[0] if choices else value, allowed_values=choices
            )

    def get_exposure(self):
        return 10.0

    def set_exposure(self, exposure):
        pass

    def sensor_shape(self):
        return 4, 4

    def dtype(self):
        return np.uint8

    def snap(self, buffer):
        buffer[:] = 7
        return {}


@pytest.fixture
def connect(rig, monkeypatch):
    def connect(make, **keys):
        device = NamedCamera(PROPERTIES[make])
        monkeypatch.setattr(camera_control, "PYTHON_CAMERA", make)
        monkeypatch.setattr(loading, "_find_class", lambda _: lambda: device)
        rig.add("camera", "lab:Camera", pixel_um=8, saturation_counts=9000, **keys)
        return rig.open().camera, device.get_property_value

    return connect


@pytest.mark.parametrize("make", EM_GAIN)
def test_gain_is_dropped_on_connecting_and_set_by_the_makes_name(connect, make):
    camera, read = connect(make, temperature_c=-60)
    assert (camera.em_gain, read(EM_GAIN[make]), read("CCDTemperatureSetPoint")) == (1, 1, -60)
    assert camera.set_em_gain(120) == read(EM_GAIN[make]) == 120
    assert read("EMSwitch") == "On" if make == "Andor" else read("Gain") == 3
    assert camera.read_settings()["properties"]


@pytest.mark.parametrize("make", EM_GAIN)
def test_the_conventional_port_has_no_gain_whatever_the_camera_reports(connect, make):
    camera, read = connect(make)
    camera.set_em_gain(120)
    camera.set_port(camera.ports[1])
    assert (camera.read_settings()["em_gain"], read(EM_GAIN[make])) == (1, 1)
    with pytest.raises(DeviceError, match="no EM register"):
        camera.set_em_gain(50)


def test_an_unknown_makes_gain_is_neither_guessed_nor_left_unguarded(connect):
    with pytest.raises(DeviceError, match='em_gain = "Multiplier gain"'):
        connect("Other")
    with pytest.raises(DeviceError, match=r"no property 'EM'.*It has"):
        connect("Other", names={"em_gain": "EM"})
    camera, read = connect("Other", names={"em_gain": "Multiplier gain"})
    assert read("Multiplier gain") == 1 and camera.set_em_gain(30) == read("Multiplier gain")


def test_a_setting_that_the_camera_ignores_is_an_error(connect):
    camera, _ = connect("Andor")
    with pytest.raises(DeviceError, match="reads 10 ms"):
        camera.set_exposure_ms(50)
    assert camera.snap().dtype == np.uint16


def test_a_micro_manager_camera_takes_its_names_from_the_bench_file(rig):
    names = {"em_gain": "Gain", "set_point": "CCDTemperature", "record": ["PixelType"]}
    rig.add(
        "camera",
        "micro-manager",
        names=names,
        saturation_counts=65535,
        temperature_c=-50,
        properties={"Gain": 8},
    )
    camera = rig.open().camera
    assert camera.em_gain == 1 and camera.set_em_gain(5) == 5
    assert camera.wait_until_cold() == -50
    assert camera.read_settings()["properties"] == {"PixelType": "16bit"}


def test_qimagings_own_preset_cannot_bring_the_gain_back(connect):
    _, read = connect("QCam")
    assert read("Easy EM Enabled") == "No"


def test_a_converter_that_ends_below_the_stated_saturation_is_still_guarded(rig):
    keys = {"names": {"em_gain": "Gain"}, "properties": {"BitDepth": 12}, "exposure_ms": 200}
    rig.add("camera", "micro-manager", saturation_counts=50000, **keys)
    camera = rig.open().camera
    assert camera.saturation_counts == 4095
    camera.set_em_gain(5)
    with pytest.raises(Saturated):
        camera.snap()
    assert camera.read_em_gain() == 1


@pytest.mark.parametrize("path", sorted(MAKES.iterdir()), ids=lambda path: path.name)
def test_each_makes_file_names_its_gain_and_the_first_name_offered_wins(path):
    make, _ = read_make(path.stem)
    offered = np.ravel(make["em_gain"]).tolist()
    assert resolve_names(make, CameraNames(), offered[::-1]).em_gain == offered[0]


def test_a_colour_camera_is_refused(rig):
    rig.add("camera", "micro-manager", properties={"PixelType": "32bitRGB"})
    with pytest.raises(DeviceError, match="grey mode"):
        rig.open().camera.snap()
