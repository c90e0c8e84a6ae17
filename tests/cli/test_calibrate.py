from pathlib import Path

import imageio.v3 as imageio
import pytest

SMALL = ("calibrate", "--bench", "sim-slm-small")


def test_calibrate_reports_plots_and_takes_the_sign(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PHASESCOPE_HOME", str(tmp_path))
    first = cli(*SMALL, "--json")
    assert first.status == 0
    assert "simulated" in first.stderr and "unverified" in first.stderr
    assert not first.json["sign_verified"]
    plots = [Path(path) for path in first.json["plots"]]
    names = {"beam", "camera-gain-1", "camera-gain-200", "flux", "geometry", "settling", "slm"}
    assert {path.stem for path in plots} == names
    assert all(imageio.imread(path).std() > 5 for path in plots)

    second = cli(*SMALL, "--only", "Flux", "--camera-side", "before", "--json")
    assert second.json["sign_verified"] and "unverified" not in second.stderr
    assert second.json["geometry"]["defocus_um"] == -first.json["geometry"]["defocus_um"]
    assert second.json["responses"] == first.json["responses"]
    assert second.json["flux"] != first.json["flux"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("--only", "lens"), "camera, flux"), (("--em-gain", "900"), "from 1 to 300")],
)
def test_bad_options_are_explained(cli, arguments, message):
    finished = cli(*SMALL, *arguments)
    assert finished.status == 1
    assert message in finished.stderr
