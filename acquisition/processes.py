"""A job in a process of its own, which can neither stall nor outlive the one that started it.

multiprocessing's spawn would run the user's own script again in the child, and that script may
drive a bench. So the child is a fresh interpreter, spoken to through its standard streams.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import IO, Any

import psutil

from ..optics import Cancelled, PhasescopeError, Progress

Callbacks = Mapping[str, Callable[..., None]]

POLL_S = 0.05
# How long a cancelled job may take to save its state before it is killed.
GRACE_S = 20.0
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import _serve; _serve()"


class JobProcess:
    """For one job. Made ahead of it, it spends the wait on importing `modules`."""

    def __init__(self, *modules: str) -> None:
        command = [sys.executable, "-c", _START, *sys.path]
        # Threads that spin while they wait take cores from the window, whatever their priority.
        environment = {"OMP_WAIT_POLICY": "PASSIVE", **os.environ}
        self._child: Any = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        )
        self.close = weakref.finalize(self, _end, self._child)
        _send(self._child.stdin, *modules)

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def run[T](
        self,
        function: Callable[..., T],
        *args: Any,
        progress: Progress | None = None,
        callbacks: Callbacks | None = None,
        **kwargs: Any,
    ) -> T:
        """`function(*args, progress=..., **callbacks, **kwargs)`, at low priority.

        Its result is returned and its error raised here, and its callbacks run in this thread.
        """
        child, progress, callbacks = self._child, progress or Progress(), callbacks or {}
        try:
            _send(child.stdin, function, args, kwargs, list(callbacks))
            threading.Thread(target=_pass_on_cancel, args=(child, progress), daemon=True).start()
            return _follow(child.stdout, progress, callbacks)
        finally:
            self.close()


def _end(child: Any) -> None:
    child.kill()
    child.wait()
    child.stdout.close()
    with suppress(OSError):
        child.stdin.close()


def _send(stream: IO[bytes], *message: Any) -> None:
    with suppress(OSError):  # the other end has gone, which reading will show
        stream.write(pickle.dumps(message))
        stream.flush()


def _follow(stream: IO[bytes], progress: Progress, callbacks: Callbacks) -> Any:
    while message := _receive(stream):
        match message:
            case ("result", value):
                return value
            case ("error", error):
                raise error
            case ("progress", fraction, text):
                with suppress(Cancelled):  # the job hears of it, and ends in its own way
                    progress.update(fraction, text)
            case ("call", name, *values):
                callbacks[name](*values)
    progress.check()
    raise PhasescopeError(
        "The background job ended without a result. The computer may have run out of memory: "
        "close other programs and try again."
    )


def _receive(stream: IO[bytes]) -> tuple[Any, ...]:
    """Empty once the other end has gone."""
    try:
        return pickle.load(stream)
    except EOFError, pickle.UnpicklingError:
        return ()


def _pass_on_cancel(child: subprocess.Popen[bytes], progress: Progress) -> None:
    with suppress(Cancelled):
        while child.poll() is None:
            progress.sleep(POLL_S)
        return
    with suppress(ValueError):  # it ended just now, and its pipe is closed
        _send(child.stdin, "cancel")  # pyright: ignore[reportArgumentType]
    with suppress(subprocess.TimeoutExpired):
        child.wait(GRACE_S)
    child.kill()


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 19))
    # The job may print, and on Windows a thread that waits on stdin blocks the loading of DLLs.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    send = partial(_send, replies)
    try:
        for module in _receive(requests):
            import_module(module)
        function, args, kwargs, names = _receive(requests)
        progress = Progress(partial(send, "progress"))
        threading.Thread(target=_obey_parent, args=(requests, progress), daemon=True).start()
        callbacks = {name: partial(send, "call", name) for name in names}
        send("result", function(*args, progress=progress, **callbacks, **kwargs))
    except (PhasescopeError, OSError) as error:
        send("error", error)
    except Exception as error:
        # A library's own exception may not survive pickling.
        plain = RuntimeError(f"{type(error).__name__}: {error}")
        plain.add_note(traceback.format_exc())
        send("error", plain)
    os._exit(0)


def _obey_parent(requests: IO[bytes], progress: Progress) -> None:
    """The pipe closes however the parent ends, even by a kill."""
    while _receive(requests):
        progress.cancel()
    os._exit(1)
