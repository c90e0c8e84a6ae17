"""The peers' solvers, prepared once, as functions from a NumPy stack to phase."""

import numpy as np
import torch


def fresnel_numbers(z_um, optics):
    z = np.where(np.asarray(z_um) == 0, 1e-9, z_um)
    return optics.pixel_um**2 / (optics.medium_wavelength_um * z)


def normalised(stack, device=None):
    frames = torch.from_numpy(np.asarray(stack)).to(device).to(torch.float32, copy=True)
    return frames.div_(frames.mean(dim=(1, 2), keepdim=True))


def hotopy_linear(shape, z_um, optics, regulariser=1e-3, device="cpu"):
    from hotopy.holo import CTF

    solver = CTF(
        tuple(shape), fresnel_numbers(z_um, optics), betadelta=0, dtype=torch.float32, device=device
    )
    solver.AtA += regulariser  # its own regulariser gives NaN for negative z
    return lambda stack: solver(normalised(stack, device)).cpu().numpy()


def hotopy_nonlinear(shape, z_um, optics, device="cpu"):
    from hotopy.holo import Tikhonov

    solver = Tikhonov(tuple(shape), fresnel_numbers(z_um, optics), device=device)
    return lambda stack: solver(normalised(stack, device)).cpu().numpy()


def waveorder_linear(shape, z_um, optics, regulariser=1e-3):
    from waveorder.models import isotropic_thin_3d as model

    # It needs a source at least one frequency step wide.
    narrowest = 0.5 * optics.wavelength_um / (max(shape) * optics.pixel_um)
    transfer = model.calculate_transfer_function(
        tuple(shape),
        optics.pixel_um,
        [float(z) for z in z_um],
        optics.wavelength_um,
        optics.immersion_index,
        max(optics.na_illumination or 0, narrowest),
        optics.na,
    )
    system = model.calculate_singular_system(*transfer)

    def solve(stack):
        _, phase = model.apply_inverse_transfer_function(
            normalised(stack), system, regularization_strength=regulariser
        )
        return phase.numpy()

    return solve
