"""Live view, with phase.

`preview` takes the frames and `stage` follows the user's focus. A mode in `modes` says which planes
it needs and how they become phase, `solver` runs it, and `model` prepares a trained one.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
