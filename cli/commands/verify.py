from pathlib import Path
from typing import Annotated

import typer

from ..options import JsonOption
from ..output import LEARNING, Report, progress_bar

PANEL = LEARNING


def verify(
    run: Annotated[Path, typer.Argument(help="A sweep or a stack.")],
    write_report: Annotated[
        bool, typer.Option("--report", help="Also write a sweep's report.html anew.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Check every frame of a run against its journal. The exit status is 0 only if it is whole."""
    from ...storage import Run, verify_run
    from ...storage.sweep import resume_command

    report = Report(as_json)
    with progress_bar("Verifying") as progress:
        found = verify_run(run, progress)
    verdict = "is whole" if found.ok else "is NOT whole"
    report.say(f"{run} {verdict}: {found.frames:,} of {found.expected:,} frames match the journal.")
    for problem in found.problems:
        report.say(problem)
    if not found.ok and Run(run).header.kind == "sweep":
        report.say(f"To take what is lacking, run `{resume_command(run)}`.")
    report.data(found.as_dict())
    if write_report:
        from ...acquisition import sweep

        report.say(f"The report is {sweep.write_report(run, found)}")
    if not found.ok:
        raise typer.Exit(1)
