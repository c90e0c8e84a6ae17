"""Running the user's own command when a sweep stops."""

import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ...optics import Cancelled

DEADLINE_S = 60
STDERR = 2


@contextmanager
def sending_word(
    command: str | None, path: Path, complain: Callable[[str], object]
) -> Iterator[list[str]]:
    """Runs `command`, if any, however the block ends. Add the good news to the list."""
    news: list[str] = []
    status = "finished"
    try:
        yield news
    except BaseException as error:
        status = "cancelled" if isinstance(error, Cancelled | KeyboardInterrupt) else "failed"
        cause = str(error) or "It was interrupted."
        news = [f"The sweep {path} stopped.", cause, *getattr(error, "__notes__", ())]
        raise
    finally:
        if command and (problem := _run(command, path, status, " ".join(news))):
            complain(problem)


def _run(command: str, path: Path, status: str, message: str) -> str | None:
    """Returns what went wrong with the command, if anything.

    The shell gets the command exactly as it was typed. The news, which may quote file names, comes
    on standard input and in the environment, so it is never read as part of the command.
    """
    news = {"PHASESCOPE_STATUS": status, "PHASESCOPE_RUN": str(path), "PHASESCOPE_MESSAGE": message}
    try:
        subprocess.run(
            command,
            shell=True,
            input=f"{message}\n".encode(errors="replace"),
            stdout=STDERR,  # keeps --json clean
            env=os.environ | news,
            timeout=DEADLINE_S,
            check=True,
        )
    except (subprocess.SubprocessError, OSError, ValueError) as error:
        return f"The --on-stop command failed: {error}"
    return None
