"""From files to saved phase: what `phasescope reconstruct` does, for scripts and the GUI too.

`reconstruct_files` takes any number of inputs, positions and time points, here or on a Dask
cluster, and skips what is done. `reconstruct_stack` solves one opened stack. Torch is loaded only
once there is something to solve, so bad input is refused at once.
"""

from .job import Incomplete, reconstruct_files
from .output import Outcome
from .settings import Settings
from .stacks import reconstruct_stack

__all__ = ["Incomplete", "Outcome", "Settings", "reconstruct_files", "reconstruct_stack"]
