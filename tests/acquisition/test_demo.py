import pytest

from phasescope.storage import Run


def test_the_demo_comes_close_to_the_known_phase(cli, tmp_path):
    demo = cli("demo", "-o", tmp_path, "--no-viewer", "--json")
    errors, truth_rms = demo.json["errors_rad"], demo.json["truth_rms_rad"]
    assert errors["refined"] < errors["gp-tie"] < 0.5 * truth_rms
    assert Run(tmp_path / "demo.ome.zarr").phase().method == "refined"
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")

    again = cli("demo", "-o", tmp_path, "--no-viewer")
    assert again.status == 1
    assert "--overwrite" in again.stderr


def test_the_demo_connects_no_real_device(cli, tmp_path):
    mixed = tmp_path / "mixed.toml"
    mixed.write_text('based_on = "sim"\n[stage]\ndriver = "absent.py:Stage"')
    assert "needs a known phase" in cli("demo", "--bench", mixed, "--no-viewer").stderr


@pytest.mark.parametrize("bench", ["sim-slm", "sim-slm-small"])
def test_the_shipped_models_turn_a_one_photon_frame_into_an_image(cli, tmp_path, bench):
    demo = cli("demo", "--bench", bench, "-o", tmp_path, "--no-viewer", "--json")
    (error,) = demo.json["errors_rad"].values()
    assert error < 0.6 * demo.json["truth_rms_rad"]
