"""Where to take the planes of a z-stack. Every z is a defocus in µm, and schedules ascend.

A file here that defines `KIND` is offered by `plan`, `stack` and the window; `even.py` is the
shortest. `phasescope --help` loads them all, so they import nothing heavy at their top.
"""

from .choice import KINDS, OPTIONS, Schedule
from .even import even_schedule
from .exponential import exponential_schedule
from .kind import Option, check_planes

__all__ = [
    "KINDS",
    "OPTIONS",
    "Option",
    "Schedule",
    "check_planes",
    "even_schedule",
    "exponential_schedule",
]
