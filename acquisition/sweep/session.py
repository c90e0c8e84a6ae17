"""A sweep from its first checks to its report."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from wakepy import keep

from ...devices import Bench
from ...optics import Calibration, InputError, PhasescopeError, Progress
from ...storage import RunWriter, Verification, verify_run
from ...storage.sweep import lacking_groups, resume_command
from .history import History
from .level_pass import LevelPass
from .opening import create_run, reopen_run
from .patterns import store_patterns
from .plan import SweepPlan
from .report import write_report
from .watch import SweepWatch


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
            writer = reopen_run(path, bench, plan, progress, watch)
        else:
            writer = create_run(path, bench, plan, overwrite, progress, watch)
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


def _record(
    writer: RunWriter, bench: Bench, plan: SweepPlan, progress: Progress, watch: SweepWatch
) -> None:
    writer.event("started")
    for note in Calibration.from_json(writer.header.calibration).notes:
        watch.say(note)
    store_patterns(writer, plan.patterns and Path(plan.patterns), progress)
    for level in range(len(writer.header.channels)):
        if not writer.run.present[:, level].all() or lacking_groups(writer.run, level):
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
            f"To carry on, run `{resume_command(writer.path)}`."
        )
        raise
