from dataclasses import asdict

import typer

from ..default_bench import OWN_BENCH
from ..options import BenchOption, JsonOption
from ..output import BENCH, Report, progress_bar

PANEL = BENCH


def check(bench: BenchOption = OWN_BENCH, as_json: JsonOption = False) -> None:
    """Exercise each device within its limits, and say what works and how to mend the rest."""
    from ...devices import load_bench

    config = load_bench(bench)  # a faulty file is refused before the drivers take time to load
    from ...devices import check_bench

    with progress_bar("Connecting") as progress:
        checked = check_bench(config, progress)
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
