"""A sweep from its first checks to its report."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wakepy import keep

from ...devices import Bench
from ...optics import Calibration, InputError, PhasescopeError, Progress
from ...storage import RunHeader, RunWriter, Verification, refuse_existing, verify_run
from ...storage.sweep import PATTERNS, SweepRun
from ..calibration import ensure_calibration, load_calibration
from ..engine import Engine
from .estimate import Estimate, duration_s, free_bytes, needed_bytes, pattern_shape, require_room
from .history import History
from .level_pass import LevelPass
from .patterns import store_patterns
from .plan import SweepPlan, record_plan
from .recovery import persist
from .report import write_report
from .resume import bench_settings, refuse_changes, withdraw_damaged
from .watch import SweepWatch

MAX_SKIPPED_SHOWN = 20


@dataclass(frozen=True)
class SweepSummary:
    """Of the whole run, earlier nights included. `ok` means that every pair is there and whole."""

    path: Path
    report: Path
    frames: int
    expected: int
    ok: bool
    unverifiable: int
    retakes: int
    skipped: list[str]
    simulated: bool

    def __str__(self) -> str:
        return (
            f"{self.frames:,} of {self.expected:,} {'simulated ' * self.simulated}pairs are in "
            f"{self.path}, with {self.retakes:,} retakes and {self.unverifiable:,} unverifiable."
        )


def estimate_sweep(
    path: str | Path, bench: Bench, plan: SweepPlan, progress: Progress | None = None
) -> Estimate:
    """For a new run. It reads the patterns and takes two dark frames, and writes nothing."""
    progress = progress or Progress()
    recorded = record_plan(plan, pattern_shape(bench), progress)
    pairs = dict.fromkeys(recorded["photons"], recorded["count"])
    return _estimate(Path(path), bench, load_calibration(bench), pairs, recorded["count"], progress)


def run_sweep(
    path: str | Path,
    bench: Bench,
    plan: SweepPlan | None = None,
    *,
    resume: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
    watch: SweepWatch | None = None,
) -> SweepSummary:
    """Record a sweep, or with `resume` what it lacks. Returns only if the run is whole."""
    path, plan = Path(path), plan or SweepPlan()
    progress, watch = progress or Progress(), watch or SweepWatch()
    if resume and overwrite:
        raise InputError("--resume keeps a run and --overwrite replaces it. Give only one.")
    bench.require_camera("A sweep")
    bench.require_slm("A sweep")
    with _awake(bench, watch):
        # A sweep that was killed before its run existed starts again, if its plan is given again.
        if resume and (path.exists() or plan == SweepPlan()):
            writer = _reopen(path, bench, plan, progress, watch)
        else:
            writer = _create(path, bench, plan, overwrite, progress, watch)
        with writer, _reporting_failure(writer):
            _record(writer, bench, plan, progress, watch)
            verification = _verify(writer, progress)
    run, history = writer.run, History(writer.run)
    return SweepSummary(
        path,
        write_report(path, verification),
        verification.frames,
        verification.expected,
        verification.ok,
        history.unverifiable,
        history.retakes,
        run.header.plan["skipped"],
        run.header.simulated,
    )


@contextmanager
def _awake(bench: Bench, watch: SweepWatch) -> Iterator[None]:
    """The screens stay on too, since an SLM is one."""
    with keep.presenting(on_fail="pass") as mode:
        if not mode.active and not bench.simulated:
            watch.say("This computer cannot be kept awake from here. Turn its sleep off yourself.")
        yield


def _create(
    path: Path,
    bench: Bench,
    plan: SweepPlan,
    overwrite: bool,
    progress: Progress,
    watch: SweepWatch,
) -> RunWriter:
    if (path / "journal.jsonl").exists() and not overwrite:
        raise InputError(
            f"{path} already exists. Add --resume to carry on with it, or --overwrite to replace "
            "it, or choose another name."
        )
    refuse_existing(path, overwrite)
    recorded = record_plan(plan, pattern_shape(bench), progress)
    _tell_skipped(recorded["skipped"], watch)
    count, photons = recorded["count"], recorded["photons"]
    require_room(path, needed_bytes(bench, [count] * len(photons), count))
    calibration = persist(
        Engine(bench, progress), lambda: ensure_calibration(bench, photons, progress)
    )
    pairs = dict.fromkeys(photons, count)
    watch.say(str(_estimate(path, bench, calibration, pairs, count, progress)))
    header = _header(bench, plan, recorded, calibration, progress)
    return RunWriter.create(path, header, overwrite)


def _header(
    bench: Bench,
    plan: SweepPlan,
    recorded: dict[str, Any],
    calibration: Calibration,
    progress: Progress,
) -> RunHeader:
    return RunHeader(
        kind="sweep",
        frame_shape=bench.require_camera("A sweep").shape,
        timepoints=recorded["count"],
        channels=tuple(f"{level:g} photons a pixel" for level in recorded["photons"]),
        plan=recorded,
        bench=bench_settings(bench, progress),
        calibration=calibration.to_json(),
        simulated=bench.simulated,
        sample=plan.sample,
        notes=plan.notes,
    )


def _tell_skipped(skipped: list[str], watch: SweepWatch) -> None:
    for reason in skipped[:MAX_SKIPPED_SHOWN]:
        watch.say(f"Skipped: {reason}")
    if len(skipped) > MAX_SKIPPED_SHOWN:
        watch.say(f"Skipped {len(skipped) - MAX_SKIPPED_SHOWN:,} more, which the report lists.")


def _reopen(
    path: Path, bench: Bench, plan: SweepPlan, progress: Progress, watch: SweepWatch
) -> RunWriter:
    header = SweepRun(path).run.header
    refuse_changes(header, plan, bench, progress)
    with RunWriter.resume(path) as writer:
        if damaged := withdraw_damaged(writer, progress):
            watch.say(f"{damaged:,} damaged image(s) were set aside, to be taken again.")
    run = writer.run
    if not run.complete:
        lacking = (~run.present).sum(axis=(0, 2)).tolist()
        pairs = dict(zip(header.plan["photons"], lacking, strict=True))
        patterns = header.timepoints - len(run.indices(PATTERNS))
        calibration = Calibration.from_json(header.calibration)
        estimate = _estimate(path, bench, calibration, pairs, patterns, progress)
        require_room(path, estimate.size_bytes)
        watch.say(f"Resuming after {run.frame_count:,} pairs. {estimate}")
    return RunWriter.resume(path)


def _estimate(
    path: Path,
    bench: Bench,
    calibration: Calibration | None,
    pairs: dict[float, int],
    patterns: int,
    progress: Progress,
) -> Estimate:
    return Estimate(
        sum(pairs.values()),
        duration_s(bench, calibration, pairs, progress),
        needed_bytes(bench, list(pairs.values()), patterns),
        free_bytes(path),
        bench.clock.virtual,
    )


def _record(
    writer: RunWriter, bench: Bench, plan: SweepPlan, progress: Progress, watch: SweepWatch
) -> None:
    writer.event("started")
    for note in Calibration.from_json(writer.header.calibration).notes:
        watch.say(note)
    store_patterns(writer, plan.patterns and Path(plan.patterns), progress)
    for level in range(len(writer.header.channels)):
        if not writer.run.present[:, level].all():
            LevelPass(bench, writer, level, progress, watch).record()


def _verify(writer: RunWriter, progress: Progress) -> Verification:
    verification = verify_run(writer.path, progress)
    if not verification.ok:
        raise PhasescopeError(
            " ".join(("The run did not read back whole.", *verification.problems))
        )
    writer.event("finished")
    return verification


@contextmanager
def _reporting_failure(writer: RunWriter) -> Iterator[None]:
    """The morning's reader learns why the sweep stopped, unless the disk is the reason."""
    try:
        yield
    except BaseException as error:
        interrupted = isinstance(error, KeyboardInterrupt)
        with suppress(PhasescopeError, OSError):
            writer.event("stopped", reason="Interrupted." if interrupted else str(error))
            write_report(writer.path)
        error.add_note(
            f"{writer.run.frame_count:,} of {writer.run.expected:,} pairs are safe. "
            f"To carry on, run `phasescope sweep {writer.path} --resume`."
        )
        raise
