from .model import prepare_model as prepare_model
from .modes import FixedDefocus as FixedDefocus
from .modes import Mode as Mode
from .modes import ModelMode as ModelMode
from .modes import RollingStack as RollingStack
from .preview import LiveFrame as LiveFrame
from .preview import LivePreview as LivePreview
from .solver import LivePhase as LivePhase
