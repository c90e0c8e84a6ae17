"""Folders as people leave them, and lists of files as a shell expands them."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr
from support import stack_files as files
from support.stack_files import Z_UM, render

from phasescope.optics import InputError
from phasescope.storage import find_inputs, open_source

STACK = render()
NUMBERED = [f"img{i}.tif" for i in range(7, 14)]


def planes_of(given):
    with open_source(given) as source:
        (stack,) = source.stacks
        return np.array([stack[i] for i in range(len(stack))]), stack, source.notes


def test_a_shells_list_is_read_as_its_folder_whatever_lies_there(tmp_path):
    files.save_folder(tmp_path, [*STACK, STACK[0]], [*NUMBERED, "sample.tif"])
    (tmp_path / "notes.txt").touch()
    (given,) = find_inputs(sorted(tmp_path.iterdir()))
    np.testing.assert_array_equal(planes_of(given)[0], STACK)
    files.save_folder(tmp_path / "old", STACK[:3], NUMBERED[:3])
    assert find_inputs(sorted(tmp_path.iterdir())) == [tmp_path]
    assert "old, sample.tif" in planes_of(tmp_path)[2][-1]


def test_a_shells_list_of_one_image_a_folder_is_put_in_order(tmp_path):
    for number, plane in enumerate(STACK, 7):
        files.save_folder(tmp_path / f"step{number}", [plane], ["image.tif"])
    np.testing.assert_array_equal(planes_of(sorted(tmp_path.glob("*/image.tif")))[0], STACK)


def test_two_numbered_planes_are_put_in_order(tmp_path):
    files.save_folder(tmp_path, STACK[:2], ["9.png", "10.png"])
    np.testing.assert_array_equal(planes_of(sorted(tmp_path.iterdir()))[0], STACK[:2])


def test_words_in_alphabetical_order_are_no_order_of_planes(tmp_path):
    files.save_folder(tmp_path, STACK[2:5], ["under.tif", "focus.tif", "over.tif"])
    assert "no order" in planes_of(sorted(tmp_path.iterdir()))[1].order_doubt
    assert planes_of(sorted(tmp_path.iterdir(), reverse=True))[1].order_doubt is None


def test_snapshots_and_settings_hide_no_stack(tmp_path):
    files.save_folder(tmp_path, STACK[:2], ["snap1.png", "snap2.png"])
    files.save_npy(tmp_path / "z.npy", np.array(Z_UM))
    files.save_matlab(tmp_path / "settings.mat", {"z": Z_UM})
    inner = files.save_folder(tmp_path / "cell", STACK, NUMBERED)
    assert find_inputs([tmp_path]) == [inner]


def test_what_cannot_be_read_is_named_and_hides_no_stack(tmp_path):
    good = files.save_tiff(tmp_path / "a.tif", STACK)
    for name in ("a.czi", "b.tif", "c.tif", "d.nd2", "notes.txt"):
        (tmp_path / name).write_bytes(good.read_bytes()[:9000])
    expected = [tmp_path / name for name in ("a.tif", "b.tif", "c.tif", "d.nd2")]
    assert find_inputs([tmp_path]) == expected
    assert tmp_path / "notes.txt" not in find_inputs(sorted(tmp_path.iterdir()))


def test_linked_folders_count_once(tmp_path):
    elsewhere = files.save_folder(tmp_path / "elsewhere", STACK, NUMBERED)
    (day := tmp_path / "day").mkdir()
    try:
        for name, target in {"a": elsewhere, "latest": elsewhere, "up": tmp_path}.items():
            (day / name).symlink_to(target, target_is_directory=True)
    except OSError:
        pytest.skip("This user may not make links.")
    assert [found.resolve() for found in find_inputs([day])] == [elsewhere]


@pytest.mark.parametrize("lengths", [{}, {"z": np.array(Z_UM) * 1e-6}])
@pytest.mark.parametrize("save", [files.save_matlab, files.save_matlab_73])
def test_a_mat_file_from_python_has_its_planes_first(tmp_path, save, lengths):
    planes, stack, _ = planes_of(save(tmp_path / "a.mat", {"I": STACK} | lengths))
    np.testing.assert_array_equal(planes, STACK)
    assert stack.z_um == (Z_UM if lengths else None)


def test_counts_that_wrapped_round_are_refused(tmp_path):
    wrapped = (1.6 * STACK).astype(np.uint16).view(np.int16)
    with pytest.raises(InputError, match="saved as signed"):
        planes_of(files.save_tiff(tmp_path / "a.tif", wrapped))


def test_frames_that_we_cannot_read_are_named_and_not_passed_over(tmp_path):
    files.save_tiff(tmp_path / "a.tif", STACK)
    zarr.save_array(tmp_path / "b.zarr", STACK, zarr_format=2)
    for name in ("c.npz", "calibration.npz"):
        np.savez(tmp_path / name, STACK)
    for z_um, plane in zip(Z_UM, STACK, strict=True):
        files.save_folder(tmp_path / "d" / f"z{z_um}", [plane], ["image.png"])
    first, *others = find_inputs([tmp_path])
    assert first.name == "a.tif"
    for given, remedy in zip(others, ["bare Zarr", "as TIFF", "one to a folder"], strict=True):
        with pytest.raises(InputError, match=remedy):
            open_source(given)


def test_opening_a_folder_parses_each_plane_once(tmp_path, monkeypatch):
    files.save_folder(tmp_path, STACK, NUMBERED)
    opened, parse = [], tifffile.TiffFile.__init__
    monkeypatch.setattr(
        tifffile.TiffFile, "__init__", lambda tiff, path: opened.append(path) or parse(tiff, path)
    )
    open_source(tmp_path)
    assert len(opened) == len(NUMBERED)


def test_a_locked_folder_stops_no_other_and_the_bin_is_not_searched(tmp_path, monkeypatch):
    good, locked, _ = (
        files.save_folder(tmp_path / name, STACK, NUMBERED) for name in ("a", "b", "$RECYCLE.BIN")
    )
    listing = Path.iterdir

    def guarded(folder):
        if folder == locked:
            raise PermissionError(13, "Permission denied", str(folder))
        return listing(folder)

    monkeypatch.setattr(Path, "iterdir", guarded)
    assert find_inputs([tmp_path]) == [good, locked]
    with pytest.raises(InputError, match="Permission denied"):
        open_source(locked)


@pytest.mark.parametrize(("ending", "separator"), [("csv", ","), ("txt", "\t"), ("asc", " ")])
def test_planes_saved_as_text_are_named_but_tables_and_settings_are_not(
    tmp_path, ending, separator
):
    good = files.save_tiff(tmp_path / "a.tif", STACK)
    np.savez(tmp_path / "settings.npz", z=Z_UM)
    for folder, table in {"b": STACK[0], "measurements": STACK[0, :, :5]}.items():
        (tmp_path / folder).mkdir()
        for plane in range(3):
            np.savetxt(tmp_path / folder / f"{plane}.{ending}", table, delimiter=separator)
    assert find_inputs([tmp_path]) == [good, tmp_path / "b"]
    with pytest.raises(InputError, match="planes as text"):
        open_source(tmp_path / "b")
