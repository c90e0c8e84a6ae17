import math
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phasescope.optics import InputError
from phasescope.storage import parse_z_list, read_z_list

Z_UM = (-8.0, -2.5, 0.0, 2.5, 8.0)


@pytest.mark.parametrize(
    "text",
    [
        "-8,-2.5,0,2.5,8",
        " -8, -2.5,0 , +2.5, 8, ",
        "-8 -2.5 0 2.5 8",
        "-8 -2,5 0 2,5 8",
        "-8; -2,5; 0; 2,5; 8",
        "[-8.  -2.5  0.   2.5  8. ]",
        "z = [-8, -2.5, 0, 2.5, 8];",
        "−8, −2.5, 0, 2.5, 8 µm",
        "-8um -2.5 um 0 2500nm 8μm",
        "-0.008, -0.0025, 0, 0.0025, 0.008 mm",
        "-8.0e+00\n-2.5E0\n0\n.25e1\n8\n",
        "-8\r\n-2,5\r\n\r\n0\r\n2,5\r\n8",
        '"z"\n"-8"\n"-2,5"\n"0"\n"2,5"\n"8"',
        "# taken on 3 May\n-8\n-2.5\n# focus\n0\n2.5\n8",
        "Run 12, 40x objective\n\nZ (nm)\n-8000\n-2500\n0\n2500\n8000",
        "sep=;\nplane;z [µm];exposure\n1;-8;10\n2;-2,5;10\n3;0;10\n4;2,5;10\n5;8;10\n;;",
        ",z_um\n0,-8\n1,-2.5\n2,0\n3,2.5\n4,8",
        "plane,z\n,nm\n1,-8000\n2,-2500\n3,0\n4,2500\n5,8000",
        "plane,z,exposure\n-,-,ms\n1,-8,5\n2,-2.5,5\n3,0,5\n4,2.5,5\n5,8,5",
        "z,focus score\n-8,1\n-2.5,4\n0,9\n2.5,4\n8,1",
        "z, µm\n-8\n-2,5\n0\n2,5\n8",
        "(8)\n(2.5)\n0\n2.5\n8",
        "(-8, -2.5, 0, 2.5, 8)",
        "1,-8\n2,-2.5\n3,0\n4,2.5\n5,8",
        "a.png\t-8\nb.png\t-2.5\nc.png\t0\nd.png\t2.5\ne.png\t8",
        "plane  z (mm)\n1  -0.008\n2  -0.0025\n3  0\n4  0.0025\n5  0.008",
        "plane,1,2,3,4,5\nz (um),-8,-2.5,0,2.5,8",
        "[\n  -8,\n  -2.5,\n  0,\n  2.5,\n  8\n]",
    ],
)
def test_as_typed_or_saved(text):
    assert parse_z_list(text) == Z_UM


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_files_as_spreadsheets_encode_them(tmp_path, encoding):
    path = tmp_path / "positions"
    path.write_text("z (µm)\n" + "\n".join(f"{z} µm" for z in Z_UM), encoding)
    assert read_z_list(str(path)) == Z_UM


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no numbers"),
        ("\x1f", "no numbers"),
        ("-8,-2,O,2", "'o' is not a number"),
        ("x8,-2,0,2", "'x8' is not a number"),
        ("-8,,0,2", "missing"),
        ("-8\n-2\nnan\n2", "line 3"),
        ("-8x\n-2\n0\n2", "line 1"),
        ("z\nn/a\n-2\n0\n2", "line 2"),
        ("-2,5;0;1.208", "one decimal mark"),
        ("1e999,0", "not a number"),
        ("-8:2:8", "not a number"),
        ("1,250\n1,255\n1,260", "decimals or thousands"),
        ("1,5\n2,5\n3,5", "two columns or"),
        ("x,y\n5,-1\n7,0\n9,1", "2 columns"),
        ("stage,focus score\n5,1\n7,9\n9,1", "two columns or"),
        ("file,z\na1.tif,-8\na10.tif,8\na2.tif,-2\n", "not in the planes' order"),
        ("plane,z\n3,-8\n1,0\n2,8", "not in the planes' order"),
        ("missing.csv", "missing.csv"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read_z_list(text)


def test_a_workbook_is_refused(tmp_path):
    (tmp_path / "z.xlsx").write_bytes(b"PK\x03\x04\x14\x00\x00\x00")
    with pytest.raises(InputError, match="CSV"):
        read_z_list(tmp_path / "z.xlsx")


@settings(max_examples=200)
@given(
    st.lists(st.integers(-99_999, 99_999).map(lambda z: z / 100), min_size=2, max_size=20),
    st.sampled_from([",", ", ", ";", " ", "\t", "\n", "\r\n"]),
    st.sampled_from(["{:g}", "{:+.2f}", "{:e}", '"{}"', "{} µm"]),
    st.sampled_from(["", "z (µm)\n", "Stack of 3 May\n\nz\n"]),
)
def test_any_list_reads_back(z_um, separator, spelling, heading):
    assert parse_z_list(heading + separator.join(map(spelling.format, z_um))) == tuple(z_um)


@settings(max_examples=500)
@given(st.text(" \t\n,;.-+\"'[]=#|z019emµ") | st.text())
def test_any_text_gives_numbers_or_a_message(text):
    with suppress(InputError):
        z_um = parse_z_list(text)
        assert z_um
        assert all(map(math.isfinite, z_um))


CELLS = "z|Z (nm)|plane|file|mm|-||a2.tif|a10.png|1|2|-2,5|0.5|1e3|(4)|#|nan|focus score|٣|²"


@settings(max_examples=300)
@given(
    st.lists(st.lists(st.sampled_from(CELLS.split("|")), max_size=4), max_size=6),
    st.sampled_from(",;\t "),
)
def test_any_table_gives_numbers_or_a_message_of_our_own(rows, separator):
    try:
        assert all(map(math.isfinite, parse_z_list("\n".join(map(separator.join, rows)))))
    except InputError as error:
        assert re.match(r"Cannot read the z list: (it |its |on line|')", str(error))


def test_file_names_that_hold_z_are_in_order_by_it():
    rows = ["z_m4.png,-4", "z_m2.png,-2", "z_0.png,0", "z_p2.png,2"]
    assert parse_z_list("\n".join(["file,z", *rows])) == (-4, -2, 0, 2)
    with pytest.raises(InputError, match="planes' order"):
        parse_z_list("\n".join(["file,z", *sorted(rows)]))
