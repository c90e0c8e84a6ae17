"""The options that choose a z-schedule, shared by `plan` and `stack`."""

from collections.abc import Callable
from typing import Annotated, Any

import typer

from ..optics import InputError


def _option(name: str, text: str) -> Any:
    return typer.Option(name, help=text, rich_help_panel="Schedule")


Alpha = Annotated[float | None, _option("--alpha", "The least sensitivity α, such as 0.866.")]
Beta = Annotated[float | None, _option("--beta", "The ratio β of distances; 4 by default.")]
Planes = Annotated[int | None, _option("--planes", "Else as many as the reach needs.")]
First = Annotated[float | None, _option("--first-um", "The nearest defocus; else from the optics.")]
Reach = Annotated[
    float | None, _option("--reach-um", "The farthest defocus; else 64 times the first.")
]
EvenStep = Annotated[float | None, _option("--z-step-um", "Even steps of this size instead.")]
ZList = Annotated[str | None, _option("--z-um", 'Any list instead: "-8,-2,0,2,8", or a file.')]


def chosen_schedule(
    exponential: Callable[..., tuple[float, ...]],
    z_um: str | None,
    z_step_um: float | None,
    planes: int | None,
    **shape: float | None,
) -> tuple[float, ...]:
    """`shape` holds the options that only an exponential schedule takes."""
    from ..acquisition.schedule import DEFAULT_PLANES, even_schedule
    from ..storage import read_z_list

    if z_um is None and z_step_um is None:
        return exponential(planes=planes, **shape)
    unused = shape if z_um is None else shape | {"z_step_um": z_step_um, "planes": planes}
    for name, value in unused.items():
        if value is not None:
            given = "--z-step-um" if z_um is None else "--z-um"
            raise InputError(f"{given} and --{name.replace('_', '-')} conflict. Give only one.")
    if z_um is not None:
        return tuple(sorted(read_z_list(z_um)))
    return even_schedule(z_step_um or 0, DEFAULT_PLANES if planes is None else planes)
