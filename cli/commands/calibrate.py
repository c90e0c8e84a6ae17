from typing import Annotated, Literal

import typer

from ..default_bench import own_bench_hint
from ..options import BenchOption, JsonOption
from ..output import BENCH, Report, progress_bar

PANEL = BENCH


def calibrate(
    bench: BenchOption = "sim-slm",
    only: Annotated[
        str | None,
        typer.Option(
            help="Measure only these anew, and what is lacking: camera, flux, settling, slm."
        ),
    ] = None,
    em_gain: Annotated[
        float | None, typer.Option(help="The EM gain to measure; by default the bench file's.")
    ] = None,
    camera_side: Annotated[
        Literal["beyond", "before"] | None,
        typer.Option(
            help="Whether the camera stands beyond the SLM's image or before it, along the beam. "
            "This gives the phase its sign."
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Measure the camera, the ND filter and the SLM, and save the result for this bench."""
    from ...acquisition import calibration
    from ...devices import open_bench

    report = Report(as_json)
    if bench == "sim-slm" and (hint := own_bench_hint()):
        report.say(f"This is the simulator.{hint}")
    parts = None if only is None else only.lower().replace(",", " ").split()
    with open_bench(bench) as opened, progress_bar("Calibrating") as progress:
        done = calibration.calibrate(
            opened, parts=parts, em_gain=em_gain, camera_side=camera_side, progress=progress
        )
    known = done.calibration
    report.say(f"Calibration of {known.bench}" + (" (simulated)" if known.simulated else ""))
    report.table(("Measured", "Value"), done.rows)
    for note in known.notes:
        report.say(note)
    report.say(f"Saved, with {len(done.plots)} plots beside it, as {done.path}")
    report.data({"path": done.path, "plots": done.plots, "notes": known.notes} | known.to_json())
