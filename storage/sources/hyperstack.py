"""Splitting an array with named axes into z-stacks."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...optics import InputError
from .stack import Stack, check_claims
from .stated import stated_positions

Place = tuple[int, ...]
MAX_STACKS = 100_000


@dataclass
class Hyperstack:
    """`axes` and `sizes` leave out y, x and colour. `read` and `z_at` take an index on each.

    Z, T and C are as usual, P is the stage position, and any other letter is an unnamed axis.
    """

    path: Path
    axes: str
    sizes: tuple[int, ...]
    frame: tuple[int, int]
    dtype: Any
    read: Callable[[Place], NDArray[Any]]
    z_at: Callable[[Place], float | None] = lambda _: None
    z_step_um: float | None = None
    optics: dict[str, float] = field(default_factory=dict)
    position: str = ""

    def stacks(self, channel: int | None, notes: list[str]) -> list[Stack]:
        check_claims(self.path, self.sizes, self.frame, self.dtype)
        roles = self._roles(notes)
        count = {role: self.sizes[roles[role]] if role in roles else 1 for role in "PTCZ"}
        if count["P"] * count["T"] > MAX_STACKS:
            raise InputError(f"{self.path} claims over {MAX_STACKS:,} stacks. Split it.")
        c = choose_channel(self.path, count["C"], channel)
        return [
            self._stack(roles, {"P": p, "T": t, "C": c}, count["Z"])
            for p, t in itertools.product(range(count["P"]), range(count["T"]))
        ]

    def _roles(self, notes: list[str]) -> dict[str, int]:
        """Which axis is which, among those longer than 1."""
        long = [i for i, size in enumerate(self.sizes) if size > 1]
        if len(long) == 1:
            # ImageJ and tifffile often label a plain stack's only axis as time or channel.
            if label := {"T": "time", "C": "channel"}.get(self.axes[long[0]]):
                notes.append(f"Its only axis is labelled {label}, and is read as the planes.")
            return {"Z": long[0]}
        roles = {self.axes[i]: i for i in long if self.axes[i] in "PTCZ"}
        unnamed = [i for i in long if i not in roles.values()]
        free = [role for role in "ZTP" if role not in roles]
        if len(unnamed) > len(free):
            raise InputError(f"{self.path} has axes {self.axes}; save it as (t, z, y, x).")
        roles |= dict(zip(free, reversed(unnamed), strict=False))
        if unnamed:
            order = ", ".join(sorted(roles, key=roles.__getitem__)).lower()
            notes.append(f"Its axes have no names, and are read as ({order}, y, x).")
        return roles

    def _stack(self, roles: dict[str, int], fixed: dict[str, int], planes: int) -> Stack:
        def place(z: int) -> Place:
            index = {roles[role]: i for role, i in (fixed | {"Z": z}).items() if role in roles}
            return tuple(index.get(axis, 0) for axis in range(len(self.sizes)))

        really_z = "Z" in roles and self.axes[roles["Z"]] not in "PTC"
        position = [self.position, f"position{fixed['P']}" if "P" in roles else ""]
        return Stack(
            self.path,
            (planes, *self.frame),
            lambda z: self.read(place(z)),
            z_um=stated_positions(self.z_at(place(z)) for z in range(planes)),
            z_step_um=self.z_step_um if really_z else None,
            optics=self.optics,
            position="-".join(filter(None, position)),
            timepoint=fixed["T"],
            bits=8 * np.dtype(self.dtype).itemsize,
        )


def choose_channel(path: Path, count: int, channel: int | None) -> int:
    """Users count channels from 1, as Fiji does."""
    if count == 1:
        return 0
    if channel is None or not 1 <= channel <= count:
        raise InputError(
            f"{path} has {count} channels. Name the bright-field one with --channel, "
            f"from 1 to {count}."
        )
    return channel - 1


def plane_number(place: Place, sizes: tuple[int, ...]) -> int:
    return sum(index * math.prod(sizes[axis + 1 :]) for axis, index in enumerate(place))
