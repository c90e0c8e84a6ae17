import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phasescope.acquisition.schedule import (
    beta_for,
    even_schedule,
    exponential_schedule,
    sensitivity,
)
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
