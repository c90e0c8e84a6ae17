from typing import Annotated

import typer

from ..output import START

PANEL = START


def gui(
    bench: Annotated[
        str | None,
        typer.Option(
            "--bench",
            help="A bench file, or sim, sim-slm or sim-slm-small. By default sim, or the bench "
            "that you used last, which waits for Connect if it is a real one.",
        ),
    ] = None,
) -> None:
    """Open the bench application: live phase, z-stacks, sweeps and training."""
    from ...gui import bench_application

    bench_application(bench)
