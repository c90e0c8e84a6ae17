"""What a z-stack is to be, worked out before anything moves."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...devices import BenchConfig
from ...devices.safety import check_z
from ...optics import InputError
from ..schedule import Schedule, check_planes

if TYPE_CHECKING:  # `plan` loads no device code
    from ...devices import Bench

MOST_TIMEPOINTS = 1_000_000
# For the estimate only: what a usual stage and camera take beyond the exposure.
_MOVE_AND_READ_S = 0.06
_STAGE_UM_PER_S = 1000.0


@dataclass(frozen=True)
class StackPlan:
    """`z_um` is defocus from where the stage stands. Exposure, gain and ND stay as they are set.

    `background` is a run of the same planes on an empty field, which is taken out of the phase.
    """

    z_um: tuple[float, ...]
    timepoints: int = 1
    interval_s: float = 0.0
    autofocus: bool = False
    sample: str = ""
    notes: str = ""
    background: str | Path | None = None

    def __post_init__(self) -> None:
        z_um = tuple(sorted(float(z) for z in self.z_um))
        object.__setattr__(self, "z_um", z_um)
        if self.background is not None:
            object.__setattr__(self, "background", str(Path(self.background).absolute()))
        check_planes(z_um)
        if not 1 <= self.timepoints <= MOST_TIMEPOINTS:
            raise InputError(
                f"Ask for 1 to {MOST_TIMEPOINTS:,} time points, not {self.timepoints}."
            )
        if not 0 <= self.interval_s < math.inf:
            raise InputError(f"The interval must be 0 or more seconds, not {self.interval_s:g}.")


def bench_schedule(bench: Bench, **options: Any) -> tuple[float, ...]:
    """The planes for this bench's optics, around where its stage was last seen.

    The options are those of `phasescope stack`, such as `beta=2` or `z_step_um=5`.
    """
    stage = bench.require_stage("A z-stack")
    check_z(stage.config, [], focus_um := stage.z_um)
    limits = stage_limits(bench.config, bench.objective, focus_um)
    return Schedule(options).z_um(bench.optics, **limits)


def stage_limits(
    config: BenchConfig, objective: str | None, focus_um: float | None = None
) -> dict[str, float]:
    """The stage's step and its travel either way, as defocus; by default from mid-range."""
    if (stage := config.stage) is None:
        return {}
    lowest_um = stage.min_um + stage.backlash_um
    focus_um = (lowest_um + stage.max_um) / 2 if focus_um is None else focus_um
    room_um = min(stage.max_um - focus_um, focus_um - lowest_um) - stage.step_um
    scale = abs(config.defocus_per_stage_um(objective))
    return {"step_um": stage.step_um * scale, "travel_um": max(room_um, 0.0) * scale}


def stack_duration_s(bench: Bench, plan: StackPlan) -> float:
    """A rough estimate, from settings last read back; it never waits for a device."""
    exposure_s = bench.require_camera("A z-stack").exposure_ms / 1000
    travel_um = 2 * (plan.z_um[-1] - plan.z_um[0]) / abs(bench.defocus_per_stage_um)
    one_s = len(plan.z_um) * (exposure_s + _MOVE_AND_READ_S) + travel_um / _STAGE_UM_PER_S
    return (plan.timepoints - 1) * max(one_s, plan.interval_s) + one_s
