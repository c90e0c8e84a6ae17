"""Calls to one device, each under a deadline.

A call into a driver cannot be interrupted, so it runs on the device's own thread while the caller
waits. A device that hangs then costs one thread, and every other device can still be made safe.
"""

import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import cast

from ..optics import PhasescopeError
from .errors import DeviceError, DeviceTimeout, EmergencyStopped

# How often a waiting caller looks up: for the emergency stop, and for Ctrl-C on Windows.
_GLANCE_S = 0.05
_PROTECTIVE_TRIES = 3


class Effect(Enum):
    READS = auto()
    """Harmless: allowed while the emergency stop holds."""
    ACTS = auto()
    """Moves something or lets light in: refused while the emergency stop holds."""
    PROTECTS = auto()
    """Makes safe: tried again if it fails, and still done if a hung device wakes up late."""


class StopLatch:
    """The state of the emergency stop."""

    def __init__(self) -> None:
        self.engaged = False
        self.presses = 0
        self.reason = ""

    def press(self, reason: str = "The emergency stop was pressed.") -> None:
        self.reason = reason
        self.engaged = True
        self.presses += 1


@dataclass
class Call[T]:
    action: str
    work: Callable[[], T]
    allowed_s: float
    effect: Effect
    presses: int
    done: threading.Event = field(default_factory=threading.Event)
    started: float = 0.0
    dropped: bool = False
    result: T | None = None
    error: BaseException | None = None


class DeviceLink:
    """Runs calls in order, from any thread. `title` is how messages name the device."""

    def __init__(self, role: str, title: str, timeout_s: float, latch: StopLatch) -> None:
        self.role = role
        self.title = title
        self.timeout_s = timeout_s
        self._latch = latch
        self._calls: queue.SimpleQueue[Call | None] = queue.SimpleQueue()
        self._running: Call | None = None
        self._closed = self._replaced = False
        threading.Thread(target=self._serve, name=f"phasescope {role}", daemon=True).start()

    def call[T](
        self, action: str, work: Callable[[], T], effect: Effect = Effect.READS, extra_s: float = 0
    ) -> T:
        """`action` completes "The camera failed to …"; `extra_s` is what it takes when well."""
        return self.wait(self.submit(action, work, effect, extra_s))

    def submit[T](
        self, action: str, work: Callable[[], T], effect: Effect, extra_s: float = 0
    ) -> Call[T]:
        call = Call(action, work, self.timeout_s + extra_s, effect, self._latch.presses)
        self._calls.put(call)
        return call

    def wait[T](self, call: Call[T]) -> T:
        try:
            while not call.done.wait(_GLANCE_S):
                self._refuse_if_stopped(call)
                self._refuse_if_stuck(call)
        except BaseException:
            call.dropped = call.effect is not Effect.PROTECTS
            raise
        if call.error is None:
            return cast(T, call.result)
        if isinstance(call.error, DeviceError | EmergencyStopped):
            raise call.error
        raise self._explain(call.action, call.error) from call.error

    def failure(self, what: str, kind: type[DeviceError] = DeviceError) -> DeviceError:
        return kind(f"The {self.title} {what}", self.role)

    @property
    def busy(self) -> bool:
        return self._running is not None

    def close(self) -> None:
        self._closed = True
        self._calls.put(None)

    def replace(self) -> DeviceLink:
        """A fresh link. Calls still queued here must not reach the device behind its back."""
        self._replaced = True
        self.close()
        return DeviceLink(self.role, self.title, self.timeout_s, self._latch)

    def _serve(self) -> None:
        while (call := self._calls.get()) is not None:
            if call.dropped or self._replaced:
                continue
            call.started = time.monotonic()
            self._running = call
            for tries in range(1, 1 + (_PROTECTIVE_TRIES if call.effect is Effect.PROTECTS else 1)):
                self._try(call)
                spent_s = time.monotonic() - call.started
                if call.error is None or spent_s * (tries + 1) / tries > call.allowed_s:
                    break
            self._running = None
            call.done.set()

    def _try(self, call: Call) -> None:
        try:
            if call.effect is Effect.ACTS:
                self._refuse_if_stopped(call)
            call.result, call.error = call.work(), None
        except BaseException as error:  # a driver may raise anything; the caller gets it
            call.error = error

    def _refuse_if_stopped(self, call: Call) -> None:
        if call.effect is Effect.PROTECTS:
            return
        if call.presses != self._latch.presses or (
            self._latch.engaged and call.effect is Effect.ACTS
        ):
            raise EmergencyStopped(self._latch.reason)

    def _refuse_if_stuck(self, call: Call) -> None:
        running = self._running
        if running is not None and time.monotonic() - running.started > running.allowed_s:
            raise self.failure(
                f"did not {running.action} within {running.allowed_s:.3g} s. "
                "Check its power and cable, then connect again.",
                DeviceTimeout,
            )
        if self._closed and running is None and not call.done.wait(_GLANCE_S):
            raise self.failure("is not connected.")

    def _explain(self, action: str, error: BaseException) -> DeviceError:
        kind = DeviceTimeout if isinstance(error, TimeoutError) else DeviceError
        cause = str(error).strip()
        if not cause or not isinstance(error, OSError | RuntimeError | PhasescopeError):
            cause = f"{type(error).__name__} {cause}".strip()
        return self.failure(f"failed to {action}: {cause.rstrip('.')}.", kind)
