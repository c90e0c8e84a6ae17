import numpy as np
import pytest

from phasescope.acquisition import StackPlan, acquire_stack, bench_schedule
from phasescope.acquisition.stack import why_not_empty
from phasescope.devices import DeviceError, UnsafeRequest, load_bench, open_bench
from phasescope.optics import Cancelled, InputError, PhasescopeError, Progress
from phasescope.reconstruction import GPTIE
from phasescope.reconstruction.batch import Settings, reconstruct_stack
from phasescope.reconstruction.metrics import phase_mse
from phasescope.storage import Run, open_source, verify_run

Z = (-32, -8, -2, 0, 2, 8, 32)


@pytest.fixture
def bench():
    with open_bench(load_bench("sim", {"camera": {"sensor_shape": [256, 256]}})) as bench:
        yield bench


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cells.ome.zarr"


def assert_left_safe(bench, focus_um=0.0):
    assert not bench.shutter.read_open()
    assert bench.stage.read_z_um() == pytest.approx(focus_um, abs=0.1)


def test_a_stack_is_stored_with_its_phase_and_z(bench, path):
    outcome = acquire_stack(bench, StackPlan(bench_schedule(bench), sample="=cells"), path)
    run, truth = Run(path), bench.simulator.true_phase()
    assert verify_run(path).ok
    assert (outcome.frames, run.header.sample, run.header.simulated) == (9, "=cells", True)
    np.testing.assert_allclose(run.z_um(), run.header.z_um, atol=0.1)
    np.testing.assert_array_equal(run.phase().phase, outcome.phase.phase)
    assert phase_mse(outcome.phase.phase, truth) < 0.15 * truth.var()
    assert_left_safe(bench)


def test_a_time_lapse_keeps_its_interval_and_rests_in_the_dark(bench, path):
    seen = []
    plan = StackPlan(Z, timepoints=3, interval_s=60)
    acquire_stack(bench, plan, path, on_frame=lambda t, z, _: z == 0 and seen.append(bench.now()))
    np.testing.assert_allclose(np.diff(seen), 60, atol=0.5)
    assert Run(path).phase_timepoints == [0, 1, 2]


def test_phase_is_solved_again_where_the_stage_missed(path):
    settings = {"camera": {"sensor_shape": [128, 128]}, "stage": {"step_um": 1.0}}
    with open_bench(load_bench("sim", settings)) as bench:
        result = acquire_stack(bench, StackPlan((-7.6, -2.4, 0, 2.4, 7.6)), path).phase
        optics = bench.optics
    run = Run(path)
    assert list(run.z_um()) == [-8, -2, 0, 2, 8]
    dark = np.asarray(run.images("darks")[:])
    expected = GPTIE((128, 128), run.z_um(), optics, dark=dark)(np.asarray(run.frames[0, 0]))
    np.testing.assert_allclose(result.phase, expected.phase, atol=1e-3)
    assert "read back" in result.notes[0]


@pytest.mark.parametrize("failure", [KeyboardInterrupt, RuntimeError])
def test_an_interruption_keeps_the_frames_and_returns_the_stage(bench, path, failure):
    bench.stage.approach(12.0)

    def interrupt(timepoint, plane, image):
        if plane == 3:
            raise failure

    with pytest.raises(failure):
        acquire_stack(bench, StackPlan(Z), path, on_frame=interrupt)
    assert Run(path).frame_count == 4
    assert_left_safe(bench, 12.0)


def test_cancelling_ends_the_wait_between_time_points(bench, path):
    progress = Progress(lambda _, text: "Waiting" in text and progress.cancel())
    with pytest.raises(Cancelled):
        acquire_stack(bench, StackPlan(Z, 2, interval_s=3600), path, progress=progress)
    assert Run(path).phase_timepoints == [0]
    assert_left_safe(bench)


def test_a_lost_camera_is_an_error(bench, path):
    def unplug(*_):
        bench.simulator.faults.unplugged = {"camera"}

    with pytest.raises(DeviceError, match="camera"):
        acquire_stack(bench, StackPlan(Z), path, on_frame=unplug)
    bench.simulator.faults.unplugged = set()
    assert_left_safe(bench)


def test_a_lamp_that_fails_once_costs_one_time_point(bench, path):
    def lamp(timepoint, plane, image):
        bench.simulator.faults.laser_off = (timepoint, plane) == (1, 2)

    outcome = acquire_stack(bench, StackPlan(Z, timepoints=3), path, on_frame=lamp)
    assert (outcome.frames, Run(path).phase_timepoints) == (21, [0, 2])
    assert "Time point 2" in outcome.problems[0]


def test_no_light_from_the_start_is_an_error(bench, path):
    bench.simulator.faults.laser_off = True
    with pytest.raises(InputError, match="blank"):
        acquire_stack(bench, StackPlan(Z), path)
    assert not path.exists()


def test_a_plan_past_the_limits_moves_and_writes_nothing(bench, path):
    with pytest.raises(UnsafeRequest):
        acquire_stack(bench, StackPlan((-5, 0, 900)), path)
    assert not path.exists()
    assert bench.stage.read_z_um() == 0


def test_an_existing_run_is_kept(bench, path):
    acquire_stack(bench, StackPlan(Z), path)
    with pytest.raises(PhasescopeError, match="overwrite"):
        acquire_stack(bench, StackPlan((-2, 2)), path)
    assert verify_run(path).frames == len(Z)


def test_planes_within_one_step_of_the_stage_are_refused_with_nothing_written(bench, path):
    with pytest.raises(InputError, match="less than the stage's step"):
        acquire_stack(bench, StackPlan((-0.01, 0.01)), path)
    assert not path.exists()


def test_the_schedule_shrinks_near_a_limit(bench):
    bench.stage.approach(370)
    assert 20 < max(bench_schedule(bench)) <= 30


def test_autofocus_follows_drift_between_time_points(bench, path):
    def drift(timepoint, plane, image):
        if (timepoint, plane) == (0, len(Z) - 1):
            bench.simulator.path.focus_um = 17.0

    acquire_stack(bench, StackPlan(Z, timepoints=2, autofocus=True), path, on_frame=drift)
    assert Run(path).record(1, 0, 3)["stage_um"] == pytest.approx(17, abs=1.3)
    assert bench.stage.read_z_um() == pytest.approx(17, abs=1.3)


def test_stack_and_plan_commands(cli, path, tmp_path):
    taken = cli("stack", path, "--z-um", "8, -8, 0, 2, -2", "--json")
    assert (taken.status, taken.json["frames"]) == (0, 5)
    assert "simulated" in taken.stderr
    assert "conflict" in cli("stack", path, "--z-step-um", 2, "--beta", 2).stderr

    optics = ("--wavelength-nm", 650, "--pixel-um", 0.31, "--na", 0.5)
    stage = ("--stage-step-um", 4, "--reach-um", 256)
    planned = cli("plan", *optics, *stage, "-o", tmp_path / "plan.png", "--json")
    assert planned.json["z_um"] == [-256, -64, -16, -4, 0, 4, 16, 64, 256]
    assert (tmp_path / "plan.png").read_bytes().startswith(b"\x89PNG")
    assert "--pixel-um" in cli("plan", "--na", 0.5).stderr


def test_without_a_shutter_the_stated_offset_is_the_dark(path):
    config = load_bench("sim", {"camera": {"sensor_shape": [128, 128], "offset_counts": 500}})
    with open_bench(config.model_copy(update={"shutter": None})) as bench:
        result = acquire_stack(bench, StackPlan(Z), path).phase
    assert (Run(path).image("darks", 0) == 500).all()
    assert not result.notes


def test_an_unverified_sign_is_said_by_every_later_reconstruction(cli, path, tmp_path):
    config = load_bench("sim", {"camera": {"sensor_shape": [64, 64]}})
    stage = config.stage.model_copy(update={"direction": None})
    with open_bench(config.model_copy(update={"stage": stage})) as bench:
        acquire_stack(bench, StackPlan(Z), path)
    done = cli("reconstruct", path, "-o", tmp_path / "phase.npy", "--method", "gp-tie")
    assert "sign is unverified" in done.stdout


def test_a_background_takes_the_optics_own_phase_out_of_the_instant_result(bench, path, tmp_path):
    """The cells of the background stand for whatever both stacks share."""
    empty = tmp_path / "empty.ome.zarr"
    shared = acquire_stack(bench, StackPlan(Z), empty).phase
    freed = acquire_stack(bench, StackPlan(Z, background=empty), path).phase
    assert freed.phase.std() < 0.1 * shared.phase.std()
    for named in (empty, None):  # the run holds its own copy
        later = reconstruct_stack(open_source(path).stacks[0], Settings("gp-tie", background=named))
        np.testing.assert_allclose(freed.phase, later.phase, atol=2e-3)
    assert why_not_empty(shared) and not why_not_empty(freed)

    with pytest.raises(InputError, match="the planes changed"):
        acquire_stack(bench, StackPlan(Z[1:], background=empty), path, overwrite=True)
    with pytest.raises(InputError, match="this stack's background"):
        acquire_stack(bench, StackPlan(Z, background=empty), empty, overwrite=True)
    bench.camera.set_roi((0, 0, 64, 64))
    with pytest.raises(InputError, match="the ROI changed"):
        acquire_stack(bench, StackPlan(Z, background=empty), path, overwrite=True)
    assert verify_run(path).ok and verify_run(empty).ok


def test_a_time_lapses_progress_is_its_share_of_the_time(bench, path):
    start_s, seen = bench.now(), []
    progress = Progress(lambda done, _: seen.append((done, bench.now() - start_s)))
    acquire_stack(bench, StackPlan((-2, 2), 3, interval_s=100), path, progress=progress)
    done, elapsed_s = np.array(seen).T
    np.testing.assert_allclose(done[-4:], elapsed_s[-4:] / elapsed_s[-1], atol=0.02)


def test_the_simulator_neither_passes_for_the_users_bench_nor_replaces_its_run(
    cli, bench, path, monkeypatch
):
    monkeypatch.chdir(path.parent)
    bench.simulated = False
    acquire_stack(bench, StackPlan((-2, 2)), path)
    (path.parent / "bench.toml").touch()
    assert "never replaces" in cli("stack", path, "--overwrite").stderr
    assert Run(path).header.z_um == (-2, 2)
    saved, hint = cli("stack", "new.ome.zarr", "--planes", 2).stdout.splitlines()[-2:]
    assert "SIMULATED" in saved and "--bench bench.toml" in hint
    assert "cells.ome.zarr" in cli("stack", "cells.tif").stderr
