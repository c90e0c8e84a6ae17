"""The ways of showing phase live. A mode says which planes it needs and makes their solver."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from ...devices import Bench
from ...optics import PhaseResult
from ...reconstruction.gp_tie import GPTIE, Rolling
from ...reconstruction.single_frame import SingleFrame
from ..schedule import exponential_schedule

Solver = Callable[[Sequence[Any]], PhaseResult]


class Mode(Protocol):
    qualitative: ClassVar[bool]

    def planes_um(self, bench: Bench) -> tuple[float, ...]:
        """The defocus of each frame. With one plane the stage stands still."""
        ...

    def solver(self, bench: Bench, z_um: tuple[float, ...], dark: float | None) -> Solver: ...


@dataclass(frozen=True)
class RollingStack:
    """GP-TIE on a short stack around the focus, solved again with each new frame."""

    planes: int = 5
    qualitative: ClassVar[bool] = False

    def planes_um(self, bench: Bench) -> tuple[float, ...]:
        step_um = bench.require_stage("A rolling stack").step_um * abs(bench.defocus_per_stage_um)
        return exponential_schedule(bench.optics, planes=self.planes, step_um=step_um)

    def solver(self, bench: Bench, z_um: tuple[float, ...], dark: float | None) -> Solver:
        shape = bench.require_camera("Live phase").shape
        return Rolling(GPTIE(shape, z_um, bench.optics, dark=dark))


@dataclass(frozen=True)
class FixedDefocus:
    """One frame at `z_um` from focus; by default at one and a half depths of field."""

    z_um: float | None = None
    qualitative: ClassVar[bool] = True

    def planes_um(self, bench: Bench) -> tuple[float, ...]:
        bench.require_stage("A fixed defocus")
        return (1.5 * bench.optics.depth_of_field_um if self.z_um is None else self.z_um,)

    def solver(self, bench: Bench, z_um: tuple[float, ...], dark: float | None) -> Solver:
        invert = SingleFrame(bench.require_camera("Live phase").shape, z_um[0], bench.optics, dark)
        return lambda frames: invert(frames[0])


@dataclass(frozen=True)
class ModelMode:
    """A trained model on each frame."""

    model: Callable[[Any], PhaseResult]
    qualitative: ClassVar[bool] = False

    def planes_um(self, bench: Bench) -> tuple[float, ...]:
        return (0.0,)

    def solver(self, bench: Bench, z_um: tuple[float, ...], dark: float | None) -> Solver:
        return lambda frames: self.model(frames[0])
