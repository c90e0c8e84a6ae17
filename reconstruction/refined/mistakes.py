"""Tells a mistaken z list from a hard sample, by finding the list that the frames do follow.

A poor fit alone proves nothing: thick or moving samples give one too.
"""

import math
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from ...optics import InputError, Optics, Progress, defocus_rate
from ..measurement import Measurement
from .fit import Fit, rough_fit
from .planes import Planes

_SUSPECT_BELOW = 0.9
# Another list must explain this much, and leave at most this share of what the given one leaves.
_CONVINCING, _MOST_LEFT = 0.5, 0.7
# How long the walk from frame to frame may be in a better order, as a share of the given one.
_SHORTER = 0.95
# Of the steepest slope that the objective passes.
_MOST_USUAL_SLOPE = 0.3
# Real stacks span this range of χ at the objective's cutoff.
_LEAST_SPAN_RAD, _MOST_SPAN_RAD = 1, 5000
_UNITS = {1e-3: ("nm", "Divide"), 1e3: ("mm", "Multiply")}


def refuse_mistaken_z(
    found: Fit | None, planes: Planes, measurement: Measurement, progress: Progress
) -> None:
    explained = _credit(found, measurement.optics)
    if explained >= _SUSPECT_BELOW:
        return
    planes, optics = planes.halved(), measurement.optics

    def fits_better(other: Planes) -> bool:
        try:
            better = rough_fit(other, optics, progress).agreement.explained
        except FloatingPointError:
            return False
        return better > _CONVINCING and 1 - better < _MOST_LEFT * (1 - explained)

    for factor, (unit, remedy) in _UNITS.items():
        scaled = replace(planes, z_um=[factor * z for z in planes.z_um])
        if not _is_usual(planes, optics) and _is_usual(scaled, optics) and fits_better(scaled):
            raise InputError(
                f"The z values seem to be in {unit}: the frames fit them only when read so. "
                f"{remedy} them by 1000 to give µm."
            )

    given = np.argsort(planes.z_um)
    order, shortened = _smoothest_order(planes.frames, given)
    moved = order[np.argsort(given)].tolist()
    if shortened < _SHORTER and fits_better(
        replace(planes, frames=planes.frames[moved], usable=planes.usable[moved])
    ):
        numbers = [measurement.z_um.tolist().index(planes.z_um[slot]) + 1 for slot in order]
        raise InputError(
            "The z values are not in the planes' order. From one side of focus to the other, "
            f"the planes seem to run {', '.join(map(str, numbers))}. Give one z for each plane, "
            "in the order that they are stored."
        )


def _credit(found: Fit | None, optics: Optics) -> float:
    """What the fit explains. None of it counts if the phase is steep everywhere, since that can
    mimic any frames."""
    if found is None:
        return 0.0
    slope = (
        found.grid.seen(found.estimate.sample[0])[::8].diff().abs().median() / found.grid.pixel_um
    )
    plausible = slope < _MOST_USUAL_SLOPE * 2 * math.pi * optics.cutoff_per_um
    return max(found.agreement.explained, 0.0) if plausible else 0.0


def _is_usual(planes: Planes, optics: Optics) -> bool:
    rate = float(defocus_rate(torch.tensor(optics.cutoff_per_um**2), optics))
    return _LEAST_SPAN_RAD < rate * (max(planes.z_um) - min(planes.z_um)) < _MOST_SPAN_RAD


def _smoothest_order(
    frames: torch.Tensor, given: NDArray[np.intp]
) -> tuple[NDArray[np.intp], float]:
    """The order in which neighbours are most alike, and its walk's length over the given one's.

    It joins the nearest ends until one chain is left.
    """
    flat = (frames - frames.mean(0)).flatten(1)
    distance = torch.cdist(flat, flat).cpu().numpy()
    chains = [[plane] for plane in range(len(frames))]
    for pair in np.argsort(distance, axis=None):
        a, b = divmod(int(pair), len(frames))
        first = next((c for c in chains if a in (c[0], c[-1])), None)
        second = next((c for c in chains if b in (c[0], c[-1])), None)
        if first and second and first is not second:
            chains = [chain for chain in chains if chain not in (first, second)]
            chains.append(
                first[:: 1 if first[-1] == a else -1] + second[:: 1 if second[0] == b else -1]
            )
    order = min(np.array(chains[0]), np.array(chains[0][::-1]), key=lambda o: (o != given).sum())
    lengths = [distance[each[:-1], each[1:]].sum() for each in (order, given)]
    return order, float(lengths[0] / lengths[1]) if lengths[1] else 1.0
