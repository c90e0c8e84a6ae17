"""Seeded grey patterns with the statistics of photographs, so that a sweep needs no download.

A pattern is a "dead leaves" picture (Lee, Mumford and Huang, IJCV 2001): shapes with a power law of
sizes that hide one another, which gives the edges, flat regions and 1/f spectrum of natural scenes.
Shading, texture, an out-of-focus background and a random tone curve complete it.
"""

import math
from typing import cast

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import fft

from .errors import InputError

Picture = NDArray[np.floating]

MAX_LEAVES = 1000
CORNERS = 14
SMALLEST_CANVAS = 128


def generate_pattern(seed: int, index: int, shape: int | tuple[int, int]) -> NDArray[np.uint8]:
    """Pattern `index` of the endless series `seed`, as (y, x) grey levels."""
    height, width = (shape, shape) if isinstance(shape, int) else shape
    if min(seed, index) < 0 or min(height, width) < 1:
        raise InputError("A pattern's seed and index cannot be negative, nor its size under 1.")
    rng = np.random.default_rng([seed, index])
    # A small pattern is shrunk from a larger one, as a photograph would be.
    shrink = math.ceil(SMALLEST_CANVAS / max(height, width))
    size = cast(int, fft.next_fast_len(max(height, width) * shrink, real=True))
    scene = Image.fromarray(_with_background(rng, *_leaves(rng, size))).resize(
        (width, height), Image.Resampling.LANCZOS, (0, 0, width * shrink, height * shrink)
    )
    return _develop(rng, np.asarray(scene))


def _leaves(rng: np.random.Generator, size: int) -> tuple[Picture, Picture]:
    """The shaded and textured leaves, and how near each pixel's leaf is, from 0 to 1."""
    count = int(np.exp(rng.uniform(np.log(30), np.log(MAX_LEAVES))))
    outlines, centres, radii = _outlines(rng, count)
    labels = _paint(outlines, size)
    # Leaf 0 is the backdrop.
    radii, centres = np.append(0.7, radii), np.vstack([[0.5, 0.5], centres])
    slope = rng.normal(0, rng.uniform(0.1, 0.5), (count + 1, 2)) / (radii[:, None] + 0.05)
    grey = rng.normal(0, 1, count + 1) - (slope * centres).sum(1)
    rough = rng.lognormal(np.log(rng.uniform(0.1, 0.6)), 0.8, (2, count + 1)).clip(max=1.5)
    nearness = np.linspace(0, 1, count + 1)
    grey, slope_y, slope_x, fine, coarse, nearness = (
        values.astype(np.float32).take(labels) for values in (grey, *slope.T, *rough, nearness)
    )
    along = np.linspace(0, 1, size, dtype=np.float32)
    picture = grey + slope_y * along[:, None] + slope_x * along
    picture += 0.75 * fine * _texture(rng, size, rng.uniform(0.4, 1.05))
    picture += coarse * _texture(rng, size, rng.uniform(1.1, 1.7))
    return picture, nearness


def _outlines(rng: np.random.Generator, count: int) -> tuple[NDArray, NDArray, NDArray]:
    """Polygons in the unit square: blobs, boxes, triangles and thin strokes, with their sizes."""
    smallest, largest, power = 0.008, 0.5, rng.uniform(0.3, 1.1)
    radii = rng.uniform(largest**-power, smallest**-power, count) ** (-1 / power)
    # Small leaves gather round the larger ones, as the parts of an object do.
    centres = rng.uniform(0, 1, (count, 2))
    hosts = np.argsort(-radii)[rng.integers(0, 6, count)]
    gathered = (rng.random(count) < rng.random()) & (radii < 0.1)
    near_host = centres[hosts] + rng.normal(0, 0.5, (count, 2)) * radii[hosts, None]
    centres = np.where(gathered[:, None], near_host, centres)

    man_made = rng.random(count) < rng.beta(0.7, 1.2)
    sides = np.where(man_made, rng.choice([3, 4, 4, 4], count), CORNERS)[:, None]
    angle = 2 * np.pi * (np.floor(np.arange(CORNERS) * sides / CORNERS) + 0.5) / sides
    waves = np.arange(2, 5)[:, None, None]
    ripple = rng.normal(0, 0.1, (3, count, 1)) * np.cos(
        waves * angle + rng.uniform(0, 2 * np.pi, (3, count, 1))
    )
    outline = np.exp(1j * angle + ripple.sum(0) * ~man_made[:, None])
    stretch = np.exp(np.abs(rng.normal(0, rng.uniform(0.2, 0.9), (count, 1))))
    outline = outline.real * stretch + 1j * outline.imag / stretch
    upright = np.pi / 2 * rng.integers(0, 2, count) + rng.normal(0, 0.15)
    turn = np.where(man_made & (rng.random(count) < 0.7), upright, rng.uniform(0, np.pi, count))
    outline *= (radii * np.exp(1j * turn))[:, None]
    return np.stack([outline.imag, outline.real], -1) + centres[:, None], centres, radii


def _paint(outlines: NDArray, size: int) -> NDArray[np.intp]:
    """Each pixel's topmost leaf, counted from 1."""
    canvas = Image.new("I", (size, size))
    draw = ImageDraw.Draw(canvas)
    corners = (outlines[..., ::-1] * size).reshape(len(outlines), -1)
    for label, polygon in enumerate(corners.tolist(), 1):
        draw.polygon(polygon, fill=label)
    return np.asarray(canvas, dtype=np.intp)


def _frequencies(size: int) -> tuple[Picture, Picture]:
    return fft.fftfreq(size).astype(np.float32)[:, None], fft.rfftfreq(size).astype(np.float32)


def _texture(rng: np.random.Generator, size: int, slope: float) -> Picture:
    """Noise of unit variance whose amplitude falls as 1/f^slope, with a grain like wood's."""
    fy, fx = _frequencies(size)
    turn, grain = rng.uniform(0, np.pi), float(np.exp(rng.normal(0, 0.5)))
    cos, sin = float(np.cos(turn)), float(np.sin(turn))
    f2 = ((fx * cos + fy * sin) * grain) ** 2 + ((fy * cos - fx * sin) / grain) ** 2
    noise = rng.standard_normal((*f2.shape, 2), dtype=np.float32).view(np.complex64)[..., 0]
    texture = np.asarray(fft.irfft2(noise * (f2 + (2 / size) ** 2) ** (-slope / 2), (size, size)))
    return (texture - texture.mean()) / texture.std()


def _with_background(rng: np.random.Generator, picture: Picture, nearness: Picture) -> Picture:
    """Blurs the far leaves, as a lens with little depth of field does, and the near ones a bit."""
    size = len(picture)
    fy, fx = _frequencies(size)
    spectrum = np.asarray(fft.rfft2(picture))

    def blurred(sigma_px: float) -> Picture:
        falloff = -2 * (np.pi * sigma_px) ** 2
        return np.asarray(
            fft.irfft2(spectrum * np.exp(falloff * fy**2) * np.exp(falloff * fx**2), picture.shape)
        )

    sharp = picture + rng.uniform(0, 1) * (blurred(rng.uniform(0.3, 0.65)) - picture)
    far = np.clip((rng.uniform(-0.4, 0.7) - nearness) * 8, 0, 1)
    return sharp + far * (blurred(size * rng.uniform(0.004, 0.02)) - sharp)


def _develop(rng: np.random.Generator, scene: Picture) -> NDArray[np.uint8]:
    """Uneven light, a random exposure and contrast, and a camera's S-shaped tone curve."""
    y, x = (np.linspace(-1, 1, n, dtype=np.float32) for n in scene.shape)
    down, across, bowl = rng.normal(0, 0.35, 3).tolist()
    scene = (scene - scene.mean()) / (scene.std() + 1e-6)
    scene += (down * y + bowl * y**2)[:, None] + (0.6 * across * x + bowl * x**2) - bowl * 2 / 3
    exposure, contrast = rng.normal(-0.1, 0.3), rng.lognormal(np.log(0.52), 0.33)
    grey = 127.5 + 134 * np.tanh(exposure + contrast * scene)
    return grey.round().clip(0, 255).astype(np.uint8)
