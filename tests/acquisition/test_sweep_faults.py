"""A sweep on a bench that misbehaves. `benchmarks/sweep_faults.py` has the long versions."""

import errno
import os

import numpy as np
import pytest
from PIL import Image
from support.sweeps import FAULTS, Witness, journalled, kill_repeatedly, slm_bench

from phasescope.acquisition.calibration import ensure_calibration
from phasescope.acquisition.sweep import LastingFault, SweepPlan, SweepWatch, run_sweep
from phasescope.optics import Cancelled, Progress
from phasescope.optics.patterns import generate_pattern
from phasescope.storage import DiskFull, SweepRun, verify_run


@pytest.fixture
def path(tmp_path):
    return tmp_path / "night.ome.zarr"


@pytest.fixture
def bench():
    with slm_bench() as bench:
        yield bench


def at_pattern(bench, t, action):
    """Does `action` once, just before generated pattern `t` is shown."""
    show, pending = bench.slm.show_centred, [action]
    wanted = generate_pattern(0, t, 64)

    def watched(pattern):
        if pending and np.array_equal(pattern, wanted):
            pending.pop()()
        show(pattern)

    bench.slm.show_centred = watched


def is_safe(bench):
    return not bench.simulator.shutter_open and bench.camera.read_em_gain() == 1


def test_no_pair_is_mislabelled_or_missing(path):
    with slm_bench(**FAULTS | {"slm_lag_rate": 0.25, "slm_stick_rate": 0.08}) as bench:
        witness = Witness(bench)
        summary = run_sweep(path, bench, SweepPlan(count=150))
    audit = witness.audit(path)
    assert summary.ok and audit.missing == 0
    assert audit.saved.max() < 0.25
    assert (audit.discarded > 0.25).sum() > 15
    assert audit.needless_retakes <= 1


def test_it_learns_to_wait_for_an_slm_that_has_become_slower(path, bench):
    crystal = bench.simulator.crystal
    at_pattern(bench, 1, lambda: setattr(crystal, "delay_s", crystal.delay_s + 0.075))
    witness = Witness(bench)
    run_sweep(path, bench, SweepPlan(count=36))
    attempts = [SweepRun(path).pair(t).attempt for t in range(36)]
    assert min(attempts[1:10]) > 1 and max(attempts[-6:]) == 1
    assert witness.audit(path).saved.max() < 0.25


def test_flat_repeated_and_finest_patterns_do_not_stall_it(path, tmp_path, bench):
    photo, board = generate_pattern(0, 0, 64), np.indices((64, 64)).sum(0) % 2 * 255
    flats = [np.full((64, 64), grey) for grey in (0, 0, 1, 128, 128, 255)]
    for t, pattern in enumerate([*flats, photo, photo, board, photo]):
        Image.fromarray(pattern.astype(np.uint8)).save(tmp_path / f"{t}.png")
    summary = run_sweep(path, bench, SweepPlan(tmp_path))
    assert (summary.frames, summary.ok) == (10, True) and summary.retakes <= 1
    sweep = SweepRun(path)
    assert [sweep.pair(t).verified for t in (0, 1, 2, 4, 7, 9)] == [False] * 5 + [True]


def test_it_gets_past_a_lost_camera_a_turned_filter_a_knock_and_a_dimmed_laser(path, bench):
    world = bench.simulator
    ensure_calibration(bench, [1])
    reconnect, lost_s = bench.reconnect, []

    def unplug():
        world.faults.unplugged = {"camera"}
        lost_s.append(bench.now())

    def plug_in_after_a_while(role):
        if bench.now() > lost_s[0] + 5:
            world.faults.unplugged = set()
        reconnect(role)

    bench.reconnect = plug_in_after_a_while
    flaws = world.path.flaws
    at_pattern(bench, 3, unplug)
    at_pattern(bench, 10, lambda: setattr(world, "nominal_density", 5))
    at_pattern(bench, 17, lambda: world.path.change(shift=(flaws.shift[0] + 0.05, flaws.shift[1])))
    at_pattern(
        bench, 24, lambda: world.path.change(brightness_factor=flaws.brightness_factor * 0.65)
    )
    witness = Witness(bench)
    assert run_sweep(path, bench, SweepPlan(count=32)).ok
    sweep = SweepRun(path)
    assert witness.audit(path).saved.max() < 0.05
    assert [sweep.pair(t).photons for t in range(32)] == pytest.approx([1] * 32, abs=0.05)
    assert sweep.pair(3).attempt > 1
    assert sweep.pair(31).shift_px[0] - sweep.pair(0).shift_px[0] == pytest.approx(6.4, abs=0.5)


@pytest.mark.parametrize(
    ("fault", "value", "cause"),
    [
        ("laser_off", True, "Is the laser on"),
        ("slm_asleep", True, "SLM asleep"),
        ("unplugged", {"slm"}, "SLM.*unplugged"),
    ],
)
def test_a_lasting_fault_stops_it_safely_and_it_resumes(path, bench, fault, value, cause):
    faults = bench.simulator.faults
    healthy = getattr(faults, fault)
    at_pattern(bench, 5, lambda: setattr(faults, fault, value))
    with pytest.raises(LastingFault, match=cause) as caught:
        run_sweep(path, bench, SweepPlan(count=12))
    assert is_safe(bench) and "--resume" in caught.value.__notes__[-1]
    assert SweepRun(path).indices() == [0, 1, 2, 3, 4]
    assert "Unfinished" in (path / "report.html").read_text(encoding="utf-8")
    setattr(faults, fault, healthy)
    assert run_sweep(path, bench, resume=True).frames == 12


def test_a_full_disk_and_a_torn_line_lose_no_journalled_frame(path, bench, monkeypatch):
    def no_room(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill_the_disk(pair):
        if pair.index == 4:
            monkeypatch.setattr(os, "fsync", no_room)

    with pytest.raises(DiskFull):
        run_sweep(path, bench, SweepPlan(count=40), watch=SweepWatch(fill_the_disk))
    monkeypatch.undo()
    before = journalled(path)
    assert is_safe(bench) and len(before) == 5
    with (path / "journal.jsonl").open("ab") as journal:
        journal.write(b'{"kind":"frame","time":17')
    assert run_sweep(path, bench, resume=True).ok
    assert before.items() <= journalled(path).items()


def test_kills_lose_no_journalled_frame(path, bench):
    ensure_calibration(bench, [1])
    arguments = ["--bench", "sim-slm-small", "--count", "150"]
    seen = kill_repeatedly(path, arguments, kills=4, longest_s=0.2)
    run_sweep(path, bench, resume=True)
    assert seen and seen.items() <= journalled(path).items()
    assert verify_run(path).ok


def test_a_pause_closes_the_shutter_and_a_stop_keeps_every_frame_taken(path, bench):
    watch, progress, safe_while_paused = SweepWatch(), Progress(), []

    def end_the_pause(seconds):
        safe_while_paused.append(is_safe(bench))
        watch.resume()

    progress.sleep = end_the_pause
    at_pattern(bench, 2, watch.pause)
    snap, shown_last = bench.camera.snap, []
    at_pattern(bench, 6, lambda: shown_last.append(True))
    bench.camera.snap = lambda: (snap(), shown_last and progress.cancel())[0]
    with pytest.raises(Cancelled):
        run_sweep(path, bench, SweepPlan(count=20), progress=progress, watch=watch)
    assert safe_while_paused == [True] and is_safe(bench)
    assert SweepRun(path).indices() == list(range(7))
    assert watch.latest.index == 6 and len(watch.flux) == 7


def test_a_resumed_sweep_sets_its_light_on_a_cold_camera(path, bench):
    progress = Progress()
    at_pattern(bench, 3, progress.cancel)
    with pytest.raises(Cancelled):
        run_sweep(path, bench, SweepPlan(count=8), progress=progress)
    with slm_bench() as warm:
        run_sweep(path, warm, resume=True)
    first, last = (SweepRun(path).pair(t).settings["exposure_ms"] for t in (0, 7))
    assert last == pytest.approx(first, rel=0.005)
