"""Joining what a file states about a stack with what the user says, and solving it."""

from contextlib import ExitStack
from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from ...optics import InputError, Optics, PhaseResult, Progress
from ...storage import Stack, open_source, read_image
from ..methods import reconstruct
from .settings import Settings

_ASK_FOR = {
    "z_um": "its planes' z (--z-um or --z-step-um)",
    "wavelength_um": "the wavelength (--wavelength-nm)",
    "pixel_um": "the pixel size at the sample (--pixel-um)",
    "na": "the objective's NA (--na)",
}
_SHORTEST_STACK_UM = 0.02
_SURE_OF_FOCUS = 0.8
_CLEARLY_LESS = 0.5
_POOR_FIT = 0.2


def reconstruct_stack(
    stack: Stack, settings: Settings, progress: Progress | None = None
) -> PhaseResult:
    z_um, optics = geometry(stack, settings)
    dark = stack.dark if settings.dark is None else settings.dark
    focus_um, notes = settings.focus_um, ()
    if focus_um is None and _step_um(stack, settings):
        focus_um, notes = _focus_among_steps(stack, z_um, optics, settings.device)
    elif focus_um is None and settings.z_um is None and _counts_from_an_end(z_um):
        focus_um, notes = _focus_beyond_zero(stack, z_um, optics, settings.device)
    with ExitStack() as opened:
        background = None
        if settings.background is not None:
            source = opened.enter_context(open_source(settings.background, settings.channel))
            background = _matched_background(source.stacks[0], stack)
        result = reconstruct(
            stack,
            z_um,
            optics,
            method=settings.method,
            dark=read_image(dark, settings.channel) if isinstance(dark, str | Path) else dark,
            flat=None if settings.flat is None else read_image(settings.flat, settings.channel),
            background=background,
            focus_um=focus_um,
            flip_z=settings.flip_z,
            periodic=settings.periodic,
            device=settings.device,
            progress=progress,
        )
    # A method that gave way to another has said why.
    as_asked = result.method == settings.method
    if as_asked and len(stack) > 2 and result.quality.get("explained", 1) < _POOR_FIT:
        notes += (
            "This phase does not explain the frames. Before using it, check the planes' order, "
            "their z and its unit, the focus (--focus-um auto), the pixel size and the wavelength.",
        )
    return replace(result, notes=notes + result.notes + stack.caveats)


def geometry(stack: Stack, settings: Settings) -> tuple[tuple[float, ...], Optics]:
    """Each plane's z in µm, and the optics. Asks for all that is unknown in one message."""
    if len(stack) < 2:
        raise InputError(
            f"{stack.path} holds one plane, and phase needs at least 2 at different z. Name the "
            "folder or all the files of the stack; a single frame needs a trained --model."
        )
    if doubt := stack.order_doubt or (_step_um(stack, settings) and stack.spacing_doubt):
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


def stated_by_file(stack: Stack, settings: Settings) -> list[str]:
    """Notes that show the user which of the file's own numbers are being trusted."""
    used = [f"{n} = {v:g}" for n, v in stack.optics.items() if getattr(settings, n) is None]
    if settings.z_um is None and settings.z_step_um is None:
        if stack.z_um:
            used.append(f"z from {stack.z_um[0]:g} to {stack.z_um[-1]:g} µm")
        else:
            used.append(f"z steps of {stack.z_step_um:g} µm")
    return [f"From the input: {', '.join(used)}"] if used else []


def _step_um(stack: Stack, settings: Settings) -> float | None:
    """Set where only the planes' spacing is known."""
    if settings.z_um is not None:
        return None
    return settings.z_step_um or (None if stack.z_um else stack.z_step_um)


def _positions_um(stack: Stack, settings: Settings) -> tuple[float, ...] | None:
    if step_um := _step_um(stack, settings):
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


def _focus_among_steps(
    stack: Stack, z_um: tuple[float, ...], optics: Optics, device: str | None
) -> tuple[float, tuple[str, ...]]:
    """Steps do not say where focus is. It is the middle, unless the frames clearly disagree."""
    from ..focus import find_focus

    focus = find_focus(stack, z_um, optics)
    near_um = max(0.75 * abs(z_um[1] - z_um[0]), optics.depth_of_field_um / 2)
    offset_um = focus.z_um or 0.0
    if abs(offset_um) < near_um or not (
        focus.confidence >= _SURE_OF_FOCUS or _fits_better(offset_um, stack, z_um, optics, device)
    ):
        return 0.0, ("The middle of the stack is taken as focus; --focus-um moves it.",)
    note = (
        f"Found focus {offset_um:+.2f} µm from the middle of the stack; "
        "--focus-um 0 keeps the middle."
    )
    return offset_um, (note,)


def _counts_from_an_end(z_um: tuple[float, ...]) -> bool:
    return len(z_um) > 2 and 0 in (min(z_um), max(z_um))


def _focus_beyond_zero(
    stack: Stack, z_um: tuple[float, ...], optics: Optics, device: str | None
) -> tuple[float | None, tuple[str, ...]]:
    """Programs and piezos often count z from the first plane, wherever focus is."""
    from ..focus import find_focus

    found_um = find_focus(stack, z_um, optics).z_um
    if not found_um or not _fits_better(found_um, stack, z_um, optics, device):
        return None, ()
    note = f"The input's z starts at 0, but focus is at {found_um:.2f} µm; --focus-um 0 keeps 0."
    return found_um, (note,)


def _fits_better(
    focus_um: float, stack: Stack, z_um: tuple[float, ...], optics: Optics, device: str | None
) -> bool:
    """Whether GP-TIE explains the frames clearly better with focus there than at 0."""

    def misfit(at_um: float) -> float:
        quick = reconstruct(stack, z_um, optics, method="gp-tie", focus_um=at_um, device=device)
        return 1 - quick.quality["explained"]

    return misfit(focus_um) < _CLEARLY_LESS * misfit(0.0)


def _matched_background(background: Stack, stack: Stack) -> Stack:
    """Its planes in the stack's order, where both state their z."""
    if not (background.z_um and stack.z_um) or len(background) != len(stack) or len(stack) < 2:
        return background
    ours, theirs = (np.array(z) - np.median(z) for z in (stack.z_um, background.z_um))
    order = np.argsort(theirs)[np.argsort(np.argsort(ours))]
    slack_um = max(0.25, 0.25 * np.diff(np.sort(ours)).min()) + 0.02 * abs(ours)
    if (abs(theirs[order] - ours) > slack_um).any():
        raise InputError(
            f"The background {background.path} was taken at other z than {stack.path}. "
            "Take it again with the same schedule."
        )
    return replace(background, read_plane=lambda plane: background[int(order[plane])])
