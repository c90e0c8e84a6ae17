"""Single images as PNG, BMP or JPEG."""

import warnings
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageMode

from .stack import Source, Stack, check_claims


def open_picture(path: Path, channel: int | None = None) -> Source:
    # Our own limit on size comes next, with a message for the user.
    quietly = warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)
    with quietly, Image.open(path) as picture:
        frame, is_png = (picture.height, picture.width), picture.format == "PNG"
        check_claims(path, (), frame, ImageMode.getmode(picture.mode).typestr)
        bits = 16 if any(";16" in str(tile.args) for tile in picture.tile) else 8
    read = _read_png if is_png else _read_with_pillow
    return Source(path, [path], [Stack(path, (1, *frame), lambda _: read(path), bits=bits)])


def _read_png(path: Path) -> NDArray[Any]:
    """Pillow would cut 16-bit colour down to 8 bits."""
    return imagecodecs.png_decode(path.read_bytes())


def _read_with_pillow(path: Path) -> NDArray[Any]:
    with Image.open(path) as picture:
        return np.asarray(picture.convert("RGB") if picture.mode in ("P", "CMYK") else picture)
