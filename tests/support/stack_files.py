"""One stack of known phase, and the many ways in which people save it."""

import json
import struct

import h5py
import numpy as np
import scipy.io
import tifffile
import zarr
from PIL import Image

from phasescope.optics import Optics
from phasescope.storage import RunHeader, RunWriter

OPTICS = Optics(wavelength_um=0.6, pixel_um=0.4, na=0.5)
Z_UM = (-12.0, -4.0, -1.5, 0.0, 1.5, 4.0, 12.0)
FLAGS = ("--wavelength-nm", 600, "--pixel-um", 0.4, "--na", 0.5)
SHAPE = (48, 64)


def bump(height_rad=0.5):
    y, x = (np.arange(side) * OPTICS.pixel_um for side in SHAPE)
    return height_rad * np.exp(-((y[:, None] - 9) ** 2 + (x - 14) ** 2) / (2 * 1.3**2))


def render(z_um=Z_UM, height_rad=0.5, seed=0, grain_rad=0.0):
    """By the angular spectrum, written out here so that it owes nothing to the product."""
    fy, fx = (np.fft.fftfreq(side, OPTICS.pixel_um) for side in SHAPE)
    f2 = fy[:, None] ** 2 + fx**2
    kz = 2 * np.pi * np.sqrt(np.maximum(OPTICS.wavelength_um**-2 - f2, 0))
    phase = bump(height_rad) + np.random.default_rng(1).normal(0, grain_rad, SHAPE)
    spectrum = np.fft.fft2(np.exp(1j * phase)) * (f2 < OPTICS.cutoff_per_um**2)
    light = [abs(np.fft.ifft2(spectrum * np.exp(1j * kz * z))) ** 2 for z in z_um]
    return np.random.default_rng(seed).poisson(20_000 * np.array(light)).astype(np.uint16)


def save_run(path, stacks, z_um=Z_UM, timepoints=None, dark=None):
    header = RunHeader(
        "stack", SHAPE, timepoints=timepoints or len(stacks), z_um=z_um, optics=OPTICS
    )
    with RunWriter.create(path, header) as writer:
        if dark is not None:
            writer.write_image("darks", np.full(SHAPE, dark, np.uint16))
        for t, stack in enumerate(stacks):
            for z, frame in enumerate(stack):
                writer.write_frame(frame, t, 0, z, z_um=z_um[z])
    return path


def save_tiff(path, data, **options):
    tifffile.imwrite(path, data, **options)
    return path


def save_imagej(path, data, axes="ZYX", spacing=2.0, **options):
    metadata = {"axes": axes, "unit": "micron", "spacing": spacing}
    return save_tiff(path, data, imagej=True, resolution=(2.5, 2.5), metadata=metadata, **options)


def ome_metadata(z_um, axes="ZYX"):
    planes = {"PositionZ": [1000 * z for z in z_um], "PositionZUnit": ["nm"] * len(z_um)}
    return {"axes": axes, "PhysicalSizeX": 0.4, "PhysicalSizeY": 0.4, "Plane": planes}


def save_pages(path, planes, tags=lambda _: [], **options):
    with tifffile.TiffWriter(path) as tiff:
        for number, plane in enumerate(planes):
            tiff.write(plane, extratags=tags(number), **options)
    return path


def micro_manager_tags(z_um):
    stated = {"PixelSizeUm": 0.4, "ZPositionUm": z_um, "Camera": "Andor"}
    return [(51123, "s", 0, json.dumps(stated), False)]


def save_micro_manager(path, stacks, z_um):
    """As its multipage writer does: a header of its own, JSON on each plane, an index map."""
    positions, planes, height, width = stacks.shape
    summary = {"MicroManagerVersion": "2.0.3", "Slices": planes, "Positions": positions}
    summary |= {"Frames": 1, "Channels": 1, "SlicesFirst": True, "TimeFirst": False}
    text = json.dumps(summary).encode().ljust(256)
    content, index = bytearray(40) + text, []
    for p, z in np.ndindex(positions, planes):
        stated, pixels = (
            micro_manager_tags(z_um[z])[0][3].encode().ljust(128),
            stacks[p, z].tobytes(),
        )
        start = len(content)
        data = start + 2 + 10 * 12 + 4
        tags = [(256, 4, 1, width), (257, 4, 1, height), (258, 3, 1, 16), (259, 3, 1, 1)]
        tags += [(262, 3, 1, 1), (273, 4, 1, data), (277, 3, 1, 1), (278, 4, 1, height)]
        tags += [(279, 4, 1, len(pixels)), (51123, 2, len(stated), data + len(pixels))]
        last = (p, z) == (positions - 1, planes - 1)
        content += struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", *t) for t in tags)
        content += struct.pack("<I", 0 if last else data + len(pixels) + len(stated))
        content += pixels + stated
        index.append(struct.pack("<5I", 0, z, 0, p, start))
    offsets = (40 + len(text), 54773648, len(content), 483765892, 0, 99384722, 0, 2355492)
    content[:40] = struct.pack("<2sH9I", b"II", 42, *offsets, len(text))
    path.write_bytes(content + struct.pack("<II", 3453623, len(index)) + b"".join(index))
    return path


def save_ome_zarr(path, data, version="0.5", axes="zyx", scale=(2, 0.4, 0.4), start=None):
    kinds = {"t": {"type": "time"}, "c": {"type": "channel"}}
    placement = [{"type": "scale", "scale": list(scale)}]
    placement += [{"type": "translation", "translation": list(start)}] if start else []
    multiscale = {
        "axes": [{"name": a} | kinds.get(a, {"type": "space", "unit": "micrometer"}) for a in axes],
        "datasets": [{"path": "s0", "coordinateTransformations": placement}],
    }
    group = zarr.open_group(path, mode="w", zarr_format=3 if version == "0.5" else 2)
    chunks = (1,) * (data.ndim - 2) + (32, 32)
    group.create_array("s0", shape=data.shape, dtype=data.dtype, chunks=chunks)[:] = data
    if version == "0.5":
        group.attrs["ome"] = {"version": version, "multiscales": [multiscale]}
    else:
        group.attrs["multiscales"] = [multiscale | {"version": version}]
    return path


def matlab_variables(stack, z_um=Z_UM):
    lengths = {"z": np.array(z_um) * 1e-6, "ps": 0.4e-6, "lambda": 600e-9}
    return {"Ividmeas": np.moveaxis(stack, 0, -1).astype(float), "note": "cells"} | lengths


def save_matlab(path, variables, **options):
    scipy.io.savemat(path, variables, **options)
    return path


def save_matlab_73(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            if not isinstance(value, str):
                file.create_dataset(name, data=np.atleast_2d(value).T, compression="gzip")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def save_npy(path, data):
    np.save(path, data)
    return path


def save_folder(folder, planes, names):
    folder.mkdir(parents=True, exist_ok=True)
    for plane, name in zip(planes, names, strict=True):
        if name.lower().endswith(("tif", "tiff")):
            tifffile.imwrite(folder / name, plane)
        else:
            Image.fromarray(plane).save(folder / name)
    return folder
