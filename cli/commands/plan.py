import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from ...acquisition.schedule import Schedule
from ...optics import InputError, Optics
from ..default_bench import own_bench_hint
from ..options import JsonOption, OverwriteOption
from ..output import BENCH, Report
from ..schedule_options import with_schedule_options

PANEL = BENCH
_DEFAULT_PLOT = Path("phasescope-plan.png")


@with_schedule_options
def plan(
    bench: Annotated[
        str | None, typer.Option(help="Take the optics and the stage from this bench file.")
    ] = None,
    objective: Annotated[str | None, typer.Option(help="One of the bench's objectives.")] = None,
    wavelength_nm: Annotated[float | None, typer.Option(help="In vacuum.")] = None,
    pixel_um: Annotated[float | None, typer.Option(help="A pixel's size at the sample.")] = None,
    na: Annotated[float | None, typer.Option(help="The objective's NA.")] = None,
    immersion_index: Annotated[float | None, typer.Option(help="1 dry, 1.515 oil.")] = None,
    stage_step_um: Annotated[float | None, typer.Option(help="The stage's least step.")] = None,
    travel_um: Annotated[
        float | None, typer.Option(help="How far the stage may go either way from focus.")
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option("--plot", "-o", help=f"A .png, .svg or .pdf; by default {_DEFAULT_PLOT}."),
    ] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    **schedule: Any,
) -> None:
    """Print a z-schedule and plot its sensitivity. Touches no hardware."""
    report = Report(as_json)
    wavelength_um = None if wavelength_nm is None else wavelength_nm / 1000
    stated = {"wavelength_um": wavelength_um, "pixel_um": pixel_um, "na": na}
    given = {
        k: v for k, v in (stated | {"immersion_index": immersion_index}).items() if v is not None
    }
    stage = {"step_um": stage_step_um, "travel_um": travel_um}
    limits = {name: value for name, value in stage.items() if value is not None}
    if bench is None and not given:
        report.say(f"No optics were given, so this is for the simulated bench.{own_bench_hint()}")
        bench = "sim"
    if bench is not None:
        from ...acquisition.stack import stage_limits
        from ...devices import load_bench

        config = load_bench(bench)
        optics = replace(config.optics_for(objective), **given)
        limits = stage_limits(config, objective) | limits
    elif None in stated.values():
        raise InputError("Give all of --wavelength-nm, --pixel-um and --na, or a --bench.")
    else:
        optics = Optics(**given)

    chosen = Schedule(schedule).z_um(optics, **limits)
    report.say(f"{len(chosen)} planes, z in µm: {','.join(f'{z:g}' for z in chosen)}")
    if max(map(abs, chosen)) > limits.get("travel_um", math.inf):
        report.say(f"The stage cannot take it: its travel is ±{limits['travel_um']:g} µm.")
    if optics.effective_na < optics.na:
        report.say(f"The pixels limit the NA to {optics.effective_na:.3g}.")
    # Only now, since matplotlib takes longer to load than all of the above.
    from ...acquisition.schedule_plot import plot_sensitivity

    path = plot or _DEFAULT_PLOT
    plot_sensitivity(chosen, optics, path, overwrite or plot is None)
    report.say(f"Sensitivity plot: {path}")
    report.data({"z_um": chosen, "optics": asdict(optics), "plot": path})
