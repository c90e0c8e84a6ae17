"""Jobs at the bench: z-schedules, the strict engine, stacks, sweeps, calibration,
autofocus and live preview.
"""

import lazy_loader

# The public names are listed in __init__.pyi and load on first use, so commands start quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
