import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phasescope.optics import phantoms


@given(st.integers(8, 90), st.integers(8, 90), st.floats(0.1, 3), st.integers(0, 99))
def test_cells_fit_any_field_and_peak_where_asked(height, width, pixel_um, seed):
    phase = phantoms.cells((height, width), pixel_um, seed, peak_rad=2).phase
    assert (phase.shape, phase.dtype) == ((height, width), np.float32)
    assert phase.min() >= 0 and phase.max() == pytest.approx(2)


@pytest.mark.parametrize(
    "make", [phantoms.cells, phantoms.beads, phantoms.texture, phantoms.stained_tissue]
)
def test_a_seed_is_one_object(make):
    first, again, other = (make((96, 96), 0.5, seed).field() for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.allclose(first, other)


def test_a_bump_has_the_volume_of_a_gaussian():
    phase = phantoms.bump((100, 120), 0.5, width_um=4, height_rad=1.5).phase
    assert phase.sum() * 0.5**2 == pytest.approx(2 * math.pi * 4**2 * 1.5, rel=1e-4)
