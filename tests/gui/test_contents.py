"""What `view` and the napari reader make of each kind of file. No window is needed."""

import numpy as np
import pytest
import tifffile
from npe2 import PluginManifest

from phasescope.gui import why_no_window
from phasescope.gui.contents import ComparedContents, open_contents
from phasescope.gui.plugin import reader_for, simulated_stack
from phasescope.optics import Optics, PhaseResult
from phasescope.storage import RunHeader, RunWriter, save_result

OPTICS = Optics(0.65, 0.31, 0.5)
RAMP = np.arange(12 * 16, dtype=np.float32).reshape(12, 16)


def result(offset=0):
    return PhaseResult(RAMP + offset, RAMP * 0, 0.31, 0.65, "gp-tie", notes=("A note.",))


def test_planes_run_in_order_of_z_and_phase_follows_time(tmp_path):
    z_um = (8.0, -2.0, 0.0)
    header = RunHeader("stack", (12, 16), timepoints=2, z_um=z_um, optics=OPTICS, simulated=True)
    with RunWriter.create(tmp_path / "a.ome.zarr", header) as writer:
        for t, slot in np.ndindex(2, 3):
            frame = np.full((12, 16), 10 * t + slot + 1, np.uint16)
            writer.write_frame(frame, t=t, z=slot, z_um=z_um[slot] + 0.25)
            writer.save_phase(result(t), t)
    contents = open_contents(tmp_path / "a.ome.zarr")
    (frames, settings, _), (phase, phase_settings, _) = contents.layers()
    assert frames[1, :, 0, 0].tolist() == [12, 13, 11]
    assert phase[:, 2, 0, 0].tolist() == [0, 1]
    assert settings["scale"] == phase_settings["scale"] == (1, 1, 0.31, 0.31)
    assert phase_settings["translate"][-1] > 16 * 0.31
    assert contents.caption((1, 2)).startswith("SIMULATED\nz = +8.25 µm")
    assert contents.first_place() == (0, 1)


def test_a_damaged_frame_is_named_and_the_rest_still_shows(tmp_path):
    header = RunHeader("stack", (12, 16), z_um=(-1.0, 1.0), optics=OPTICS)
    with RunWriter.create(tmp_path / "a.ome.zarr", header) as writer:
        for slot in range(2):
            writer.write_frame(RAMP.astype(np.uint16), z=slot)
        writer.run.store("frame").chunk_path((0, 0, 1)).write_bytes(b"x")
    contents = open_contents(tmp_path / "a.ome.zarr")
    [(frames, _, _)] = contents.layers()
    assert frames[0].any() and not frames[1].any()
    assert "damaged" in contents.caption((1,)) and "damaged" not in contents.caption((0,))


@pytest.mark.parametrize("name", ["p.ome.zarr", "p.tif", "p.npy"])
def test_results_open_through_the_reader(tmp_path, name):
    save_result(tmp_path / name, result())
    data, settings, _ = reader_for(str(tmp_path / name))(str(tmp_path / name))[-1]
    np.testing.assert_array_equal(data[:], RAMP)
    assert (settings["name"], settings["units"]) == ("Phase (rad)", ("µm", "µm"))
    assert "A note." in open_contents(tmp_path / name).caption(())


def test_the_slm_demo_lies_between_its_frame_and_its_truth(tmp_path):
    path = tmp_path / "p.ome.zarr"
    save_result(path, result())
    assert len(open_contents(path).layers()) == 1  # its absorption is blank
    layers = ComparedContents(path, np.ones((24, 32), np.uint16), RAMP + 1).layers()
    assert [data[:][0, 1] for data, _, _ in layers] == [1, 1, 2]
    lefts = [settings["translate"][1] for _, settings, _ in layers]
    assert (np.diff(lefts) > 16 * 0.31).all()
    assert layers[1][1]["contrast_limits"] == layers[2][1]["contrast_limits"]


def test_a_foreign_stack_is_viewed_but_left_to_other_readers(tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", np.stack([RAMP, RAMP + 1]))
    assert reader_for(str(tmp_path / "stack.tif")) is None
    [(frames, settings, _)] = open_contents(tmp_path / "stack.tif").layers()
    assert (frames[1][0, 0], settings["units"][-1]) == (1, "pixel")


def test_the_manifest_names_real_functions_and_sample_data():
    PluginManifest.from_distribution("phasescope").validate_imports()
    (frames, _, _), (phase, _, _) = simulated_stack()
    assert frames.shape == phase.shape
    assert 0.3 < phase[0].max() < 3


def test_plain_errors_without_a_file_or_a_screen(cli, tmp_path, monkeypatch):
    assert "There is nothing at" in cli("view", tmp_path / "absent").stderr
    monkeypatch.setattr("sys.platform", "linux")
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    finished = cli("gui")
    assert (finished.status, "no screen" in finished.stderr) == (1, True)
    monkeypatch.setattr("phasescope.gui.launch.find_spec", lambda name: None)
    assert ".[gui]" in why_no_window()
