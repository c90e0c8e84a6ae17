"""MATLAB files as TIE codes save them: an array with the planes last, and lengths in metres."""

import math
import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
from numpy.typing import NDArray

from ...optics import InputError
from ..units import to_um
from .hyperstack import Hyperstack, Place
from .stack import NoImages, Source, check_claims, is_plane_count
from .stated import stated_positions

NAMES = {
    "z_um": r"z|zs|z_?(vec|vector|list|pos|positions?|planes)|defocus|dz|delta_?z",
    "z_step_um": r"dz|delta_?z|z_?step",
    "pixel_um": r"ps|dx|delta_?x|pixel|pix(el)?_?size",
    "wavelength_um": r"lambda|lambda0|wavelength|wl",
}
# A value above these cannot be in metres, and then no unit in the file can be assumed.
MAX_METRES = {"z_um": 0.1, "z_step_um": 0.01, "pixel_um": 2e-4, "wavelength_um": 2e-5}
STACK_NAMES = r"ividmeas|i|i_?stack|stack|images?|imgs?|intensity|intensities"
NUMERIC_CLASSES = r"double|single|u?int\d+"
MAX_BYTES_BEFORE_V73 = 2**32
MAX_BYTES_OF_SETTINGS = 10_000


@dataclass(frozen=True)
class Variable:
    """`load` gives it with its axes reversed, as v7.3 stores it: planes first, then (x, y)."""

    shape: tuple[int, ...]
    load: Callable[[], Any]


def open_matlab(path: Path, channel: int | None = None) -> Source:
    with ExitStack() as cleanup:
        is_hdf5 = scipy.io.matlab.matfile_version(path)[0] == 2
        variables = _hdf5_variables(path, cleanup) if is_hdf5 else _classic_variables(path)
        source = Source(path, [path], [])
        numbers = {
            name.lower(): np.ravel(variable.load()).astype(float)
            for name, variable in variables.items()
            if 0 < math.prod(variable.shape) == max(variable.shape) <= 10_000
        }
        lengths = _lengths_um(numbers, source.notes)
        images = _choose_images(path, variables)
        hyperstack = _hyperstack(path, images, lengths.get("z_um"), source.notes)
        hyperstack.z_step_um = lengths.get("z_step_um", [None])[0]
        stated = lengths | {"na": numbers.get("na", [])}
        optics = stated.keys() & {"pixel_um", "wavelength_um", "na"}
        hyperstack.optics = {n: float(stated[n][0]) for n in sorted(optics) if len(stated[n]) == 1}
        source.stacks = hyperstack.stacks(channel, source.notes)
        source.close = cleanup.pop_all().close
    return source


def _classic_variables(path: Path) -> dict[str, Variable]:
    """These formats cannot be read in part, so the images are loaded whole."""

    def variable(name: str, shape: tuple[int, ...]) -> Variable:
        if math.prod(shape) > MAX_BYTES_BEFORE_V73:
            raise InputError(f"{path} is damaged: {name} claims to be {shape}. Save it again.")
        return Variable(shape, cache(lambda: scipy.io.loadmat(path, variable_names=name)[name].T))

    listed = scipy.io.whosmat(path)
    return {n: variable(n, shape) for n, shape, of in listed if re.fullmatch(NUMERIC_CLASSES, of)}


def _hdf5_variables(path: Path, cleanup: ExitStack) -> dict[str, Variable]:
    import h5py

    # MATLAB's chunks span many planes; the cache saves unpacking them again for each.
    file = cleanup.enter_context(h5py.File(path, rdcc_nbytes=2**27, rdcc_nslots=100_003))
    return {
        name: Variable(item.shape[::-1] or (1,), lambda item=item: item)
        for name, item in file.items()
        if isinstance(item, h5py.Dataset) and item.dtype.kind in "uif"
    }


def _lengths_um(numbers: dict[str, NDArray[Any]], notes: list[str]) -> dict[str, list[Any]]:
    """A name may end in its unit, as `z_um` does; the others are in metres."""
    found: dict[str, tuple[NDArray[Any], str | None]] = {}
    for quantity, pattern in NAMES.items():
        for name, values in numbers.items():
            match = re.fullmatch(rf"(?:{pattern})(?:_(?P<unit>nm|um|mm|m))?", name)
            if match and (len(values) > 1) == (quantity == "z_um"):
                found.setdefault(quantity, (values, match["unit"]))
    in_metres = all(
        unit or np.abs(values).max() <= MAX_METRES[quantity]
        for quantity, (values, unit) in found.items()
    )
    if not in_metres:
        notes.append("Its lengths are not in metres and name no unit, so they are not used.")
    return {
        quantity: [to_um(value, unit or "m") for value in values]
        for quantity, (values, unit) in found.items()
        if unit or in_metres
    }


def _choose_images(path: Path, variables: dict[str, Variable]) -> Variable:
    images = {name: v for name, v in variables.items() if sum(side > 1 for side in v.shape) >= 2}
    stacks = {name: v for name, v in images.items() if len(v.shape) in (3, 4)} or images
    usual = {name: v for name, v in stacks.items() if re.fullmatch(STACK_NAMES, name.lower())}
    candidates = usual if len(stacks) > 1 and usual else stacks
    if len(candidates) != 1:
        only_settings = not candidates and path.stat().st_size < MAX_BYTES_OF_SETTINGS
        raise (NoImages if only_settings else InputError)(
            f"{path} should hold one array of (y, x, plane), but it holds "
            f"{', '.join(candidates) or 'none'}. Save the stack under the name `stack`, outside "
            "any struct or cell."
        )
    return next(iter(candidates.values()))


def _hyperstack(
    path: Path, images: Variable, z_um: list[float] | None, notes: list[str]
) -> Hyperstack:
    height, width, *rest = images.shape
    if planes_first := _has_planes_first(images.shape, len(z_um or ())):
        notes.append(f"Its shape {images.shape} is read as (plane, y, x).")
        *rest, height, width = images.shape
    check_claims(path, rest, (height, width), float)
    data = images.load()
    colour = len(rest) == 2 and rest[0] == 3 and len(z_um or ()) != 3
    sizes = tuple(rest[colour:][::-1])

    def read(place: Place) -> NDArray[Any]:
        return np.asarray(data[..., place[0]] if planes_first else data[place]).T

    hyperstack = Hyperstack(path, "Q" * len(sizes), sizes, (height, width), data.dtype, read)
    planes = [axis for axis, size in enumerate(sizes) if size == len(z_um or ())]
    if z_um and not planes:
        notes.append(f"Its {len(z_um)} z values do not fit its shape {images.shape}.")
    elif z_um and stated_positions(z_um):
        hyperstack.z_at = lambda place: z_um[place[planes[-1]]]
    return hyperstack


def _has_planes_first(shape: tuple[int, ...], z_count: int) -> bool:
    """As an array from Python has them."""
    if len(shape) != 3 or shape[2] == z_count:
        return False
    return shape[0] == z_count or is_plane_count(shape[0], shape[1:])
