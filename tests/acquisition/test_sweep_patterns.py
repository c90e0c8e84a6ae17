from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from phasescope.acquisition.sweep.pattern_folder import load_pattern, scan_folder
from phasescope.acquisition.sweep.plan import SweepPlan, split_patterns
from phasescope.optics import InputError, Progress
from phasescope.optics.patterns import generate_pattern

SHAPE = (32, 32)
CLEAN = generate_pattern(1, 0, SHAPE)
COLOUR = np.dstack([CLEAN] * 3)
DEEP = CLEAN.astype(np.uint16) * 257


def picture(values, **options):
    return lambda path: Image.fromarray(values).save(path, **options)


def tiff(values, **options):
    return lambda path: tifffile.imwrite(path, values, **options)


def turned_by_exif():
    exif = Image.Exif()
    exif[0x0112] = 6
    return picture(np.rot90(CLEAN).copy(), exif=exif)


SAME_PICTURE = {
    "grey.png": picture(CLEAN),
    "colour.BMP": picture(COLOUR),
    "opaque.png": picture(np.dstack([COLOUR, np.full(SHAPE, 255, np.uint8)])),
    "palette.gif": picture(CLEAN),
    "deep.png": picture(DEEP),
    "deep.pgm": picture(DEEP),
    "turned.png": turned_by_exif(),
    "lossless.webp": picture(COLOUR, lossless=True),
    "jpeg.jpg": picture(CLEAN, quality=100),
    "really-a-png.jpg": picture(CLEAN, format="PNG"),
    "wide.png": picture(np.pad(CLEAN, ((0, 0), (9, 9)), constant_values=255)),
    "plain.tiff": tiff(CLEAN, compression="lzw"),
    "white-is-zero.tif": tiff(255 - CLEAN, photometric="miniswhite"),
    "big-endian.tif": tiff(DEEP, byteorder=">"),
    "twelve-bit.TIF": tiff((CLEAN * (4095 / 255)).round().astype(np.uint16)),
    "deep-colour.tif": tiff(np.dstack([DEEP] * 3), photometric="rgb"),
    "planar.tif": tiff(np.stack([DEEP] * 3), photometric="rgb", planarconfig="separate"),
    "unit-floats.tif": tiff(CLEAN / 255),
    "floats.tif": tiff(CLEAN.astype(np.float32)),
}


@pytest.mark.parametrize("name", SAME_PICTURE)
def test_a_picture_gives_one_pattern_however_it_was_saved(tmp_path, name):
    SAME_PICTURE[name](tmp_path / name)
    pattern = load_pattern(tmp_path / name, SHAPE)
    assert pattern.dtype == np.uint8
    np.testing.assert_allclose(pattern, CLEAN, atol=2 if name == "jpeg.jpg" else 0)


def test_a_large_photograph_is_averaged_down_and_transparency_is_blank(tmp_path):
    stripes = np.zeros((900, 1200, 4), np.uint8)
    stripes[::2, :, 1], stripes[:, :600, 3] = 200, 255
    Image.fromarray(stripes).save(tmp_path / "large.png")
    pattern = load_pattern(tmp_path / "large.png", SHAPE)
    np.testing.assert_allclose(pattern[:, :12], 0.587 * 100, atol=1)
    assert not pattern[:, 20:].any()


@pytest.fixture
def folder(tmp_path):
    for index, name in enumerate(["b/1.png", "a10.png", "A9.png", "a2.png", ".thumbs/x.png"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(generate_pattern(0, index, 40)).save(tmp_path / name)
    (tmp_path / "a3.png").write_bytes((tmp_path / "a2.png").read_bytes()[:300])
    (tmp_path / "a4.tif").write_bytes(b"")
    tifffile.imwrite(tmp_path / "a5.tif", np.full(SHAPE, np.nan))
    (tmp_path / "._a2.png").write_bytes(b"left by a Mac")
    (tmp_path / "notes.txt").write_text("not an image")
    return tmp_path


def test_a_folder_is_read_in_natural_order_without_its_corrupt_files(folder):
    found = scan_folder(folder, SHAPE, None, Progress())
    assert found.files == ["a2.png", "A9.png", "a10.png", "b/1.png"]
    assert [reason.split()[0] for reason in found.skipped] == ["a3.png", "a4.tif", "a5.tif"]
    assert scan_folder(folder, SHAPE, 2, Progress()).files == ["a2.png", "A9.png"]


def test_linked_folders_are_read_once(folder, tmp_path_factory):
    outer = tmp_path_factory.mktemp("links")
    try:
        for name, target in {"a": folder / "b", "again": folder / "b", "loop": outer}.items():
            (outer / name).symlink_to(target, target_is_directory=True)
    except OSError:
        pytest.skip("This user may not make links.")
    assert scan_folder(outer, SHAPE, None, Progress()).files == ["a/1.png"]


@pytest.mark.parametrize("peak", [1.02, 2 * np.pi])
def test_floats_in_no_usual_range_do_not_become_black(tmp_path, peak):
    ramp = np.linspace(0, 1, np.prod(SHAPE)).reshape(SHAPE)
    tifffile.imwrite(tmp_path / "a.tif", peak * ramp)
    np.testing.assert_allclose(load_pattern(tmp_path / "a.tif", SHAPE), 255 * ramp, atol=1)


def test_a_folder_that_cannot_supply_the_patterns_is_refused(folder, tmp_path_factory):
    for place, count, cause in [
        (folder, 5, "4 usable images"),
        (folder / "absent", None, "no folder"),
        (tmp_path_factory.mktemp("empty"), None, "no images"),
    ]:
        with pytest.raises(InputError, match=cause):
            scan_folder(place, SHAPE, count, Progress())


def test_the_split_is_the_papers_and_follows_the_seed():
    split = split_patterns(list(range(10_000)), seed=0)
    assert (len(split["validation"]), len(split["test"])) == (450, 50)
    assert split == split_patterns(list(range(10_000)), seed=0)
    assert split != split_patterns(list(range(10_000)), seed=1)


@given(st.lists(st.integers(0, 30), min_size=1, max_size=80), st.integers(0, 99))
def test_no_picture_is_in_two_splits(identities, seed):
    split = split_patterns(identities, seed)
    train = set(range(len(identities))) - {*split["test"], *split["validation"]}
    pictures = [{identities[t] for t in part} for part in (train, *split.values())]
    assert sum(map(len, pictures)) == len(set(identities))
    assert all(pictures) if len(set(identities)) >= 3 else train


@pytest.mark.parametrize(
    "plan",
    [{"count": 0}, {"seed": -1}, {"photons": ()}, {"photons": (1, 1)}, {"photons": (np.nan,)}],
)
def test_a_senseless_plan_is_refused(plan):
    with pytest.raises(InputError):
        SweepPlan(**plan)


def test_what_is_skipped_is_explained_and_a_locked_subfolder_stops_nothing(folder, monkeypatch):
    (folder / "empty.jpg").touch()
    (folder / "phone.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    listing = Path.iterdir

    def locked(path):
        if path.name == "b":
            raise PermissionError(13, "Access is denied")
        return listing(path)

    monkeypatch.setattr(Path, "iterdir", locked)
    found = scan_folder(folder, SHAPE, None, Progress())
    assert found.files == ["a2.png", "A9.png", "a10.png"]
    assert found.skipped[0] == "The folder b cannot be read: Access is denied"
    assert "empty, damaged" in found.skipped[-2] and "export it as JPEG" in found.skipped[-1]
