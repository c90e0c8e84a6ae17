"""Gives `plan` and `stack` a flag for each option of each kind of z-schedule."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Annotated

import typer

from ..acquisition.schedule import OPTIONS, Option


def with_schedule_options(command: Callable[..., None]) -> Callable[..., None]:
    """They arrive in the command's last parameter, `**schedule`."""
    *own, _ = signature(command).parameters.values()
    parameters = [*own, *map(_parameter, OPTIONS.values())]
    vars(command)["__signature__"] = signature(command).replace(parameters=parameters)
    return command


def _parameter(option: Option) -> Parameter:
    flag = typer.Option(option.flag, help=option.help, rich_help_panel="Schedule")
    annotation = Annotated[option.type | None, flag]
    return Parameter(option.name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
