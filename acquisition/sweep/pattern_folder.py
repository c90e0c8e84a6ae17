"""Users' images as SLM patterns."""

import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import tifffile
from natsort import natsorted, ns
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from ...optics import InputError, Progress

TIFF_ENDINGS = {".tif", ".tiff"}
PHOTO_ENDINGS = {".avif", ".heic", ".jfif", ".jp2", ".jpeg", ".jpg", ".webp"}
ENDINGS = TIFF_ENDINGS | PHOTO_ENDINGS | {".bmp", ".gif", ".pbm", ".pgm", ".png", ".ppm"}
MAX_PIXELS = 170_000_000
BATCH = 32
FAINTEST_GREY = 16


@dataclass
class PatternFolder:
    """`files` are the usable images in natural order, and `checksums` those of their patterns."""

    files: list[str] = field(default_factory=list)
    checksums: list[int] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def scan_folder(
    folder: Path, shape: tuple[int, int], count: int | None, progress: Progress
) -> PatternFolder:
    """Reads every image that will be used, so that a corrupt one shows before the night."""
    found = PatternFolder()
    names = _image_names(folder, found.skipped)
    for done, (name, pattern) in enumerate(load_patterns(folder, names, shape)):
        progress.update(done / len(names), "Reading the patterns")
        if isinstance(pattern, InputError):
            found.skipped.append(str(pattern))
            continue
        found.files.append(name)
        found.checksums.append(checksum(pattern))
        if len(found.files) == count:
            break
    found.skipped = [text.encode(errors="replace").decode() for text in found.skipped]  # odd names
    if not found.files:
        raise InputError(f"No image in {folder} can be read. {found.skipped[0]}")
    if count is not None and len(found.files) < count:
        raise InputError(
            f"{folder} has {len(found.files):,} usable images, fewer than the {count:,} asked "
            "for. Lower --count, or leave it out to use them all."
        )
    return found


def checksum(pattern: NDArray[np.uint8]) -> int:
    return zlib.crc32(pattern.tobytes())


def load_patterns(
    folder: Path, names: list[str], shape: tuple[int, int]
) -> Iterator[tuple[str, NDArray[np.uint8] | InputError]]:
    """Each file's pattern, or why it has none. A few are decoded at a time, side by side."""

    def attempt(name: str) -> NDArray[np.uint8] | InputError:
        try:
            return load_pattern(folder / name, shape)
        except Exception as error:  # decoders raise nearly any type on a damaged file
            return InputError(f"{name} cannot be read: {_why(folder / name, error)}")

    with ThreadPoolExecutor(4) as pool:
        for start in range(0, len(names), BATCH):
            batch = names[start : start + BATCH]
            yield from zip(batch, pool.map(attempt, batch), strict=True)


def _why(path: Path, error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    if not isinstance(error, UnidentifiedImageError):
        return str(error)
    if path.suffix.lower() == ".heic":
        return "HEIC is not supported, so export it as JPEG"
    return "it is empty, damaged or not an image"


def load_pattern(path: Path, shape: tuple[int, int]) -> NDArray[np.uint8]:
    """Upright, grey, cropped about its centre to the pattern's proportions, and resized."""
    grey = _read_tiff(path) if path.suffix.lower() in TIFF_ENDINGS else _read_picture(path, shape)
    fitted = ImageOps.fit(Image.fromarray(grey), (shape[1], shape[0]), Image.Resampling.LANCZOS)
    return np.asarray(fitted).round().clip(0, 255).astype(np.uint8)


def _image_names(folder: Path, skipped: list[str]) -> list[str]:
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Give --patterns a folder of images.")
    images = [path.relative_to(folder) for path in _images_below(folder, set(), skipped)]
    if not images:
        raise InputError(f"{folder} holds no images. Use PNG, JPEG, TIFF, BMP, GIF or WebP files.")
    ordered = natsorted(sorted(images), key=lambda path: path.parts, alg=ns.IGNORECASE)
    return [path.as_posix() for path in ordered]


def _images_below(folder: Path, seen: set[Path], skipped: list[str]) -> Iterator[Path]:
    """Linked folders count too, each once."""
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir(), key=lambda path: (path.is_symlink(), path)):
        if path.name.startswith("."):
            continue
        if path.is_dir():
            try:
                yield from () if path.resolve() in seen else _images_below(path, seen, skipped)
            except PermissionError as error:  # the top of most disks has such a folder
                skipped.append(f"The folder {path.name} cannot be read: {error.strerror}")
        elif path.suffix.lower() in ENDINGS:
            yield path


def _read_picture(path: Path, shape: tuple[int, int]) -> NDArray[np.float32]:
    with Image.open(path) as image:
        _refuse_huge(image.width * image.height)
        enough = 2 * max(shape)
        image.draft(None, (enough, enough))  # a large JPEG decodes much faster when shrunk
        return _grey_of_picture(ImageOps.exif_transpose(image))


def _grey_of_picture(image: Image.Image) -> NDArray[np.float32]:
    if image.mode.startswith(("I", "F")):
        return _grey_levels(np.asarray(image))
    return _grey_levels(np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB")))


def _read_tiff(path: Path) -> NDArray[np.float32]:
    """Its first page. tifffile reads the deep and floating-point kinds that Pillow cannot."""
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        _refuse_huge(page.imagewidth * page.imagelength)
        if page.bitspersample > 8:
            values = page.asarray()
            return _grey_levels(np.moveaxis(values, 0, -1) if page.axes == "SYX" else values)
    with Image.open(path) as image:
        return _grey_of_picture(ImageOps.exif_transpose(image))


def _refuse_huge(pixels: int) -> None:
    if pixels > MAX_PIXELS:
        raise InputError(f"it has over {MAX_PIXELS // 10**6} million pixels")


def _grey_levels(values: NDArray) -> NDArray[np.float32]:
    """(y, x) or (y, x, channel) of any depth, as 0 to 255. What is transparent becomes 0."""
    if not np.isfinite(values).all():
        raise InputError("it holds NaN or infinite values")
    channels = np.atleast_3d(values)
    colours = 3 if channels.shape[2] >= 3 else 1
    black, white = _black_and_white(channels[..., :colours])
    luma = np.array([0.299, 0.587, 0.114] if colours == 3 else [1], np.float32)
    grey = (channels[..., :colours] @ luma - black) * (255 / (white - black))
    if channels.shape[2] > colours:
        grey *= channels[..., colours] / _black_and_white(channels[..., colours])[1]
    return grey.astype(np.float32, copy=False)


def _black_and_white(values: NDArray) -> tuple[float, float]:
    """The least of the usual ranges that holds the values: 12-bit cameras write 16-bit files."""
    low, high = float(values.min()), float(values.max())
    ranges = (1, 255, 4095, 65535) if values.dtype.kind == "f" else (255, 4095, 65535)
    # Floats just past 1, or in radians, would be nearly black as 0 to 255.
    in_no_range = values.dtype.kind == "f" and 1 < high < FAINTEST_GREY
    if low >= 0 and high <= ranges[-1] and not in_no_range:
        return 0, next(white for white in ranges if high <= white)
    return low, high if high > low else low + 1
