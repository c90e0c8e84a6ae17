from pathlib import Path
from typing import Annotated

import typer

from ..options import DeviceOption, JsonOption, OverwriteOption
from ..output import LEARNING, Report, progress_bar

PANEL = LEARNING


def evaluate(
    model: Annotated[str, typer.Argument(help="A model file, or a shipped model's name.")],
    run: Annotated[Path, typer.Argument(help="A sweep.")],
    photons: Annotated[
        float | None, typer.Option(help="The run's level to score; by default the model's.")
    ] = None,
    split: Annotated[str, typer.Option(help="test, or all for another night's run.")] = "test",
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="The figures' folder; by default MODEL-evaluation."),
    ] = None,
    figures: Annotated[
        bool, typer.Option(help="Draw a contact sheet, the spectra and the two-point test.")
    ] = True,
    device: DeviceOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Score a model on a sweep, beside the Approximant and Gerchberg–Saxton."""
    from ...reconstruction import learned

    loaded = learned.load_model(model, device)
    folder = learned.figure_folder(output, loaded.name, overwrite) if figures else None
    with progress_bar("Scoring") as progress:
        result = learned.evaluate(loaded, run, photons, split.lower(), progress)

    report = Report(as_json)
    origin = ", from a simulated bench" if result.simulated else ""
    report.say(f"Images: {result.images}{origin}. Photons a pixel: {result.photons:g}.")
    report.table(
        ["", "PCC", "PSNR, dB", "SSIM"],
        [
            [
                name,
                f"{row.pcc:.3f} ± {row.pcc_std:.3f}",
                f"{row.psnr_db:.2f} ± {row.psnr_db_std:.2f}",
                f"{row.ssim:.3f} ± {row.ssim_std:.3f}",
            ]
            for name, row in result.rows.items()
        ],
    )
    report.table(
        ["", "High-band power kept", "Two points resolved from, pixels"],
        [
            [name, f"{row.high_band_kept:.0%}", row.two_point_px or "not resolved"]
            for name, row in result.rows.items()
        ],
    )
    for note in result.notes:
        report.say(note)
    drawn = learned.save_figures(result, folder, overwrite) if folder else []
    if drawn:
        report.say(f"The figures are in {folder}.")
    report.data(result.as_dict() | {"figures": drawn})
