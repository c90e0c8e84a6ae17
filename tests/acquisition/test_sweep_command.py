import json
import pickle
import re
import shlex
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import yaozarrs
import zarr
from matplotlib.figure import Figure
from PIL import Image
from support.sweeps import slm_bench

from phasescope.acquisition.sweep import SweepPlan, run_sweep
from phasescope.acquisition.sweep.estimate import estimate_rest
from phasescope.acquisition.sweep.report_figures import _trend
from phasescope.optics import Calibration, InputError, Progress
from phasescope.optics.patterns import generate_pattern
from phasescope.storage import RunWriter, SweepRun, verify_run

SMALL = ("--bench", "sim-slm-small")
MARKUP = "<script>alert(1)</script> $(touch x) & µ"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Eight images at two levels, a ninth file being corrupt."""
    folder = tmp_path_factory.mktemp("sweep")
    (folder / "images").mkdir()
    for t in range(8):
        Image.fromarray(generate_pattern(5, t, 64)).save(folder / "images" / f"a&b {t}.png")
    (folder / "images" / "broken.jpg").write_text("no picture")
    plan = SweepPlan(folder / "images", photons=(1, 10), sample=MARKUP)
    with slm_bench() as bench:
        summary = run_sweep(folder / "run.ome.zarr", bench, plan)
        calibration = Calibration.from_json(SweepRun(summary.path).calibration)
        estimate = estimate_rest(summary.path, bench, calibration, {1: 8, 10: 8}, 8, Progress())
    return SimpleNamespace(
        path=summary.path, images=plan.patterns, summary=summary, estimate=estimate
    )


@pytest.fixture
def copy(recorded, tmp_path):
    return shutil.copytree(recorded.path, tmp_path / "copy.ome.zarr")


def test_the_run_holds_its_pairs_at_their_photon_levels(recorded):
    sweep = pickle.loads(pickle.dumps(SweepRun(recorded.path)))
    assert (recorded.summary.frames, len(recorded.summary.skipped)) == (16, 1)
    assert sweep.names[3] == "a&b 3.png" and sweep.simulated
    assert np.array_equal(sweep.pattern(3), generate_pattern(5, 3, 64))
    for level, photons in enumerate((1, 10)):
        pair = sweep.pair(3, sweep.level(photons))
        camera = Calibration.from_json(sweep.calibration).camera(pair.settings["em_gain"])
        assert pair.verified and pair.photons == pytest.approx(photons, rel=0.05)
        assert camera.photons(sweep.reference(level)).mean() == pytest.approx(photons, rel=0.05)
        assert camera.photons(sweep.dark(level)).mean() == pytest.approx(0, abs=0.02)
    splits = [sweep.indices(1, split) for split in ("train", "validation", "test")]
    assert list(map(len, splits)) == [6, 1, 1] and {*np.concatenate(splits)} == set(range(8))
    with pytest.raises(InputError, match="It has: 1, 10"):
        sweep.level(5)


def test_the_estimate_covers_the_disk_that_was_used(recorded):
    used = sum(file.stat().st_size for file in recorded.path.rglob("*") if file.is_file())
    assert recorded.estimate.pairs == 16
    assert used < recorded.estimate.size_bytes < 1.5 * used
    assert 16 * 0.1 < recorded.estimate.seconds < 16 * 0.6


def test_other_programs_open_the_run(recorded):
    from napari_ome_zarr import napari_get_reader

    frame = SweepRun(recorded.path).frame(5, 1)
    yaozarrs.validate_zarr_store(str(recorded.path))
    assert np.array_equal(zarr.open_group(recorded.path, mode="r")["0"][5, 1, 0], frame)
    _, (pyramid, _, _) = napari_get_reader(str(recorded.path))(str(recorded.path))
    assert np.array_equal(np.asarray(pyramid[0][5, 0]), frame)


def test_the_report_is_one_file_in_which_text_stays_text(recorded):
    page = recorded.summary.report.read_text(encoding="utf-8")
    assert "Complete" in page and "(simulated)" in page and "broken.jpg" in page
    assert "<script" not in page and "&lt;script&gt;" in page and "a&amp;b 0.png" in page
    sources = re.findall(r'(?:src|href)="(.{5})', page)
    assert len(sources) == 1 + 2 * 8 and set(sources) == {"data:"}


def test_verify_finds_damage_and_resume_mends_it_without_the_folder(cli, copy, recorded):
    assert cli("verify", copy, "--json").json.items() >= {"frames": 16, "ok": True}.items()
    chunk = copy / "0" / "c.2.1.0.0.0"
    chunk.write_bytes(bytes(chunk.stat().st_size))
    damaged = cli("verify", copy, "--json", "--report")
    assert (damaged.status, damaged.json["frames"], damaged.json["expected"]) == (1, 15, 16)
    assert "Damaged" in (copy / "report.html").read_text(encoding="utf-8")
    away = recorded.images.rename(recorded.images.with_name("away"))
    try:
        assert cli("sweep", copy, "--resume", "--json").json["ok"]
    finally:
        away.rename(recorded.images)
    assert cli("verify", copy).status == 0
    assert np.array_equal(SweepRun(copy).frame(1, 1), SweepRun(recorded.path).frame(1, 1))


def test_resume_names_what_has_changed(cli, copy, recorded, tmp_path):
    images = shutil.copytree(recorded.images, tmp_path / "images")
    Image.fromarray(generate_pattern(6, 0, 64)).save(images / "a&b 2.png")
    other = tmp_path / "other.toml"
    other.write_text('based_on = "sim-slm-small"\n[slm]\ndefocus_mm = 120\n')
    journal = (copy / "journal.jsonl").read_bytes()
    for change, named in [
        (("--count", 7), "count was 8 and is now 7"),
        (("--photons", "1"), "photons was [1.0, 10.0] and is now [1.0]"),
        (("--seed", 3), "seed was 0 and is now 3"),
        (("--patterns", images), "a&b 2.png has changed"),
        (("--bench", other), "slm.defocus_mm was 100.0 and is now 120.0"),
    ]:
        refused = cli("sweep", copy, "--resume", *change)
        assert refused.status == 1 and named in refused.stderr
    assert (copy / "journal.jsonl").read_bytes() == journal


def test_bad_requests_write_nothing(cli, copy, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**9))
    new = tmp_path / "new.ome.zarr"
    for arguments, cause in [
        ((copy, *SMALL), "Add --resume"),
        ((new, "--resume"), "no run at"),
        ((new, "--bench", "sim"), "needs the SLM"),
        ((new, *SMALL, "--photons", "one"), "takes numbers"),
        ((new, *SMALL, "--count", 2, "--photons", "1,1e6"), "saturate"),
        ((new, *SMALL, "--count", 50_000), "has only 1.0 GB free"),
    ]:
        refused = cli("sweep", *arguments)
        assert refused.status == 1 and cause in refused.stderr
    assert not new.exists()


def test_the_users_command_gets_the_news_as_data(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "send.py").write_text(
        "import json, os, sys\n"
        "json.dump([os.environ['PHASESCOPE_STATUS'], sys.stdin.read()], open('word.json', 'w'))"
    )
    run, on_stop = "a & echo b; $(echo c).ome.zarr", f'"{sys.executable}" send.py'
    for status, news in [("finished", "3 of 3"), ("failed", "already exists")]:
        cli("sweep", run, *SMALL, "--count", 3, "--on-stop", on_stop)
        word = json.loads((tmp_path / "word.json").read_text())
        assert word[0] == status and news in word[1] and run in word[1]
    assert cli("sweep", run, "--resume").status == 0


def test_a_run_is_not_whole_without_its_patterns_and_darks_and_resuming_mends_it(copy):
    with RunWriter.resume(copy) as writer:
        writer.withdraw_image("damaged", "patterns", 3)
        for index in writer.run.indices("darks"):
            writer.withdraw_image("damaged", "darks", index)
    problems = " ".join(verify_run(copy).problems)
    assert "no pattern; the first is t=3" in problems and problems.count("no darks") == 2
    shutil.rmtree(copy / "references")
    with slm_bench() as bench:
        assert run_sweep(copy, bench, resume=True).ok
    sweep = SweepRun(copy)
    assert np.array_equal(sweep.pattern(3), generate_pattern(5, 3, 64))
    assert sweep.reference(1).mean() > sweep.dark(1).mean()


@pytest.mark.skipif(sys.platform == "win32", reason="cmd quotes otherwise")
def test_verify_gives_the_command_that_mends_a_sweep(cli, copy):
    run = copy.rename(copy.with_name("it's $HOME.ome.zarr"))
    (run / "0" / "c.2.1.0.0.0").unlink()
    command = cli("verify", run).stdout.split("`")[1]
    assert shlex.split(command) == ["phasescope", "sweep", str(run), "--resume"]
    assert '"' not in command.replace("""'"'"'""", "")


def test_the_plot_draws_no_line_across_a_stop():
    axes, when = Figure().subplots(), np.array([0.0, 1, 2, 50, 51])
    _trend(when, [-1, 3, 49, 52], axes, when, "red", "flux")
    assert [line.get_xdata().tolist() for line in axes.lines] == [[0, 1, 2], [50, 51]]
    assert axes.get_legend_handles_labels()[1] == ["flux"]


def test_a_bench_file_that_has_moved_is_asked_for(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lab.toml").write_text('based_on = "sim-slm-small"\nname = "sim-slm-small"\n')
    assert cli("sweep", "run", "--bench", "lab.toml", "--count", 1).status == 0
    (tmp_path / "lab.toml").rename("bench.toml")
    assert "new place with --bench" in cli("sweep", "run", "--resume").stderr
    assert cli("sweep", "run", "--resume", "--bench", "bench.toml").status == 0
    assert "add --bench bench.toml" in cli("sweep", "run").stdout
