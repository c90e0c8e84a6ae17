"""Ctrl-C in a command. SIGTERM arrives as Ctrl-C too."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..devices.exits import ending_as_ctrl_c
from ..optics import Cancelled


@contextmanager
def stopping_plainly() -> Iterator[None]:
    """Typer would end in silence, and drop the notes that say what was not made safe."""
    try:
        with ending_as_ctrl_c():
            yield
    except KeyboardInterrupt as interrupt:
        stopped = Cancelled("Stopped at your request.")
        for note in getattr(interrupt, "__notes__", ()):
            stopped.add_note(note)
        raise stopped from None
