"""Things that take time to get where they are sent: the stage's carriage and the SLM's crystal."""

import math
from collections import deque
from itertools import count

import numpy as np
from numpy.typing import NDArray

from ..config.sections import SlmSection
from .light import Shown


class Carriage:
    """The encoder is on the motor, so neither backlash nor ringing shows in its reading."""

    SPEED_UM_PER_S = 2000.0
    RINGING_UM = 0.3
    RINGING_S = 0.006

    def __init__(self, move_s: float, rng: np.random.Generator) -> None:
        self.backlash_um = rng.uniform(0.5, 0.9)
        self._move_s = move_s
        self._from_um = self._to_um = 0.0
        self._start_s = self._end_s = 0.0
        self._slack_um = 0.0  # how far the sample is above the motor; 0 after a move upwards

    def start(self, target_um: float, time_s: float, stalled: bool) -> None:
        self.stop(time_s)
        travel_s = self._move_s + abs(target_um - self._from_um) / self.SPEED_UM_PER_S
        self._to_um = target_um
        self._end_s = math.inf if stalled else time_s + (travel_s if self._move_s else 0)

    def stop(self, time_s: float) -> None:
        here_um = self.motor_um(time_s)
        self._slack_um = self._slack_at(here_um)
        self._from_um = self._to_um = here_um
        self._start_s = self._end_s = time_s

    def moving(self, time_s: float) -> bool:
        return time_s < self._end_s

    def motor_um(self, time_s: float) -> float:
        if not self.moving(time_s):
            return self._to_um
        done = (time_s - self._start_s) / (self._end_s - self._start_s)
        return self._from_um + done * (self._to_um - self._from_um)

    def sample_um(self, time_s: float) -> float:
        motor_um = self.motor_um(time_s)
        overshoot_um = 0.0
        if self._move_s and not self.moving(time_s):
            swing_um = min(max(self._to_um - self._from_um, -self.RINGING_UM), self.RINGING_UM)
            overshoot_um = swing_um * math.exp((self._end_s - time_s) / self.RINGING_S)
        return motor_um + self._slack_at(motor_um) + overshoot_um

    def _slack_at(self, motor_um: float) -> float:
        return min(max(self._slack_um - (motor_um - self._from_um), 0.0), self.backlash_um)


class LiquidCrystal:
    """A pattern reaches the panel after a delay, and takes over from the last one exponentially."""

    NEGLIGIBLE_SHARE = 2e-3

    def __init__(self, slm: SlmSection | None, rng: np.random.Generator) -> None:
        # Slower than the bench file says, as panels are.
        nominal_s = slm.settle_ms / 1000 if slm else 0.0
        self.delay_s = nominal_s * rng.uniform(0.3, 0.5)
        self.time_constant_s = nominal_s * rng.uniform(0.2, 0.35)
        self._serials = count()
        self._history: deque[tuple[float, Shown]] = deque(maxlen=6)
        if slm and slm.shape:
            self._blank = Shown(np.zeros(slm.shape, np.uint8), 1.0, next(self._serials))
            self._history.append((-math.inf, self._blank))

    def send(self, pattern: NDArray[np.uint8], time_s: float, lag_s: float) -> None:
        """Patterns arrive in order, so one that lags holds up the next."""
        arrival_s = max(time_s + self.delay_s + lag_s, self._history[-1][0])
        self._history.append((arrival_s, Shown(pattern, 1.0, next(self._serials))))

    def shown(self, start_s: float, end_s: float, asleep: bool) -> tuple[Shown, ...]:
        """The patterns seen by an exposure, oldest first."""
        history = list(self._history)
        if not history:
            return ()
        if asleep:
            return (self._blank,)
        reached = [
            1.0,
            *(self._reached(arrival_s, start_s, end_s) for arrival_s, _ in history[1:]),
            0,
        ]
        shares = [
            (shown, share)
            for (_, shown), share in zip(history, -np.diff(reached), strict=True)
            if share > self.NEGLIGIBLE_SHARE
        ]
        total = sum(share for _, share in shares)
        return tuple(Shown(s.pattern, float(share / total), s.serial) for s, share in shares)

    def _reached(self, arrival_s: float, start_s: float, end_s: float) -> float:
        """The mean over the exposure of 1 − exp(−t/τ), with t counted from the arrival."""
        early, late = max(start_s - arrival_s, 0.0), max(end_s - arrival_s, 0.0)
        tau = max(self.time_constant_s, 1e-12)
        lost_s = tau * (math.exp(-early / tau) - math.exp(-late / tau))
        return (late - early - lost_s) / (end_s - start_s)
