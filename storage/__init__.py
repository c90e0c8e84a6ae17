"""What is on disk: journalled OME-Zarr runs, phase results, and the stacks and z lists
that users bring. Imports neither Qt nor pymmcore.
"""

import lazy_loader

# The public names are listed in __init__.pyi and load on first use, so commands start quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
