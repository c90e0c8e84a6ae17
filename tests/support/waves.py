"""Stacks rendered with NumPy in double precision, apart from the product's own optics."""

import numpy as np
from scipy import ndimage


def render(phase, z_um, optics, absorption=0.0):
    """Coherent intensities by the angular spectrum, on a periodic grid."""
    fy, fx = (np.fft.fftfreq(side, optics.pixel_um) for side in phase.shape)
    f2 = fy[:, None] ** 2 + fx**2
    k = optics.immersion_index / optics.wavelength_um
    spectrum = np.fft.fft2(np.exp(1j * phase - absorption))
    spectrum *= f2 <= (optics.na / optics.wavelength_um) ** 2
    kz = 2 * np.pi * np.sqrt(np.maximum(k**2 - f2, 0))
    return np.array([np.abs(np.fft.ifft2(spectrum * np.exp(1j * kz * z))) ** 2 for z in z_um])


def bump(shape, sigma_pixels, centre=(0.5, 0.5)):
    y, x = np.indices(shape)
    r2 = (y - int(centre[0] * shape[0])) ** 2 + (x - int(centre[1] * shape[1])) ** 2
    return np.exp(-r2 / (2 * sigma_pixels**2))


def texture(shape, rng, slope=1.5):
    """A periodic random field from 0 to 1 whose amplitude spectrum falls as f^-slope."""
    f = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.fftfreq(shape[1]))
    field = np.fft.ifft2(np.fft.fft2(rng.normal(size=shape)) / (f + 2 / max(shape)) ** slope).real
    return (field - field.min()) / np.ptp(field)


def blobs(shape, rng, count, radius_pixels):
    """Domes of about 1 rad with some structure inside, anywhere, also across the edges."""
    y, x = np.indices(shape)
    phase = np.zeros(shape)
    for _ in range(count):
        r = np.hypot(y - rng.uniform(0, shape[0]), x - rng.uniform(0, shape[1]))
        dome = np.clip(1 - (r / (radius_pixels * rng.uniform(0.6, 1.4))) ** 2, 0, 1) ** 0.7
        phase = np.maximum(phase, dome * rng.uniform(0.5, 1.2))
    return ndimage.gaussian_filter(phase * (0.6 + 0.8 * texture(shape, rng)), 1.2, mode="wrap")


def middle(images, shape):
    top, left = ((whole - part) // 2 for whole, part in zip(images.shape[-2:], shape, strict=True))
    return images[..., top : top + shape[0], left : left + shape[1]]
