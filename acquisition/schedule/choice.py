"""Finds the kinds of schedule in this folder, and the one that a user's options ask for."""

import pkgutil
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from ...optics import InputError, Optics
from .exponential import KIND as DEFAULT
from .kind import Kind, check_planes


def _other_kinds() -> list[Kind]:
    names = [found.name for found in pkgutil.iter_modules([str(Path(__file__).parent)])]
    kinds = (getattr(import_module(f".{name}", __package__), "KIND", None) for name in names)
    return [kind for kind in kinds if kind not in (None, DEFAULT)]


KINDS = (DEFAULT, *_other_kinds())
OPTIONS = {option.name: option for kind in KINDS for option in kind.options}


class Schedule:
    """Options as a user gave them; None is one left out. Conflicts are refused at once."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._given = {name: value for name, value in options.items() if value is not None}
        if unknown := self._given.keys() - OPTIONS.keys():
            raise InputError(f"No schedule takes {min(unknown)}. Use {', '.join(OPTIONS)}.")
        given = [OPTIONS[name] for name in self._given]
        chooser = next((option for option in given if option.required), None)
        self._kind = next((kind for kind in KINDS if chooser in kind.options), DEFAULT)
        for option in given:
            if option in self._kind.options:
                continue
            if chooser:
                raise InputError(f"{chooser.flag} and {option.flag} conflict. Give only one.")
            owner = next(kind for kind in KINDS if option in kind.options)
            needed = " and ".join(each.flag for each in owner.options if each.required)
            raise InputError(f"{option.flag} needs {needed}.")

    def z_um(self, optics: Optics, **stage: float) -> tuple[float, ...]:
        z_um = tuple(sorted(self._kind.z_um(optics, **stage, **self._given)))
        check_planes(z_um)
        return z_um
