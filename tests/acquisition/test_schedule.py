import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phasescope.acquisition import even_schedule, exponential_schedule, sensitivity
from phasescope.acquisition.schedule import Schedule
from phasescope.acquisition.schedule.exponential import beta_for
from phasescope.optics import InputError, Optics

OPTICS = Optics(wavelength_um=0.65, pixel_um=0.31, na=0.5)


@pytest.mark.parametrize(("alpha", "beta"), [(0.866, 2), (0.588, 4)])
def test_alpha_gives_the_papers_beta(alpha, beta):
    assert beta_for(alpha) == pytest.approx(beta, rel=1e-3)


def test_first_plane_follows_the_objective_or_the_pixels():
    assert exponential_schedule(OPTICS, beta=2)[8] == pytest.approx(0.65 * (2 / 3) / 0.25, abs=1e-3)
    coarse = Optics(0.65, 2.0, 0.5)
    expected = 0.65 * (2 / 3) / (0.65 / 4) ** 2
    assert exponential_schedule(coarse, beta=2)[8] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("beta", "planes"), [(2, 15), (4, 9)])
def test_the_papers_fig_8_schedules(beta, planes):
    z_um = exponential_schedule(OPTICS, beta=beta, step_um=4, reach_um=256)
    assert z_um[planes // 2 :] == (0, *(4 * beta**n for n in range(planes // 2)))


@given(alpha=st.floats(0.3, 0.95), planes=st.sampled_from([5, 7, 9]))
def test_sensitivity_stays_above_alpha(alpha, planes):
    z_um = exponential_schedule(OPTICS, alpha=alpha, planes=planes)
    curves = sensitivity(z_um, OPTICS)
    covered = math.pi * 0.65 * z_um[-1] * curves.frequency_per_um**2 >= math.asin(alpha)
    assert curves.best[covered].min() >= alpha - 1e-3


@given(
    step_um=st.sampled_from([0.025, 0.1, 1.0, 3.0]),
    travel_um=st.floats(3.1, 2000),
    planes=st.none() | st.integers(2, 21),
)
def test_planes_lie_on_steps_within_the_travel(step_um, travel_um, planes):
    z = np.array(exponential_schedule(OPTICS, step_um=step_um, travel_um=travel_um, planes=planes))
    assert z.max() <= travel_um + 1e-6
    assert (np.diff(z) > 0).all()
    np.testing.assert_allclose(z, -z[::-1])
    np.testing.assert_allclose(z / step_um, np.round(z / step_um), atol=1e-6)


def test_even_steps_are_centred():
    assert even_schedule(5, 4) == (-7.5, -2.5, 2.5, 7.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 1.2}, "between 0 and 1"),
        ({"beta": 1}, "above 1"),
        ({"alpha": 0.5, "beta": 2}, "only one"),
        ({"planes": 1}, "from 2"),
        ({"planes": 999, "beta": 4}, "fewer planes"),
        ({"first_um": 1e308}, "positive"),
        ({"planes": 15, "beta": 4, "travel_um": 200}, "fewer planes"),
        ({"travel_um": 0.5}, "within reach"),
        ({"reach_um": math.nan}, "positive"),
    ],
)
def test_impossible_schedules_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        exponential_schedule(OPTICS, **options)


def test_the_options_choose_the_kind():
    assert Schedule({"z_step_um": 5, "planes": 3, "beta": None}).z_um(OPTICS) == (-5, 0, 5)
    assert Schedule({"z_um": "8, -2, 0"}).z_um(OPTICS, step_um=1) == (-2, 0, 8)
    assert Schedule({"planes": 3}).z_um(OPTICS, step_um=1) == (-2, 0, 2)
    for other in ("z_step_um", "planes", "beta"):
        with pytest.raises(InputError, match=f"--z-um and --{other[:1]}.* conflict"):
            Schedule({"z_um": "0, 1", other: 3})


ONE_SIDED = """
from .kind import PLANES, Kind, Option

def _z_um(_optics, up_to_um, planes=3, **_stage):
    return tuple(up_to_um * n / (planes - 1) for n in range(planes))

KIND = Kind("One side", (PLANES, Option("up_to_um", float, "Far", "To", required=True)), _z_um)
"""
PLAN_WITH_ONE_MORE_FILE = """
import pkgutil, sys

def with_ours(folders, usual=pkgutil.iter_modules):
    if list(folders)[0].endswith("schedule"):
        sys.modules["phasescope.acquisition.schedule"].__path__.append("kinds")
        folders = [*folders, "kinds"]
    return usual(folders)

pkgutil.iter_modules = with_ours
from phasescope.cli.app import main
try:
    main(["plan", "--up-to-um", "6", "--planes", "4"])
finally:
    print("loaded:", *{"torch", "pymmcore_plus"} & set(sys.modules))
"""


def test_a_new_kind_is_one_file_and_planning_loads_no_device_code(tmp_path):
    (tmp_path / "kinds").mkdir()
    (tmp_path / "kinds" / "one_sided.py").write_text(ONE_SIDED)
    command = [sys.executable, "-c", PLAN_WITH_ONE_MORE_FILE]
    planned = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert "0,2,4,6" in planned.stdout, planned.stderr
    assert planned.stdout.strip().endswith("loaded:")
