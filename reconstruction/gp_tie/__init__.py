"""GP-TIE (Jingshan et al., Opt. Express 22, 10661, 2014): phase from any z-stack in one pass.

`regression` fits each spatial frequency along z, `transport` solves the transport equation,
`background` takes out what the borders and the noise leave undetermined, and `solver` joins them.
"""

from .rolling import Rolling
from .solver import GPTIE
from .stream import Stream

__all__ = ["GPTIE", "Rolling", "Stream"]
