"""The physics that everything else shares: the microscope's optics, wave propagation,
the calibrated SLM and camera models, test objects, and the error, progress and result types.
"""

import lazy_loader

# The public names are listed in __init__.pyi and load on first use, so commands start quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
