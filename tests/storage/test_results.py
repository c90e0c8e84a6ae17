import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr
from support.stack_files import render, save_run

from phasescope.optics import InputError, PhaseResult
from phasescope.storage import (
    Run,
    SweepRun,
    is_result,
    open_result,
    open_source,
    save_result,
    verify_run,
)

FIXTURES = Path(__file__).parents[1] / "fixtures"
RAMP = np.arange(12, dtype=np.float32).reshape(3, 4)
RESULT = PhaseResult(RAMP, -RAMP, 0.31, 0.65, "gp-tie", {"z": [1]}, {"noise": 0.1}, ("5 µm\nNote",))
ENDINGS = [".ome.zarr", ".tif", ".npy"]
PLAIN_READERS = {
    ".ome.zarr": lambda path: zarr.open_group(path, mode="r")["0"][:],
    ".tif": tifffile.imread,
    ".npy": np.load,
}


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_result_reads_back_here_and_in_other_programs(tmp_path, ending, count):
    path = tmp_path / f"phase{ending}"
    results = [replace(RESULT, phase=RAMP + t, quality={"noise": t}) for t in range(count)]
    save_result(path, iter(results), count, source={"input": "a"})
    stored = open_result(path)
    assert (len(stored), stored.source, stored.document["unit"]) == (
        count,
        {"input": "a"},
        "radian",
    )
    last = replace(results[-1], absorption=RAMP * np.nan) if ending == ".tif" else results[-1]
    np.testing.assert_equal(vars(stored[count - 1]), vars(last))
    plain = PLAIN_READERS[ending](path)
    np.testing.assert_array_equal(plain, np.squeeze([r.phase for r in results]), strict=True)
    with pytest.raises(InputError, match="is a phase result"):
        open_source(path)


def test_a_tiff_has_the_scale_that_fiji_reads(tmp_path):
    save_result(tmp_path / "a.tif", [RESULT] * 2, interval_s=5)
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        expected = {"unit": "um", "vunit": "rad", "frames": 2, "finterval": 5}
        assert tiff.imagej_metadata.items() >= expected.items()
        assert tiff.pages.first.resolution == pytest.approx((1 / 0.31, 1 / 0.31))


@pytest.mark.parametrize("count", [1, 2])
def test_a_zarr_result_validates(tmp_path, count):
    import yaozarrs

    save_result(tmp_path / "a.ome.zarr", [RESULT] * count)
    for image in ("a.ome.zarr", "a.ome.zarr/absorption"):
        group = yaozarrs.validate_zarr_store(tmp_path / image)
        dataset = group.attrs["ome"]["multiscales"][0]["datasets"][0]
        assert dataset["coordinateTransformations"][0]["scale"][-2:] == [0.31, 0.31]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_failure_midway_leaves_the_old_result(tmp_path, ending):
    path = tmp_path / f"phase{ending}"
    save_result(path, RESULT)

    def interrupted():
        yield replace(RESULT, method="other")
        raise KeyboardInterrupt

    with pytest.raises(InputError, match="--overwrite"):
        save_result(path, RESULT)
    with pytest.raises(KeyboardInterrupt):
        save_result(path, interrupted(), 2, overwrite=True)
    assert open_result(path)[0].method == "gp-tie"
    save_result(path, replace(RESULT, method="other"), overwrite=True)
    assert open_result(path)[0].method == "other"
    assert list(tmp_path.iterdir()) == [path]


def test_a_run_is_never_replaced_by_a_result(tmp_path):
    run = save_run(tmp_path / "run.ome.zarr", [render()])
    with pytest.raises(InputError, match="raw frames"):
        save_result(run, RESULT, overwrite=True)
    assert verify_run(run).ok
    assert not is_result(run)


@pytest.mark.parametrize(
    ("name", "opener"),
    [(f"result-v1{ending}", open_result) for ending in ENDINGS]
    + [("run-v1.ome.zarr", open_source), ("sweep-v1.ome.zarr", SweepRun)],
)
def test_a_newer_format_is_refused(tmp_path, name, opener):
    path = shutil.copytree(FIXTURES, tmp_path / "copy") / name
    stated = path / "zarr.json" if path.is_dir() else path
    stated.write_bytes(stated.read_bytes().replace(b'"format_version": 1', b'"format_version": 2'))
    with pytest.raises(InputError, match="Update phasescope"):
        opener(path)


@pytest.mark.parametrize("ending", ENDINGS)
def test_results_of_format_1_open(ending):
    result = open_result(FIXTURES / f"result-v1{ending}")[0]
    np.testing.assert_array_equal(result.phase, RAMP)
    assert (result.pixel_um, result.method, result.quality) == (0.31, "gp-tie", {"noise": 0.1})
    np.testing.assert_array_equal(result.absorption, RAMP * np.nan if ending == ".tif" else -RAMP)


@pytest.mark.parametrize("ending", ENDINGS)
def test_time_lapse_results_of_format_1_open(ending):
    stored = open_result(FIXTURES / f"time-lapse-v1{ending}")
    np.testing.assert_array_equal(stored.phase, [RAMP, RAMP + 1])
    assert (stored[1].quality, stored.source) == ({"noise": 1}, {"input": "a"})


def test_every_image_in_a_sweep_of_format_1_is_whole():
    checked = verify_run(FIXTURES / "sweep-v1.ome.zarr")
    assert (checked.frames, checked.damaged, checked.damaged_images) == (2, (), ())


def test_a_run_of_format_1_opens():
    run = Run(FIXTURES / "run-v1.ome.zarr")
    assert verify_run(run.path).ok
    assert (run.z_um(), run.header.optics.na) == ((-1.01, 1.99), 0.5)
    np.testing.assert_array_equal(run.frame(z=1), RAMP + 1)
    np.testing.assert_array_equal(run.image("patterns"), RAMP)
    np.testing.assert_array_equal(run.phase().phase, RAMP)
