"""An SLM that the computer sees as a monitor. Its window lives in a process of its own."""

import importlib.util
import json
import os
import subprocess
import sys
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..config.schema import BenchConfig
from ..config.sections import SlmSection
from .base import Display

_SCALING = ("QT_SCALE_FACTOR", "QT_SCREEN_SCALE_FACTORS", "QT_FONT_DPI")


class MonitorSlm(Display):
    def __init__(self, section: SlmSection, _bench: BenchConfig) -> None:
        super().__init__()
        self._window = _WindowProcess(json.dumps([section.screen, section.shape]))
        self._shape = section.shape or (0, 0)

    def initialize(self) -> None:
        self._window.answer()

    def shutdown(self) -> None:
        self._window.end()

    def shape(self) -> tuple[int, int]:
        return self._shape

    def show(self, pattern: NDArray[np.uint8]) -> None:
        self._window.send(np.ascontiguousarray(pattern).data)
        self._window.answer()


def list_screens() -> list[dict[str, Any]]:
    """Each screen's `name`, its `shape` in true pixels, and whether it is the `primary` one."""
    window = _WindowProcess()
    try:
        return window.answer()["screens"]
    finally:
        window.end()


class _WindowProcess:
    """Patterns go down its standard input, and it ends when that closes, so also if we are killed.

    It is a plain subprocess because `multiprocessing` would run the user's script again.
    """

    def __init__(self, *arguments: str) -> None:
        if importlib.util.find_spec("qtpy") is None:
            raise RuntimeError('a window needs Qt. In the clone, run: pip install ".[gui]"')
        environment = {name: value for name, value in os.environ.items() if name not in _SCALING}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.slm_window", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment | {"QT_ENABLE_HIGHDPI_SCALING": "0"},
        )
        self._answered = False
        assert self._process.stdin and self._process.stdout
        self._patterns, self._answers = self._process.stdin, self._process.stdout

    def send(self, pixels: memoryview) -> None:
        with suppress(OSError):  # if the window has gone, `answer` says so
            self._patterns.write(pixels)
            self._patterns.flush()

    def answer(self) -> dict[str, Any]:
        if not (line := self._answers.readline()):
            raise RuntimeError("its window has closed" if self._answered else "Qt finds no display")
        self._answered = True
        answer = json.loads(line)
        if "error" in answer:
            raise RuntimeError(answer["error"])
        return answer

    def end(self) -> None:
        # The window is first left to go by itself, which lets the screen sleep again.
        with suppress(OSError):
            self._patterns.raw.close()  # pyright: ignore[reportAttributeAccessIssue]
        try:
            self._process.wait(1)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._answers.close()
