from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from phasescope.devices import built_in_benches, load_bench, open_bench
from phasescope.optics import InputError, Optics

FIXTURE = Path(__file__).parent.parent / "fixtures" / "bench-v1.toml"
TEXT = FIXTURE.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def load_text(tmp_path_factory):
    path = tmp_path_factory.mktemp("bench") / "bench-v1.toml"

    def load(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return load_bench(path)

    return load


def test_a_version_1_file_opens():
    with open_bench(FIXTURE) as bench:
        assert bench.optics == Optics(0.532, 0.2, 1.4, 0.1, 1.515)
        assert (bench.camera.shape, bench.defocus_per_stage_um) == ((16, 32), -1)
        assert bench.source == str(FIXTURE.resolve())
        bench.set_objective("20x")
        assert bench.optics == Optics(0.532, 0.6, 0.5, 0.1)
        with pytest.raises(InputError, match="20x, 60x"):
            bench.set_objective("40x")


def test_a_camera_that_moves_defocuses_by_its_travel_over_the_magnification_squared():
    with open_bench(
        load_bench("sim", {"stage": {"moves": "camera"}, "camera": {"sensor_shape": [8, 8]}})
    ) as bench:
        assert bench.defocus_per_stage_um == pytest.approx(1 / 400)


@pytest.mark.parametrize("name", built_in_benches())
def test_built_in_benches_are_simulated(name):
    assert load_bench(name).all_simulated and load_bench(name).name == name


def test_a_file_as_windows_saves_it_and_people_type_it(load_text):
    typed = TEXT.replace("\n", "\r\n").replace('"simulated"', '"Simulated"').replace("oil", "Oil")
    assert load_text(typed.replace("532", '"532"'), "utf-8-sig") == load_bench(FIXTURE)


def test_pasted_spaces_tight_lists_and_a_quoted_screen_number(load_text):
    pasted = TEXT.replace("0, 1, 2, 4", "0,1,2,4").replace(" = ", " =\N{NO-BREAK SPACE}")
    assert load_text(pasted) == load_bench(FIXTURE)
    screens = [load_bench("sim-slm", {"slm": {"screen": s}}).slm.screen for s in ("1", "HDMI-1")]
    assert screens == [1, "HDMI-1"]


def test_a_built_in_bench_with_another_seed(load_text):
    config = load_text('based_on = "sim"\n[simulator]\nseed = 3')
    assert (config.simulator.seed, config.camera) == (3, load_bench("sim").camera)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("pixel_um", "pixle_um", r"\[camera\] pixle_um is unknown. The nearest name is pixel_um"),
        ("wavelength_nm", "Wavelength", "nearest name is wavelength_nm"),
        ("[stage]", "[stages]", "nearest name is stage"),
        ("na = 0.5", "NA = 0.5", r"\[objectives.20x\] NA is unknown. The nearest name is na\."),
        ("binning = 2", "min_um = 2", r"belongs in \[stage\]"),
        ("min_um = -50", "", r"\[stage\] needs the key min_um"),
        ("min_um = -50", "min_um = 500", "below max_um"),
        ("min_um = -50", "min_um = -inf", "finite"),
        ("532", "0.532", "wavelength_nm = 0.532"),
        ("532", "532,5", r"line 4.*\n.*532,5\n.*decimals with a point"),
        ("532", "FILL IN", "in place of FILL IN"),
        ("532", "532 nm", "no unit"),
        ("-50", "\N{MINUS SIGN}50", "holds a minus sign"),
        ('"oil"', "“oil”", "left double quotation mark"),
        ("version = 1", "```toml", "backticks"),
        ("[0, 1, 2, 4]", "[0, 0,5, 2, 4]", "0,5 in densities may be one number or two"),
        ("min_um = -50", "min_um = false", "min_um = 'false'.*number"),
        ("direction = -1", "direction = true", "1 or -1"),
        ("version = 1", '[micro_manager]\nconfig = "C:\\temp\\new.cfg"', "single"),
        ('"oil"', '"air"', "immersion index"),
        ('"oil"', '"honey"', "air, water"),
        ('objective = "60x"', "", "which one is in place"),
        ("direction = -1", "direction = 0", "1 or -1"),
        ("em_gain = 50", "em_gain = 500", "above max_em_gain"),
        ("em_gain = 50", "max_em_gain = 4000", "1000"),
        ("saturation_counts = 50000", "", "needs saturation_counts"),
        ("density = 2", "", "without a shutter"),
        ("densities = [0, 1, 2, 4]", "disc = [[0, 0], [90, 2], [45, 3]]", "one way"),
        ("roi = [4, 4, 32, 16]", "roi = [4, 4]", "too few numbers"),
        ('"simulated"\nmin', '"priory"\nmin', "no driver 'priory'.*prior"),
        ('"simulated"\nmin', '"prior"\nmin', "needs the key port"),
        ('"simulated"\npixel', '"micro-manager"\nlabel = "A"\npixel', r"\[micro_manager\]"),
        ("version = 1", "version = 2", "Upgrade"),
        ("version = 1", 'based_on = "simm"', "built-in bench"),
        ("version = 1", "shutter = true", r"headed \[shutter\]"),
        ("version = 1", '[micro_manager]\nconfig = "C:\\Users\\a.cfg"', "single"),
    ],
)
def test_a_mistake_is_explained(load_text, old, new, message):
    assert old in TEXT
    with pytest.raises(InputError, match=message):
        load_text(TEXT.replace(old, new))


def test_what_is_no_bench_file_is_refused(load_text, tmp_path):
    with pytest.raises(InputError, match="UTF-8"):
        load_text(TEXT, "utf-16")
    with pytest.raises(InputError, match="1 MB"):
        load_text("#" * 2_000_000)
    with pytest.raises(InputError, match="built-in bench: sim"):
        load_bench("simm")
    (tmp_path / "scope.cfg").touch()
    with pytest.raises(InputError, match="phasescope init"):
        load_bench(tmp_path / "scope.cfg")


VALUES = [
    "true",
    '""',
    "-1",
    "nan",
    "[]",
    "[[1]]",
    "{}",
    "{a = 1}",
    "2020-01-01",
    '"a.py:"',
    "1e400",
]


@given(
    st.lists(
        st.tuples(
            st.sampled_from([n for n in TEXT.splitlines() if "=" in n]), st.sampled_from(VALUES)
        ),
        max_size=3,
    )
)
def test_any_value_gives_a_bench_or_a_message(load_text, changes):
    text = TEXT
    for line, value in changes:
        text = text.replace(line, f"{line.partition('=')[0]}= {value}")
    try:
        assert load_text(text).optics_for().pixel_um > 0
    except InputError as error:
        assert "bench-v1.toml" in str(error)
