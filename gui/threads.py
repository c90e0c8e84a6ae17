"""Work goes to other threads, and what comes of it goes back to the window's."""

import queue
import threading
import time
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy import QtCore
from qtpy.QtCore import QObject, Qt

from ..optics import PhasescopeError
from ..storage import user_folder

Signal = QtCore.Signal  # pyright: ignore[reportPrivateImportUsage]


class GuiThread(QObject):
    """Made in the window's thread. `post` may be called from any."""

    _posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def post(self, function: Callable[..., object], *args: Any) -> None:
        self._posted.emit(partial(function, *args))

    def _call(self, function: Callable[[], object]) -> None:
        function()


class Newest:
    """A callback for any thread. The window gets only the newest call, so it never lags behind."""

    def __init__(self, gui: GuiThread, receiver: Callable[..., object]) -> None:
        self._gui = gui
        self._receiver = receiver
        self._lock = threading.Lock()
        self._waiting: tuple[Any, ...] | None = None

    def __call__(self, *args: Any) -> None:
        with self._lock:
            posted, self._waiting = self._waiting is not None, args
        if not posted:
            self._gui.post(self._deliver)

    def _deliver(self) -> None:
        with self._lock:
            args, self._waiting = self._waiting, None
        self._receiver(*args or ())


class Lane:
    """One thread that does its work in order. A hung device in it cannot keep the program alive."""

    def __init__(self, name: str) -> None:
        self._queue: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    def submit(self, work: Callable[[], object]) -> None:
        """`work` handles its own errors."""
        self._queue.put(work)

    def finish(self, timeout_s: float) -> None:
        self._queue.put(None)
        self._thread.join(timeout_s)

    def _work(self) -> None:
        while work := self._queue.get():
            work()
            del work  # it may hold a whole stack


def plain_message(error: BaseException) -> str:
    """What the user reads. The traceback of an error that we did not foresee goes to a log."""
    if isinstance(error, PhasescopeError | OSError):
        return "\n".join([str(error), *getattr(error, "__notes__", ())])
    log = user_folder() / "window-errors.log"
    with log.open("a", encoding="utf-8") as file:
        print(time.ctime(), *traceback.format_exception(error), file=file)
    return f"Unexpected {type(error).__name__}: {error}\nThe details are in {log}"
