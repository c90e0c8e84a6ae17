from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ..options import DeviceOption, JsonOption, OverwriteOption
from ..output import LEARNING, Report, progress_bar

PANEL = LEARNING


def train(
    run: Annotated[Path, typer.Argument(help="A sweep.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The model file to write.")],
    method: Annotated[
        str | None, typer.Option(help="unrolled (the default), ls-dnn, or its dnn-l alone.")
    ] = None,
    photons: Annotated[
        float | None, typer.Option(help="The run's level to train on; by default its first.")
    ] = None,
    minutes: Annotated[float | None, typer.Option(help="The time to spend; by default 10.")] = None,
    epochs: Annotated[
        float | None, typer.Option(help="Stop after this many times the run's training pairs.")
    ] = None,
    fine_tune: Annotated[
        str | None, typer.Option(help="Start from this model file or shipped model.")
    ] = None,
    synthetic: Annotated[
        bool, typer.Option(help="Add pairs that the calibrated wave model makes.")
    ] = True,
    capacity: Annotated[
        float | None, typer.Option(help="Multiplies the number of weights.")
    ] = None,
    q: Annotated[
        float | None, typer.Option("--q", help="The power of LS-DNN's filter; by default 0.5.")
    ] = None,
    end_to_end: Annotated[
        bool, typer.Option("--end-to-end", help="Feed LS-DNN the frame, not the Approximant.")
    ] = False,
    seed: Annotated[int, typer.Option(help="For the first weights and the batches.")] = 0,
    device: DeviceOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Train a network on a sweep. After a kill or Ctrl-C, the same command resumes it."""
    from ...reconstruction import learned

    plan = learned.TrainingPlan(
        method=method,
        photons=photons,
        minutes=minutes,
        epochs=epochs,
        seed=seed,
        fine_tune=fine_tune,
        device=device,
        synthetic=synthetic,
        capacity=capacity,
        q=q,
        end_to_end=end_to_end,
    )
    report, said = Report(as_json), set()

    def say_once(text: str) -> None:
        if text not in said:
            said.add(text)
            report.say(text)

    def show(point: learned.CurvePoint) -> None:
        report.say(
            f"{point.seconds / 60:5.1f} min, step {point.step}, {point.stage}: "
            f"validation loss {point.validation_loss:.3f}, PCC {point.validation_pcc:.3f}"
        )

    with progress_bar("Training") as progress:
        summary = learned.train(
            run,
            output,
            plan,
            overwrite=overwrite,
            progress=progress,
            on_point=show,
            on_message=say_once,
        )
    if summary.rank > 0:
        return
    report.say(
        f"Wrote {summary.model_path}: {summary.method}, photons a pixel {summary.photons:g}, "
        f"validation PCC {summary.validation_pcc:.3f}. Its curves are in {summary.curves_path}."
    )
    for note in summary.notes:
        say_once(note)
    report.data(asdict(summary))
