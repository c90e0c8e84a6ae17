import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from support import real_stacks, waves
from support.scenes import EXPONENTIAL_UM, RECIPES, Recipe, render

from phasescope.optics import Cancelled, InputError, Optics, Progress
from phasescope.reconstruction import phase_mse, reconstruct

OPTICS = Optics(0.65, 0.31, 0.5)
Z_UM = np.array(EXPONENTIAL_UM, float)


def refined(recipe, side=128, seed=3):
    scene = render(recipe, side, seed)
    return scene, reconstruct(scene.stack, scene.z_um, scene.optics)


def photographed(phase, shape, z_um=Z_UM, optics=OPTICS, photons=20_000):
    light = waves.middle(waves.render(phase, z_um, optics), shape)
    return np.random.default_rng(0).poisson(photons * light)


@pytest.fixture(scope="module")
def cells():
    return refined(Recipe())


@pytest.mark.parametrize(
    ("name", "most_mse"),
    [
        ("5 rad beads", 0.01),
        ("stained tissue", 0.002),
        ("texture everywhere", 0.001),
        ("20 photons", 0.01),
        ("lopsided z", 0.001),
        ("the paper's", 0.004),
    ],
)
def test_hard_scenes_come_back_better_than_by_gp_tie(name, most_mse):
    scene, result = refined(RECIPES[name])
    quick = reconstruct(scene.stack, scene.z_um, scene.optics, method="gp-tie")
    assert result.method == "refined"
    assert phase_mse(result.phase, scene.phase) < most_mse
    assert phase_mse(result.phase, scene.phase) < phase_mse(quick.phase, scene.phase) / 1.5


def test_background_is_level_and_at_zero_so_dry_mass_is_right(cells):
    scene, result = cells
    assert np.mean((result.phase - scene.phase) ** 2) < 1e-3
    true_mass = replace(result, phase=scene.phase).dry_mass_pg()
    assert result.dry_mass_pg() == pytest.approx(true_mass, rel=0.04)


def test_result_says_what_it_found(cells):
    scene, result = cells
    assert result.phase.dtype == result.absorption.dtype == np.float32
    assert result.quality["noise"] == pytest.approx(2000**-0.5, rel=0.1)
    assert result.quality["explained"] > 0.95
    assert 10 < result.quality["largest_feature_um"] <= 128 * scene.optics.pixel_um
    assert result.parameters["na_illumination"] < 0.01
    assert result.notes == ()
    json.dumps([result.parameters, result.quality], allow_nan=False)


def test_absorption_has_the_right_scale():
    scene, result = refined(RECIPES["stained tissue"])
    slope = np.polyfit(scene.absorption.ravel(), result.absorption.ravel(), 1)[0]
    assert slope == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("height_rad", [1, -1, 8])
def test_a_smooth_bump_keeps_its_sign_and_height(height_rad):
    stack = photographed(height_rad * waves.bump((192, 192), 9), (97, 110))
    assert reconstruct(stack, Z_UM, OPTICS).phase[49, 55] == pytest.approx(height_rad, rel=0.015)


@pytest.mark.parametrize("periodic", [False, True])
def test_a_weak_grating_keeps_its_height_and_gains_no_ramp(periodic):
    grating = np.tile(0.05 * np.cos(2 * np.pi * np.arange(96) / 8), (64, 1))
    phase = reconstruct(photographed(grating, (64, 96)), Z_UM, OPTICS, periodic=periodic).phase
    assert np.polyfit(grating.ravel(), phase.ravel(), 1)[0] == pytest.approx(1, abs=0.03)
    assert np.std(phase - grating) < 0.01


def test_finds_the_condenser():
    scene, result = refined(Recipe(condenser_na=0.1), side=96)
    assert result.parameters["na_illumination"] == pytest.approx(0.1, rel=0.05)
    assert phase_mse(result.phase, scene.phase) < 0.005


def test_a_tilted_beam_is_found_and_leaves_no_ramp():
    scene, result = refined(Recipe(tilt=(0.03, -0.05)))
    assert result.parameters["slide_yx_um_per_um"] == pytest.approx([0.03, -0.05], abs=0.005)
    assert np.std(result.phase - scene.phase) < 0.05


def test_a_curved_beam_is_found_and_leaves_no_bowl():
    scene, result = refined(Recipe(beam_radius_um=1000))
    assert result.parameters["beam_curvature_per_mm"] == pytest.approx(1, rel=0.1)
    assert np.std(result.phase - scene.phase) < 0.05
    assert "curvature" in result.notes[0]


def test_dust_and_clipping_do_not_reach_the_phase():
    scene, result = refined(Recipe(dust=True, full_scale=1.6))
    assert (scene.stack == np.float32(1.6)).mean() > 0.003
    assert phase_mse(result.phase, scene.phase) < 1e-3


def test_hot_pixels_and_a_wobbling_stage_are_borne(cells):
    scene, rng = cells[0], np.random.default_rng(0)
    stack = np.stack([np.roll(frame, rng.integers(-1, 2, 2), (0, 1)) for frame in scene.stack])
    stack[:, rng.random(stack.shape[1:]) < 1e-3] = 20
    result = reconstruct(stack, Z_UM, OPTICS)
    assert result.method == "refined"
    assert phase_mse(result.phase, scene.phase) < 0.003


def test_fine_pixels_are_binned_without_moving_the_phase():
    optics = replace(OPTICS, pixel_um=0.13)
    truth = waves.bump((384, 384), 10)
    z_um = [-8, -2, 0, 2, 8]
    result = reconstruct(photographed(truth, (200, 211), z_um, optics), z_um, optics)
    assert result.parameters["binning"] == 3
    assert abs(result.phase - waves.middle(truth, (200, 211))).max() < 0.03


def test_a_long_stack_is_read_once_and_only_part_of_it_is_kept():
    z_um, reads = np.arange(-32, 32.5, 0.5), []
    stack = photographed(waves.bump((96, 96), 5), (48, 48), z_um)

    class OnDisk:
        shape = stack.shape

        def __getitem__(self, plane):
            reads.append(plane)
            return stack[plane]

    result = reconstruct(OnDisk(), z_um, OPTICS)
    assert reads == list(range(129))
    assert len(result.parameters["fitted_z_um"]) < 43
    assert result.phase.max() == pytest.approx(1, abs=0.03)


def test_an_empty_field_is_flat():
    result = reconstruct(photographed(np.zeros((64, 64)), (64, 64), photons=1000), Z_UM, OPTICS)
    assert result.method == "refined"
    assert abs(result.phase).max() < 0.02


@pytest.mark.parametrize(
    ("z_um", "cause"),
    [
        (Z_UM[[4, 0, 7, 2, 8, 1, 5, 3, 6]], "not in the planes' order"),
        (Z_UM[[0, 7, 2, 3, 4, 5, 6, 1, 8]], "run 1, 2, 3, 4, 5, 6, 7, 8, 9"),
        (Z_UM * 1000, "in nm"),
        (Z_UM / 1000, "in mm"),
    ],
)
def test_a_mistaken_z_list_is_refused_with_its_cause(cells, z_um, cause):
    with pytest.raises(InputError, match=cause):
        reconstruct(cells[0].stack[:, 32:96, 32:96], z_um, OPTICS)


def test_falls_back_and_says_so_when_the_sample_did_not_hold_still(cells):
    stack = np.stack([np.rot90(frame[:64, :64], k) for k, frame in enumerate(cells[0].stack)])
    result = reconstruct(stack[2:6], Z_UM[[0, 1, 7, 8]], OPTICS)
    assert result.method == "gp-tie"
    assert "held still" in result.notes[-1]


def bead(height_rad, stretch=1.0, shape=np.hypot):
    """9 µm across, drawn on finer pixels than the camera's."""
    y, x = (np.indices((256, 256)) - 128) / 29
    phase = height_rad * np.sqrt(np.clip(1 - shape(y, x * stretch) ** 2, 0, 1))
    z_um = [-16, -4, -1, 0, 1, 4, 16]
    light = waves.render(phase, z_um, replace(OPTICS, pixel_um=OPTICS.pixel_um / 2))
    stack = np.random.default_rng(0).poisson(2000 * light[:, 48:208:2, 48:208:2])
    return phase[48:208:2, 48:208:2], reconstruct(stack, z_um, OPTICS)


@pytest.mark.parametrize(("height_rad", "stretch"), [(12, 1), (-15, 1), (18, 1), (10, 1.4)])
def test_a_bead_too_steep_for_the_objective_keeps_its_whole_turns(height_rad, stretch):
    truth, result = bead(height_rad, stretch)
    assert np.mean((result.phase - truth)[35:45, 35:45]) == pytest.approx(0, abs=0.3)
    assert "x = 40, y = 40" in result.notes[0]
    assert "assumes a round shape" in result.notes[0]


def test_a_bead_that_the_objective_passes_needs_no_note():
    _, result = bead(5)
    assert result.phase[40, 40] == pytest.approx(5, abs=0.2)
    assert result.notes == ()


def test_a_steep_object_of_another_shape_is_named_as_doubtful():
    _, result = bead(12, shape=lambda y, x: np.maximum(abs(y), abs(x)))
    assert any("multiple of 2π" in note for note in result.notes)


def test_falls_back_on_tiny_frames(cells):
    result = reconstruct(cells[0].stack[:, :16, :24], Z_UM, OPTICS)
    assert (result.method, result.phase.shape) == ("gp-tie", (16, 24))
    assert "too small" in result.notes[-1]


def test_falls_back_rather_than_run_out_of_memory(cells, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10**6))
    result = reconstruct(cells[0].stack, Z_UM, OPTICS, device="cpu")
    assert result.method == "gp-tie"
    assert "GB of memory" in result.notes[-1]


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (0, "blank")])
def test_a_broken_plane_is_named(cells, value, cause):
    stack = cells[0].stack.copy()
    stack[7] = value
    with pytest.raises(InputError, match=f"Plane 8.*{cause}"):
        reconstruct(stack, Z_UM, OPTICS)


def test_progress_rises_to_the_end_and_can_be_cancelled(cells):
    stack, shares = cells[0].stack[:, :48, :48], []
    reconstruct(stack, Z_UM, OPTICS, progress=Progress(lambda share, _: shares.append(share)))
    assert shares == sorted(shares)
    assert len(shares) > 4
    assert shares[-1] == 1

    progress = Progress(lambda share, _: share > 0.1 and progress.cancel())
    with pytest.raises(Cancelled):
        reconstruct(stack, Z_UM, OPTICS, progress=progress)


def test_a_thick_real_cell_stays_upright_and_predicts_a_held_out_plane(outside_data):
    stack, z_um, optics = real_stacks.cheek_cells(outside_data)
    stack, kept = stack[:, 560:1136, 1056:], z_um != -32
    result, quick = (
        reconstruct(stack[kept], z_um[kept], optics, method=name) for name in ("refined", "gp-tie")
    )
    assert result.method == "refined"
    assert result.phase[250:400, 220:320].mean() > 0.5
    errors = [
        real_stacks.prediction_error(r, stack[~kept][0], -32, optics) for r in (result, quick)
    ]
    assert errors[0] < errors[1]
    empty = real_stacks.empty_places(stack, z_um)
    assert result.phase[empty].std() < quick.phase[empty].std()


def test_a_smooth_bump_gets_no_false_tilt_and_keeps_its_height():
    stack = waves.middle(waves.render(0.5 * waves.bump((384, 384), 24), Z_UM, OPTICS), (192, 192))
    result = reconstruct(np.random.default_rng(5).poisson(3e4 * stack), Z_UM, OPTICS)
    assert np.abs(result.parameters["slide_yx_um_per_um"]).max() < 0.002
    assert result.phase.max() == pytest.approx(0.5, rel=0.01)


def test_a_smooth_bump_keeps_its_height_in_lamp_light_on_a_dusty_camera():
    scene, result = refined(Recipe("bump", condenser_na=0.05, photons=3e4, dust=True))
    assert result.method == "refined"
    assert result.phase[64, 64] == pytest.approx(scene.phase[64, 64], rel=0.015)


def test_a_dark_sample_is_not_taken_for_dust():
    shade, z_um = waves.blobs((96, 96), np.random.default_rng(0), 8, 8), [-8, -4, -2, 0, 2, 4, 8]
    stack = np.random.default_rng(0).poisson(1000 * waves.render(shade / 2, z_um, OPTICS, shade))
    assert phase_mse(reconstruct(stack, z_um, OPTICS).absorption, shade) < 3e-4


def test_dust_does_not_hide_a_weak_sample():
    scene, result = refined(
        Recipe(lambda canvas: 0.3 * np.array(canvas.bacteria()), photons=2e4, dust=True)
    )
    assert result.quality["explained"] > 0.9
    assert phase_mse(result.phase, scene.phase) < 0.1 * scene.phase.var()
