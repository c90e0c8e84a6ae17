"""The `phasescope` command: gathers the commands and turns errors into plain messages."""

import atexit
import gc
import importlib
import io
import pkgutil
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from ..optics import Cancelled, PhasescopeError
from . import commands
from .interrupts import stopping_plainly
from .outcome import in_words, json_outcome
from .output import PANELS

INTERRUPTED = 130


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """A command's options are parsed in here, so a mistyped one also gives JSON."""
        with json_outcome("--json" in ctx.args), stopping_plainly():
            return super().invoke(ctx)


def build_app() -> typer.Typer:
    app = typer.Typer(
        cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )

    @app.callback()
    def phasescope() -> None:
        """Run a phase microscope. Start with `phasescope demo`."""

    modules = {
        found.name: importlib.import_module(f"{commands.__name__}.{found.name}")
        for found in pkgutil.iter_modules(commands.__path__)
    }
    for name, module in sorted(modules.items(), key=lambda item: PANELS.index(item[1].PANEL)):
        app.command(name, rich_help_panel=module.PANEL)(getattr(module, name))
    return app


def main(args: list[str] | None = None) -> None:
    atexit.register(gc.freeze)  # else Python sifts torch's objects for a quarter second on leaving
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that a log's encoding lacks, as is usual on Windows, must not end a night's job.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app()(args, prog_name="phasescope")
    except (PhasescopeError, OSError) as error:
        print(f"Error: {in_words(error)}", file=sys.stderr)
        sys.exit(INTERRUPTED if isinstance(error, Cancelled) else 1)
