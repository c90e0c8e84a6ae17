"""Z-stacks and time-lapses, saved with their GP-TIE phase.

`plan` says what to take, `checks` refuses what cannot work, and `job` takes it. `phase` solves the
frames as they arrive, freed of a `background` if there is one.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
