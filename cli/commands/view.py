from pathlib import Path
from typing import Annotated

import typer

from ..output import PHASE

PANEL = PHASE


def view(path: Annotated[Path, typer.Argument(help="A run, a result or a stack.")]) -> None:
    """Show a run or a result in napari, also one that is still growing."""
    from ... import gui

    gui.view(path)
