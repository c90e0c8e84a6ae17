import numpy as np
from support.learning import write_sweep
from support.stack_files import save_folder

from phasescope.reconstruction.learned import load_model
from phasescope.storage import Run, open_result


def test_a_sweep_becomes_one_phase_a_pattern(cli, model_file, tmp_path):
    run = Run(write_sweep(tmp_path / "night", count=4, taken=3, seed=1))
    done = cli("reconstruct", run.path, "-o", tmp_path / "a.npy", "--model", model_file, "--json")
    assert (done.status, done.json["results"][0]["status"]) == (1, "partial")
    expected = [load_model(model_file)(run.frame(t)).phase for t in range(3)]
    np.testing.assert_allclose(np.load(tmp_path / "a.npy"), expected, atol=1e-3)
    assert "--model" in cli("reconstruct", run.path, "-o", tmp_path / "b.npy").stderr


def test_plain_frames_and_ones_that_do_not_fit(cli, model_file, sweep, tmp_path):
    frames = [Run(sweep).frame(t) for t in range(2)]
    folder = save_folder(tmp_path / "frames", frames, ["cat.tif", "horse.tif"])
    assert cli("reconstruct", folder, "-o", tmp_path / "a.tif", "--model", model_file).status == 0
    second = open_result(tmp_path / "a.tif")[1]
    np.testing.assert_allclose(second.phase, load_model(model_file)(frames[1]).phase, atol=1e-5)
    np.save(tmp_path / "crop.npy", frames[0][:100])
    done = cli(
        "reconstruct", tmp_path / "crop.npy", "-o", tmp_path / "b.tif", "--model", model_file
    )
    assert (done.status, (tmp_path / "b.tif").exists()) == (1, False)
    assert "100" in done.stderr
