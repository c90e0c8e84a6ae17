import json
import re
import struct
import tracemalloc

import imagecodecs
import numpy as np
import pytest
import tifffile
from support import stack_files as files
from support.stack_files import Z_UM, render

from phasescope.optics import InputError
from phasescope.storage import find_inputs, open_source, read_image

STACK = render()
COLOUR = np.stack([STACK - 7, STACK, STACK + 7], axis=-1)
PIXEL = {"pixel_um": 0.4}
MATLAB = files.matlab_variables(STACK)
BY_MATLAB = {"z_um": Z_UM, "optics": PIXEL | {"wavelength_um": 0.6}}

# name: (how it is saved, what the file states)
FORMS = {
    "plain.tif": (lambda p: files.save_tiff(p, STACK), {}),
    "bare.TIF": (lambda p: files.save_tiff(p, STACK, metadata=None), {}),
    "big-endian.tif": (lambda p: files.save_tiff(p, STACK, byteorder=">"), {}),
    "bigtiff.tiff": (lambda p: files.save_tiff(p, STACK, bigtiff=True), {}),
    "lzw.tif": (lambda p: files.save_tiff(p, STACK, compression="lzw"), {}),
    "tiled.tif": (lambda p: files.save_tiff(p, STACK, tile=(32, 32), compression="zlib"), {}),
    "float.tif": (lambda p: files.save_tiff(p, STACK.astype(np.float32)), {}),
    "appended.tif": (lambda p: files.save_pages(p, STACK), {}),
    "72-dpi.tif": (lambda p: files.save_tiff(p, STACK, resolution=(72, 72)), {}),
    "rgb.tif": (lambda p: files.save_tiff(p, COLOUR, photometric="rgb"), {}),
    "rgb-planar.tif": (
        lambda p: files.save_tiff(
            p, np.moveaxis(COLOUR, -1, 1), photometric="rgb", planarconfig="separate"
        ),
        {},
    ),
    "imagej.tif": (lambda p: files.save_imagej(p, STACK), {"z_step_um": 2, "optics": PIXEL}),
    "imagej-one-directory.tif": (
        lambda p: files.save_imagej(p, STACK, truncate=True, byteorder=">"),
        {"z_step_um": 2, "optics": PIXEL},
    ),
    "imagej-as-frames.tif": (lambda p: files.save_imagej(p, STACK, "TYX"), {"optics": PIXEL}),
    "imagej-uncalibrated.tif": (lambda p: files.save_tiff(p, STACK, imagej=True), {}),
    "imagej-only-z.tif": (
        lambda p: files.save_tiff(
            p, STACK, imagej=True, metadata={"axes": "ZYX", "unit": "um", "spacing": 2}
        ),
        {"z_step_um": 2},
    ),
    "only-z.zarr": (lambda p: files.save_ome_zarr(p, STACK, scale=(2, 1, 1)), {"z_step_um": 2}),
    "stack.ome.tif": (
        lambda p: files.save_tiff(p, STACK, metadata=files.ome_metadata(Z_UM)),
        {"z_um": Z_UM, "optics": PIXEL},
    ),
    "1-um.ome.tif": (
        lambda p: files.save_tiff(p, STACK, metadata={"axes": "ZYX", "PhysicalSizeZ": 1}),
        {"z_step_um": 1},
    ),
    "no-stage.ome.tif": (
        lambda p: files.save_tiff(p, STACK, metadata=files.ome_metadata([0] * 7)),
        {"optics": PIXEL},
    ),
    "mm_MMStack_Pos0.ome.tif": (
        lambda p: files.save_micro_manager(p, STACK[None], Z_UM),
        {"z_um": Z_UM, "optics": PIXEL},
    ),
    "mm-tags.tif": (
        lambda p: files.save_pages(
            p, STACK, lambda i: files.micro_manager_tags(Z_UM[i]), metadata=None
        ),
        {"z_um": Z_UM, "optics": PIXEL},
    ),
    "v4.zarr": (lambda p: files.save_ome_zarr(p, STACK, "0.4"), {"z_step_um": 2, "optics": PIXEL}),
    "big-endian.zarr": (
        lambda p: files.save_ome_zarr(p, STACK.astype(">u2"), "0.4"),
        {"z_step_um": 2, "optics": PIXEL},
    ),
    "v5.ome.zarr": (
        lambda p: files.save_ome_zarr(
            p, STACK[None, None], "0.5", "tczyx", (1, 1, 2, 0.4, 0.4), (0, 0, -4, 0, 0)
        ),
        {"z_um": (-4, -2, 0, 2, 4, 6, 8), "optics": PIXEL},
    ),
    "unscaled.zarr": (lambda p: files.save_ome_zarr(p, STACK, scale=(1, 1, 1)), {}),
    "array.npy": (lambda p: files.save_npy(p, STACK), {}),
    "fortran.npy": (lambda p: files.save_npy(p, np.asfortranarray(STACK.astype(">f8"))), {}),
    "planes-last.npy": (lambda p: files.save_npy(p, np.moveaxis(STACK, 0, -1)), {}),
    "colour.npy": (lambda p: files.save_npy(p, COLOUR), {}),
    "v5.mat": (lambda p: files.save_matlab(p, MATLAB), BY_MATLAB),
    "v7.mat": (lambda p: files.save_matlab(p, MATLAB, do_compression=True), BY_MATLAB),
    "v73.mat": (lambda p: files.save_matlab_73(p, MATLAB), BY_MATLAB),
    "no-unit.mat": (lambda p: files.save_matlab(p, {"I": MATLAB["Ividmeas"], "z": Z_UM}), {}),
    "named-unit.mat": (
        lambda p: files.save_matlab(p, {"I": MATLAB["Ividmeas"], "z_um": Z_UM, "NA": 0.5}),
        {"z_um": Z_UM, "optics": {"na": 0.5}},
    ),
}


def planes(stack):
    return np.array([stack[i] for i in range(len(stack))])


def only_stack(path, **options):
    with open_source(path, **options) as source:
        (stack,) = source.stacks
        return stack, planes(stack)


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_pixels_and_only_what_it_states(tmp_path, name):
    save, stated = FORMS[name]
    stack, pixels = only_stack(save(tmp_path / name))
    np.testing.assert_array_equal(pixels, STACK)
    assert pixels.dtype.isnative
    assert stack.z_um == stated.get("z_um")
    assert stack.z_step_um == stated.get("z_step_um")
    assert stack.optics == stated.get("optics", {})


@pytest.mark.parametrize("kept", [0.02, 0.3, 0.6, 0.9])
@pytest.mark.parametrize("name", [name for name in FORMS if not name.endswith("zarr")])
def test_a_cut_off_file_is_refused_on_opening(tmp_path, name, kept):
    path = FORMS[name][0](tmp_path / name)
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(InputError, match="cut off"):
        open_source(path)


def test_three_planes_that_tifffile_saved_as_colour_are_planes(tmp_path):
    path = files.save_tiff(
        tmp_path / "a.tif", STACK[:3], photometric="rgb", planarconfig="separate"
    )
    np.testing.assert_array_equal(only_stack(path)[1], STACK[:3])


def test_a_hyperstack_splits_by_time_and_asks_for_the_channel(tmp_path):
    data = np.array([[[plane + 10 * t + c for c in range(2)] for plane in STACK] for t in range(3)])
    path = files.save_imagej(tmp_path / "a.tif", data, "TZCYX", truncate=True)
    with pytest.raises(InputError, match=r"2 channels.*--channel"):
        open_source(path)
    with open_source(path, channel=2) as source:
        assert [stack.timepoint for stack in source.stacks] == [0, 1, 2]
        np.testing.assert_array_equal(planes(source.stacks[2]), STACK + 21)


def test_ome_positions_keep_their_own_z(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        for p in range(2):
            z_um = [100 * p + 10 * t + z for t in range(2) for z in Z_UM]
            tiff.write(np.array([STACK + p] * 2), metadata=files.ome_metadata(z_um, "TZYX"))
    with open_source(tmp_path / "a.ome.tif") as source:
        last = source.stacks[-1]
        assert (len(source.stacks), last.position, last.timepoint) == (4, "position1", 1)
        assert last.z_um == tuple(110 + z for z in Z_UM)
        np.testing.assert_array_equal(planes(last), STACK + 1)


def test_an_ome_data_set_that_spans_files(tmp_path):
    xml = tifffile.OmeXml(UUID="urn:uuid:0")
    xml.addimage("uint16", STACK.shape, (7, 1, 1, 48, 64, 1), axes="ZYX", PhysicalSizeX=0.4)
    data = "".join(
        f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="s{z}.ome.tif">urn:uuid:{z}</UUID></TiffData>'
        for z in range(7)
    )
    text = re.sub("<TiffData.*?/>", data, xml.tostring())
    for z, plane in enumerate(STACK):
        own = text.replace('UUID="urn:uuid:0"', f'UUID="urn:uuid:{z}"')
        files.save_tiff(tmp_path / f"s{z}.ome.tif", plane, description=own, metadata=None)
    for given in (tmp_path / "s3.ome.tif", tmp_path):
        stack, pixels = only_stack(given)
        np.testing.assert_array_equal(pixels, STACK)
        assert stack.optics == PIXEL
    (tmp_path / "s5.ome.tif").unlink()
    with pytest.raises(InputError, match="missing"):
        open_source(tmp_path / "s3.ome.tif")


@pytest.mark.parametrize("ending", ["png", "bmp", "jpg"])
def test_a_cut_off_picture_is_refused(tmp_path, ending):
    path = files.save_folder(tmp_path, STACK[:1].astype(np.uint8), [f"a.{ending}"]) / f"a.{ending}"
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match="cut off"):
        read_image(path)


def test_micro_manager_positions(tmp_path):
    path = files.save_micro_manager(
        tmp_path / "a_MMStack.ome.tif", np.array([STACK, STACK + 1]), Z_UM
    )
    with open_source(path) as source:
        assert [stack.position for stack in source.stacks] == ["position0", "position1"]
        assert source.stacks[1].z_um == Z_UM
        np.testing.assert_array_equal(planes(source.stacks[1]), STACK + 1)


def test_a_zarr_collection_gives_positions(tmp_path):
    (tmp_path / "zarr.json").write_text(json.dumps({"zarr_format": 3, "node_type": "group"}))
    for name in ("10", "2"):
        files.save_ome_zarr(tmp_path / name, STACK)
    with open_source(tmp_path) as source:
        assert [stack.position for stack in source.stacks] == ["2", "10"]


@pytest.mark.parametrize("name", ["a.ome.zarr", "a.ome.tiff"])
def test_the_step_that_ome_writers_invents_for_uneven_z_is_not_believed(tmp_path, name):
    ome_writers = pytest.importorskip("ome_writers")
    import useq

    sequence = useq.MDASequence(z_plan={"relative": list(Z_UM)})
    settings = ome_writers.AcquisitionSettings(
        root_path=str(tmp_path / name),
        dtype="uint16",
        **ome_writers.useq_to_acquisition_settings(sequence, 64, 48, pixel_size_um=0.4),
    )
    with ome_writers.create_stream(settings) as stream:
        for plane in STACK:
            stream.append(plane)
    stack, pixels = only_stack(tmp_path / name)
    np.testing.assert_array_equal(pixels, STACK)
    assert (stack.z_um, stack.z_step_um, stack.optics) == (None, None, PIXEL)


def test_a_lost_zarr_chunk_is_not_read_as_zeros(tmp_path):
    path = files.save_ome_zarr(tmp_path / "a.zarr", STACK)
    (path / "s0/c/3/1/1").unlink()
    with pytest.raises(InputError, match="cut off"):
        only_stack(path)


@pytest.mark.parametrize(
    ("names", "z_um"),
    [
        ([f"img{i}.png" for i in range(7, 14)], None),
        ([f"cell_z{i}.tif" for i in range(7, 14)], None),
        ([f"cell_z{i:03}.TIF" for i in (0, 1, 2, 3, 5, 6, 7)], None),
        ([f"scan-z-{i}.png" for i in range(5, 40, 5)], None),
        (
            [f"s_{z:+g}um.png".translate(str.maketrans("-+.", "mpp"))[:-4] + ".png" for z in Z_UM],
            Z_UM,
        ),
        ([f"t{i}.png" for i in range(7)], None),
        ([f"defocused_{z:g}.png" for z in Z_UM], None),
        ([f"On Axis - z={z:g}.png" for z in Z_UM], Z_UM),
        ([f"600nm_z{z:+06.1f}.tif" for z in Z_UM], Z_UM),
        ([f"cell_600nm_{z:g}um.tif" for z in Z_UM], Z_UM),
        ([f"cell z={z * 1000:g} nm.png" for z in Z_UM], Z_UM),
        ([f"phase_z_{z:g}.png".replace("-", "m").replace(".5", "p5") for z in Z_UM], Z_UM),
        ([f"{7 - i}_z{z:g}µm.png".replace(".5", ",5") for i, z in enumerate(Z_UM)], Z_UM),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_folder_is_ordered_by_its_names_and_strays_are_left_out(tmp_path, names, z_um):
    files.save_folder(tmp_path, STACK, names)
    files.save_folder(tmp_path, [STACK[0], STACK[0, :9]], ["Reference.png", "figure 1.tif"])
    for stray in ("LICENSE", "notes.txt", "Thumbs.db", f"._{names[0]}"):
        (tmp_path / stray).write_text("x")
    stack, pixels = only_stack(tmp_path)
    np.testing.assert_array_equal(pixels, STACK)
    assert stack.z_um == z_um


@pytest.mark.parametrize(("ending", "tolerance"), [("bmp", 0), ("png", 0), ("jpg", 12)])
def test_colour_cameras(tmp_path, ending, tolerance):
    grey = (STACK // 200).astype(np.uint8)
    colour = np.stack([grey - 9, grey, grey + 9], axis=-1)
    files.save_folder(tmp_path, colour, [f"{i}.{ending}" for i in range(7)])
    np.testing.assert_allclose(only_stack(tmp_path)[1], grey, atol=tolerance)


def test_16_bit_colour_png_keeps_its_low_bits(tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(COLOUR[0]))
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), STACK[0])


def save_with_tag(path, plane, z_um):
    files.save_pages(path, [plane], lambda _: files.micro_manager_tags(z_um))


def save_through_imagej(path, plane, z_um):
    stated = {"unit": "um", "Info": json.dumps({"ZPositionUm": z_um}, indent=2)}
    files.save_tiff(path, plane, imagej=True, resolution=(2.5, 2.5), metadata=stated)


@pytest.mark.parametrize("save", [save_with_tag, save_through_imagej])
def test_micro_manager_single_images_give_time_points_and_z(tmp_path, save):
    for t, z in np.ndindex(2, 7):
        name = f"img_channel000_position000_time{t:09}_z{z:03}.tif"
        save(tmp_path / name, STACK[z] + t, Z_UM[z])
    with open_source(tmp_path) as source:
        _, second = source.stacks
        assert (second.timepoint, second.z_um, second.optics) == (1, Z_UM, PIXEL)
        np.testing.assert_array_equal(planes(second), STACK + 1)


def test_listed_files_keep_a_typed_order_but_not_the_shells(tmp_path):
    names = [f"{i}.png" for i in range(7, 14)]
    listed = [files.save_folder(tmp_path, STACK, names) / name for name in names]
    assert find_inputs(listed) == [tuple(listed)]
    files.save_folder(tmp_path, STACK[:1], ["Reference.png"])
    (tmp_path / "LICENSE").touch()
    np.testing.assert_array_equal(only_stack(sorted(tmp_path.iterdir()))[1], STACK)
    np.testing.assert_array_equal(only_stack(listed[::-1])[1], STACK[::-1])


def test_a_folder_of_stacks_stands_for_each_even_a_damaged_one(tmp_path):
    stacks = [files.save_tiff(tmp_path / f"day{i}.tif", STACK) for i in (2, 10)]
    (tmp_path / "day3.tif").write_bytes(stacks[0].read_bytes()[:9000])
    files.save_folder(tmp_path, STACK[:1], ["overview.png"])
    inner = files.save_folder(tmp_path / "more", STACK, [f"{i}.png" for i in range(7)])
    assert find_inputs([tmp_path]) == [stacks[0], tmp_path / "day3.tif", stacks[1], inner]


def test_two_series_in_one_folder_are_not_mixed(tmp_path):
    files.save_folder(tmp_path, STACK, [f"{'left' if i < 4 else 'right'}{i}.png" for i in range(7)])
    with pytest.raises(InputError, match="more than one series"):
        open_source(tmp_path)


@pytest.mark.parametrize("odd", [STACK[3, :40], (STACK[3] // 256).astype(np.uint8)])
def test_mixed_sizes_or_depths_are_refused_on_opening(tmp_path, odd):
    mixed = [*STACK[:3], odd, *STACK[4:]]
    with pytest.raises(InputError, match=r"3\.png is .* one size"):
        open_source(files.save_folder(tmp_path / "a", mixed, [f"{i}.png" for i in range(7)]))
    for options in ({}, {"metadata": None}):
        with pytest.raises(InputError, match="one size"):
            open_source(files.save_pages(tmp_path / "a.tif", mixed, **options))


def huge_npy(path):
    with path.open("wb") as file:
        header = {"descr": "<u2", "fortran_order": False, "shape": (900, 40_000, 40_000)}
        np.lib.format.write_array_header_1_0(file, header)


def huge_tiff(path):
    with tifffile.TiffFile(files.save_tiff(path, STACK, metadata=None), mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength"):
            tiff.pages.first.tags[tag].overwrite(2_000_000)


def described(text):
    return lambda path: files.save_tiff(path, STACK, description=text, metadata=None)


def huge_ome(path):
    files.save_tiff(path, STACK, metadata={"axes": "ZYX"})
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace('SizeT="1"', 'SizeT="900000000"'))


def huge_zarr(path):
    metadata = files.save_ome_zarr(path, STACK) / "s0/zarr.json"
    array = json.loads(metadata.read_text()) | {"shape": [500_000, 4096, 4096]}
    metadata.write_text(json.dumps(array))


def huge_png(path):
    content = bytearray(imagecodecs.png_encode(STACK[0]))
    content[16:24] = struct.pack(">II", 10**6, 10**6)
    content[29:33] = struct.pack(">I", imagecodecs.zlib_crc32(bytes(content[12:29])))
    path.write_bytes(content)


def huge_matlab(path):
    content = files.save_matlab(path, {"I": MATLAB["Ividmeas"]}).read_bytes()
    claimed = struct.pack("<3i", 10**5, 10**5, 99)
    path.write_bytes(content.replace(struct.pack("<3i", 48, 64, 7), claimed))


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npy", huge_npy),
        ("wide.tif", huge_tiff),
        ("imagej.tif", described("ImageJ=1.54\nimages=900000000\nslices=900000000\n")),
        ("shaped.tif", described('{"shape": [900000000, 48, 64]}')),
        ("a.ome.tif", huge_ome),
        ("a.zarr", huge_zarr),
        ("a.png", huge_png),
        ("a.mat", huge_matlab),
    ],
)
def test_a_header_that_claims_terabytes_is_refused_without_allocating(tmp_path, name, save):
    save(tmp_path / name)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"claims|cut off"):
            open_source(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_a_pickle_is_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}], object))
    with pytest.raises(InputError):
        open_source(tmp_path / "a.npy")


@pytest.mark.parametrize(
    ("folder", "shape", "z_um"),
    [
        ("cheek-cells", (15, 1200, 1600), None),
        ("laser-cell", (9, 864, 864), (-250, -80, -20, 0, 10, 20, 40, 100, 250)),
        ("microlenses", (2, 960, 1280), None),
    ],
)
def test_real_folders_as_they_are(outside_data, folder, shape, z_um):
    with open_source(outside_data / folder) as source:
        (stack,) = source.stacks
        assert (stack.shape, stack.z_um, stack.optics) == (shape, z_um, {})
        assert stack[0].shape == shape[1:]
