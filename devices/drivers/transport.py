"""The serial line that all serial drivers share."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import serial

from ..config.sections import SerialSection

_READ_SLICE_S = 0.01
_QUIET_S = 0.05
_SLOW_REPLY_S = 0.5
_LONGEST_REPLY = 4096

DECIMAL = r"[+-]?(?:\d{1,10}\.?\d{0,12}|\.\d{1,12})"


class BadReply(RuntimeError):
    """The device answered, but not as its protocol says."""

    def __init__(self, reply: str | bytes) -> None:
        super().__init__(
            f"it answered {reply[:40]!a}, which is not in its protocol. "
            "Check the baud rate, and that this is the right port"
        )


def parse(pattern: str, reply: str) -> re.Match[str]:
    """All of a reply must fit, so that no number is ever picked out of garbage."""
    if (match := re.fullmatch(pattern, reply, re.ASCII)) is None:
        raise BadReply(reply)
    return match


class SerialTransport:
    """8N1, no handshake. Nothing is ever sent again by itself: a request may be a relative move."""

    def __init__(self, section: SerialSection, usual_baud: int, reply_end: bytes) -> None:
        # Short enough that a silent device is named as such before the whole call's deadline.
        self.timeout_s = 0.4 * section.timeout_s
        self._reply_end = reply_end
        self._received = b""
        self._out_of_step = False
        self._lock = threading.RLock()
        try:
            self._port = serial.Serial(
                section.port,
                section.baud or usual_baud,
                timeout=_READ_SLICE_S,
                write_timeout=self.timeout_s,
                exclusive=True,
            )
        except (serial.SerialException, ValueError) as error:
            raise ConnectionError(
                f"the port cannot be opened ({error}). Close any other program that uses it; "
                "`phasescope init --list` shows the ports"
            ) from error

    @contextmanager
    def turn(self) -> Iterator[None]:
        """One thread's exchange. After one that failed, the rest of its reply is waited out."""
        with self._lock:
            try:
                yield
            except Exception as error:
                self._out_of_step = True
                if isinstance(error, OSError) and not isinstance(error, TimeoutError):
                    raise ConnectionError(
                        f"its port has gone ({error}). Plug it in, then connect again"
                    ) from error
                raise

    def ask(self, request: bytes, extra_s: float = 0.0) -> str:
        with self.turn():
            self.send(request)
            return self.receive(time.monotonic() + self.timeout_s + extra_s)

    def send(self, request: bytes) -> None:
        """What came before the request is thrown away, so that it cannot pass for the answer."""
        self._discard_input()
        self._port.write(request)

    def receive(self, deadline: float) -> str:
        """The next reply, without its ending, by a deadline in `time.monotonic` seconds."""
        while time.monotonic() < deadline:
            if (reply := self.poll()) is not None:
                return reply
            self._received += self._port.read(1)
        if self._received:
            raise BadReply(self._received)
        raise TimeoutError("no reply came. Check its power, its cable and the baud rate")

    def poll(self) -> str | None:
        """The next reply if all of it has arrived."""
        self._received += self._port.read(self._port.in_waiting)
        reply, end, rest = self._received.partition(self._reply_end)
        if len(reply) > _LONGEST_REPLY:
            raise BadReply(reply)
        if not end:
            return None
        self._received = rest
        return reply.decode("ascii", errors="replace")

    def resynchronise(self, request: bytes) -> None:
        """Send something whose answer, if any, is to be ignored, even if it is slow to come."""
        with self.turn():
            self.send(request)
            give_up = time.monotonic() + min(self.timeout_s / 4, _SLOW_REPLY_S)
            while time.monotonic() < give_up and not self._port.read(1):
                pass
            self._out_of_step = True

    def close(self) -> None:
        self._port.close()

    def _discard_input(self) -> None:
        self._port.read(self._port.in_waiting)
        give_up = time.monotonic() + self.timeout_s / 4
        last_byte = time.monotonic()
        while self._out_of_step and time.monotonic() < min(last_byte + _QUIET_S, give_up):
            if self._port.read(_LONGEST_REPLY):
                last_byte = time.monotonic()
        self._received, self._out_of_step = b"", False
