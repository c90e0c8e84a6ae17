"""The refined method's parts, against closed forms and finite differences."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import waves

from phasescope.optics import CPU, Optics, Progress
from phasescope.reconstruction.measurement import Measurement
from phasescope.reconstruction.refined.beam import Beam, bowl
from phasescope.reconstruction.refined.descent import minimise
from phasescope.reconstruction.refined.grid import Grid, hartley, resampled
from phasescope.reconstruction.refined.objective import Estimate, Objective, Round, Stage
from phasescope.reconstruction.refined.planes import read_planes
from phasescope.reconstruction.refined.wave import WaveModel

OPTICS = Optics(0.65, 0.31, 0.5)
SIDES = st.integers(8, 33)


def beam(planes, tilt=(0.0, 0.0), condenser_na=0.0):
    return Beam(torch.tensor(tilt), torch.zeros(planes, 2), condenser_na)


def model_images(phase, absorption, z_um, beam):
    grid = Grid(phase.shape, phase.shape, OPTICS.pixel_um, CPU)
    sample = torch.tensor(np.stack([phase, absorption]), dtype=torch.float32)
    return WaveModel(grid, z_um, OPTICS, beam).images(sample).numpy()


@given(SIDES, SIDES)
def test_hartley_is_cos_plus_sin_and_its_own_inverse(height, width):
    image = torch.randn(height, width, generator=torch.Generator().manual_seed(height * width))
    spectrum = np.fft.fft2(image.numpy(), norm="ortho")
    np.testing.assert_allclose(hartley(image), spectrum.real - spectrum.imag, atol=1e-5)
    np.testing.assert_allclose(hartley(hartley(image)), image, atol=1e-5)


@given(SIDES, SIDES, st.integers(2, 3))
def test_resampling_keeps_a_wave_in_place(height, width, factor):
    y, x = np.indices((height * factor, width * factor)) / factor
    fine = torch.tensor(np.sin(2 * np.pi * (2 * y / height - x / width) + 1))
    coarse = fine[::factor, ::factor]
    np.testing.assert_allclose(resampled(fine, (height, width)), coarse, atol=1e-9)
    np.testing.assert_allclose(resampled(coarse, y.shape), fine, atol=1e-9)


def test_model_gives_the_angular_spectrum_images():
    phase = waves.blobs((48, 60), np.random.default_rng(0), 4, 9)
    z_um = [-20.0, 0.0, 3.0]
    expected = waves.render(3 * phase, z_um, OPTICS, 0.2 * phase)
    np.testing.assert_allclose(
        model_images(3 * phase, 0.2 * phase, z_um, beam(3)), expected, atol=2e-3
    )


def test_tilt_slides_the_image_by_z_times_tilt():
    phase = waves.bump((48, 48), 4)
    tilted = model_images(phase, 0 * phase, [10.0], beam(1, tilt=(0.062, -0.031)))
    straight = model_images(phase, 0 * phase, [10.0], beam(1))
    np.testing.assert_allclose(tilted, np.roll(straight, (2, -1), (1, 2)), atol=1e-4)


def test_condenser_wipes_out_a_grating_at_the_first_zero_of_j1():
    grating = np.tile(0.02 * np.cos(2 * np.pi * np.arange(64) / 16), (64, 1))
    z_um, period_um = 20.0, 16 * OPTICS.pixel_um
    na = 3.8317 * period_um / (2 * np.pi * z_um)
    lamp, laser = (
        model_images(grating, 0 * grating, [z_um], beam(1, condenser_na=n)).std() for n in (na, 0)
    )
    assert lamp < 0.02 * laser


@pytest.fixture(scope="module")
def objective():
    """Far from its minimum, with every term in play."""
    rng = np.random.default_rng(1)
    z_um = np.array([-12.0, -3, 0, 4, 15])
    stack = rng.poisson(500 * waves.render(waves.blobs((40, 48), rng, 4, 8), z_um, OPTICS))
    planes = read_planes(Measurement(stack, z_um, OPTICS), 1, CPU, Progress())
    grid = planes.grid
    guess = torch.tensor(waves.blobs(grid.shape, rng, 6, 8), dtype=torch.float32)
    sample = torch.stack([0.3 * guess + 0.01 * bowl(grid), 0.05 * guess])
    start = Estimate(sample, torch.zeros(grid.sensor), beam(5, (0.01, 0.02), 0.08), 0.01)
    return Objective(planes, OPTICS, start, Round(5, 100, Stage.ROUGH))


@pytest.mark.parametrize(
    "part",
    {
        "sample": np.s_[: -13 - 40 * 48],
        "dust": np.s_[-13 - 40 * 48 : -13],
        "tilt": np.s_[-13:-11],
        "condenser": np.s_[-11:-10],
        "wobble": np.s_[-10:],
    }.items(),
    ids=lambda part: part[0],
)
def test_written_out_gradient_matches_finite_differences(objective, part):
    _, gradient = objective(objective.no_step())
    step = objective.no_step()
    step[part[1]] = 0.3 * gradient[part[1]] / gradient[part[1]].norm()
    measured = (objective(step)[0] - objective(-step)[0]) / 2
    assert measured == pytest.approx(float(step @ gradient), rel=0.03)


def test_descent_finds_a_minimum_and_backs_away_from_nan():
    curvature = torch.linspace(0.2, 8, 50)

    def cost(point):
        value = float(curvature @ (point - 1) ** 2) / 2
        return (value if point.max() < 2 else np.nan), curvature * (point - 1)

    point, gain = minimise(cost, torch.zeros(50), 40, 0, lambda: None)
    np.testing.assert_allclose(point, 1, atol=0.01)
    assert gain == pytest.approx(float(curvature.sum()) / 2, rel=1e-3)
