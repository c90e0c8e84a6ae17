"""The order and z that the names of a folder's planes give."""

from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from phasescope.optics import InputError
from phasescope.storage.sources import names, numbering

PREFIXES = st.sampled_from(["", "cell_", "HeLa 40x ", "2024-03-01_", "v1.2_", "µ_600nm_"])


def paths(stems):
    return [Path(f"day-1/{stem}.tif") for stem in stems]


@settings(max_examples=100)
@given(
    PREFIXES,
    st.sampled_from(["{}", "{:04}", "a-{}", "a.{}", "a1.{}", "a ({})", "a_-{:04}", "z{}_10ms"]),
    st.integers(0, 98),
    st.integers(3, 30),
    st.data(),
)
def test_a_counter_is_put_in_order_and_a_gap_in_it_is_seen(prefix, spelling, start, count, data):
    files = paths(prefix + spelling.format(i) for i in range(start, start + count + 2))
    assert numbering.natural_order(data.draw(st.permutations(files))) == files
    assert numbering.break_in_numbering(files) is None
    del files[2]
    assume(not files[2].stem.endswith("a1.11"))  # without its 1.10, this may be 1.11 < 1.9
    assert numbering.z_in_names(files) is None
    assert numbering.break_in_numbering(files) == files[2]


@settings(max_examples=100)
@given(
    PREFIXES,
    st.sets(st.integers(-400, 400).map(lambda z: z / 4), min_size=3, max_size=9).map(sorted),
    st.sampled_from(["d_{:g}", "d_{:+.2f}", "z={:.2f}", "a_{:g}um", "z_{:g} µm"]),
    st.sampled_from(".,p"),
)
def test_positions_are_put_in_order(prefix, z_um, spelling, mark):
    files = paths(prefix + spelling.format(z).replace(".", mark) for z in z_um)
    assert numbering.z_in_names(files) == (None if spelling[0] == "d" else z_um)
    assert numbering.natural_order(files[::-1]) == files


@settings(max_examples=300)
@given(
    st.lists(st.text("zpmtu019-+−_=., (focus٣²", min_size=1, max_size=8), min_size=1, unique=True)
)
def test_any_names_give_planes_or_a_message(stems):
    files = paths(stems)
    with suppress(InputError):
        planes = numbering.natural_order(names.choose_planes(Path(), files))
        assert len(set(planes) & set(files)) == len(planes) > 0
        assert sum(map(len, names.split_by_counters(planes).values())) == len(planes)
        assert len(numbering.z_in_names(planes) or planes) == len(planes)
        assert numbering.break_in_numbering(planes) in (None, *planes[1:])
        assert numbering.show_an_order(planes) or not numbering.are_one_series(planes)


@pytest.mark.parametrize(
    ("name", "z_um"), [("focus", [-2, 2, 0]), ("cell InFocus", [-2, 2, 0]), ("out_of_focus", None)]
)
def test_the_plane_named_for_focus_is_at_zero(name, z_um):
    assert numbering.z_in_names(paths(["z-2", "z+2", name])) == z_um


def test_a_series_named_phase_is_not_passed_over_for_two_snapshots():
    planes = paths(f"phase_{i}" for i in range(5))
    assert names.choose_planes(Path(), [*planes, *paths(["snap1", "snap2"])]) == planes


def test_jpeg_previews_of_the_planes_are_left_out():
    planes = paths("123")
    previews = [plane.with_suffix(".JPG") for plane in planes]
    assert names.choose_planes(Path(), previews + planes) == planes


@pytest.mark.parametrize(("spelling", "step"), [("cell -{}", 1), ("s1p{}", 2)])
def test_a_plain_count_has_no_sign_and_no_decimals(spelling, step):
    files = paths(spelling.format(i) for i in range(1, 14, step))
    assert numbering.natural_order(sorted(files)) == files


@pytest.mark.parametrize("spelling", ["Image__2024-03-01__12-{:02}-{:02}", "20240301_12{:02}{:02}"])
def test_a_clock_that_passes_the_minute_is_no_gap(spelling):
    files = paths(spelling.format(*divmod(seconds, 60)) for seconds in range(50, 70, 4))
    assert numbering.break_in_numbering(files) is None
