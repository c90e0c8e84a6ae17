from dataclasses import asdict
from typing import Annotated

import typer

from ..options import JsonOption
from ..output import BENCH, Report, progress_bar

PANEL = BENCH


def check(
    bench: Annotated[
        str, typer.Option("--bench", help="A bench file, or sim, sim-slm or sim-slm-small.")
    ] = "bench.toml",
    as_json: JsonOption = False,
) -> None:
    """Exercise each device within its limits, and say what works and how to mend the rest."""
    from ...devices import check_bench

    with progress_bar("Connecting") as progress:
        checked = check_bench(bench, progress)
    report = Report(as_json)
    report.table(
        ["Device", "Test", "Result", "ms", "Detail"],
        [
            (row.device, row.test, row.result, f"{1000 * row.seconds:.0f}", row.detail)
            for row in checked.findings
        ],
    )
    name = f"The {'simulated ' if checked.simulated else ''}bench {checked.bench!r}"
    report.say(f"{name} works." if checked.ok else f"{name} is not ready: see what failed above.")
    report.data({"ok": checked.ok, **asdict(checked)})
    raise typer.Exit(0 if checked.ok else 1)
