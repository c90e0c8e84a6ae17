from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..default_bench import OWN_BENCH
from ..options import JsonOption, OverwriteOption
from ..output import BENCH, Report

if TYPE_CHECKING:
    from ...devices.inventory import Inventory

PANEL = BENCH


def init(
    config: Annotated[
        Path | None, typer.Argument(help="A Micro-Manager .cfg to take the devices from.")
    ] = None,
    output: Annotated[Path, typer.Option("-o", "--output", help="The bench file.")] = Path(
        OWN_BENCH
    ),
    wavelength_nm: Annotated[float | None, typer.Option(help="Of the light.")] = None,
    na: Annotated[float | None, typer.Option(help="The objective's NA.")] = None,
    magnification: Annotated[float | None, typer.Option(help="The objective's.")] = None,
    camera_pixel_um: Annotated[float | None, typer.Option(help="On the sensor.")] = None,
    z_limits_um: Annotated[
        tuple[float, float] | None,
        typer.Option(help="The stage's lowest and highest safe readings."),
    ] = None,
    example: Annotated[
        str | None, typer.Option(help="Write a paper's set-up: gp-tie or ls-dnn.")
    ] = None,
    only_list: Annotated[
        bool, typer.Option("--list", help="Only list the serial ports and screens.")
    ] = False,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write a bench file for your hardware, and list the serial ports and screens."""
    from ...devices import Known, take_inventory, write_bench_file

    report = Report(as_json)
    written = {}
    if not only_list:
        known = Known(wavelength_nm, na, magnification, camera_pixel_um, z_limits_um)
        unfinished = write_bench_file(
            output, micro_manager=config, example=example, known=known, overwrite=overwrite
        )
        written = {"path": output, "to_fill_in": unfinished}
        report.say(f"Wrote {output}.")
        if unfinished:
            report.say(
                f"Open it and mend these; lines to complete are marked FILL IN:\n{unfinished}"
            )
        report.say(f"Then test it: phasescope check --bench {output}\n")
    inventory = take_inventory()
    _show(inventory, report)
    report.data(written | asdict(inventory))


def _show(inventory: Inventory, report: Report) -> None:
    if inventory.ports:
        report.table(["Serial port", "Description"], list(inventory.ports.items()))
    else:
        report.say("No serial ports were found.")
    screens = [
        (number, screen["name"], screen["shape"], "the main one" if screen["primary"] else "")
        for number, screen in enumerate(inventory.screens)
    ]
    if screens:
        report.table(["Screen", "Name", "Shape (height, width)", ""], screens)
    else:
        report.say(f"No screens were found: {inventory.why_no_screens}.")
