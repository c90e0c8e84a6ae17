import numpy as np
import pytest
import safetensors.torch
import torch
from support.learning import raw_frame, tiny_calibration, write_sweep
from torch.utils.data import DataLoader

from phasescope.optics import InputError
from phasescope.optics.patterns import generate_pattern
from phasescope.reconstruction import SweepDataset
from phasescope.reconstruction.learned import RunReconstruction, evaluate, load_model
from phasescope.storage import StorageError
from phasescope.storage.sweep import SweepRun

PATTERN = generate_pattern(7, 0, 32)
FRAME = raw_frame(tiny_calibration(), PATTERN)


@pytest.fixture(scope="module")
def model(model_file):
    return load_model(model_file)


def rms_error(result, calibration):
    return np.sqrt(np.mean((result.phase - np.take(calibration.slm.phase_rad, PATTERN)) ** 2))


def test_a_raw_frame_becomes_radians(model):
    result = model(FRAME)
    assert (result.phase.dtype, result.method) == (np.float32, "unrolled")
    assert result.pixel_um == pytest.approx(15.8)
    assert rms_error(result, model.calibration) < 0.35
    assert np.array_equal(model(FRAME.astype(">f8")).phase, result.phase)


def test_a_cosmic_ray_does_no_harm(model):
    struck = FRAME.copy()
    struck[60, 60:62] = 60_000
    assert np.abs(model(struck).phase - model(FRAME).phase).mean() < 0.03


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        (FRAME[:100], "128×128 pixels, and this is 100×128"),
        (FRAME.astype(float) - 500, "no dark taken off"),
        (np.where(FRAME > 700, np.nan, FRAME), "NaN"),
        (raw_frame(tiny_calibration(), PATTERN, 10.0), "the model is for 1"),
        (raw_frame(tiny_calibration(), PATTERN, 0.0), "Check the shutter"),
        (np.full_like(FRAME, 525), "noise has 0 times"),
        (450 + raw_frame(tiny_calibration(), PATTERN, 10.0) / 10, "taken at that gain"),
    ],
)
def test_frames_that_do_not_fit_are_refused(model, frame, reason):
    with pytest.raises(InputError, match=reason):
        model(frame)


def test_another_night_is_accepted_and_its_alignment_used(model):
    tonight = tiny_calibration(centre_px=(70.0, 58.0), rotation_deg=-0.5, defocus_um=50.5e3)
    frame = raw_frame(tonight, PATTERN)
    assert rms_error(model.for_calibration(tonight)(frame), tonight) < 0.35
    assert rms_error(model(frame), tonight) > 0.4


def test_logged_drift_is_undone(model):
    frame = raw_frame(tiny_calibration(centre_px=(69.3, 59.4)), PATTERN)
    assert rms_error(model(frame, shift_px=(4, -3)), model.calibration) < 0.35


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"defocus_um": 60e3}, "defocus in mm of 60, where the model's is 50"),
        ({"defocus_um": -50e3}, "defocus in mm of -50"),
        ({"wavelength_um": 0.532}, "wavelength in nm of 532"),
        ({"object_shape": (48, 48)}, "pattern size of 48×48"),
    ],
)
def test_another_bench_is_refused(model, changes, reason):
    with pytest.raises(InputError, match=reason):
        model.for_calibration(tiny_calibration(**changes))


def test_a_run_is_read_at_the_level_of_the_model(model, sweep, tmp_path):
    job = RunReconstruction(model, write_sweep(tmp_path / "r.ome.zarr", 9, 3, (10.0, 1.0), seed=7))
    assert (job.level, job.indices, job.expected) == (1, [0, 1, 2], 9)
    assert "unfinished" in job.notes[-1]
    assert rms_error(job(0), model.calibration) < 0.35
    with pytest.raises(InputError, match="photon level of 10, where the model's is 1"):
        RunReconstruction(model, sweep, photons=10)


def flip_last_bit(content):
    return content[:-1] + bytes([content[-1] ^ 1])


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda content: content[:-100], "cut off, damaged"),
        (lambda content: b"", "cut off, damaged"),
        (flip_last_bit, "does not match its checksum"),
        (lambda content: content.replace(b"0.6328", b"0.5328"), "does not match its checksum"),
        (lambda content: content.replace(b'version":"1"', b'version":"9"'), "newer phasescope"),
        (lambda content: safetensors.torch.save({"w": torch.ones(2)}), "not a phasescope model"),
    ],
)
def test_damaged_and_foreign_files_are_refused(model_file, sweep, tmp_path, cli, spoil, reason):
    (tmp_path / "m").write_bytes(spoil(model_file.read_bytes()))
    finished = cli("evaluate", tmp_path / "m", sweep)
    assert finished.status == 1
    assert reason in finished.stderr


def test_evaluate_scores_what_reconstruct_gives_with_nothing_rescaled(
    model, model_file, sweep, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    report = cli("evaluate", model_file, sweep, "--json").json
    run, job, psnr, pcc = SweepRun(sweep), RunReconstruction(model, sweep), [], []
    for index in run.indices(0, "test"):
        phase, truth = (
            job(index).phase,
            np.take(model.calibration.slm.phase_rad, run.pattern(index)),
        )
        psnr.append(10 * np.log10(2.5**2 / np.mean((phase - truth) ** 2)))
        pcc.append(np.corrcoef(phase.ravel(), truth.ravel())[0, 1])
    assert report["psnr_db"] == pytest.approx(np.mean(psnr), abs=1e-3)
    assert report["pcc"] == pytest.approx(np.mean(pcc), abs=1e-4)
    assert list(report["rows"]) == ["Approximant", "Gerchberg–Saxton", "Unrolled"]
    assert (report["images"], report["trained_on"]) == (2, 0)
    assert len(list((tmp_path / "model-evaluation").glob("*.png"))) == 3
    assert "already exists" in cli("evaluate", model_file, sweep, "-o", "model-evaluation").stderr


def test_evaluate_says_when_patterns_were_trained_on(model, sweep):
    evaluation = evaluate(model, sweep, split="all")
    assert (evaluation.images, evaluation.trained_on) == (40, 38)
    assert "flatters" in evaluation.notes[-1]


def test_a_run_is_a_dataset_of_photons_and_radians(sweep):
    dataset = SweepDataset(sweep, photons=10, split="test")
    frames, phases = next(iter(DataLoader(dataset, batch_size=2)))
    assert frames.shape == (2, 128, 128)
    assert float(frames.mean()) == pytest.approx(10, rel=0.1)
    shown = np.take(dataset.calibration.slm.phase_rad, generate_pattern(0, dataset.indices[1], 32))
    assert phases[1].numpy() == pytest.approx(shown)


def test_a_run_is_solved_in_batches_that_a_damaged_frame_does_not_spoil(
    model, tmp_path, monkeypatch
):
    job = RunReconstruction(model, write_sweep(tmp_path / "r.ome.zarr", 9))
    alone = [model(job.sweep.frame(t)).phase for t in range(9)]
    (job.sweep.path / "0/c.2.0.0.0.0").write_bytes(b"damaged")
    sizes, phases = [], job.model.phases
    monkeypatch.setattr(job.model, "phases", lambda m: sizes.append(len(m)) or phases(m))
    for t in range(9):
        if t == 2:
            with pytest.raises(StorageError):
                job(t)
        else:
            assert job(t).phase == pytest.approx(alone[t], abs=0.005)
    assert sizes == [1, 1, 6]
    assert job(4).phase == pytest.approx(alone[4], abs=0.005)


def test_a_run_of_the_other_sign_scores_the_same(model, sweep, tmp_path):
    other = model.card.setting.with_other_sign().calibration
    run = write_sweep(tmp_path / "r.ome.zarr", 6, calibration=other, truth=model.calibration)
    ours, theirs = evaluate(model, sweep), evaluate(model, run)
    for name, row in ours.rows.items():
        assert theirs.rows[name].psnr_db == pytest.approx(row.psnr_db, abs=0.02)
    assert float(theirs.samples["Unrolled"].mean()) < -0.5
    assert "only 2 image(s)" in theirs.notes[-1]
