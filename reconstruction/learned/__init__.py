"""Phase from one defocused frame at about a photon a pixel, by networks trained on an SLM sweep.

`train` makes a model file from a sweep, by LS-DNN (Deng et al. 2020) or by the unrolled network.
`load_model` opens one as a `PhaseModel`, `RunReconstruction` applies it to a sweep, and `evaluate`
scores it.
"""

import lazy_loader

# The public names are listed in __init__.pyi and load on first use, so commands start quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
