"""A stack saved as one image file a plane."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from natsort import natsorted

from ...optics import InputError
from . import names, numbering
from .formats import Glance, Peek
from .hyperstack import choose_channel
from .stack import Source, Stack, size_text
from .stated import stated_positions


def open_planes_among(
    path: Path,
    images: list[Path],
    seen: list[Path],
    channel: int | None,
    peek: Peek,
    count: int | None,
) -> Source:
    """Chooses and orders the planes by their names, and says what else was `seen`."""
    planes = names.choose_planes(path, images)
    others = [
        file
        for file in natsorted(set(images) - set(planes))
        if names.may_belong(file, planes) and _could_join(file, planes[0], peek)
    ]
    if odd := names.odd_plane(planes, others, count):
        planes.append(odd)
        others.remove(odd)
    source = open_image_series(path, planes, channel, peek, keep_order=False)
    source.stacks = [replace(stack, left_out=tuple(others)) for stack in source.stacks]
    if strays := natsorted(set(seen) - set(planes)):
        listed = ", ".join(file.name for file in strays[:10])
        source.notes.append(f"Left out, as not named like the planes: {listed}")
    return source


def _could_join(file: Path, plane: Path, peek: Peek) -> bool:
    try:
        return _layout(peek(file)) == _layout(peek(plane))
    except InputError:
        return False


def _layout(file: Glance) -> tuple[int, tuple[int, ...], int | None]:
    return file.planes, file.first.shape[1:], file.first.bits


def open_image_series(
    path: Path, files: Sequence[Path], channel: int | None, peek: Peek, keep_order: bool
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
            ordered = group if keep_order else numbering.natural_order(group)
            stack = _stack(source, ordered, peek, keep_order)
            label = f"position{position}" if len(positions) > 1 else ""
            source.stacks.append(replace(stack, position=label, timepoint=times.index(time)))
    return source


def _stack(source: Source, files: list[Path], peek: Peek, keep_order: bool) -> Stack:
    named_z_um = numbering.z_in_names(files)
    if named_z_um and not keep_order:
        files = [file for _, file in sorted(zip(named_z_um, files, strict=True))]
        named_z_um.sort()
    _check_alike([peek(file) for file in files])
    planes = [peek(file).first for file in files]
    if not source.files:
        listed = files if len(files) <= 5 else [*files[:2], Path("..."), files[-1]]
        by = ", with z from their names" if named_z_um else ""
        source.notes.append(f"Planes in order{by}: {', '.join(file.name for file in listed)}")
    source.files += files
    z_um = stated_positions(named_z_um or ((plane.z_um or [None])[0] for plane in planes))
    shape = (len(files), *planes[0].shape[1:])
    stack = Stack(source.path, shape, lambda index: planes[index][0], z_um, optics=planes[0].optics)
    if keep_order:
        return stack
    return _with_doubts(replace(stack, sorted_by_names=bool(named_z_um)), files, named_z_um)


def _with_doubts(stack: Stack, files: list[Path], named_z_um: list[float] | None) -> Stack:
    remedy = f"Name {names.NAME_IN_ORDER}"
    if named_z_um and 2 * len(set(named_z_um)) <= len(files):
        doubt = f"Each z occurs more than once in {stack.path}: is it several stacks? {remedy}"
        return replace(stack, order_doubt=doubt)
    if not stack.z_um and not numbering.show_an_order(files):
        return replace(stack, order_doubt=f"The names in {stack.path} show no order. {remedy}")
    if odd := numbering.break_in_numbering(files):
        doubt = (
            f"The numbering in {stack.path} jumps at {odd.name}: a plane is missing, the steps "
            "are uneven, or it holds several stacks. "
        ) + ("Leave out --z-step-um." if named_z_um else "Give each plane's z with --z-um.")
        return replace(stack, spacing_doubt=doubt)
    return stack


def _check_alike(files: list[Glance]) -> None:
    usual = _, usual_frame, usual_bits = Counter(map(_layout, files)).most_common(1)[0][0]
    for file in files:
        plane = file.first
        if file.planes > 1:
            raise InputError(f"{plane.path} is a stack itself, among single images. Move it.")
        if _layout(file) != usual:
            raise InputError(
                f"{plane.path} is {size_text(plane.shape[1:])} pixels of {plane.bits} bits, but "
                f"other planes are {size_text(usual_frame)} of {usual_bits} bits. A stack's planes "
                "must all have one size and depth: remove it, or export it again."
            )
