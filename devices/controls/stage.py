"""The focus stage. Positions are the stage's own readings, in µm."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from pymmcore_plus import DeviceType

from ..config.sections import StageSection
from ..errors import DeviceError, EmergencyStopped, StageStalled, UnsafeRequest
from ..link import Effect
from ..safety import Pending, check_z
from .control import Control, Wiring

_STALLED = "stalled and stays halted. Free it, then clear the stop or connect again."
# How long an idle stage must have come no nearer before that is put down to a hand on the knob.
_GIVEN_WAY_S = 0.5


class Stage(Control[StageSection]):
    DEVICE_TYPE = DeviceType.Stage

    def __init__(self, role: str, config: StageSection, wiring: Wiring) -> None:
        super().__init__(role, config, wiring)
        self.min_um, self.max_um = config.min_um, config.max_um
        self.step_um, self.backlash_um = config.step_um, config.backlash_um
        self.z_um = math.nan
        self.halted = False
        self._why_halted = _STALLED
        self.tolerance_um = max(config.tolerance_um, config.step_um)
        # After a failed exchange: the readings between which it must turn up again.
        self._lost_among_um: list[float] = []
        # Where the stage stood after it last took up its slack upwards.
        self._taut_at_um = math.nan
        # A halt cannot queue behind the move that it is meant to stop.
        self._halting = self._new_link()

    def read_z_um(self) -> float:
        try:
            return self.link.call("report its position", self._read)
        except DeviceError:
            self._lost_among_um.append(self.z_um)
            raise

    def check_range(self, positions_um: Iterable[float]) -> None:
        """Refuse a whole plan, with the overshoot that `approach` needs, before anything moves."""
        planned = [float(z_um) for z_um in positions_um]
        check_z(self.config, planned + [z - self.backlash_um for z in planned], self.read_z_um())

    def move_to(self, z_um: float) -> float:
        """Go straight there, wait until the stage has settled, and return where it stands."""
        check_z(self.config, [z_um], self.read_z_um())
        return self._move(float(z_um), self.config.settle_ms / 1000)

    def approach(self, z_um: float, *, yielding: bool = False) -> float:
        """Like `move_to`, but always arriving from below, so that backlash is the same.

        When `yielding`, a stage that sets off and comes to rest elsewhere has not stalled: the user
        is turning its knob, and it is left there.
        """
        now_um = self.read_z_um()
        check_z(self.config, [z_um], now_um)
        taut = abs(now_um - self._taut_at_um) <= self.tolerance_um
        rise_um = z_um - now_um
        if self.backlash_um and rise_um < (-self.step_um / 2 if taut else self.backlash_um):
            below_um = max(z_um - self.backlash_um, self.min_um)
            turned_um = self._move(below_um, 0.0, yielding) - below_um
            if abs(turned_um) > self.tolerance_um:
                z_um = min(max(z_um + turned_um, self.min_um), self.max_um)
                check_z(self.config, [z_um], self.z_um)
        self._taut_at_um = self._move(float(z_um), self.config.settle_ms / 1000, yielding)
        return self._taut_at_um

    def begin_halt(self) -> Pending:
        self.halted, self._why_halted = True, _STALLED
        return self._begin_stop()

    def read_settings(self) -> dict[str, Any]:
        return {"z_um": self.read_z_um(), "direction_verified": self.config.direction is not None}

    def reconnect(self) -> None:
        try:
            super().reconnect()
        finally:
            self._halting = self._new_link()

    def disconnect(self) -> None:
        self._halting.close()
        super().disconnect()

    def _begin_stop(self) -> Pending:
        link = self._halting
        return link, link.submit(
            "stop the motion", lambda: self._core.halt(self._label), Effect.PROTECTS
        )

    def _move(self, z_um: float, settle_s: float, yielding: bool = False) -> float:
        if self.halted and not self._safety.latch.engaged:
            raise UnsafeRequest(f"The {self.title} {self._why_halted}")
        self._taut_at_um, from_um = math.nan, self.z_um
        travel_s = abs(z_um - from_um) / self.config.speed_um_per_s
        try:
            return self.link.call(
                f"move to {z_um:.2f} µm",
                lambda: self._travel(z_um, travel_s, settle_s, yielding),
                Effect.ACTS,
                travel_s + settle_s + self.config.timeout_s,
            )
        except DeviceError as error:
            stalled = isinstance(error, StageStalled)
            link, stop = self.begin_halt() if stalled else self._begin_stop()
            try:
                link.wait(stop)
            except DeviceError:
                error.add_note(f"The {self.title} was NOT made safe: it may still be moving.")
            if not stalled:
                self._lost_among_um += [from_um, z_um]
            raise

    def _prepare(self) -> None:
        self._taut_at_um = math.nan
        self._read()

    def _read(self) -> float:
        z_um = float(self._core.getPosition(self._label))
        if not math.isfinite(z_um):
            raise RuntimeError(f"it reads {z_um}")
        self.z_um = z_um
        self._halt_if_zero_moved()
        return z_um

    def _halt_if_zero_moved(self) -> None:
        """A controller that lost power counts afresh, so the old positions may be unsafe."""
        expected, self._lost_among_um = self._lost_among_um, []
        slack_um = 2 * self.tolerance_um
        if expected and not min(expected) - slack_um <= self.z_um <= max(expected) + slack_um:
            self.halted = True
            self._why_halted = (
                f"was at {expected[0]:.2f} µm when it failed and at {self.z_um:.2f} µm when it "
                "answered again, so it stays halted. Its zero may have moved: check the focus and "
                "the limits, then clear the stop or connect again."
            )

    def _travel(self, z_um: float, travel_s: float, settle_s: float, yielding: bool) -> float:
        presses, from_um = self._safety.latch.presses, self.z_um
        least_miss_um, closer_at_s = math.inf, self._clock.now()

        def arrived() -> bool:
            nonlocal least_miss_um, closer_at_s
            if presses != self._safety.latch.presses:
                # The halt may have gone out just before this move did.
                with suppress(Exception):
                    self._core.halt(self._label)
                raise EmergencyStopped(self._safety.latch.reason)
            # Some adapters never report busy, and others answer "idle" when the exchange fails.
            if self._core.deviceBusy(self._label):
                return False
            if (miss_um := abs(self._read() - z_um)) < least_miss_um:
                least_miss_um, closer_at_s = miss_um, self._clock.now()
            set_off = abs(self.z_um - from_um) > self.tolerance_um
            gave_way = yielding and set_off and self._clock.now() - closer_at_s > _GIVEN_WAY_S
            return miss_um <= self.tolerance_um or gave_way

        self._core.setPosition(self._label, z_um)
        if not self._poll(arrived, travel_s + self.config.timeout_s):
            if abs(self._read() - z_um) <= self.tolerance_um:
                raise TimeoutError("it arrived, and never said so")
            raise self.link.failure(
                f"stalled on its way to {z_um:.2f} µm and was halted. Check that the objective "
                "is clear of the sample and that no limit switch is reached. If the stage is "
                "only slow or coarse, state its speed_um_per_s and step_um in the bench file.",
                StageStalled,
            )
        if settle_s == 0:
            return self.z_um
        self._clock.sleep(settle_s)
        return self._read()
