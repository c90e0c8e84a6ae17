"""Planes that the user lists, as text or in a file."""

from ... import storage
from ...optics import Optics
from .kind import Kind, Option


def _z_um(_optics: Optics, z_um: str, **_stage: float) -> tuple[float, ...]:
    return storage.read_z_list(z_um)


_HELP = 'Any list: "-8,-2,0,2,8", or a file.'
_LIST = Option("z_um", str, _HELP, "z (µm)", required=True, example="-8, -2, 0, 2, 8")
KIND = Kind("My own list", (_LIST,), _z_um)
