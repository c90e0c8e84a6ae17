"""Leaving the bench safe however the process ends: normally, by SIGTERM, or with its console."""

import atexit
import ctypes
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any, Protocol

from .errors import DeviceError

_ENDINGS = [
    getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)
]
_CONSOLE_CLOSE, _LOG_OFF, _SHUT_DOWN = 2, 5, 6


class Guarded(Protocol):
    def make_safe(self) -> None: ...
    def emergency_stop(self) -> list[str]: ...
    def close(self) -> None: ...


_open: list[Guarded] = []
_jobs: list[int] = []


def guard(bench: Guarded) -> None:
    _open.append(bench)
    catch_signals()


def release(bench: Guarded) -> None:
    if bench in _open:
        _open.remove(bench)


def catch_signals() -> None:
    """Only the main thread may do this. A program that connects from another calls it first."""
    if threading.current_thread() is threading.main_thread():
        for ending in _ENDINGS:
            # A program's own handler, or nohup's, is left alone.
            if signal.getsignal(ending) == signal.SIG_DFL:
                signal.signal(ending, _on_signal)


@contextmanager
def ending_as_ctrl_c() -> Iterator[None]:
    """Also with no bench open, so that a job keeps its work and says how it ended."""
    catch_signals()
    _jobs.append(os.getpid())
    try:
        yield
    finally:
        _jobs.pop()


def _on_signal(number: int, _frame: FrameType | None) -> None:
    if not _open and os.getpid() not in _jobs:  # a forked worker just ends
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
    # Safe first: an event loop may swallow the exception, and a kill may follow.
    for bench in list(_open):
        with suppress(DeviceError):
            bench.make_safe()
    raise KeyboardInterrupt


def on_console_event(event: int) -> bool:
    """Windows ends the process as soon as this returns, so there is no time to unwind."""
    if event in (_CONSOLE_CLOSE, _LOG_OFF, _SHUT_DOWN):
        for bench in list(_open):
            bench.emergency_stop()
    return False


def _watch_console(handler: Callable[[int], bool]) -> Any:
    if sys.platform != "win32":
        return None
    callback = ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_ulong)(handler)
    ctypes.windll.kernel32.SetConsoleCtrlHandler(callback, True)
    return callback


def close_all() -> None:
    for bench in list(_open):
        try:
            bench.close()
        except DeviceError as error:
            print(f"Error: {error}", file=sys.stderr)


def close_at_exit() -> None:
    """Exit handlers run last in, first out, and ours must run before pymmcore-plus unloads."""
    atexit.unregister(close_all)
    atexit.register(close_all)


_console_callback = _watch_console(on_console_event)  # Windows holds no reference of its own
