import csv
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.draw import polygon2mask

from phasescope.optics import InputError, PhaseResult
from phasescope.reconstruction.measure import (
    display_range,
    frame_levels,
    line_profile,
    measure_region,
    region_inside,
    write_measurements,
)

ROWS, COLUMNS = np.mgrid[:80, :100]
RADIUS = np.hypot(ROWS - 40, COLUMNS - 50)


def as_result(phase):
    phase = phase.astype(np.float32)
    return PhaseResult(phase, np.zeros_like(phase), pixel_um=0.5, wavelength_um=0.6, method="test")


def test_profile_of_a_ramp():
    profile = line_profile(as_result(0.1 * ROWS), (10, 10), (40, 50))
    assert profile.distance_um[-1] == pytest.approx(25)
    np.testing.assert_allclose(profile.phase_rad, np.linspace(1, 4, 51), rtol=1e-5)
    assert profile.optical_path_nm[0] == pytest.approx(600 / (2 * math.pi))


def test_a_line_is_cut_at_the_border_and_refused_outside():
    ramp = as_result(0.1 * COLUMNS)
    profile = line_profile(ramp, (5, 90), (5, 130))
    np.testing.assert_allclose(profile.phase_rad, np.arange(90, 100) / 10, rtol=1e-5)
    with pytest.raises(InputError, match="outside"):
        line_profile(ramp, (-5, 0), (-5, 50))


@given(st.floats(-20, 20))
def test_dry_mass_of_a_gaussian_bump_whatever_the_offset(offset):
    readout = measure_region(as_result(2 * np.exp(-(RADIUS**2) / 50) + offset), RADIUS < 25)
    path_um, sigma_um = 2 * 0.6 / (2 * math.pi), 2.5
    assert readout.dry_mass_pg == pytest.approx(2 * math.pi * sigma_um**2 * path_um / 0.18, 1e-3)
    assert readout.peak_rad == pytest.approx(2, 1e-4)
    assert readout.peak_nm == pytest.approx(1000 * path_um, 1e-4)
    assert readout.area_um2 == pytest.approx(math.pi * 12.5**2, 0.02)


def test_whole_and_empty_regions():
    flat = as_result(np.ones(ROWS.shape))
    assert measure_region(flat, RADIUS >= 0).mean_rad == 1
    with pytest.raises(InputError, match="outside"):
        measure_region(flat, RADIUS < 0)


def test_export_holds_every_number(tmp_path):
    disc = as_result(RADIUS < 10)
    measurements = [measure_region(disc, RADIUS < 10), line_profile(disc, (40, 50), (40, 62))]
    write_measurements(measurements, tmp_path / "table.csv")
    region, *points = csv.DictReader((tmp_path / "table.csv").read_text().splitlines())
    assert (region["shape"], region["mean_rad"], region["distance_um"]) == ("1", "1", "")
    assert [float(point["phase_rad"]) for point in points] == [1] * 10 + [0] * 3


def test_one_saturated_pixel_is_counted_but_does_not_set_the_contrast():
    frame = np.tile(np.arange(1000, dtype=np.uint16), (1000, 1))
    frame[501, 503] = 50_000
    levels = frame_levels(frame, saturation_counts=50_000)
    assert (levels.peak, levels.saturated) == (50_000, 1e-6)
    assert levels.mean == pytest.approx(500, 0.01)
    assert frame_levels(frame, None).saturated is None
    assert display_range(frame) == pytest.approx((0, 1000), abs=10)


@pytest.mark.parametrize("value", [0, np.nan])
def test_an_empty_image_still_has_a_range(value):
    assert display_range(np.full((8, 8), value)) == (0, 1)


@pytest.mark.parametrize("seed", range(20))
def test_any_polygon_has_the_pixels_that_scikit_image_finds(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(-30, 130, (rng.integers(3, 12), 2))
    assert (region_inside(corners, ROWS.shape) == polygon2mask(ROWS.shape, corners)).all()


def test_a_box_through_pixel_centres_has_its_drawn_area():
    corners = np.array([[10, 10], [10, 90], [50, 90], [50, 10]])
    assert region_inside(corners, ROWS.shape).sum() == 40 * 80


def test_area_of_a_box_and_of_the_ellipse_in_it():
    corners = np.array([[9.5, 9.5], [9.5, 89.5], [49.5, 89.5], [49.5, 9.5]])
    assert region_inside(corners, ROWS.shape).sum() == 40 * 80
    ellipse = region_inside(corners, ROWS.shape, ellipse=True)
    assert ellipse.sum() == pytest.approx(math.pi * 20 * 40, 0.01)
