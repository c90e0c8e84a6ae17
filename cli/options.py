"""Options that several commands share."""

from typing import Annotated

import typer

BenchOption = Annotated[
    str, typer.Option("--bench", help="A bench file, or sim, sim-slm or sim-slm-small.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace an existing output.")]
DeviceOption = Annotated[
    str | None, typer.Option("--device", help="cpu or cuda; by default a GPU where it is faster.")
]
