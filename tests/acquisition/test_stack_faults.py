"""Stacks and time-lapses on benches that are unusual, or that fail for a moment."""

import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from support.benches import Rig, small_sim, wait_for

from phasescope.acquisition import StackPlan, acquire_stack, bench_schedule
from phasescope.devices import EmergencyStopped, StageStalled, UnsafeRequest
from phasescope.optics import InputError, Progress
from phasescope.storage import Run, RunWriter, verify_run

Z = (-32, -8, -2, 0, 2, 8, 32)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cells.ome.zarr"


def while_waiting(action):
    return Progress(lambda _, text: "Waiting for time point 2 " in text and action())


@pytest.mark.parametrize(
    "sections",
    [
        {"stage": {"direction": -1}},
        {"stage": {"moves": "camera", "min_um": -2e4, "max_um": 2e4}},
        {"shutter": None},
        {"camera": {"em_gain": 2}},
    ],
)
def test_other_benches_give_the_same_phase(path, sections):
    with small_sim() as bench:
        usual = acquire_stack(bench, StackPlan(Z), path).phase.phase
    with small_sim(**sections) as bench:
        result = acquire_stack(bench, StackPlan(Z), path, overwrite=True).phase
        assert bench.camera.read_em_gain() == 1
    assert np.polyfit(usual.ravel(), result.phase.ravel(), 1)[0] == pytest.approx(1, abs=0.045)
    assert not result.notes
    assert Run(path).header.bench["camera"]["em_gain"] == bench.config.camera.em_gain


def test_saturated_light_is_refused_before_the_old_run_is_replaced(path):
    with small_sim() as bench:
        acquire_stack(bench, StackPlan(Z), path)
        bench.camera.set_exposure_ms(200)
        with pytest.raises(InputError, match="saturated"):
            acquire_stack(bench, StackPlan(Z), path, overwrite=True)
    assert verify_run(path).ok


def test_a_stage_outside_its_limits_is_named_as_the_cause():
    with small_sim(stage={"min_um": 10}) as bench, pytest.raises(UnsafeRequest, match="stands at"):
        bench_schedule(bench)


def test_solving_again_waits_for_a_slow_disk(path, monkeypatch):
    write = RunWriter.write_frame
    monkeypatch.setattr(
        RunWriter, "write_frame", lambda *args, **keys: (time.sleep(0.1), write(*args, **keys))
    )
    with small_sim(stage={"step_um": 1.0}) as bench:
        assert "read back" in acquire_stack(bench, StackPlan((-2.4, 0, 2.4)), path).phase.notes[0]


def test_a_time_lapse_outlasts_timeouts_and_dropped_frames(path):
    with small_sim() as bench:
        bench.simulator.faults.timeout_rate = bench.simulator.faults.dropped_frame_rate = 0.1
        outcome = acquire_stack(bench, StackPlan(Z, 4, interval_s=60), path)
        assert bench.stage.read_z_um() == 0
    assert verify_run(path).ok and Run(path).phase_timepoints == [0, 1, 2, 3]
    assert "held up" in outcome.phase.notes[0] and list(Run(path).records("retried"))


def test_a_stall_ends_a_time_lapse_at_once(path):
    with small_sim() as bench:
        jam = while_waiting(lambda: setattr(bench.simulator.faults, "stage_stalled", True))
        with pytest.raises(StageStalled) as caught:
            acquire_stack(bench, StackPlan(Z, 3, interval_s=60), path, progress=jam)
    assert "keeps 7 of 21 frames" in caught.value.__notes__[-1]


def test_a_stage_that_is_left_away_from_focus_is_reported(path):
    with small_sim() as bench, pytest.raises(EmergencyStopped) as caught:
        acquire_stack(bench, StackPlan(Z), path, on_frame=lambda *_: bench.emergency_stop())
    assert "not back at the focus, 0 µm" in caught.value.__notes__[0]


def test_a_time_lapse_follows_a_stage_that_was_moved_while_it_waited(path):
    with small_sim() as bench:
        turn = while_waiting(lambda: bench.stage.move_to(-90))
        acquire_stack(bench, StackPlan(Z, 2, interval_s=60), path, progress=turn)
        assert bench.stage.read_z_um() == pytest.approx(-90)
    assert Run(path).record(1, 0, 6)["stage_um"] == pytest.approx(-58)


def test_lost_time_is_reported_and_not_made_up_in_a_burst(path):
    began = []
    with small_sim() as bench:
        outcome = acquire_stack(
            bench,
            StackPlan(Z, 3, interval_s=60),
            path,
            progress=while_waiting(lambda: bench.sleep(600)),
            on_frame=lambda t, plane, _: plane == 0 and began.append(bench.now()),
        )
    assert began[2] - began[1] == pytest.approx(60, abs=0.5)
    assert "Time point 2: It began 5" in outcome.phase.notes[0]


def test_autofocus_near_a_limit_pulls_the_planes_in(path):
    sections = {"stage": {"min_um": -60, "max_um": 60}, "simulator": {"focus_um": 15}}
    with small_sim(camera={"sensor_shape": [256, 256]}, **sections) as bench:
        outcome = acquire_stack(bench, StackPlan(bench_schedule(bench), autofocus=True), path)
    assert Run(path).record(0, 0, 8)["stage_um"] == 60
    assert "pulled in" in outcome.phase.notes[0]


def test_a_dark_spell_during_autofocus_costs_one_time_point(path):
    with small_sim() as bench:

        def lamp(timepoint, plane, _):
            if plane == len(Z) - 1:
                bench.simulator.faults.laser_off = timepoint == 0

        acquire_stack(bench, StackPlan(Z, 3, autofocus=True), path, on_frame=lamp)
    assert Run(path).phase_timepoints == [0, 2]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGTERM")
def test_sigterm_in_mid_stack_returns_the_stage_and_says_what_is_kept(path, tmp_path):
    with Rig(tmp_path) as rig:
        rig.add("camera")
        rig.add("shutter")
        stage = rig.add("stage", "asi")
        command = ["stack", path, "--bench", rig.write(), "--timepoints", "1000"]
        with subprocess.Popen(
            [sys.executable, "-m", "phasescope.cli", *command], stderr=subprocess.PIPE, text=True
        ) as child:
            try:
                wait_for(lambda: stage.z_um > 20, seconds=200)
            finally:
                child.send_signal(signal.SIGTERM)
            said = child.communicate()[1]
        assert (child.returncode, stage.z_um) == (130, 0)
    assert f"keeps {Run(path).frame_count} of" in said and "Traceback" not in said
