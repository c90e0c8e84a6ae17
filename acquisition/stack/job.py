"""Takes z-stacks into a journalled run, with their phase."""

import re
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from wakepy import keep

from ...devices import Bench, DeviceError, StageStalled
from ...optics import PhaseResult, PhasescopeError, Progress
from ...storage import RunHeader, RunWriter
from ..dark_level import DarkLevel, measure_dark_level
from ..engine import Engine, shot
from ..engine_worker import Worker
from ..focusing import DEFAULT_RANGE_UM, search_focus
from ..sweep.recovery import persist
from .background import open_background
from .checks import check_light, check_output, check_travel
from .phase import PhaseAsItArrives, Plane
from .plan import StackPlan, stack_duration_s

_SIGN_UNVERIFIED = (
    "The phase's sign is unverified. If cells come out negative, set direction = -1 under [stage] "
    "in the bench file; if positive, direction = 1."
)
_LATE_S = 1.0


@dataclass(frozen=True)
class StackOutcome:
    """`phase` is the last time point's that has one, with the notes of the whole run.

    `problems` names the time points that have none.
    """

    path: Path
    frames: int
    phase: PhaseResult
    problems: tuple[str, ...]


def acquire_stack(
    bench: Bench,
    plan: StackPlan,
    path: str | Path,
    *,
    overwrite: bool = False,
    progress: Progress | None = None,
    on_frame: Callable[[int, int, NDArray[np.uint16]], None] | None = None,
    on_phase: Callable[[int, PhaseResult], None] | None = None,
) -> StackOutcome:
    """`on_frame(timepoint, plane, image)` and `on_phase(timepoint, result)` come on any thread.

    However it ends, frames taken are kept, the bench is safe, and the stage is back in focus.
    """
    camera, stage = bench.require_camera("A z-stack"), bench.require_stage("A z-stack")
    check_travel(stage, _positions(bench, plan, stage.read_z_um()))
    check_output(Path(path), overwrite, plan, camera.shape, bench.simulated)
    job = _StackJob(bench, plan, progress or Progress(), on_frame, on_phase)
    unattended = plan.timepoints > 1 and not bench.clock.virtual
    with keep.running(on_fail="pass") if unattended else nullcontext():
        # First, so that a bench which gives no picture leaves no run, and replaces none.
        dark, settings = job.look_at_the_light()
        with RunWriter.create(path, _header(bench, plan, settings), overwrite=overwrite) as writer:
            try:
                return job.record(writer, dark)
            except BaseException as error:
                if abs(stage.z_um - job.focus_um) > 2 * stage.tolerance_um:
                    error.add_note(f"The stage is not back at the focus, {job.focus_um:g} µm.")
                run = writer.run
                error.add_note(f"{run.path} keeps {run.frame_count} of {run.expected} frames.")
                raise


class _StackJob:
    def __init__(
        self,
        bench: Bench,
        plan: StackPlan,
        progress: Progress,
        on_frame: Callable[[int, int, NDArray[np.uint16]], None] | None,
        on_phase: Callable[[int, PhaseResult], None] | None,
    ) -> None:
        self._bench, self._plan, self._progress = bench, plan, progress
        self._camera = bench.require_camera("A z-stack")
        self._stage = bench.require_stage("A z-stack")
        self._on_frame, self._on_phase = on_frame, on_phase
        self._disk: Worker[Plane] = Worker(self._write)
        self._solving: Worker[Plane] = Worker(self._solve)
        self._bench_notes = () if self._stage.config.direction else (_SIGN_UNVERIFIED,)
        self._first_of_each_note: dict[str, str] = {}
        self._failures: list[str] = []
        self._problems: list[str] = []
        self._latest: PhaseResult | None = None
        self._done = 0.0
        self._background = None
        if plan.background is not None:
            self._background = open_background(plan.background, bench, plan.z_um)
        one_s = stack_duration_s(bench, replace(plan, timepoints=1))
        self._busy_share = one_s / max(one_s, plan.interval_s)
        self.focus_um = self._stage.z_um

    def look_at_the_light(self) -> tuple[DarkLevel, dict[str, Any]]:
        """The dark level, and the bench's settings with its gain on and its camera cold."""
        with Engine(self._bench, self._progress) as self._engine:
            self._camera.wait_until_cold(self._progress)
            dark = self._patiently(partial(measure_dark_level, self._engine))
            check_light(dark, self._camera)
            return dark, self._patiently(self._bench.settings)

    def record(self, writer: RunWriter, dark: DarkLevel) -> StackOutcome:
        self._writer = writer
        self._bench_notes += dark.notes
        if self._bench_notes:
            self._writer.event("caveats", notes=self._bench_notes)
        for image in dark.frames:
            writer.write_image("darks", image, stated=dark.stated)
        if self._background is not None:
            for plane in range(len(self._plan.z_um)):
                writer.write_image("background", self._background[plane])
        self._phase = PhaseAsItArrives(
            self._camera,
            self._plan.z_um,
            self._bench.optics,
            dark.mean,
            self._background,
            self._stored,
        )
        # The engine is innermost, so the bench is made safe before the queues are waited for.
        with self._disk, self._solving, Engine(self._bench, self._progress) as self._engine:
            self._take_timepoints()
        writer.event("finished")
        assert self._latest is not None  # a first time point with no phase has raised
        notes = (*self._first_of_each_note.values(), *self._bench_notes)
        phase = replace(self._latest, notes=notes)
        return StackOutcome(writer.run.path, writer.run.frame_count, phase, tuple(self._problems))

    def _take_timepoints(self) -> None:
        bench, plan = self._bench, self._plan
        self._set_focus(self._patiently(self._stage.read_z_um))
        due_s = bench.now()
        for timepoint in range(plan.timepoints):
            if timepoint and bench.now() < due_s:
                self._rest_until(due_s, timepoint)
            if plan.interval_s and bench.now() > due_s + _LATE_S:
                # Counting on from here, so that no burst of stacks makes up for lost time.
                self._note(timepoint, f"It began {bench.now() - due_s:.0f} s late.")
                due_s = bench.now()
            due_s += plan.interval_s
            if plan.autofocus:
                self._refocus(timepoint)
            self._take_planes(timepoint)
            self._journal_failures(timepoint)
        self._rest()
        self._engine.home_z_um = None

    def _rest(self) -> float:
        self._patiently(self._engine.rest)
        return self._patiently(partial(self._stage.approach, self.focus_um))

    def _rest_until(self, due_s: float, timepoint: int) -> None:
        """A stage that reads otherwise afterwards was refocused by hand, or has a new zero."""
        left_at_um = self._rest()
        self._engine.home_z_um = None
        self._progress.update(self._done, f"Waiting for time point {self._count(timepoint)}")
        self._bench.sleep(max(due_s - self._bench.now(), 0), self._progress)
        moved_um = self._patiently(self._stage.read_z_um) - left_at_um
        if abs(moved_um) > 2 * self._stage.tolerance_um:
            self.focus_um += moved_um
            self._writer.event("refocused", timepoint=timepoint, stage_um=self.focus_um)
            self._note(
                timepoint, f"The stage had been moved by {moved_um:+.3g} µm; the run followed."
            )
        self._set_focus(self.focus_um)

    def _refocus(self, timepoint: int) -> None:
        search = partial(search_focus, self._engine, self.focus_um, DEFAULT_RANGE_UM, Progress())
        self._progress.update(self._done, "Looking for focus")
        found_um = self._patiently(search)
        self._writer.event("autofocus", timepoint=timepoint, stage_um=found_um)
        if found_um is None:
            self._note(timepoint, "Autofocus was unsure, and left the focus where it was.")
        else:
            self._set_focus(self._stage.step_um * round(found_um / self._stage.step_um))

    def _set_focus(self, focus_um: float) -> None:
        self.focus_um = self._engine.home_z_um = focus_um

    def _take_planes(self, timepoint: int) -> None:
        stage, planned = self._stage, _positions(self._bench, self._plan, self.focus_um)
        # Focus may have drifted towards a limit. The phase is then solved with the z read back.
        positions = np.clip(planned, stage.min_um + stage.backlash_um, stage.max_um).tolist()
        if not np.allclose(positions, planned):
            self._note(timepoint, "Its outer planes were pulled in to the stage's limit.")
        for taken, index in enumerate(np.argsort(planned, kind="stable").tolist(), start=1):
            event = shot(z_um=positions[index], t=timepoint, z=index)
            frame = self._patiently(partial(self._engine.take, event))
            moved_um = frame.settings["z_um"] - self.focus_um
            z_um = round(moved_um * self._bench.defocus_per_stage_um, 6)
            plane = Plane(timepoint, index, frame.image, z_um, frame.settings)
            self._disk.put(plane)
            self._solving.put(plane)
            if self._on_frame is not None:
                self._on_frame(timepoint, index, frame.image)
            self._report(timepoint, taken / len(planned), z_um)

    def _report(self, timepoint: int, taken: float, z_um: float) -> None:
        """As a share of the run's time, waits included, from which the time left is worked out."""
        timepoints, busy = self._plan.timepoints, self._busy_share
        self._done = (timepoint + taken * busy) / (timepoints - 1 + busy)
        where = f"Time point {self._count(timepoint)}, " if timepoints > 1 else ""
        self._progress.update(self._done, f"{where}z = {z_um:g} µm")

    def _count(self, timepoint: int) -> str:
        return f"{timepoint + 1} of {self._plan.timepoints}"

    def _patiently[T](self, action: Callable[[], T]) -> T:
        """A single stack has its user beside it. A time-lapse must outlast a passing fault."""
        if self._plan.timepoints == 1:
            return action()
        return persist(self._engine, action, self._on_failure)

    def _on_failure(self, failure: DeviceError) -> None:
        if isinstance(failure, StageStalled):
            raise failure
        self._failures.append(str(failure))
        with suppress(DeviceError):
            self._engine.rest()
        self._progress.update(self._done, f"Trying again. {failure}")

    def _journal_failures(self, timepoint: int) -> None:
        if failures := self._failures:
            self._failures = []
            self._writer.event("retried", timepoint=timepoint, failures=failures)
            self._note(timepoint, f"It was held up, and went on. {failures[0]}")

    def _note(self, timepoint: int, note: str) -> None:
        """A night's notes differ mostly in their numbers, so only the first of a kind is kept."""
        told = f"Time point {timepoint + 1}: {note}" if self._plan.timepoints > 1 else note
        self._first_of_each_note.setdefault(re.sub(r"[-+.\d]", "", note), told)

    def _write(self, plane: Plane) -> None:
        settings = plane.settings | {"z_um": plane.z_um, "stage_um": plane.settings["z_um"]}
        self._writer.write_frame(plane.image, plane.timepoint, 0, plane.index, **settings)

    def _stored(self, timepoint: int, index: int) -> NDArray[np.uint16]:
        if not self._writer.run.has(timepoint, 0, index):
            self._disk.wait()
        return self._writer.run.frame(timepoint, 0, index)

    def _solve(self, plane: Plane) -> None:
        try:
            result = self._phase.add(plane)
        except PhasescopeError as error:
            # Trouble at the start is the set-up's. Later, one bad stack must not end the night.
            if plane.timepoint == 0:
                raise
            self._problems.append(f"Time point {plane.timepoint + 1} has no phase. {error}")
            return
        if result is None:
            return
        for note in result.notes:
            self._note(plane.timepoint, note)
        self._latest = result = replace(result, notes=(*result.notes, *self._bench_notes))
        if self._on_phase is not None:
            self._on_phase(plane.timepoint, result)
        self._writer.save_phase(result, plane.timepoint)


def _positions(bench: Bench, plan: StackPlan, focus_um: float) -> list[float]:
    return [focus_um + z / bench.defocus_per_stage_um for z in plan.z_um]


def _header(bench: Bench, plan: StackPlan, settings: dict[str, Any]) -> RunHeader:
    return RunHeader(
        kind="stack",
        frame_shape=bench.require_camera("A z-stack").shape,
        dtype="uint16",
        timepoints=plan.timepoints,
        z_um=plan.z_um,
        optics=bench.optics,
        interval_s=plan.interval_s or None,
        plan=asdict(plan),
        bench=settings,
        simulated=bench.simulated,
        sample=plan.sample,
        notes=plan.notes,
    )
