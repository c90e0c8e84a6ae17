"""The real stacks, and ways to judge a phase where there is no truth."""

from itertools import product

import imageio.v3 as iio
import numpy as np
from scipy import fft, ndimage, special

from phasescope.optics import Optics


def cheek_cells(folder):
    stack = np.stack([iio.imread(path) for path in sorted((folder / "cheek-cells").glob("*.png"))])
    far = 2.0 ** np.arange(1, 8)
    return stack, np.concatenate([-far[::-1], [0], far]), Optics(0.66, 0.22, 0.45)


def laser_cell(folder):
    """With z turned to our direction, and counted from best focus."""
    names = [-250, -80, -20, 0, 10, 20, 40, 100, 250]
    stack = np.stack([iio.imread(folder / f"laser-cell/On Axis - z={z}.png") for z in names])
    return stack, 10.0 - np.array(names), Optics(0.532, 0.16, 0.5)


def microlenses(folder):
    stack = np.stack([iio.imread(folder / f"microlenses/{name}.tiff") for name in ("I0", "Iz")])
    return stack, np.array([0.0, -1.0]), Optics(0.55, 0.2325, 0.4)


def lens_heights(phase):
    """Each of the six whole lenses, above the mean of the four gaps around it."""
    smooth = ndimage.gaussian_filter(phase, 4)
    half = 161
    return [
        smooth[y, x]
        - np.mean([smooth[y + dy, x + dx] for dy, dx in product((-half, half), repeat=2)])
        for y, x in product((322, 645), (332, 655, 978))
    ]


def prediction_error(result, frame, z_um, optics):
    """The share of a frame's variance that the result leaves, at its best blur and shift."""
    margin = 128
    field = np.pad(np.exp(1j * result.phase - result.absorption), margin, mode="edge")
    fy, fx = (fft.fftfreq(side, optics.pixel_um).astype(np.float32) for side in field.shape)
    f = np.hypot(fy[:, None], fx)
    lag = 2 * np.pi * np.sqrt(np.maximum(optics.wavelength_um**-2 - f**2, 0)) * float(z_um)
    wave = fft.ifft2(fft.fft2(field) * np.exp(1j * lag) * (f <= optics.cutoff_per_um))
    spectrum = fft.rfft2(abs(wave) ** 2)
    frame = frame / frame.mean() - 1
    errors = []
    for na in (0, 0.04, 0.07, 0.1):
        x = 2 * np.pi * abs(z_um) * na * f[:, : spectrum.shape[1]] + 1e-6
        blurred = spectrum * 2 * special.j1(x) / x
        overlap = fft.irfft2(fft.rfft2(np.pad(frame, margin)) * blurred.conj(), field.shape)
        shift = np.unravel_index(overlap.argmax(), overlap.shape)
        image = np.roll(fft.irfft2(blurred, field.shape), shift, (0, 1))
        image = image[margin:-margin, margin:-margin]
        errors.append(np.var(image / image.mean() - 1 - frame) / np.var(frame))
    return min(errors)


def empty_places(stack, z_um):
    """The 30% of the field with least contrast near focus. No phase has a say in it."""
    above, below = (stack[abs(z_um - z).argmin()] for z in (10, -10))
    change = ndimage.gaussian_filter(above / above.mean() - below / below.mean(), 2)
    activity = ndimage.uniform_filter(change**2, 61)
    return activity < np.quantile(activity, 0.3)
