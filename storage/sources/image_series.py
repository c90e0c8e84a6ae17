"""A stack saved as one image file a plane."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ...optics import InputError
from . import names
from .hyperstack import choose_channel
from .stack import Source, Stack, size_text, stated_positions

OpenFile = Callable[[Path, int | None], Source]


def open_image_series(
    path: Path, files: Sequence[Path], channel: int | None, open_file: OpenFile, keep_order: bool
) -> Source:
    groups = names.split_by_counters(files)
    positions, times, channels = (sorted({key[i] for key in groups}) for i in range(3))
    chosen = channels[choose_channel(path, len(channels), channel)]
    if len(sizes := {len(group) for group in groups.values()}) > 1:
        raise InputError(
            f"The stacks in {path} have from {min(sizes)} to {max(sizes)} planes. "
            "Some files are missing: copy them again, or remove the unfinished stack."
        )
    source = Source(path, [], [])
    for (position, time, of_channel), group in groups.items():
        if of_channel == chosen:
            ordered = group if keep_order else names.natural_order(group)
            stack = _stack(source, ordered, channel, open_file, keep_order)
            label = f"position{position}" if len(positions) > 1 else ""
            source.stacks.append(replace(stack, position=label, timepoint=times.index(time)))
    return source


def _stack(
    source: Source, files: list[Path], channel: int | None, open_file: OpenFile, keep_order: bool
) -> Stack:
    named_z_um = names.z_in_names(files)
    if named_z_um and not keep_order:
        files = [file for _, file in sorted(zip(named_z_um, files, strict=True))]
        named_z_um.sort()
    planes = []
    for file in files:
        with open_file(file, channel) as single:
            planes.append(single.stacks[0])
    _check_alike(planes)
    if not source.files:
        listed = files if len(files) <= 5 else [*files[:2], Path("..."), files[-1]]
        by = ", with z from their names" if named_z_um else ""
        source.notes.append(f"Planes in order{by}: {', '.join(file.name for file in listed)}")
    source.files += files

    def read(index: int) -> NDArray[Any]:
        with open_file(files[index], channel) as single:
            return single.stacks[0][0]

    z_um = stated_positions(named_z_um or ((plane.z_um or [None])[0] for plane in planes))
    shape = (len(files), *planes[0].shape[1:])
    stack = Stack(source.path, shape, read, z_um, optics=planes[0].optics)
    if keep_order:
        return stack
    return _with_doubts(replace(stack, sorted_by_names=bool(named_z_um)), files, named_z_um)


def _with_doubts(stack: Stack, files: list[Path], named_z_um: list[float] | None) -> Stack:
    remedy = f"Name {names.NAME_IN_ORDER}"
    if named_z_um and 2 * len(set(named_z_um)) <= len(files):
        doubt = f"Each z occurs more than once in {stack.path}: is it several stacks? {remedy}"
        return replace(stack, order_doubt=doubt)
    if not stack.z_um and not names.show_an_order(files):
        return replace(stack, order_doubt=f"The names in {stack.path} show no order. {remedy}")
    if not named_z_um and (odd := names.break_in_numbering(files)):
        doubt = (
            f"The numbering in {stack.path} jumps at {odd.name}: a plane is missing, or it holds "
            "several stacks. Give each plane's z with --z-um."
        )
        return replace(stack, spacing_doubt=doubt)
    return stack


def _check_alike(planes: list[Stack]) -> None:
    usual = Counter((plane.shape, plane.bits) for plane in planes).most_common(1)[0][0]
    for plane in planes:
        if len(plane) > 1:
            raise InputError(f"{plane.path} is a stack itself, among single images. Move it.")
        if (plane.shape, plane.bits) != usual:
            raise InputError(
                f"{plane.path} is {size_text(plane.shape[1:])} pixels of {plane.bits} bits, but "
                f"other planes are {size_text(usual[0][1:])} of {usual[1]} bits. A stack's planes "
                "must all have one size and depth: remove it, or export it again."
            )
