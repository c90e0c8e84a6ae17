import errno
import json
import os
import pickle
import random
import subprocess
import sys
import time
import tracemalloc
import zlib
from dataclasses import replace

import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

from phasescope.optics import InputError, Optics, PhaseResult
from phasescope.storage import DiskFull, Run, RunHeader, RunWriter, StorageError, verify_run
from phasescope.storage.runs import journal

HEADER = RunHeader(
    "stack",
    (12, 16),
    timepoints=2,
    z_um=(-4, 0, 1),
    optics=Optics(0.65, 0.31, 0.5),
    interval_s=30,
    plan={"steps": np.arange(2), "alpha": np.float32(0.5), "unknown": float("nan")},
    simulated=True,
    sample="HeLa <b>µ</b>",
)
SLOTS = list(np.ndindex(HEADER.shape))


def frame(t=0, c=0, z=0):
    return np.random.default_rng([t, c, z]).integers(0, 2**16, (12, 16), np.uint16)


def fill(writer):
    for slot in np.argwhere(~writer.run.present):
        writer.write_frame(frame(*slot), *slot)


@pytest.fixture
def path(tmp_path):
    with RunWriter.create(tmp_path / "run.ome.zarr", HEADER) as writer:
        fill(writer)
        for _ in range(11):
            writer.write_image("darks", frame(7))
        writer.write_image("patterns", np.eye(5, dtype=np.uint8), 1)
    return writer.path


def test_a_run_reads_back(path):
    run = pickle.loads(pickle.dumps(Run(path)))
    assert run.header == HEADER
    assert run.header.plan == {"steps": [0, 1], "alpha": 0.5, "unknown": None}
    assert run.record(1, 0, 2)["crc32"] == zlib.crc32(frame(1, 0, 2))
    np.testing.assert_array_equal(run.frames[1, 0, ::2, 3], [frame(1)[3], frame(1, 0, 2)[3]])
    np.testing.assert_array_equal(run.images("patterns"), [np.zeros((5, 5)), np.eye(5)])
    assert (run.indices("patterns"), run.indices("references")) == ([1], [])
    assert verify_run(path).as_dict().items() >= {"frames": 6, "expected": 6, "ok": True}.items()


def test_other_programs_open_it(path):
    import yaozarrs
    from napari_ome_zarr import napari_get_reader

    expected = np.reshape([frame(*slot) for slot in SLOTS], (2, 1, 3, 12, 16))
    group = zarr.open_group(path, mode="r")
    np.testing.assert_array_equal(group["0"], expected)
    np.testing.assert_array_equal(group["darks/0"], [frame(7)] * 11)
    np.testing.assert_array_equal(group["patterns/0"][1], np.eye(5))
    for image in (path, path / "darks", path / "patterns"):
        yaozarrs.validate_zarr_store(image)
    ((pyramid, shown, _),) = napari_get_reader(str(path))(str(path))
    np.testing.assert_array_equal(pyramid[0], expected[:, 0])
    assert list(shown["scale"]) == [30, 1, 0.31, 0.31]


@pytest.mark.parametrize(
    ("z_um", "unit", "scale", "start"),
    [((-4, 0, 1), None, 1, 0), ((-2, 0, 2), "micrometer", 2, -2), ((0,), None, 1, 0)],
)
def test_the_z_axis_claims_micrometres_only_for_even_steps(tmp_path, z_um, unit, scale, start):
    RunWriter.create(tmp_path / "a", replace(HEADER, z_um=z_um)).close()
    (image,) = zarr.open_group(tmp_path / "a", mode="r").attrs["ome"]["multiscales"]
    steps, offsets = image["datasets"][0]["coordinateTransformations"]
    assert image["axes"][2].get("unit") == unit
    assert (steps["scale"][2], offsets["translation"][2]) == (scale, start)


def test_a_viewer_follows_a_growing_run(tmp_path):
    with RunWriter.create(tmp_path / "a", HEADER) as writer:
        run = Run(writer.path)
        assert run.being_written
        writer.write_frame(np.zeros((12, 16), np.uint16), z=2, z_um=1.05)
        seen = run.journal_position
        writer.event("retake", reason="blend")
        assert (run.frame_count, run.refresh(), run.refresh(), run.frame_count) == (0, 2, 0, 1)
        assert [r["reason"] for r in run.records("retake", seen)] == ["blend"]
    assert not run.being_written
    assert run.z_um() == (-4, 0, 1.05)
    assert not run.frame(z=2).any()
    with pytest.raises(InputError, match="no frame"):
        run.frame(z=1)


def test_nothing_is_overwritten(path, tmp_path):
    with pytest.raises(InputError, match="--overwrite"):
        RunWriter.create(path, HEADER)
    with RunWriter.resume(path) as writer:
        with pytest.raises(StorageError, match="already holds"):
            writer.write_frame(frame(9))
        with pytest.raises(StorageError, match="another job"):
            RunWriter.create(path, HEADER, overwrite=True)
    with pytest.raises(StorageError, match="closed"):
        writer.event("late")
    with pytest.raises(InputError, match="other files"):
        RunWriter.create(tmp_path, HEADER, overwrite=True)
    assert verify_run(path).ok
    with RunWriter.create(path, HEADER, overwrite=True) as writer:
        assert writer.run.frame_count == 0
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("wrong", [frame()[:6], frame().astype(np.float32)])
def test_a_frame_of_another_kind_is_refused(tmp_path, wrong):
    with RunWriter.create(tmp_path / "a", HEADER) as writer, pytest.raises(StorageError):
        writer.write_frame(wrong)


@pytest.mark.parametrize("harm", [lambda b: b[:-3], lambda b: bytes([b[0] ^ 1]) + b[1:], None])
def test_a_damaged_frame_is_found_and_can_be_retaken(path, harm):
    chunk = path / "0/c.1.0.2.0.0"
    chunk.write_bytes(harm(chunk.read_bytes())) if harm else chunk.unlink()
    found = verify_run(path)
    assert (found.ok, found.frames, found.damaged) == (False, 5, ((1, 0, 2),))
    with RunWriter.resume(path) as writer:
        writer.withdraw("damaged", 1, 0, 2)
        fill(writer)
    assert verify_run(path).ok
    assert len(list(path.glob("withdrawn/*"))) == bool(harm)


def test_damage_beside_the_frames_is_found(path):
    (path / "patterns/0/c.1.0.0").write_bytes(b"junk")
    assert verify_run(path).damaged_images == (("patterns", 1),)


def test_a_changed_digit_in_the_journal_is_found(path):
    lines = path / "journal.jsonl"
    lines.write_bytes(lines.read_bytes().replace(b'"time":1', b'"time":2', 1))
    assert "damaged line" in " ".join(verify_run(path).problems)
    with RunWriter.resume(path) as writer:
        fill(writer)
    assert verify_run(path).ok


@pytest.mark.parametrize("tail", [b'{"kind":"frame","ind', b"\0" * 900, b'{"kind":\n\xff\n'])
def test_a_torn_last_line_is_mended(tmp_path, tail):
    with RunWriter.create(tmp_path / "a", HEADER) as writer:
        writer.write_frame(frame())
    with (writer.path / "journal.jsonl").open("ab") as file:
        file.write(tail)
    viewer = Run(writer.path)
    with RunWriter.resume(writer.path) as writer:
        fill(writer)
    viewer.refresh()
    assert viewer.complete
    assert verify_run(writer.path).ok
    assert all(map(json.loads, (writer.path / "journal.jsonl").read_text().splitlines()))


@pytest.mark.parametrize("failing_sync", range(1, 7))
def test_a_full_disk_at_any_step_loses_nothing(tmp_path, monkeypatch, failing_sync):
    real_sync, calls = os.fsync, iter(range(1, 999))

    def sync(handle):
        if next(calls) >= failing_sync:
            raise OSError(errno.ENOSPC, "No space left on device")
        real_sync(handle)

    with RunWriter.create(tmp_path / "a", HEADER) as writer:
        with monkeypatch.context() as patch, pytest.raises(DiskFull, match="is full"):
            patch.setattr(os, "fsync", sync)
            fill(writer)
        assert not verify_run(writer.path).damaged
        fill(writer)
    assert verify_run(writer.path).ok


def test_a_frame_is_synced_before_its_line_is_written(tmp_path, monkeypatch):
    with RunWriter.create(tmp_path / "a", HEADER) as writer:
        lines, synced = writer.path / "journal.jsonl", []
        monkeypatch.setattr(
            os, "fsync", lambda file: synced.append((os.fstat(file).st_size, lines.stat().st_size))
        )
        writer.write_frame(frame())
    assert synced[0] == (frame().nbytes, 0)
    assert synced[-1] == (lines.stat().st_size,) * 2


WRITE_UNTIL_KILLED = """
import sys, numpy as np
from phasescope.storage import RunWriter
writer = RunWriter.resume(sys.argv[1])
for t in range(writer.run.frame_count, writer.header.timepoints):
    writer.write_frame(np.full((200, 200), t, np.uint16), t)
    writer.write_image("darks", np.ones((200, 200), np.uint16))
    print(t, flush=True)
"""


def test_kills_lose_no_journalled_frame_and_free_the_lock(tmp_path):
    path, moments = tmp_path / "a", random.Random(0)
    RunWriter.create(path, RunHeader("stack", (200, 200), timepoints=60_000)).close()
    for _ in range(6):
        command = [sys.executable, "-c", WRITE_UNTIL_KILLED, path]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
            first = child.stdout.readline()
            time.sleep(moments.uniform(0, 0.05))
            child.kill()
            acknowledged = int([first, *child.stdout][-1])
        found = verify_run(path)
        assert found.frames > acknowledged
        assert not found.damaged + found.damaged_images
    frames = zarr.open_array(path / "0", mode="r")[: found.frames, 0, 0, 0, 0]
    np.testing.assert_array_equal(frames, np.arange(found.frames))


def test_memory_does_not_grow_with_the_frames(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    image, held = frame(), []
    with RunWriter.create(tmp_path / "a", RunHeader("sweep", (12, 16), timepoints=900)) as writer:
        tracemalloc.start()
        for t in range(900):
            writer.write_frame(image, t, flux=1.0)
            if t in (99, 899):
                snapshot = tracemalloc.take_snapshot()
                ours = snapshot.filter_traces([tracemalloc.Filter(True, "*storage*runs*")])
                held.append(sum(trace.size for trace in ours.traces))
        tracemalloc.stop()
    assert held[1] - held[0] < 16 * 800


def test_the_latest_phase_wins_and_the_frames_stay(path):
    image = frame().astype(np.float32)
    quick = PhaseResult(image, -image, 0.31, 0.65, "gp-tie", {"a": 1}, {"noise": 0.1}, ("Note.",))
    with RunWriter.resume(path) as writer:
        for result in (quick, quick, replace(quick, method="refined", phase=2 * image)):
            writer.save_phase(result, t=1)
    run = Run(path)
    assert (run.phase_timepoints, run.phase(1).method) == ([1], "refined")
    np.testing.assert_equal(vars(run.phase(1, "gp-tie")), vars(quick))
    assert verify_run(path).ok


def test_a_newer_format_is_refused(path):
    metadata = path / "zarr.json"
    metadata.write_text(metadata.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(InputError, match="Update phasescope"):
        Run(path)


JSON = st.recursive(
    st.none() | st.integers() | st.text() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@given(st.dictionaries(st.text() | st.just("line_crc32"), JSON, max_size=4), st.data())
def test_a_line_reads_back_and_any_changed_bit_is_noticed(fields, data):
    record = fields | {"kind": "event"}
    line = bytearray(journal.encode(record))
    assert journal.decode(bytes(line)) == record
    line[data.draw(st.integers(0, len(line) - 2))] ^= 1 << data.draw(st.integers(0, 7))
    assert journal.decode(bytes(line)) is None


ODD_RECORDS = st.fixed_dictionaries(
    {"kind": st.sampled_from(["frame", "withdrawn", "darks"])},
    optional={"index": JSON | st.lists(st.integers(-1, 3), max_size=3), "crc32": JSON, "of": JSON},
)


@settings(max_examples=60)
@given(st.binary(max_size=40) | ODD_RECORDS.map(journal.encode), st.data())
def test_a_mangled_journal_never_gives_a_wrong_frame(tmp_path_factory, junk, data):
    path = tmp_path_factory.getbasetemp() / "mangled"
    if not path.exists():
        with RunWriter.create(path, HEADER) as writer:
            fill(writer)
        (path / "journal.jsonl").rename(path / "whole")
    whole = (path / "whole").read_bytes()
    line_starts = [0] + [i + 1 for i, byte in enumerate(whole) if byte == 10]
    at = data.draw(st.integers(0, len(whole)) | st.sampled_from(line_starts))
    lost = data.draw(st.integers(0, 150))
    (path / "journal.jsonl").write_bytes(whole[:at] + junk + whole[at + lost :])
    found, run = verify_run(path), Run(path)
    good = [slot for slot in SLOTS if run.has(*slot) and slot not in found.damaged]
    assert found.frames == len(good) >= 3
    for slot in good:
        np.testing.assert_array_equal(run.frame(*slot), frame(*slot))
