from pathlib import Path
from typing import Annotated, Any

import typer

from ...acquisition.schedule import Schedule
from ...optics import InputError, PhasescopeError
from ..default_bench import own_bench_hint
from ..options import BenchOption, JsonOption, OverwriteOption
from ..output import BENCH, Report, progress_bar
from ..schedule_options import with_schedule_options

PANEL = BENCH


@with_schedule_options
def stack(
    run: Annotated[Path, typer.Argument(help="The run to write, NAME.ome.zarr.")],
    bench: BenchOption = "sim",
    timepoints: Annotated[int, typer.Option(help="How many stacks to take.")] = 1,
    interval_s: Annotated[float, typer.Option(help="From one stack's start to the next.")] = 0.0,
    autofocus: Annotated[
        bool, typer.Option("--autofocus", help="Find focus before each stack.")
    ] = False,
    objective: Annotated[str | None, typer.Option(help="The objective that is in place.")] = None,
    exposure_ms: Annotated[float | None, typer.Option(help="Else the bench file's.")] = None,
    optical_density: Annotated[float | None, typer.Option(help="Of the ND filter.")] = None,
    background: Annotated[
        Path | None, typer.Option(help="A run of the same planes on an empty field.")
    ] = None,
    sample: Annotated[str, typer.Option(help="The sample's name, kept in the run.")] = "",
    notes: Annotated[str, typer.Option(help="Kept in the run.")] = "",
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    **schedule: Any,
) -> None:
    """Take a z-stack or a time-lapse around the present focus, and save it with its phase."""
    from ...acquisition import StackPlan, bench_schedule
    from ...devices import load_bench
    from ...storage import refuse_existing

    # What can be refused without the bench is, since a camera may take minutes to connect.
    if interval_s > 0 and timepoints == 1:
        raise InputError("--interval-s needs --timepoints, to say how many stacks to take.")
    Schedule(schedule)
    load_bench(bench)
    refuse_existing(run, overwrite)
    from ...acquisition import acquire_stack
    from ...devices import open_bench

    report, hint = Report(as_json), own_bench_hint() if bench == "sim" else ""
    with open_bench(bench, realtime=True if interval_s else None) as connected:
        if connected.simulated:
            report.say(f"The bench {connected.name} is simulated.{hint}")
        if objective is not None:
            connected.set_objective(objective)
        if optical_density is not None:
            connected.require_attenuator("--optical-density").set_density(optical_density)
        if exposure_ms is not None:
            connected.require_camera("A z-stack").set_exposure_ms(exposure_ms)
        chosen = bench_schedule(connected, **schedule)
        plan = StackPlan(chosen, timepoints, interval_s, autofocus, sample, notes, background)
        report.say(f"z in µm: {', '.join(f'{z:g}' for z in plan.z_um)}")
        with progress_bar("Taking the stack") as progress:
            outcome = acquire_stack(connected, plan, run, overwrite=overwrite, progress=progress)

    for note in outcome.phase.notes:
        report.say(note)
    frames = "SIMULATED frames" if connected.simulated else "frames"
    report.say(f"Saved {outcome.frames} {frames} and their phase in {outcome.path}")
    if hint:
        report.say(hint.strip())
    report.data(
        {
            "path": outcome.path,
            "frames": outcome.frames,
            "z_um": plan.z_um,
            "simulated": connected.simulated,
            "notes": outcome.phase.notes,
            "problems": outcome.problems,
        }
    )
    if outcome.problems:
        raise PhasescopeError("\n".join(outcome.problems))
