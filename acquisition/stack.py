"""Takes z-stacks into a journalled run, with their phase."""

import shutil
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..devices import Bench
from ..optics import InputError, PhaseResult, Progress
from ..storage import DiskFull, RunHeader, RunWriter
from .dark_level import measure_dark_level
from .engine import Engine, shot
from .engine_worker import Worker
from .focusing import DEFAULT_RANGE_UM, search_focus
from .stack_phase import PhaseAsItArrives, Plane
from .stack_plan import StackPlan

_SIGN_UNVERIFIED = (
    "The phase's sign is unverified. If cells come out negative, set direction = -1 under [stage] "
    "in the bench file; if positive, direction = 1."
)


@dataclass(frozen=True)
class StackOutcome:
    """`phase` is the last time point's that has one. `problems` names those that have none."""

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
    stage.check_range(_positions(bench, plan, stage.read_z_um()))
    header = RunHeader(
        kind="stack",
        frame_shape=camera.shape,
        dtype="uint16",
        timepoints=plan.timepoints,
        z_um=plan.z_um,
        optics=bench.optics,
        interval_s=plan.interval_s or None,
        plan=asdict(plan),
        bench=bench.settings(),
        simulated=bench.simulated,
        sample=plan.sample,
        notes=plan.notes,
    )
    _check_disk(Path(path), header)
    with RunWriter.create(path, header, overwrite=overwrite) as writer:
        job = _StackJob(bench, plan, writer, progress or Progress(), on_frame, on_phase)
        job.run()
        writer.event("finished")
        if job.latest is None:
            raise InputError(job.problems[0])
        return StackOutcome(
            writer.run.path, writer.run.frame_count, job.latest, tuple(job.problems)
        )


class _StackJob:
    def __init__(
        self,
        bench: Bench,
        plan: StackPlan,
        writer: RunWriter,
        progress: Progress,
        on_frame: Callable[[int, int, NDArray[np.uint16]], None] | None,
        on_phase: Callable[[int, PhaseResult], None] | None,
    ) -> None:
        self._bench, self._plan, self._writer, self._progress = bench, plan, writer, progress
        self._on_frame, self._on_phase = on_frame, on_phase
        self._disk: Worker[Plane] = Worker(self._write)
        self._solving: Worker[Plane] = Worker(self._solve)
        verified = bench.require_stage("A z-stack").config.direction is not None
        self._notes: tuple[str, ...] = () if verified else (_SIGN_UNVERIFIED,)
        self.latest: PhaseResult | None = None
        self.problems: list[str] = []

    def run(self) -> None:
        bench, plan = self._bench, self._plan
        camera, stage = bench.require_camera("A z-stack"), bench.require_stage("A z-stack")
        # The engine is innermost, so the bench is made safe before the queues are waited for.
        with self._disk, self._solving, Engine(bench, self._progress) as engine:
            camera.wait_until_cold(self._progress)
            self._phase = PhaseAsItArrives(
                camera.shape,
                plan.z_um,
                bench.optics,
                self._take_darks(engine),
                camera.saturation_counts,
                self._stored,
            )
            focus_um = engine.home_z_um = stage.read_z_um()
            started_s = bench.now()
            for timepoint in range(plan.timepoints):
                due_s = started_s + timepoint * plan.interval_s
                if bench.now() < due_s:
                    engine.rest()
                    stage.approach(focus_um)
                    bench.sleep(max(due_s - bench.now(), 0), self._progress)
                if plan.autofocus:
                    focus_um = engine.home_z_um = self._refocus(engine, focus_um, timepoint)
                self._take_planes(engine, focus_um, timepoint)

    def _take_darks(self, engine: Engine) -> NDArray[np.float32] | None:
        dark = measure_dark_level(engine)
        self._notes += dark.notes
        for image in dark.frames:
            self._writer.write_image("darks", image, stated=dark.stated)
        return dark.mean

    def _refocus(self, engine: Engine, focus_um: float, timepoint: int) -> float:
        found_um = search_focus(engine, focus_um, DEFAULT_RANGE_UM, Progress())
        self._writer.event("autofocus", timepoint=timepoint, stage_um=found_um)
        stage = self._bench.require_stage("Autofocus")
        if found_um is None:
            return focus_um
        if stage.step_um:
            found_um = stage.step_um * round(found_um / stage.step_um)
        return found_um

    def _take_planes(self, engine: Engine, focus_um: float, timepoint: int) -> None:
        positions = _positions(self._bench, self._plan, focus_um)
        upwards = sorted(range(len(positions)), key=positions.__getitem__)
        frames = engine.run(
            [shot(z_um=positions[index], t=timepoint, z=index) for index in upwards]
        )
        for taken, (index, frame) in enumerate(zip(upwards, frames, strict=True), start=1):
            stage_um = frame.settings["z_um"]
            z_um = round((stage_um - focus_um) * self._bench.defocus_per_stage_um, 6)
            plane = Plane(timepoint, index, frame.image, z_um, frame.settings)
            self._disk.put(plane)
            self._solving.put(plane)
            if self._on_frame is not None:
                self._on_frame(timepoint, index, frame.image)
            done = (timepoint + taken / len(upwards)) / self._plan.timepoints
            self._progress.update(done, f"Time point {timepoint + 1}, z = {z_um:g} µm")

    def _write(self, plane: Plane) -> None:
        settings = plane.settings | {"z_um": plane.z_um, "stage_um": plane.settings["z_um"]}
        self._writer.write_frame(plane.image, plane.timepoint, 0, plane.index, **settings)

    def _stored(self, timepoint: int, index: int) -> NDArray[np.uint16]:
        while not self._writer.run.has(timepoint, 0, index):
            self._disk.raise_any_error()
            time.sleep(0.002)
        return self._writer.run.frame(timepoint, 0, index)

    def _solve(self, plane: Plane) -> None:
        try:
            result = self._phase.add(plane)
        except InputError as error:
            # Trouble at the start is the set-up's. Later, one bad stack must not end the night.
            if plane.timepoint == 0:
                raise
            self.problems.append(f"Time point {plane.timepoint + 1} has no phase. {error}")
            return
        if result is None:
            return
        self.latest = result = replace(result, notes=(*result.notes, *self._notes))
        if self._on_phase is not None:
            self._on_phase(plane.timepoint, result)
        self._writer.save_phase(result, plane.timepoint)


def _positions(bench: Bench, plan: StackPlan, focus_um: float) -> list[float]:
    return [focus_um + z / bench.defocus_per_stage_um for z in plan.z_um]


def _check_disk(path: Path, header: RunHeader) -> None:
    phases_bytes = header.timepoints * 2 * 4 * int(np.prod(header.frame_shape))
    needed = header.size_bytes + phases_bytes
    free = shutil.disk_usage(next(p for p in path.absolute().parents if p.exists())).free
    if needed > free:
        raise DiskFull(
            f"This run needs {needed / 1e9:.1f} GB and the disk has {free / 1e9:.1f} GB free. "
            "Choose another disk, fewer time points or a smaller ROI."
        )
