"""The `phasescope` command: gathers the commands and turns errors into plain messages."""

import importlib
import pkgutil
import sys

import typer

from ..optics import Cancelled, PhasescopeError
from . import commands
from .interrupts import stopping_plainly
from .output import PANELS

INTERRUPTED = 130


def build_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

    @app.callback()
    def phasescope() -> None:
        """Run a phase microscope. Start with `phasescope demo`."""

    modules = {
        found.name: importlib.import_module(f"{commands.__name__}.{found.name}")
        for found in pkgutil.iter_modules(commands.__path__)
    }
    for name, module in sorted(modules.items(), key=lambda item: PANELS.index(item[1].PANEL)):
        app.command(name, rich_help_panel=module.PANEL)(stopping_plainly()(getattr(module, name)))
    return app


def main(args: list[str] | None = None) -> None:
    try:
        build_app()(args, prog_name="phasescope")
    except (PhasescopeError, OSError) as error:
        print(f"Error: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        sys.exit(INTERRUPTED if isinstance(error, Cancelled) else 1)
