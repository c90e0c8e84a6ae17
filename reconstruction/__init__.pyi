from .gp_tie import GPTIE as GPTIE
from .methods import METHODS as METHODS
from .methods import reconstruct as reconstruct
from .metrics import phase_mse as phase_mse
from .metrics import remove_plane as remove_plane
