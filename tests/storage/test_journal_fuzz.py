"""Whatever befalls a journal, a run gives right frames or a message, and a sweep can be mended."""

import json
import random
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from support.sweeps import slm_bench

from phasescope.acquisition.sweep import SweepPlan, run_sweep, write_report
from phasescope.optics import PhasescopeError
from phasescope.storage import Run, SweepRun, verify_run
from phasescope.storage.runs import journal

FIXTURES = Path(__file__).parents[1] / "fixtures"
GONE = object()
WRONG = [GONE, None, "x", True, -1, 1e308, 10**400, [], [1.0, 0, 0], {}]


def copy_of(name, folder):
    path = Path(shutil.copytree(FIXTURES / name, folder / name))
    return path, path / "journal.jsonl"


def mangled(text, rng):
    """With lines torn, flipped, zeroed, swapped, doubled or lost."""
    lines = text.splitlines(keepends=True)
    for _ in range(rng.randint(1, 3)):
        at, other = rng.randrange(len(lines)), rng.randrange(len(lines))
        line, place = lines[at], rng.randrange(len(lines[at]) or 1)
        flipped = bytes(byte ^ (i == place) << rng.randrange(8) for i, byte in enumerate(line))
        lines[at] = rng.choice([line[:place], flipped, bytes(len(line)), line + lines[other], b""])
        if rng.random() < 0.3:
            lines[at], lines[other] = lines[other], lines[at]
    return b"".join(lines)


def with_wrong_fields(text):
    """Each field of each kind of line, with each wrong value and a checksum that fits."""
    lines = text.splitlines(keepends=True)
    for at in {json.loads(line)["kind"]: at for at, line in enumerate(lines)}.values():
        record = journal.decode(lines[at])
        for name in record:
            for value in WRONG:
                changed = {k: v for k, v in (record | {name: value}).items() if v is not GONE}
                yield b"".join([*lines[:at], journal.encode(changed), *lines[at + 1 :]])


@pytest.mark.parametrize("name", ["run-v1.ome.zarr", "sweep-v1.ome.zarr"])
def test_the_frames_that_remain_are_right_and_a_loss_is_told(tmp_path, name):
    path, file = copy_of(name, tmp_path)
    whole, text, rng = Run(FIXTURES / name), file.read_bytes(), random.Random(0)
    for _ in range(60):
        file.write_bytes(mangled(text, rng))
        run, found = Run(path), verify_run(path)
        for slot in np.argwhere(run.present).tolist():
            np.testing.assert_array_equal(run.frame(*slot), whole.frame(*slot))
        assert found.frames == run.frame_count
        assert run.complete or not found.ok


def test_wrong_fields_cost_a_sweep_neither_its_frames_nor_its_report(tmp_path, monkeypatch):
    path, file = copy_of("sweep-v1.ome.zarr", tmp_path)
    monkeypatch.setattr("phasescope.acquisition.sweep.report.night_plot", lambda *_: "")
    frames = Run(path).frame_count
    for text in list(with_wrong_fields(file.read_bytes()))[::13]:
        file.write_bytes(text)
        found, sweep = verify_run(path), SweepRun(path)
        assert found.frames >= frames - 1
        assert "Sweep" in write_report(path, found).read_text(encoding="utf-8")
        with suppress(PhasescopeError):
            list(map(sweep.pair, sweep.indices()))


def test_resuming_makes_a_mangled_sweep_whole(tmp_path):
    path = tmp_path / "night.ome.zarr"
    file, rng = path / "journal.jsonl", random.Random(1)
    with slm_bench() as bench:
        run_sweep(path, bench, SweepPlan(count=4))
        for _ in range(4):
            file.write_bytes(mangled(file.read_bytes(), rng))
        assert not verify_run(path).ok
        assert run_sweep(path, bench, resume=True).ok


def test_wrong_fields_in_a_stack_give_numbers_or_a_message(tmp_path):
    path, file = copy_of("run-v1.ome.zarr", tmp_path)
    for text in with_wrong_fields(file.read_bytes()):
        file.write_bytes(text)
        run = Run(path)
        with suppress(PhasescopeError):
            assert np.array(run.z_um()).dtype == float
            assert all(run.phase(t).phase.ndim == 2 for t in run.phase_timepoints)


@pytest.mark.parametrize(("kind", "index"), [("../other", [0]), ("frame", [True, 0, 0])])
def test_a_line_with_no_place_in_the_run_is_damaged(tmp_path, kind, index):
    path, file = copy_of("sweep-v1.ome.zarr", tmp_path)
    line = journal.encode({"kind": kind, "index": index, "crc32": 0})
    file.write_bytes(file.read_bytes() + line)
    assert Run(path).contents.damaged_lines
