import gc
import shutil
import socket
import subprocess
import sys
import weakref

import numpy as np
import pytest
import tifffile
from support import stack_files as files
from support.stack_files import FLAGS, OPTICS, Z_UM, bump, render, save_run

from phasescope.optics import Cancelled, Progress
from phasescope.reconstruction import reconstruct
from phasescope.reconstruction.batch import (
    Incomplete,
    Settings,
    cluster,
    parts,
    reconstruct_files,
    shared,
    stacks,
)
from phasescope.storage import RunWriter, open_result, open_source

STACK = render()
QUICK = ("--method", "gp-tie")
Z_FLAG = ("--z-um", ",".join(map(str, Z_UM)))
GP_TIE = Settings(method="gp-tie")


@pytest.fixture(autouse=True)
def _work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def solves(monkeypatch):
    calls = []

    def counted(*args, **options):
        calls.append(args)
        return reconstruct(*args, **options)

    monkeypatch.setattr(stacks, "reconstruct", counted)
    return calls


def clean_phase(stack=STACK, z_um=Z_UM, **options):
    return reconstruct(stack, z_um, OPTICS, method="gp-tie", **options).phase


@pytest.mark.parametrize(
    ("save", "flags"),
    [
        (lambda p: save_run(p / "a.ome.zarr", [STACK + 500], dark=500), ()),
        (lambda p: files.save_matlab(p / "a.mat", files.matlab_variables(STACK)), ("--na", 0.5)),
        (lambda p: files.save_npy(p / "a.npy", STACK + 300), (*FLAGS, *Z_FLAG, "--dark", 300)),
        (lambda p: files.save_folder(p / "a", STACK, [f"z={z}.png" for z in Z_UM]), FLAGS),
        (lambda p: files.save_imagej(p / "a.tif", STACK, spacing=7), (*FLAGS, *Z_FLAG)),
        (
            lambda p: files.save_tiff(
                p / "a.ome.tif", STACK[::-1], metadata=files.ome_metadata(Z_UM[::-1])
            ),
            FLAGS,
        ),
        (
            lambda p: save_run(p / "a.ome.zarr", [STACK], [100 - z for z in Z_UM]),
            ("--focus-um", 100, "--flip-z"),
        ),
    ],
)
def test_every_form_gives_the_clean_phase(cli, tmp_path, save, flags):
    done = cli("reconstruct", save(tmp_path), "-o", "phase.npy", *QUICK, *flags, "--json")
    assert (done.status, done.json["ok"], done.json["results"][0]["status"]) == (0, True, "done")
    np.testing.assert_allclose(np.load("phase.npy"), clean_phase(), atol=1e-3)


def test_the_default_method_gives_the_bumps_height_in_radians(cli, tmp_path):
    assert cli("reconstruct", save_run(tmp_path / "a", [STACK]), "-o", "phase.tif").status == 0
    phase = tifffile.imread("phase.tif")
    assert (phase - np.median(phase))[22, 35] == pytest.approx(bump()[22, 35], rel=0.05)


@pytest.mark.parametrize(("focus_plane", "grain_rad"), [(5, 0), (5, 0.1), (2, 0.1)])
def test_even_steps_are_centred_on_the_true_focus(cli, tmp_path, focus_plane, grain_rad):
    stack = render(3.0 * (np.arange(11) - focus_plane), grain_rad=grain_rad)
    files.save_imagej(tmp_path / "a.tif", stack, spacing=3)
    done = cli("reconstruct", "a.tif", "-o", "phase.npy", *QUICK, *FLAGS, "--json")
    found_um = done.json["results"][0]["parameters"]["focus_um"]
    assert found_um == pytest.approx(3 * (focus_plane - 5), abs=0.5)


@pytest.mark.parametrize(
    ("names", "flags", "cause"),
    [
        (["under", "focus", "over"], ("--z-um", "-1,0,1"), "show no order"),
        (["I0", "Im", "Ip"], ("--z-um", "-1,0,1"), "show no order"),
        (["1", "2", "3", "5"], ("--z-step-um", 1), "jumps at 5.png"),
        ([f"cell{i}_{z}" for i in "12" for z in "123"], ("--z-step-um", 1), "jumps at cell2_1"),
        ([f"cell{i}_z={z}" for i in "12" for z in (-2, 0, 2)], (), "more than once"),
        (["z=-8", "z=-2", "z=0", "z=2"], ("--z-step-um", 2), "Leave out --z-step-um"),
        (["d_-4", "d_-2", "d_2", "d_4"], ("--z-step-um", 2), "jumps at d_2"),
        (["z1", "z2", "z3", "z5", "z6"], (), "its planes' z"),
        (["cell", "cell_1", "cell_2"], ("--z-step-um", 1), "cell.png may be a plane"),
        (["i1", "i2", "i3", "i4 again"], ("--z-step-um", 1), "again.png may be a plane"),
        (["z=-2", "z=-8", "z=0"], ("--z-um", "2,8,0"), "sorted by the z in their names"),
    ],
)
def test_a_folder_that_may_not_be_one_ordered_stack_is_refused(cli, tmp_path, names, flags, cause):
    files.save_folder(tmp_path / "a", STACK[: len(names)], [f"{name}.png" for name in names])
    assert cause in cli("reconstruct", "a", "-o", "p.npy", *FLAGS, *flags).stderr


@pytest.mark.parametrize(
    ("names", "flags", "used"),
    [
        (["cell", "cell_1", "cell_2"], ("--z-um", "-1.5,0,1.5"), slice(2, 5)),
        (["cell", "cell (2)", "cell (3)"], ("--z-um", "-1.5,0,1.5"), slice(2, 5)),
        (["cell", "cell_1", "cell_2"], ("--z-um", "0,1.5"), slice(3, 5)),
        (["z-1.5", "focus", "z+1.5"], (), slice(2, 5)),
        (["z-1.5", "focus", "z+1.5"], ("--z-step-um", 1.5), slice(2, 5)),
        (["z-1.5", "focus", "z+1.5"], ("--z-um", "-1.5,1.5"), slice(2, 5, 2)),
        (["1", "2", "3", "snapshot"], ("--z-step-um", 1.5), slice(2, 5)),
        (["im1", "im2", "im3", "gfp 40x"], ("--z-step-um", 1.5), slice(2, 5)),
        (["im1", "im2", "im3", "im2 - Copy"], ("--z-step-um", 1.5), slice(2, 5)),
    ],
)
def test_a_plane_named_unlike_the_rest(cli, tmp_path, names, flags, used):
    files.save_folder(tmp_path / "a", STACK[2:][: len(names)], [f"{n}.png" for n in names])
    assert cli("reconstruct", "a", "-o", "p.npy", *QUICK, *FLAGS, *flags).status == 0
    np.testing.assert_allclose(np.load("p.npy"), clean_phase(STACK[used], Z_UM[used]), atol=1e-4)


def test_a_flat_among_the_planes_is_no_doubtful_plane(cli, tmp_path):
    files.save_folder(tmp_path / "a", [*STACK[2:5], STACK[3]], [f"{n}.png" for n in "123w"])
    flags = (*QUICK, *FLAGS, "--z-step-um", 1.5, "--flat", "a/w.png")
    assert cli("reconstruct", "a", "-o", "p.npy", *flags).status == 0


def test_images_named_together_are_one_stack_in_that_order(cli, tmp_path):
    names = ["under.png", "focus.png", "over.png"]
    files.save_folder(tmp_path, STACK[2:5], names)
    assert cli("reconstruct", *names, "-o", "p.npy", *QUICK, *FLAGS, "--z-step-um", 1.5).status == 0
    np.testing.assert_allclose(np.load("p.npy"), clean_phase(STACK[2:5], Z_UM[2:5]), atol=1e-4)


def test_dark_flat_and_background_files(cli, tmp_path):
    empty, flat = render(height_rad=0.2, seed=1), 2000 + render(seed=2)[3] // 100
    save_run(tmp_path / "a", [STACK])
    save_run(tmp_path / "empty", [empty[::-1]], Z_UM[::-1])
    files.save_tiff(tmp_path / "dark.tif", np.array([flat * 0 + level for level in (90, 110)]))
    files.save_folder(tmp_path, [flat], ["flat.png"])
    flags = ("--dark", "dark.tif", "--flat", "flat.png", "--background", "empty")
    assert cli("reconstruct", "a", "-o", "phase.npy", *QUICK, *flags).status == 0
    expected = clean_phase(dark=100, flat=flat, background=empty)
    np.testing.assert_allclose(np.load("phase.npy"), expected, atol=1e-4)
    save_run(tmp_path / "other", [empty], [2 * z for z in Z_UM])
    assert "other z" in cli("reconstruct", "a", "-o", "b.npy", "--background", "other").stderr


@pytest.mark.parametrize(
    ("data", "flags", "cause"),
    [
        (STACK, (), "--z-step-um), the wavelength (--wavelength-nm), the pixel size"),
        (STACK, (*FLAGS, "--z-um", "-1,0,1"), "7 planes but there are 3 z values"),
        (STACK[0], (*FLAGS, "--z-um", "0"), "one plane"),
        (STACK * np.nan, (*FLAGS, *Z_FLAG), "NaN"),
        (STACK * 0, (*FLAGS, *Z_FLAG), "blank"),
        (STACK, (*FLAGS, "--z-step-um", 2e-6), "metres"),
        (STACK, (*FLAGS, *Z_FLAG, "--z-step-um", 2), "not both"),
        (STACK, (*FLAGS, *Z_FLAG, "--focus-um", "middle"), "--focus-um"),
        (STACK, (*FLAGS, *Z_FLAG, "--flat", "nowhere.tif"), "nowhere.tif"),
        (STACK, (*FLAGS, *Z_FLAG, "--method", "tie"), "Choose from"),
        (STACK, (*FLAGS, *Z_FLAG, "-o", "phase.png"), "must end in"),
        (STACK, (*FLAGS, *Z_FLAG, "-o", "a.npy", "--overwrite"), "is an input"),
        (STACK, (*FLAGS, *Z_FLAG, "-o", "a.npy/phase.tif"), "Cannot write"),
        (STACK, ("--model", "any", "--flip-z"), "does not apply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_a_message_and_leaves_nothing(cli, tmp_path, data, flags, cause):
    np.save("a.npy", data)
    done = cli("reconstruct", "a.npy", "-o", "out/phase.tif", *flags)
    assert done.status == 1
    assert cause in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a.npy"]
    np.testing.assert_array_equal(np.load("a.npy"), data)


@pytest.mark.parametrize("output", ["phase.tif", "phase.npy", "phase.ome.zarr"])
def test_only_the_same_data_and_settings_count_as_done(cli, solves, output):
    command = ("reconstruct", "a.npy", "-o", output, *QUICK, *FLAGS, *Z_FLAG, "--flat", "flat.npy")
    np.save("a.npy", STACK)
    np.save("flat.npy", STACK[3])
    assert cli(*command).status == 0
    np.save("a.npy", STACK)
    assert (cli(*command, "--json").json["results"][0]["status"], len(solves)) == ("skipped", 1)
    assert "another na." in cli(*command, "--na", 0.4).stderr
    np.save("flat.npy", STACK[3] + 1)
    assert "another flat." in cli(*command).stderr
    np.save("a.npy", STACK + 1)
    refused = cli(*command)
    assert (refused.status, len(solves)) == (1, 1)
    assert "another input, flat." in refused.stderr
    assert (cli(*command, "--overwrite").status, len(solves)) == (0, 2)


def test_a_quoted_tilde_is_the_home_folder(cli, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "me"))
    cli("reconstruct", save_run(tmp_path / "a", [STACK]), "-o", "~/{name}.tif", *QUICK)
    assert (tmp_path / "me/a.tif").is_file()


def test_a_foreign_output_is_an_error(cli, tmp_path):
    save_run(tmp_path / "a", [STACK])
    (tmp_path / "phase.tif").write_text("mine")
    done = cli("reconstruct", "a", "-o", "phase.tif", *QUICK)
    assert (done.status, (tmp_path / "phase.tif").read_text()) == (1, "mine")
    assert "--overwrite" in done.stderr


def test_a_result_saved_among_the_planes_is_not_taken_for_one(cli, tmp_path):
    files.save_folder(tmp_path / "a", STACK, [f"{i}.tif" for i in range(7)])
    command = ("reconstruct", "a", "-o", "a/7.tif", *QUICK, *FLAGS, *Z_FLAG, "--json")
    assert [cli(*command).json["results"][0]["status"] for _ in "12"] == ["done", "skipped"]


@pytest.mark.parametrize(
    ("output", "pattern"),
    [("out", "out/{}.ome.zarr"), ("out/{name}.tif", "out/{}.tif"), ("out/p.npy", "out/p-{}.npy")],
)
def test_many_inputs_and_positions_and_one_bad_file(cli, tmp_path, output, pattern):
    for day in ("mon", "tue"):
        (tmp_path / day).mkdir()
        files.save_tiff(tmp_path / day / "cells.tif", STACK)
    files.save_micro_manager(tmp_path / "m.ome.tif", np.array([STACK, STACK[::-1]]), Z_UM)
    (tmp_path / "cut.tif").write_bytes((tmp_path / "mon/cells.tif").read_bytes()[:9000])
    inputs = ("cut.tif", "mon/cells.tif", "tue", "m.ome.tif")
    done = cli("reconstruct", *inputs, "-o", output, *QUICK, *FLAGS, *Z_FLAG, "--json")
    assert (done.status, done.json["ok"]) == (1, False)
    assert "cut.tif is cut off" in done.stderr
    names = ["mon-cells", "tue-cells", "m-position0", "m-position1"]
    assert sorted((tmp_path / "out").iterdir()) == sorted(
        tmp_path / pattern.format(n) for n in names
    )
    last = open_result(pattern.format(names[-1]))[0].phase
    np.testing.assert_allclose(last, clean_phase(STACK[::-1]), atol=1e-4)


def test_a_folders_background_and_earlier_results_are_not_inputs(cli, tmp_path):
    for name, stack in {"a": STACK, "b": STACK, "empty": render(height_rad=0, seed=1)}.items():
        np.save(name, stack)
    flags = (
        "-o",
        "{name}-phase.npy",
        "--background",
        "empty.npy",
        *QUICK,
        *FLAGS,
        *Z_FLAG,
        "--json",
    )
    first = cli("reconstruct", ".", *flags).json["results"]
    again = cli("reconstruct", *sorted(tmp_path.iterdir()), *flags).json["results"]
    assert [result["status"] for result in first + again] == ["done"] * 2 + ["skipped"] * 2


def test_finished_results_are_not_held_in_memory(tmp_path, monkeypatch):
    made, held = [], []

    def watched(*args, **options):
        result = reconstruct(*args, **options)
        made.append(weakref.ref(result.phase))
        return result

    def count(_):
        gc.collect()
        held.append(sum(phase() is not None for phase in made))

    monkeypatch.setattr(stacks, "reconstruct", watched)
    runs = [save_run(tmp_path / name, [STACK]) for name in "abc"]
    reconstruct_files(runs, "out", GP_TIE, on_outcome=count)
    assert held == [0, 0, 0]


def test_a_stopped_time_lapse_carries_on_where_it_was(tmp_path, solves):
    series = [render(height_rad=0.1 * (t + 1)) for t in range(4)]
    run = save_run(tmp_path / "a", series)
    progress = Progress(lambda done, _: progress.cancel() if len(solves) == 3 else None)
    with pytest.raises(Cancelled):
        reconstruct_files(run, "phase.npy", GP_TIE, progress=progress)
    assert not (tmp_path / "phase.npy").exists()
    reconstruct_files(run, "phase.npy", GP_TIE)
    assert len(solves) <= 5
    np.testing.assert_allclose(np.load("phase.npy"), [clean_phase(s) for s in series], atol=1e-4)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "phase.npy"]


@pytest.mark.parametrize(("patience_s", "most_files"), [(0, 3), (1e9, 0)])
def test_quick_time_points_share_a_part_file(tmp_path, monkeypatch, patience_s, most_files):
    monkeypatch.setattr(parts, "MOST_UNSAVED_S", patience_s - 1)
    counts = []
    progress = Progress(lambda *_: counts.append(len(list(tmp_path.glob(".*.parts/*.npy")))))
    series = [render(seed=t) for t in range(4)]
    reconstruct_files(save_run(tmp_path / "a", series), "p.tif", GP_TIE, progress=progress)
    assert max(counts) == most_files
    np.testing.assert_allclose(
        open_result("p.tif").phase, list(map(clean_phase, series)), atol=1e-4
    )


def test_a_job_reads_its_dark_once(tmp_path, monkeypatch):
    reads = []
    monkeypatch.setattr(shared, "read_image", lambda *given: reads.append(given) or 0 * STACK[0])
    runs = [save_run(tmp_path / name, [STACK, STACK]) for name in "ab"]
    dark = files.save_tiff(tmp_path / "dark.tif", 0 * STACK)
    assert len(reconstruct_files(runs, "out", Settings("gp-tie", dark=dark))) == 2
    assert len(reads) == 1


def test_a_doubt_about_a_late_time_point_is_told(tmp_path):
    noise = np.random.default_rng(0).permuted(STACK, axis=0)
    (outcome,) = reconstruct_files(save_run(tmp_path / "a", [STACK, noise, noise]), "o", GP_TIE)
    assert any(note.startswith("At t=1 and 1 more: This phase does not") for note in outcome.notes)


def test_an_option_that_contradicts_the_file_is_pointed_out(cli, tmp_path):
    save_run(tmp_path / "a", [STACK])
    command = ("reconstruct", "a", "-o", "p.npy", *QUICK, *FLAGS, "--overwrite")
    assert "overrule" not in cli(*command, *Z_FLAG).stdout
    said = cli(*command, "--z-step-um", 4, "--pixel-um", 0.2).stdout
    assert "overrule the input's: pixel_um = 0.4, z from -12 to 12 µm" in said


def test_a_cause_that_many_inputs_share_is_told_once(cli, tmp_path):
    for name in "abc":
        np.save(name, STACK)
    said = cli("reconstruct", ".", "-o", "out").stderr
    assert said.count("--wavelength-nm") == 1
    assert "The same goes for b.npy, c.npy" in said


@pytest.mark.parametrize(
    ("name", "save", "output"),
    [("a.tif", files.save_tiff, "{name}.tif"), ("a.ome.zarr", files.save_ome_zarr, ".")],
)
def test_a_made_up_name_never_replaces_raw_frames(cli, tmp_path, name, save, output):
    np.save("a.npy", STACK)
    save(tmp_path / name, STACK)
    done = cli("reconstruct", "a.npy", "-o", output, *QUICK, *FLAGS, *Z_FLAG, "--overwrite")
    assert "holds raw frames" in done.stderr
    with open_source(name) as source:
        np.testing.assert_array_equal(source.stacks[0][6], STACK[6])


def test_a_growing_run_is_partial_and_then_completed(tmp_path, solves):
    run = save_run(tmp_path / "a", [STACK], timepoints=2)
    with pytest.raises(Incomplete, match="1 of its 2 time points"):
        reconstruct_files(run, "phase.ome.zarr", GP_TIE)
    with RunWriter.resume(run) as writer:
        for z, frame in enumerate(STACK):
            writer.write_frame(frame, 1, 0, z)
    (outcome,) = reconstruct_files(run, "phase.ome.zarr", GP_TIE)
    assert (outcome.status, outcome.timepoints, len(solves)) == ("done", 2, 2)
    np.testing.assert_allclose(open_result("phase.ome.zarr").phase, [clean_phase()] * 2, atol=1e-4)


def test_a_bad_time_point_is_nan_and_the_job_is_not_whole(cli, tmp_path):
    save_run(tmp_path / "a", [STACK * 0, STACK])
    for _ in range(2):
        done = cli("reconstruct", "a", "-o", "phase.tif", *QUICK)
        assert done.status == 1
        assert "t=0" in done.stderr
    first, second = tifffile.imread("phase.tif")
    assert np.isnan(first).all()
    np.testing.assert_allclose(second, clean_phase(), atol=1e-4)


def test_a_cluster_gives_the_same_results(tmp_path):
    distributed = pytest.importorskip("distributed")
    series = [render(seed=t) for t in range(9)]
    shutil.copytree(save_run(tmp_path / "a", series), tmp_path / "b")
    save_run(tmp_path / "blank", [STACK * 0])
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **options) as local:
        with pytest.raises(Incomplete, match="is blank") as failure:
            reconstruct_files(
                ["a", "b", "blank"], "{name}.npy", GP_TIE, False, local.scheduler_address
            )
        assert local.scheduler.n_tasks > 3
    assert sorted(outcome.status for outcome in failure.value.outcomes) == [
        "done",
        "done",
        "failed",
    ]
    for name in ("a.npy", "b.npy"):
        np.testing.assert_allclose(np.load(name), [clean_phase(s) for s in series], atol=1e-4)


def test_a_scheduler_that_does_not_answer_is_a_plain_error(cli, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_S", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        run = save_run(tmp_path / "a", [STACK])
        done = cli("reconstruct", run, "-o", "p.npy", "--scheduler", address)
    assert done.status == 1
    assert "No Dask scheduler answers" in done.stderr


@pytest.mark.parametrize(
    ("flags", "unwanted"),
    [(Z_FLAG, "scipy skimage tensorstore matplotlib h5py distributed"), ((), "torch")],
)
def test_a_quick_job_imports_little_and_a_refusal_not_even_torch(tmp_path, flags, unwanted):
    files.save_tiff(tmp_path / "a.tif", STACK)
    script = (
        "import atexit, sys; from phasescope.cli.app import main; "
        "atexit.register(lambda: print(*sys.modules)); main(sys.argv[1:])"
    )
    arguments = map(str, ("reconstruct", "a.tif", "-o", "p.tif", *QUICK, *FLAGS, *flags))
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    assert done.returncode == (not flags)
    assert not set(unwanted.split()) & set(done.stdout.split())


def test_a_phase_that_explains_nothing_says_so(cli, tmp_path):
    files.save_npy(tmp_path / "a.npy", STACK)
    for factor, doubted in ((1, False), (1000, True)):
        z_um = ",".join(str(factor * z) for z in Z_UM)
        said = cli("reconstruct", "a.npy", "-o", f"{factor}.npy", *QUICK, *FLAGS, "--z-um", z_um)
        assert ("does not explain the frames" in said.stdout) == doubted


@pytest.mark.parametrize("focus_um", [0.0, 10.0])
def test_a_files_z_that_start_at_zero_need_not_start_in_focus(cli, tmp_path, focus_um):
    stated = 2.0 * np.arange(11)
    stack = render(stated - focus_um)
    files.save_tiff(tmp_path / "a.ome.tif", stack, metadata=files.ome_metadata(stated.tolist()))
    assert cli("reconstruct", "a.ome.tif", "-o", "p.npy", *QUICK, *FLAGS).status == 0
    np.testing.assert_allclose(np.load("p.npy"), clean_phase(stack, stated - focus_um), atol=0.02)


def test_two_planes_that_gp_tie_cannot_explain_get_the_warning_too(cli, outside_data):
    flags = ("--wavelength-nm", 550, "--pixel-um", 0.2325, "--na", 0.4, "--z-um", "0,-1")
    done = cli("reconstruct", outside_data / "microlenses", "-o", "p.npy", *QUICK, *flags, "--json")
    (result,) = done.json["results"]
    warned = any("does not explain" in note for note in result["notes"])
    assert warned == (result["quality"]["explained"] < 0.2)
