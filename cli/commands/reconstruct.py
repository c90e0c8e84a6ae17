"""`phasescope reconstruct`: from runs and stacks on disk to phase."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...optics import InputError
from ..options import DeviceOption, JsonOption, OverwriteOption
from ..output import PHASE, Report, progress_bar

if TYPE_CHECKING:
    from ...reconstruction.batch import Outcome

PANEL = PHASE


def _option(panel: str, text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


Z, OPTICS, CORRECTIONS = "Planes", "Optics (these win over the file's own)", "Corrections"


def reconstruct(
    inputs: Annotated[
        list[Path],
        typer.Argument(help="Runs, TIFFs, OME-Zarr, .npy, .mat, or folders of images."),
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            help="NAME.ome.zarr, .tif or .npy. For many results, a folder or 'out/{name}.tif'.",
        ),
    ],
    method: Annotated[
        str,
        typer.Option(help="refined, gp-tie (quick), two-plane-tie, higher-order-tie or sgdf-tie."),
    ] = "refined",
    model: Annotated[
        str | None,
        typer.Option(help="A trained model's file or name: each frame becomes phase."),
    ] = None,
    z_um: Annotated[
        str | None, _option(Z, "Each plane's z, as '-8,-2,0,2,8' or a file.", metavar="LIST|FILE")
    ] = None,
    z_step_um: Annotated[float | None, _option(Z, "The step between evenly spaced planes.")] = None,
    focus_um: Annotated[
        str | None, _option(Z, "The z of focus, or auto to find it.", metavar="Z|auto")
    ] = None,
    flip_z: Annotated[
        bool, _option(Z, "Reverse z, if cells come out negative.", "--flip-z")
    ] = False,
    channel: Annotated[int | None, _option(Z, "Which of several channels, from 1.")] = None,
    wavelength_nm: Annotated[float | None, _option(OPTICS, "The light's wavelength.")] = None,
    pixel_um: Annotated[float | None, _option(OPTICS, "A pixel's size at the sample.")] = None,
    na: Annotated[float | None, _option(OPTICS, "The objective's NA.")] = None,
    na_illumination: Annotated[
        float | None, _option(OPTICS, "The condenser's NA: 0 for a laser; leave out if unknown.")
    ] = None,
    immersion_index: Annotated[
        float | None, _option(OPTICS, "1 for a dry objective, 1.33 for water, 1.515 for oil.")
    ] = None,
    dark: Annotated[
        str | None,
        _option(CORRECTIONS, "Frames taken with no light, or their level.", metavar="FILE|COUNTS"),
    ] = None,
    flat: Annotated[Path | None, _option(CORRECTIONS, "A frame of an empty field.")] = None,
    background: Annotated[
        Path | None, _option(CORRECTIONS, "A stack of an empty field, at the same z.")
    ] = None,
    periodic: Annotated[
        bool, _option(CORRECTIONS, "The image wraps round, as simulations do.", "--periodic")
    ] = False,
    device: DeviceOption = None,
    scheduler: Annotated[
        str | None, typer.Option(help="Solve on the Dask cluster there.", metavar="ADDRESS")
    ] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Turn z-stacks into phase. Results that are already done are skipped."""
    from ...reconstruction.batch import Incomplete, Settings, reconstruct_files
    from ...storage import read_z_list

    settings = Settings(
        method=method.lower(),
        model=model,
        z_um=None if z_um is None else read_z_list(z_um),
        z_step_um=z_step_um,
        focus_um=_focus(focus_um),
        flip_z=flip_z,
        wavelength_um=None if wavelength_nm is None else wavelength_nm / 1000,
        pixel_um=pixel_um,
        na=na,
        na_illumination=na_illumination,
        immersion_index=immersion_index,
        dark=float(dark) if dark and dark.replace(".", "", 1).isdecimal() else dark,
        flat=flat,
        background=background,
        channel=channel,
        periodic=periodic,
        device=device,
    )
    report = Report(as_json)
    try:
        with progress_bar("Reconstructing") as progress:
            outcomes = reconstruct_files(
                inputs, output, settings, overwrite, scheduler, progress, lambda o: _say(report, o)
            )
    except Incomplete as error:
        report.data({"ok": False, "results": [asdict(outcome) for outcome in error.outcomes]})
        raise
    report.data({"ok": True, "results": [asdict(outcome) for outcome in outcomes]})


def _focus(text: str | None) -> Any:
    if text is None or text.lower() == "auto":
        return text and "auto"
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--focus-um takes a z in µm or auto, not {text!r}.") from None


def _say(report: Report, outcome: Outcome) -> None:
    if outcome.status == "failed":
        return
    if outcome.status == "skipped":
        report.say(f"Skipped {outcome.output}: it already exists, from this input and settings.")
        return
    count = f", {outcome.timepoints} time points" if outcome.timepoints > 1 else ""
    report.say(f"Saved {outcome.output} (phase in radians, {outcome.method}{count})")
    stated = [
        text.format(outcome.quality[name])
        for name, text in {
            "explained": "explains {:.0%} of the contrast",
            "noise": "noise {:.2%} a pixel",
            "largest_feature_um": "reliable for features up to {:.0f} µm",
        }.items()
        if outcome.quality.get(name) is not None
    ]
    for line in filter(None, (*outcome.notes, ", ".join(stated))):
        report.say(f"  {line[0].upper()}{line[1:]}")
