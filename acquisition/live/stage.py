"""Keeps the stage at a defocus from the focus that the user is steering."""

import math

from ..engine import Engine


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
        if not (self._within_limits(self._left_at_um) and self._within_limits(self.focus_um)):
            # Out here we may not move, not even back to focus, so this is where focus is.
            self.focus_um, self._offset_um = self._left_at_um, 0.0
        self._set_home()
        return True

    def jog(self, delta_um: float, planes_um: tuple[float, ...]) -> None:
        """Stops short of where any of the planes would pass a z limit."""
        lowest, highest = self._room_for(planes_um)
        low, high = min(lowest, self.focus_um), max(highest, self.focus_um)
        if math.isfinite(delta_um):
            self._go(min(max(self.focus_um + delta_um, low), high), self._offset_um)

    def has_room_for(self, planes_um: tuple[float, ...]) -> bool:
        lowest, highest = self._room_for(planes_um)
        return not any(planes_um) or lowest <= self.focus_um <= highest

    def defocus(self, z_um: float) -> None:
        if (offset_um := self._stage_offset(z_um)) != self._offset_um:
            self._go(self.focus_um, offset_um)

    def _room_for(self, planes_um: tuple[float, ...]) -> tuple[float, float]:
        stage, offsets = self._stage, [0.0, *map(self._stage_offset, planes_um)]
        lowest = stage.min_um + stage.backlash_um - min(offsets) + stage.step_um
        return lowest, stage.max_um - max(offsets) - stage.step_um

    def _within_limits(self, z_um: float) -> bool:
        return self._stage.min_um <= z_um <= self._stage.max_um

    def _stage_offset(self, z_um: float) -> float:
        return z_um / self._engine.bench.defocus_per_stage_um if z_um else 0.0

    def _go(self, focus_um: float, offset_um: float) -> None:
        self._engine.home_z_um = self.focus_um if self._within_limits(self.focus_um) else None
        target_um = focus_um + offset_um
        reached_um = self._stage.approach(target_um, yielding=True)
        # Any more is the knob, turned during the move, and `follow_knob` will see it.
        on_target = abs(reached_um - target_um) <= self._stage.tolerance_um
        self._left_at_um = reached_um if on_target else target_um
        self.focus_um, self._offset_um = focus_um, offset_um
        self._set_home()

    def _set_home(self) -> None:
        self._engine.home_z_um = self.focus_um if self._offset_um else None
