"""`reconstruct`, the baselines, the metrics and the levelling that they share."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import real_stacks, waves

from phasescope.optics import InputError, Optics
from phasescope.reconstruction import METHODS, phase_mse, reconstruct
from phasescope.reconstruction.baselines.transport import polynomial_weights
from phasescope.reconstruction.level import levelled

OPTICS = Optics(0.65, 0.31, 0.5)
Z_UM = np.arange(-4, 5) * 2.0
BUMP = waves.bump((64, 80), 6)
STACK = waves.render(BUMP, Z_UM, OPTICS)
SLOPES = st.floats(-0.2, 0.2)


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_has_the_sign_the_scale_and_a_quality(method, periodic):
    result = reconstruct(STACK, Z_UM, OPTICS, method=method, periodic=periodic)
    assert result.method == method
    assert abs(result.phase - BUMP).max() < 0.03
    assert result.quality["explained"] > 0.9
    assert result.quality["noise"] < 0.01
    assert result.quality["largest_feature_um"] > 10


@pytest.mark.parametrize("method", ["two-plane-tie", "higher-order-tie", "sgdf-tie"])
def test_baselines_allow_for_uneven_intensity_and_flicker(method):
    absorption = 0.5 * waves.bump(BUMP.shape, 8, (0.45, 0.55))
    stack = waves.render(BUMP, Z_UM, OPTICS, absorption) * np.linspace(0.9, 1.1, 9)[:, None, None]
    result = reconstruct(stack, Z_UM, OPTICS, method=method)
    assert abs(result.phase - BUMP).max() < 0.03
    assert abs(result.absorption - absorption).max() < 0.02


@pytest.mark.parametrize("periodic", [False, True])
def test_noise_at_the_nyquist_frequency_is_not_amplified(periodic):
    stack = np.random.default_rng(0).poisson(1000 * STACK)
    result = reconstruct(stack, Z_UM, OPTICS, method="sgdf-tie", periodic=periodic)
    assert phase_mse(result.phase, BUMP) < 0.005


def test_higher_orders_keep_detail_that_two_distant_planes_lose():
    grating = np.tile(0.05 * np.cos(2 * np.pi * np.arange(80) / 8), (64, 1))
    stack = waves.render(grating, Z_UM, OPTICS)

    def height(planes, method):
        phase = reconstruct(stack[planes], Z_UM[planes], OPTICS, method=method, periodic=True).phase
        return np.polyfit(grating.ravel(), phase.ravel(), 1)[0]

    chi = np.pi * 0.65 * 8 / (8 * 0.31) ** 2
    assert height(np.s_[::8], "two-plane-tie") == pytest.approx(np.sin(chi) / chi, abs=0.03)
    assert height(np.s_[:], "higher-order-tie") == pytest.approx(1, abs=0.04)
    assert height(np.s_[:], "sgdf-tie") == pytest.approx(1, abs=0.04)


@given(st.lists(st.integers(-50, 50), min_size=4, max_size=9, unique=True))
def test_polynomial_weights_are_exact_for_a_cubic(positions):
    z = np.array(positions, float)
    np.testing.assert_allclose(polynomial_weights(z, 3) @ (2 - 3 * z + z**3), [2, -3], atol=1e-3)


def test_two_planes_choose_two_plane_tie_which_bears_a_dark_aperture():
    y, x = np.indices((96, 96))
    wall = 4 / (1 + np.exp(36 - np.hypot(y - 48, x - 48)))
    phase = 3 * waves.bump((96, 96), 14, (0.4, 0.65))  # it runs into the wall
    light = waves.render(phase, [-0.5, 0.5], OPTICS, wall)
    result = reconstruct(np.random.default_rng(0).poisson(1e6 * light + 500), [-0.5, 0.5], OPTICS)
    assert result.method == "two-plane-tie"
    assert "only two planes" in result.notes[0]
    inner = np.s_[28:68, 28:68]
    assert phase_mse(result.phase[inner], phase[inner]) < 0.01 * phase[inner].var()
    assert (result.phase[wall > 3] == 0).all()


def test_microlenses_have_about_the_makers_height(outside_data):
    heights = real_stacks.lens_heights(reconstruct(*real_stacks.microlenses(outside_data)).phase)
    assert heights == pytest.approx([125] * 6, rel=0.1)


def test_flip_z_turns_the_sign_about_the_given_focus():
    result = reconstruct(STACK, 300 - Z_UM, OPTICS, method="gp-tie", focus_um=300, flip_z=True)
    assert abs(result.phase - BUMP).max() < 0.03
    assert result.parameters["focus_um"] == 300


@pytest.mark.parametrize("method", ["refined", "gp-tie"])
def test_a_background_stack_removes_the_benchs_phase_and_dust(method):
    bench = 0.5 * waves.bump(BUMP.shape, 5, (0.3, 0.25))
    dust = 1 - 0.5 * waves.bump(BUMP.shape, 2, (0.6, 0.7))
    stack, empty = (
        waves.render(phase, Z_UM, OPTICS) * dust + 0.1 for phase in (BUMP + bench, bench)
    )
    result = reconstruct(stack, Z_UM, OPTICS, method=method, background=empty, dark=0.1)
    assert abs(result.phase - BUMP).max() < 0.04
    assert abs(result.absorption).max() < 0.02


def test_a_background_of_one_frame_acts_as_a_flat():
    dust = 1 - 0.5 * waves.bump(BUMP.shape, 2)
    result = reconstruct(STACK * dust, Z_UM, OPTICS, method="gp-tie", background=dust)
    assert abs(result.absorption).max() < 0.01


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "magic"}, "Choose from refined, gp-tie"),
        ({"background": STACK[:5]}, "same z list"),
        ({"background": 0 * STACK}, "background is blank"),
        ({"focus_um": "middle"}, "or 'auto'"),
        ({"focus_um": np.nan}, "or 'auto'"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        reconstruct(STACK, Z_UM, OPTICS, **options)


def test_explained_drops_when_the_optics_are_wrong():
    stack = waves.render(waves.blobs((96, 96), np.random.default_rng(0), 6, 10), Z_UM, OPTICS)
    right, wrong = (
        reconstruct(stack, Z_UM, optics, method="gp-tie").quality["explained"]
        for optics in (OPTICS, replace(OPTICS, pixel_um=1.0))
    )
    assert right > 0.9 > wrong


def test_the_quick_way_loads_neither_scipy_nor_the_fit():
    script = (
        "import sys, numpy as np; from phasescope.optics import Optics;"
        "from phasescope.reconstruction import reconstruct; assert 'torch' not in sys.modules;"
        "stack = 1 + np.random.rand(3, 16, 16);"
        "reconstruct(stack, [-1, 0, 1], Optics(.5, .3, .5), method='gp-tie');"
        "assert not {'scipy', 'phasescope.reconstruction.refined'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@given(SLOPES, SLOPES, st.floats(-9, 9))
def test_mse_leaves_out_offset_and_tilt_and_nothing_else(down, across, offset):
    y, x = np.indices(BUMP.shape)
    ripple = 0.1 * (-1.0) ** (y + x)
    phase = BUMP + ripple + offset + down * y + across * x
    assert phase_mse(phase, BUMP) == pytest.approx(0.01)


@given(SLOPES, SLOPES, st.floats(-9, 9))
def test_levelling_goes_by_the_background_and_not_by_a_large_object(down, across, offset):
    y, x = np.indices((150, 200))
    cell = 3 * np.clip(1 - (np.hypot(y - 60, x - 50) / 80) ** 2, 0, 1)
    tilted = torch.tensor(cell + offset + down * y + across * x, dtype=torch.float32)
    phase, _ = levelled(tilted, torch.zeros_like(tilted), periodic=False)
    np.testing.assert_allclose(phase, cell, atol=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_copied_planes_are_named(method):
    counts = np.random.default_rng(0).poisson(2000 * STACK)
    with pytest.raises(InputError, match="Every plane is the very same picture"):
        reconstruct(counts[[2] * len(Z_UM)], Z_UM, OPTICS, method=method)


def test_one_copied_plane_gets_a_note():
    counts = np.random.default_rng(0).poisson(2000 * STACK)
    assert not reconstruct(counts, Z_UM, OPTICS, method="gp-tie").notes
    counts[6] = counts[5]
    assert "Planes 6 and 7" in reconstruct(counts, Z_UM, OPTICS, method="gp-tie").notes[0]


def test_a_kept_solver_is_not_used_for_other_optics():
    first = reconstruct(STACK, Z_UM, OPTICS, method="gp-tie").phase
    doubled = reconstruct(STACK, Z_UM, replace(OPTICS, wavelength_um=0.325), method="gp-tie").phase
    assert doubled.max() == pytest.approx(2 * first.max(), rel=0.05)
