"""Instruments on pseudo-terminals, written from their protocols and not from our drivers."""

from .asi import AsiEmulator
from .ell14 import Ell14Emulator
from .fw102c import Fw102cEmulator
from .pm100 import Pm100Emulator
from .prior import PriorEmulator

__all__ = ["AsiEmulator", "Ell14Emulator", "Fw102cEmulator", "Pm100Emulator", "PriorEmulator"]
