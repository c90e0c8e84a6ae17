"""A job in a process of its own, which can neither stall nor outlive the one that started it."""

import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import psutil

from ..optics import Cancelled, PhasescopeError, Progress

T = TypeVar("T")

POLL_S = 0.05
# How long a cancelled job may take to save its state before it is killed.
GRACE_S = 20.0


def run_in_process(
    function: Callable[..., T],
    *args: Any,
    progress: Progress | None = None,
    callbacks: Mapping[str, Callable[..., None]] | None = None,
    **kwargs: Any,
) -> T:
    """`function(*args, progress=..., **callbacks, **kwargs)` in a spawned process of low priority.

    Its result is returned and its error raised here, and its callbacks run in the calling thread.
    """
    progress = progress or Progress()
    callbacks = dict(callbacks or {})
    context = multiprocessing.get_context("spawn")
    here, there = context.Pipe()
    process = context.Process(target=_serve, args=(there,), daemon=True)
    process.start()
    there.close()
    try:
        here.send((function, args, kwargs, list(callbacks)))
        return _follow(here, progress, callbacks)
    except (EOFError, ConnectionError):
        process.join()
        raise PhasescopeError(
            f"The background job ended without a result (exit status {process.exitcode}). "
            "The computer may have run out of memory: close other programs and try again."
        ) from None
    finally:
        process.kill()
        process.join()
        here.close()


def _follow(pipe: Any, progress: Progress, callbacks: Mapping[str, Callable[..., None]]) -> Any:
    deadline = None
    while deadline is None or time.monotonic() < deadline:
        if progress.cancelled and deadline is None:
            deadline = time.monotonic() + GRACE_S
            with suppress(ConnectionError):  # it has just finished
                pipe.send("cancel")
        if not pipe.poll(POLL_S):
            continue
        match pipe.recv():
            case ("result", value):
                return value
            case ("error", error):
                raise error
            case ("progress", fraction, message):
                with suppress(Cancelled):  # the job hears of it above, and ends in its own way
                    progress.update(fraction, message)
            case ("call", name, *values):
                callbacks[name](*values)
    raise Cancelled("Stopped at your request.")


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 19))
    threading.Thread(target=_die_with_parent, daemon=True).start()
    lock = threading.Lock()

    def send(*message: Any) -> None:
        with lock:
            pipe.send(message)

    try:
        function, args, kwargs, names = pipe.recv()
        progress = Progress(partial(send, "progress"))
        threading.Thread(target=_await_cancel, args=(pipe, progress), daemon=True).start()
        callbacks = {name: partial(send, "call", name) for name in names}
        send("result", function(*args, progress=progress, **callbacks, **kwargs))
    except (PhasescopeError, OSError) as error:
        send("error", error)
    except Exception as error:
        # A library's own exception may not survive pickling.
        plain = RuntimeError(f"{type(error).__name__}: {error}")
        plain.add_note(traceback.format_exc())
        send("error", plain)


def _await_cancel(pipe: Connection, progress: Progress) -> None:
    with suppress(EOFError, OSError):
        pipe.recv()
    progress.cancel()


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
