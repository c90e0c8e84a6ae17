"""`phasescope init` and `check`, and a first stack on mixed hardware."""

import pytest
from support.benches import DEMO_CONFIG

from phasescope.devices import load_bench

NUMBERS = ["--wavelength-nm", 650, "--na", 0.5, "--magnification", 20, "--camera-pixel-um", 6.2]


@pytest.fixture(autouse=True)
def _in_an_empty_folder_with_no_screens(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("phasescope.devices.inventory.list_screens", list)


def test_from_a_cfg_to_a_first_stack(cli, tmp_path):
    config = tmp_path / "µscope's {{ new }}.cfg"
    config.write_bytes(DEMO_CONFIG.read_bytes())
    done = cli("init", config, *NUMBERS, "--z-limits-um", -300, 300, "--json")
    assert (done.status, done.json["to_fill_in"]) == (0, None)
    bench = load_bench(tmp_path / "bench.toml")
    assert [section.label for section in bench.devices.values()] == [
        "White Light Shutter",
        "Camera",
        "Z",
    ]
    checked = cli("check", "--json")
    assert (checked.status, checked.json["ok"], checked.json["simulated"]) == (0, True, False)
    assert "unverified" in checked.json["findings"][-1]["detail"]
    # The demo camera ignores its shutter, and dims tenfold away from focus.
    taken = cli("stack", "first", "--bench", "bench.toml", "--json")
    assert taken.status == 0, taken.stderr
    assert not any("dark level is unknown" in note for note in taken.json["notes"])


def test_init_guesses_nothing_and_says_what_is_left(cli):
    done = cli("init", DEMO_CONFIG)
    assert done.status == 0
    for key in ("wavelength_nm", "na", "magnification", "pixel_um", "min_um", "max_um"):
        assert f"needs the key {key}" in done.stdout
    assert cli("check").status == 1


def test_init_points_out_an_nd_wheel(cli, tmp_path):
    lines = ["Device,W,Thorlabs,FW", "Label,W,1,ND 2.0", "Label,W,0,Open", "Label,F,0,GFP"]
    (tmp_path / "a.cfg").write_text("\r\n".join(lines))
    cli("init", "a.cfg")
    assert '# label = "W"   # its slots: Open, ND 2.0' in (tmp_path / "bench.toml").read_text(
        "utf-8"
    )


@pytest.mark.parametrize(("example", "pixel_um"), [("gp-tie", 0.31), ("ls-dnn", 8 / 0.435)])
def test_the_papers_examples_are_valid(cli, example, pixel_um):
    assert cli("init", "--example", example, "-o", "new/lab.toml").status == 0
    assert load_bench("new/lab.toml").optics_for().pixel_um == pytest.approx(pixel_um)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--overwrite"),
        (["-o", "mine.cfg", "--overwrite"], r".toml"),
        (["other.toml", "--overwrite"], "add -o"),
        (["missing.cfg", "--overwrite"], "no Micro-Manager configuration"),
        (["mine.cfg", "--overwrite"], "lists no devices"),
        (["--example", "tie", "--overwrite"], "gp-tie or ls-dnn"),
    ],
)
def test_init_loses_nothing(cli, tmp_path, arguments, message):
    files = [tmp_path / "bench.toml", tmp_path / "mine.cfg"]
    for file in files:
        file.write_text("mine")
    done = cli("init", *arguments)
    assert done.status == 1 and message in done.stderr
    assert [file.read_text() for file in files] == ["mine", "mine"]


def test_check_goes_on_past_a_failure_and_leaves_things_as_they_were(cli, rig):
    rig.add("camera")
    rig.add("shutter")
    stage = rig.add("stage", "asi", min_um=-0.5, max_um=1)
    wheel = rig.add("attenuator", "fw102c", density=1)
    rig.add("power_meter", "pm100").unplug()
    done = cli("check", "--bench", rig.write(), "--json")
    failed = [row["device"] for row in done.json["findings"] if row["result"] == "failed"]
    assert (done.status, failed) == (1, ["power meter"])
    assert (stage.z_um, wheel.slot) == (0, 3)
    assert {f"pos={slot}" for slot in range(1, 7)} <= set(wheel.requests)
    assert [request for request in stage.requests if request[:1] == "M"] == [
        "M Z=10.00",
        "M Z=0.00",
    ]


def test_check_lets_no_light_onto_a_camera_that_it_cannot_reach(cli, rig):
    rig.add("camera", "micro-manager")
    rig.add("shutter")
    (rig.folder / "scope.cfg").write_text("Device,Camera,NoSuchAdapter,Cam")
    done = cli("check", "--bench", rig.write(), "--json")
    rows = {(row["device"], row["test"]): row for row in done.json["findings"]}
    assert "NoSuchAdapter" in rows["camera", "connect"]["detail"]
    assert rows["shutter", "open and close"]["result"] == "note"


def test_check_notices_a_lamp_that_is_off(cli, tmp_path):
    text = """based_on = "sim"
        attenuator.densities = [0]
        camera.sensor_shape = [64, 64]
        simulator.faults.laser_off = true"""
    (tmp_path / "bench.toml").write_text(text)
    done = cli("check", "--json")
    assert [row["test"] for row in done.json["findings"] if row["result"] != "ok"] == ["light"]
    assert "simulated bench" in done.stderr


@pytest.mark.parametrize(("stage_driver", "filter_driver"), [("prior", "fw102c"), ("asi", "ell14")])
def test_a_stack_on_a_micro_manager_camera_with_a_serial_stage_and_filter(
    cli, rig, stage_driver, filter_driver
):
    rig.add("camera", "micro-manager", roi=[0, 0, 96, 64])
    rig.add("shutter", "micro-manager")
    stage = rig.add("stage", stage_driver)
    rig.add("attenuator", filter_driver, density=1)
    stage.motor.place(100)
    start_um = stage.z_um
    done = cli("stack", "run.ome.zarr", "--bench", rig.write())
    assert done.status == 0, done.stderr
    assert stage.z_um == pytest.approx(start_um, abs=0.03)
    assert cli("verify", "run.ome.zarr", "--json").json["ok"]
