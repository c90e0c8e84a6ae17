"""Keeps the stage at a defocus from the focus that the user is steering."""

import math

from .engine import Engine


class SteeredFocus:
    """`focus_um` follows jogs, and also the microscope's own knob, instead of undoing it."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._stage = stage = engine.bench.require_stage("Focusing")
        self.focus_um = self._left_at_um = stage.read_z_um()
        self._offset_um = 0.0
        self._knob_tolerance_um = max(1.5 * stage.step_um, 0.05)

    def follow_knob(self) -> bool:
        """Whether the stage was moved by someone else since we last looked."""
        turned_um = self._stage.read_z_um() - self._left_at_um
        if abs(turned_um) <= self._knob_tolerance_um:
            return False
        self._left_at_um += turned_um
        self.focus_um += turned_um
        self._set_home()
        return True

    def jog(self, delta_um: float, planes_um: tuple[float, ...]) -> None:
        """Stops short of where any of the planes would pass a z limit."""
        stage, offsets = self._stage, [0.0, *map(self._stage_offset, planes_um)]
        lowest = stage.min_um + stage.backlash_um - min(offsets) + stage.step_um
        highest = stage.max_um - max(offsets) - stage.step_um
        low, high = min(lowest, self.focus_um), max(highest, self.focus_um)
        if math.isfinite(delta_um):
            self.focus_um = min(max(self.focus_um + delta_um, low), high)
            self._go(self._offset_um)

    def check(self, planes_um: tuple[float, ...]) -> None:
        if any(planes_um):
            self._stage.check_range(self.focus_um + self._stage_offset(z) for z in planes_um)

    def defocus(self, z_um: float) -> None:
        if (offset_um := self._stage_offset(z_um)) != self._offset_um:
            self._go(offset_um)

    def _stage_offset(self, z_um: float) -> float:
        return z_um / self._engine.bench.defocus_per_stage_um if z_um else 0.0

    def _go(self, offset_um: float) -> None:
        self._engine.home_z_um = self.focus_um
        self._left_at_um = self._stage.approach(self.focus_um + offset_um)
        self._offset_um = offset_um
        self._set_home()

    def _set_home(self) -> None:
        self._engine.home_z_um = self.focus_um if self._offset_um else None
