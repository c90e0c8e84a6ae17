"""Solving one opened stack: finding its focus where that is unknown, and doubting a poor fit."""

from dataclasses import replace

import numpy as np

from ...optics import InputError, Optics, PhaseResult, Progress
from ...storage import Stack
from ..methods import reconstruct
from .geometry import even_step_um, geometry
from .settings import Settings
from .shared import Shared

_SURE_OF_FOCUS = 0.8
_CLEARLY_LESS = 0.5
_POOR_FIT = 0.2


def reconstruct_stack(
    stack: Stack, settings: Settings, progress: Progress | None = None
) -> PhaseResult:
    with Shared(settings) as shared:
        return solve_stack(stack, shared, progress)


def solve_stack(stack: Stack, shared: Shared, progress: Progress | None) -> PhaseResult:
    settings = shared.settings
    z_um, optics = geometry(stack, settings)
    focus_um, notes = settings.focus_um, ()
    if focus_um is None and even_step_um(stack, settings):
        focus_um, notes = _focus_among_steps(stack, z_um, optics, settings.device)
    elif focus_um is None and settings.z_um is None and _counts_from_an_end(z_um):
        focus_um, notes = _focus_beyond_zero(stack, z_um, optics, settings.device)
    result = reconstruct(
        stack,
        z_um,
        optics,
        method=settings.method,
        dark=stack.dark if shared.dark is None else shared.dark,
        flat=shared.flat,
        background=_matched_background(shared.background, stack) or stack.background,
        focus_um=focus_um,
        flip_z=settings.flip_z,
        periodic=settings.periodic,
        device=settings.device,
        progress=progress,
    )
    # A method that gave way to another has said why.
    as_asked = result.method == settings.method
    if as_asked and result.quality.get("explained", 1) < _POOR_FIT:
        notes += (
            "This phase does not explain the frames. Before using it, check the planes' order, "
            "their z and its unit, the focus (--focus-um auto), the pixel size and the wavelength.",
        )
    return replace(result, notes=notes + result.notes + stack.caveats)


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


def _matched_background(background: Stack | None, stack: Stack) -> Stack | None:
    """Its planes in the stack's order, where both state their z."""
    if background is None:
        return None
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
