import numpy as np
import pytest
from support import real_stacks, waves
from support.scenes import Recipe, render

from phasescope.optics import InputError, Optics
from phasescope.reconstruction import find_focus, phase_mse, reconstruct

OPTICS = Optics(0.65, 0.31, 0.5)
EVEN_UM = tuple(range(-30, 31, 5))


@pytest.mark.parametrize(
    "recipe",
    [
        Recipe(z_um=EVEN_UM, focus_um=7.3),
        Recipe(z_um=EVEN_UM, focus_um=-11, tilt=(0.03, 0), dust=True, photons=100),
        Recipe(z_um=EVEN_UM, focus_um=3, condenser_na=0.15, sensor=64),
        Recipe(focus_um=2.5),
        Recipe("beads"),
    ],
    ids=["between planes", "poor bench", "lamp", "uneven z", "beads"],
)
def test_finds_a_transparent_objects_focus(recipe):
    scene = render(recipe, 128, seed=1)
    focus = find_focus(scene.stack, scene.z_um, scene.optics)
    assert focus.z_um == pytest.approx(recipe.focus_um, abs=OPTICS.depth_of_field_um / 2)
    assert focus.kind == "phase"
    assert 0.3 <= focus.confidence <= 1


@pytest.mark.parametrize("direction", [1, -1])
def test_finds_an_absorbing_objects_focus_whichever_way_z_runs(direction):
    rng = np.random.default_rng(0)
    stain = 0.5 * waves.blobs((128, 128), rng, 30, 5)
    stack = rng.poisson(2000 * waves.render(0 * stain, np.array(EVEN_UM) - 6, OPTICS, stain))
    focus = find_focus(stack, direction * np.array(EVEN_UM), OPTICS)
    assert focus.z_um == pytest.approx(6 * direction, abs=1)
    assert focus.kind == "absorbing"


@pytest.mark.parametrize("focus_um", [45, -70])
def test_a_focus_outside_the_stack_is_unknown(focus_um):
    scene = render(Recipe(z_um=EVEN_UM, focus_um=focus_um), 128, seed=1)
    assert find_focus(scene.stack, scene.z_um, scene.optics).z_um is None


@pytest.mark.parametrize("photons", [0, 100])
def test_an_empty_field_is_unknown(photons):
    stack = np.random.default_rng(0).poisson(photons, (9, 64, 64))
    focus = find_focus(stack, np.arange(9), OPTICS)
    assert (focus.z_um, focus.kind) == (None, "unknown")


def test_stage_positions_get_their_focus_found_and_reported():
    scene = render(Recipe(), 96, seed=1)
    given, found = (
        reconstruct(scene.stack, scene.z_um + offset, OPTICS, method="gp-tie")
        for offset in (0, 1234.5)
    )
    assert given.notes == ()
    assert found.parameters["focus_um"] == pytest.approx(1234.5, abs=0.3)
    assert "Found focus at z = 1234." in found.notes[0]
    assert phase_mse(found.phase, given.phase) < 1e-3


def test_a_list_that_holds_zero_is_only_searched_on_request():
    scene = render(Recipe(z_um=EVEN_UM, focus_um=7), 96, seed=1)
    for focus_um, expected in ((None, 0), ("auto", 7)):
        result = reconstruct(scene.stack, EVEN_UM, OPTICS, method="gp-tie", focus_um=focus_um)
        assert result.parameters["focus_um"] == pytest.approx(expected, abs=1)


def test_an_unknown_focus_is_asked_for():
    stack = np.random.default_rng(0).poisson(100, (5, 32, 32))
    with pytest.raises(InputError, match="--focus-um"):
        reconstruct(stack, 500 + np.arange(5), OPTICS)


def test_real_stacks(outside_data):
    assert find_focus(*real_stacks.cheek_cells(outside_data)).z_um == pytest.approx(0, abs=2)
    assert find_focus(*real_stacks.laser_cell(outside_data)).z_um == pytest.approx(0, abs=4)
