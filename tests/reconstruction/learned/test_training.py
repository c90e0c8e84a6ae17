import csv
import json
import os
import socket
import subprocess
import sys
import time

import pytest
import torch
from support.learning import tiny_calibration, write_sweep

from phasescope.optics import Cancelled, InputError, Progress
from phasescope.reconstruction.learned import TrainingPlan, evaluate, load_model, train
from phasescope.storage import Run
from phasescope.storage.sweep import SweepRun

SMALL = {"capacity": 0.25}
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1"}


def weights(path):
    return torch.cat([t.flatten() for t in load_model(path).network.state_dict().values()])


def cancelling_at(fraction):
    progress = Progress(lambda done, _: progress.cancel() if done >= fraction else None)
    return progress


@pytest.mark.parametrize("options", [{}, {"method": "ls-dnn"}])
def test_training_lowers_the_loss_of_every_step_and_saves_curves(sweep, tmp_path, options):
    points = []
    plan = TrainingPlan(epochs=40, **SMALL, **options)
    summary = train(sweep, tmp_path / "m.safetensors", plan, on_point=points.append)
    for stage in {point.stage for point in points}:
        losses = [point.validation_loss for point in points if point.stage == stage]
        assert min(losses) < losses[0]
    assert summary.validation_pcc > points[0].validation_pcc
    assert {p.name for p in tmp_path.iterdir()} == {"m.safetensors", "m.curves.csv", "m.curves.png"}
    rows = list(csv.DictReader((tmp_path / "m.curves.csv").read_text().splitlines()))
    assert [int(row["step"]) for row in rows] == [point.step for point in points]


@pytest.mark.parametrize(("method", "fraction"), [("unrolled", 0.3), ("ls-dnn", 0.75)])
def test_a_resumed_training_ends_as_an_unbroken_one(sweep, tmp_path, method, fraction):
    plan = TrainingPlan(method, epochs=12 if method == "ls-dnn" else 5, device="cpu", **SMALL)
    train(sweep, tmp_path / "whole", plan)
    with pytest.raises(Cancelled):
        train(sweep, tmp_path / "broken", plan, progress=cancelling_at(fraction))
    assert not (tmp_path / "broken").exists()
    assert "Carried on" in train(sweep, tmp_path / "broken", plan).notes[-1]
    assert torch.equal(weights(tmp_path / "whole"), weights(tmp_path / "broken"))


def test_a_killed_training_carries_on(sweep, tmp_path, cli):
    args = ["train", str(sweep), "-o", str(tmp_path / "m"), "--capacity", "0.25"]
    command = [sys.executable, "-m", "phasescope.cli", *args]
    with subprocess.Popen(command, env=ONE_THREAD, stdout=subprocess.DEVNULL) as child:
        while not (tmp_path / "m.checkpoint").exists() and child.poll() is None:
            time.sleep(0.05)
        child.kill()
    assert "another training: seed was 0, and is now 1" in cli(*args, "--seed", 1).stderr
    finished = cli(*args, "--epochs", 1)
    assert (finished.status, "Carried on" in finished.stdout) == (0, True)


def test_another_seed_gives_another_model(sweep, tmp_path, model_file):
    train(sweep, tmp_path / "m", TrainingPlan(epochs=2, seed=1, **SMALL))
    assert not torch.equal(weights(tmp_path / "m"), weights(model_file))


def test_the_best_state_is_kept_when_training_blows_up(sweep, tmp_path, model_file, monkeypatch):
    monkeypatch.setattr("phasescope.reconstruction.learned.trainer.learning_rate", lambda _: 1e9)
    train(sweep, tmp_path / "m", TrainingPlan(epochs=3, fine_tune=model_file))
    assert torch.equal(weights(tmp_path / "m"), weights(model_file))


def test_fine_tuning_moves_a_model_to_another_level(sweep, tmp_path, model_file):
    train(sweep, tmp_path / "m", TrainingPlan(photons=10, epochs=2, fine_tune=model_file))
    tuned, earlier = load_model(tmp_path / "m"), load_model(model_file)
    assert (tuned.photons, tuned.card.design) == (10, earlier.card.design)
    assert evaluate(tuned, sweep).final.psnr_db > evaluate(earlier, sweep).final.psnr_db + 1
    with pytest.raises(InputError, match="keeps the method"):
        train(sweep, tmp_path / "n", TrainingPlan("ls-dnn", fine_tune=model_file))


def test_test_pairs_are_never_read(sweep, tmp_path, monkeypatch):
    read = set()

    def spying(original):
        return lambda run, t, *rest: read.add(t) or original(run, t, *rest)

    for name in ("frame", "pattern"):
        monkeypatch.setattr(SweepRun, name, spying(getattr(SweepRun, name)))
    train(sweep, tmp_path / "m", TrainingPlan("dnn-l", epochs=5, end_to_end=True, **SMALL))
    assert read == set(range(40)) - set(SweepRun(sweep).indices(0, "test"))


def test_two_ranks_share_the_steps_and_write_one_model(sweep, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    torchrun += ["--master-addr", "127.0.0.1", "--master-port", str(port), "--local-addr=127.0.0.1"]
    options = ["-o", tmp_path / "m", "--epochs", "11", "--capacity", "0.25", "--device", "cpu"]
    command = [*torchrun, "-m", "--", "phasescope.cli", "train", sweep, *options, "--json"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    done = subprocess.run(command, env=ONE_THREAD | loopback, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    assert (summary["ranks"], summary["steps"]) == (2, 5)
    assert evaluate(load_model(tmp_path / "m"), sweep).final.pcc > 0.7


def test_an_unfinished_run_trains_on_what_it_has(tmp_path):
    run = write_sweep(tmp_path / "run.ome.zarr", count=500, taken=14)
    summary = train(run, tmp_path / "m", TrainingPlan(epochs=1, **SMALL))
    assert any("14 of its 500" in note for note in summary.notes)


def test_a_damaged_frame_is_left_out(tmp_path):
    run = write_sweep(tmp_path / "run.ome.zarr", count=20)
    for t in (2, 19):
        Run(run).store("frame").chunk_path((t, 0, 0)).write_bytes(b"torn")
    summary = train(run, tmp_path / "m", TrainingPlan(epochs=4, synthetic=False, **SMALL))
    assert "2 damaged pairs" in summary.notes[-1]


def test_a_calibration_that_does_not_describe_the_frames_is_not_trusted(tmp_path):
    def summary_with_shift(px):
        wrong = tiny_calibration(centre_px=(65.3 + px, 62.4 + px))
        run = tmp_path / f"{px}.ome.zarr"
        write_sweep(run, 16, photons=(10.0,), calibration=wrong, truth=tiny_calibration())
        return train(run, tmp_path / f"m{px}", TrainingPlan(epochs=1, **SMALL))

    assert not any("only measured" in note for note in summary_with_shift(0.5).notes)
    assert any("only measured" in note for note in summary_with_shift(3).notes)
    with pytest.raises(InputError, match="phasescope calibrate"):
        summary_with_shift(20)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--minutes", "0"], "minutes must be a positive"),
        (["--epochs", "nan"], "epochs must be a positive"),
        (["--method", "unet"], "Use unrolled, ls-dnn"),
        (["--q", "0.3"], "Add --method ls-dnn"),
        (["--photons", "3"], "It has: 1, 10"),
        (["--capacity", "1000"], "capacity must lie between"),
        (["--fine-tune", "nothing"], "There is no model 'nothing'"),
    ],
)
def test_bad_options_are_named(sweep, tmp_path, cli, options, message):
    finished = cli("train", sweep, "-o", tmp_path / "m", *options)
    assert (finished.status, list(tmp_path.iterdir())) == (1, [])
    assert message in finished.stderr


def test_too_few_pairs_and_a_taken_name_are_refused(sweep, tmp_path, model_file, cli):
    short = write_sweep(tmp_path / "run.ome.zarr", count=6)
    assert "too few pairs" in cli("train", short, "-o", tmp_path / "m").stderr
    assert "already exists" in cli("train", sweep, "-o", model_file).stderr
    assert "names a folder" in cli("train", sweep, "-o", short, "--overwrite").stderr


def test_the_command_says_at_once_what_it_trains_and_at_ctrl_c_how_to_go_on(
    sweep, tmp_path, cli, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("phasescope.reconstruction.learned.trainer.learning_rate", interrupt)
    stopped = cli("train", sweep, "-o", tmp_path / "m", "--capacity", 0.25)
    assert stopped.stdout.startswith("Training unrolled on 29 measured pairs at 1 photon(s)")
    assert (stopped.status, "Repeat the command" in stopped.stderr) == (130, True)
