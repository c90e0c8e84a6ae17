"""Qt's event loop, set up to stay quick beside busy threads and to end cleanly on a signal."""

import gc
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from napari.utils.notifications import notification_manager
from pyqtgraph.util.garbage_collector import GarbageCollector
from qtpy.QtWidgets import QApplication

SWITCH_INTERVAL_S = 0.0005


@contextmanager
def responsive() -> Iterator[None]:
    """Keeps Python's own pauses short, and frees Qt objects in their own thread only."""
    # A full collection over torch's and napari's objects would stall the window.
    gc.collect()
    gc.freeze()
    collector = GarbageCollector(interval=0.2)
    # A repaint gives up the interpreter's lock hundreds of times, and waits this long for each.
    usual_interval_s = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    try:
        yield
    finally:
        sys.setswitchinterval(usual_interval_s)
        collector.timer.stop()
        gc.unfreeze()
        gc.enable()


def run_event_loop() -> None:
    """Until the last window closes, or Ctrl-C, a kill or the console's closing asks for an end."""
    endings = [getattr(signal, name, None) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]
    usual = {
        ending: signal.signal(ending, lambda *_: QApplication.exit())
        for ending in filter(None, endings)
    }
    try:
        with responsive(), notification_manager:
            QApplication.exec()
    finally:
        for ending, handler in usual.items():
            signal.signal(ending, handler)
