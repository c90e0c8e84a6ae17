"""All that happens before the first pair: checks, calibration, the estimate, and the run."""

from pathlib import Path
from typing import Any

from ...devices import Bench
from ...optics import Calibration, InputError, Progress
from ...storage import (
    RunHeader,
    RunWriter,
    is_run,
    refuse_existing,
    require_room,
    require_writable,
)
from ...storage.sweep import PATTERNS, SweepRun
from ..calibration import ensure_calibration
from ..engine import Engine
from .estimate import estimate_rest, needed_bytes, pattern_shape
from .plan import SweepPlan, record_plan
from .recovery import persist
from .resume import bench_settings, refuse_changes, withdraw_damaged
from .watch import SweepWatch

MAX_SKIPPED_SHOWN = 20
_SMALLER = "Free some space, or plan a smaller sweep or one on another disk."


def create_run(
    path: Path,
    bench: Bench,
    plan: SweepPlan,
    overwrite: bool,
    progress: Progress,
    watch: SweepWatch,
) -> RunWriter:
    if is_run(path) and not overwrite:
        raise InputError(
            f"{path} already exists. Add --resume to carry on with it, or --overwrite to replace "
            "it, or choose another name."
        )
    refuse_existing(path, overwrite)
    require_writable(path)
    recorded = record_plan(plan, pattern_shape(bench), progress)
    _tell_skipped(recorded["skipped"], watch)
    count, photons = recorded["count"], recorded["photons"]
    require_room(path, needed_bytes(bench, [count] * len(photons), count), _SMALLER)
    calibration = persist(
        Engine(bench, progress), lambda: ensure_calibration(bench, photons, progress)
    )
    pairs = dict.fromkeys(photons, int(count))
    levels = " and ".join(f"{level:g}" for level in photons)
    estimate = estimate_rest(path, bench, calibration, pairs, count, progress)
    watch.say(f"{count:,} patterns, at {levels} photon(s) a pixel: {estimate}")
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


def reopen_run(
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
        estimate = estimate_rest(path, bench, calibration, pairs, patterns, progress)
        require_room(path, estimate.size_bytes, "Free some space, or move the run.")
        watch.say(f"Resuming after {run.frame_count:,} pairs. {estimate}")
    return RunWriter.resume(path)
