"""Joining what a file states about a stack with what the user says."""

from dataclasses import fields

import numpy as np

from ...optics import InputError, Optics
from ...storage import Stack
from .settings import Settings

_ASK_FOR = {
    "z_um": "its planes' z (--z-um or --z-step-um)",
    "wavelength_um": "the wavelength (--wavelength-nm)",
    "pixel_um": "the pixel size at the sample (--pixel-um)",
    "na": "the objective's NA (--na)",
}
_SHORTEST_STACK_UM = 0.02
_SAME_WITHIN = 0.05


def geometry(stack: Stack, settings: Settings) -> tuple[tuple[float, ...], Optics]:
    """Each plane's z in µm, and the optics. Asks for all that is unknown in one message."""
    if len(stack) < 2:
        raise InputError(
            f"{stack.path} holds one plane, and phase needs at least 2 at different z. Name the "
            "folder or all the files of the stack; a single frame needs a trained --model."
        )
    if doubt := stack.order_doubt or (
        even_step_um(stack, settings) and _gap_doubt(stack, settings)
    ):
        raise InputError(doubt)
    flags = {field.name: getattr(settings, field.name) for field in fields(Optics)}
    known = stack.optics | {name: value for name, value in flags.items() if value is not None}
    z_um = _positions_um(stack, settings)
    found = {*known, "z_um"} if z_um is not None else set(known)
    missing = [text for name, text in _ASK_FOR.items() if name not in found]
    if missing or z_um is None:
        raise InputError(f"Give what {stack.path} does not state: {', '.join(missing)}.")
    if len(z_um) != len(stack):
        raise InputError(
            f"{stack.path} has {len(stack)} planes but there are {len(z_um)} z values. "
            "Give one z for each plane, in the planes' order."
        )
    if 0 < np.ptp(z_um) < _SHORTEST_STACK_UM:
        raise InputError(
            f"The planes span only {np.ptp(z_um):g} µm. If z is in metres or millimetres, give it "
            'in µm with --z-um, or add the unit, as in "-0.002, 0, 0.002 mm".'
        )
    return z_um, Optics(**known)


def _gap_doubt(stack: Stack, settings: Settings) -> str | None:
    """A z list has to match the planes in number, but a step fits any that are left."""
    corrections = {path.resolve() for path in settings.files().values()}
    odd = next((file for file in stack.left_out if file.resolve() not in corrections), None)
    if odd is None:
        return stack.spacing_doubt
    return (
        f"{odd} may be a plane: it has their size, but is named unlike them. Rename it to fit in, "
        "move it out, or give each plane's z with --z-um."
    )


def stated_by_file(stack: Stack, settings: Settings) -> list[str]:
    """Notes that show which of the file's own numbers are trusted, and which are overruled."""
    used, overruled = [], []
    for name, value in stack.optics.items():
        typed = getattr(settings, name)
        if typed is None or not np.isclose(typed, value, _SAME_WITHIN):
            (used if typed is None else overruled).append(f"{name} = {value:g}")
    if own_um := _positions_um(stack, Settings()):
        text = f"z from {own_um[0]:g} to {own_um[-1]:g} µm"
        text = text if stack.z_um else f"z steps of {stack.z_step_um:g} µm"
        if settings.z_um is None and settings.z_step_um is None:
            used.append(text)
        elif not np.allclose(np.diff(geometry(stack, settings)[0]), np.diff(own_um), _SAME_WITHIN):
            overruled.append(text)
    lists = {"From the input": used, "Your options overrule the input's": overruled}
    return [f"{title}: {', '.join(items)}" for title, items in lists.items() if items]


def even_step_um(stack: Stack, settings: Settings) -> float | None:
    """Set where only the planes' spacing is known."""
    if settings.z_um is not None:
        return None
    return settings.z_step_um or (None if stack.z_um else stack.z_step_um)


def _positions_um(stack: Stack, settings: Settings) -> tuple[float, ...] | None:
    if step_um := even_step_um(stack, settings):
        return tuple((plane - (len(stack) - 1) / 2) * step_um for plane in range(len(stack)))
    if settings.z_um is None:
        return stack.z_um
    typed = tuple(settings.z_um)
    if not stack.sorted_by_names or list(typed) in (sorted(typed), sorted(typed, reverse=True)):
        return typed
    # A list in no order follows some listing of the files, and we cannot know which.
    if tuple(sorted(typed)) != stack.z_um:
        raise InputError(
            f"The planes of {stack.path} are sorted by the z in their names. Give --z-um in that "
            "order, or leave it out and use --focus-um and --flip-z."
        )
    return stack.z_um
