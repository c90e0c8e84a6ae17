"""The far end of a serial line, and what can go wrong with it."""

import os
import select
import threading
import time

GARBAGE = b"\xfe\x00\x9c7\xf0:A\xaa\r\n\xff> \x80\r\n\x81\n"


class Emulator:
    """`fault` is None, "silent" (acts, but never replies), "garbage", "split" or "cut" (half).

    `port` is a link, so that it keeps its name when the device is plugged in again.
    """

    BAUD = 9600
    END = b"\r"

    def __init__(self, link):
        self.port = str(link)
        self.fault = None
        self.requests = []
        self._link = link
        self._thread = None
        self.plug_in()

    def handle(self, request):
        raise NotImplementedError

    def tick(self):
        """Whatever the device does unasked."""

    def take_request(self, received):
        request, end, rest = received.partition(self.END)
        return (request if end else None), (rest if end else received)

    def reply(self, data):
        if self.fault == "split":
            for byte in data:
                os.write(self._master, bytes([byte]))
                time.sleep(0.001)
        elif self.fault == "garbage" or not self._baud_is_right():
            os.write(self._master, GARBAGE)
        elif self.fault != "silent":
            os.write(self._master, data[: len(data) // 2] if self.fault == "cut" else data)

    def plug_in(self):
        import tty

        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        self._link.unlink(missing_ok=True)
        self._link.symlink_to(os.ttyname(self._slave))
        self._plugged = True
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def unplug(self):
        if self._plugged:
            self._plugged = False
            self._thread.join()
            self._link.unlink()
            os.close(self._master)
            os.close(self._slave)

    def _baud_is_right(self):
        import termios

        return termios.tcgetattr(self._slave)[4] == getattr(termios, f"B{self.BAUD}")

    def _serve(self):
        received = b""
        while self._plugged:
            if select.select([self._master], [], [], 0.005)[0]:
                received += os.read(self._master, 4096)
            request, received = self.take_request(received)
            while request is not None:
                self.requests.append(request.decode("latin-1"))
                self.handle(self.requests[-1])
                request, received = self.take_request(received)
            self.tick()


class Motor:
    """Moves at a steady speed, unless it is jammed."""

    def __init__(self, units_per_s):
        self.units_per_s = units_per_s
        self.jammed = False
        self._from = self.target = 0.0
        self._since = 0.0

    @property
    def position(self):
        reach = 0 if self.jammed else (time.monotonic() - self._since) * self.units_per_s
        if abs(self.target - self._from) <= reach:
            return self.target
        return self._from + (reach if self.target > self._from else -reach)

    @property
    def moving(self):
        return self.position != self.target

    def go(self, target):
        self._from, self.target, self._since = self.position, target, time.monotonic()

    def place(self, position):
        self._from = self.target = position

    def halt(self):
        self.place(round(self.position))

    def jam(self):
        self.halt()
        self.jammed = True
