"""What to train, and for how long. It imports no torch, so a window or `--help` can use it."""

import math
from dataclasses import dataclass
from pathlib import Path

from ...optics import InputError

UNROLLED, LS_DNN, DNN_L = "unrolled", "ls-dnn", "dnn-l"
METHODS = (UNROLLED, LS_DNN, DNN_L)
DEFAULT_MINUTES = 10.0
DEFAULT_Q = 0.5
CAPACITY_LIMITS = (0.05, 16.0)


@dataclass(frozen=True)
class TrainingPlan:
    """Training ends after `minutes` or `epochs`, whichever comes first; by default 10 minutes.

    `method` defaults to `unrolled`, or to that of the model to `fine_tune`, and `photons` to the
    run's first level. An epoch is as many pairs as the run has for training. `synthetic` adds pairs
    from the calibrated model. `capacity` multiplies the number of weights. `q` is the power of
    LS-DNN's filter, and `end_to_end` feeds it the frame in place of the Approximant.
    """

    method: str | None = None
    photons: float | None = None
    minutes: float | None = None
    epochs: float | None = None
    seed: int = 0
    fine_tune: str | Path | None = None
    device: str | None = None
    synthetic: bool = True
    capacity: float | None = None
    q: float | None = None
    end_to_end: bool = False

    def __post_init__(self) -> None:
        if self.method is not None:
            object.__setattr__(self, "method", self.method.strip().lower().replace("_", "-"))
        if self.minutes is None and self.epochs is None:
            object.__setattr__(self, "minutes", DEFAULT_MINUTES)
        self._check_numbers()
        self._check_network()

    def _check_numbers(self) -> None:
        for name in ("photons", "minutes", "epochs"):
            value = getattr(self, name)
            if value is not None and not (math.isfinite(value) and value > 0):
                raise InputError(f"{name} must be a positive number, not {value:g}.")
        for name, (least, most) in {
            "q": (0, 2),
            "capacity": CAPACITY_LIMITS,
            "seed": (0, 2**32 - 1),
        }.items():
            value = getattr(self, name)
            if value is not None and not least <= value <= most:
                raise InputError(f"{name} must lie between {least} and {most}, not {value}.")

    def _check_network(self) -> None:
        if self.method not in (None, *METHODS):
            raise InputError(f"There is no method {self.method!r}. Use {', '.join(METHODS)}.")
        if self.fine_tune is not None and (self.capacity or self.end_to_end):
            raise InputError("Fine-tuning keeps the network: leave out capacity and end-to-end.")
        if self.q is not None and self.method != LS_DNN:
            raise InputError("q is the power of LS-DNN's filter. Add --method ls-dnn.")
        if self.end_to_end and self.method not in (LS_DNN, DNN_L):
            raise InputError("The end-to-end input is LS-DNN's. Add --method ls-dnn.")
