from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from ..options import BenchOption, JsonOption, OverwriteOption
from ..output import START, Report, progress_bar

PANEL = START


def demo(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A folder; by default a new phasescope-demo."),
    ] = None,
    bench: BenchOption = "sim",
    viewer: Annotated[bool, typer.Option(help="Open napari at the end.")] = True,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Acquire and reconstruct on a simulated bench, and compare with the known phase."""
    from ... import gui
    from ...acquisition.demo import run_demo
    from ...storage import is_run

    report = Report(as_json)
    with progress_bar("Demo") as progress:
        outcome = run_demo(bench, output or _new_folder(), overwrite=overwrite, progress=progress)
    truth_rms = float(outcome.truth.std())
    report.say(f"On the simulated bench {bench}, the known phase is {truth_rms:.3f} rad RMS.")
    for method, error in outcome.errors_rad.items():
        report.say(f"  {method}: error {error:.3f} rad RMS (MSE {error**2:.2g} rad²)")
    report.say(f"Run: {outcome.run}\nPicture: {outcome.picture}")
    paths = {"run": outcome.run, "picture": outcome.picture}
    report.data(paths | {"truth_rms_rad": truth_rms, "errors_rad": outcome.errors_rad})
    if viewer and (reason := gui.why_no_window()):
        report.say(reason)
    elif viewer:
        gui.view(outcome.run, None if is_run(outcome.run) else (outcome.frame, outcome.truth))


def _new_folder() -> Path:
    names = (
        f"phasescope-demo-{number}" if number > 1 else "phasescope-demo" for number in count(1)
    )
    return next(path for path in map(Path, names) if not path.exists())
