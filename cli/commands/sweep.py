from pathlib import Path
from typing import Annotated

import typer

from ...optics import InputError
from ..default_bench import own_bench_hint
from ..options import JsonOption, OverwriteOption
from ..output import LEARNING, Report, progress_bar

PANEL = LEARNING


def sweep(
    run: Annotated[Path, typer.Argument(help="The run to write, such as night.ome.zarr.")],
    bench: Annotated[
        str | None, typer.Option(help="A bench file, sim-slm (the default) or sim-slm-small.")
    ] = None,
    patterns: Annotated[
        Path | None, typer.Option(help="A folder of images; without it, patterns are generated.")
    ] = None,
    count: Annotated[
        int | None, typer.Option(help="How many patterns: by default all, or 10,000 generated.")
    ] = None,
    photons: Annotated[
        str | None, typer.Option(help="Photons a pixel, such as 1,10: a pass each. By default 1.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="Fixes the generated patterns and the split. By default 0.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Carry on with the run, by its own plan and bench.")
    ] = False,
    sample: Annotated[str, typer.Option(help="A name to store with the run.")] = "",
    notes: Annotated[str, typer.Option(help="Notes to store with the run.")] = "",
    on_stop: Annotated[
        str | None,
        typer.Option(help="A command to run when the sweep stops. It gets the news on stdin."),
    ] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Record pairs of an SLM pattern and its frame, checking each one optically."""
    from dataclasses import asdict

    from ...acquisition import sweep as sweeps

    report = Report(as_json)
    plan = sweeps.SweepPlan(patterns, count, _levels(photons), seed, sample, notes)
    with sweeps.sending_word(on_stop, run, report.say) as news:
        from ...devices import open_bench

        source = bench or (sweeps.recorded_bench(run) if resume and run.exists() else "sim-slm")
        if bench is None and not (resume and run.exists()) and (hint := own_bench_hint()):
            report.say(f"This is the simulator.{hint}")
        with open_bench(source) as opened, progress_bar("Sweeping") as progress:
            watch = sweeps.SweepWatch(on_message=report.say)
            summary = sweeps.run_sweep(
                run,
                opened,
                plan,
                resume=resume,
                overwrite=overwrite,
                progress=progress,
                watch=watch,
            )
        news.append(str(summary))
        report.say(f"{summary}\nThe report is {summary.report}")
        report.data(asdict(summary))


def _levels(text: str | None) -> tuple[float, ...] | None:
    if text is None:
        return None
    try:
        return tuple(map(float, text.replace(",", " ").replace(";", " ").split()))
    except ValueError:
        raise InputError(f"--photons takes numbers such as 1,10 or 0.5, not {text!r}.") from None
